"""Reading jobs. Child jobs are not shown."""

import math
from functools import cache, partial
from typing import Any

import sqlalchemy as sa
from pydantic_core import from_json

from qrchub_store import access, arrays, documents, paging, remote, rounds, usage, worker_registry
from qrchub_store.database import NOW, Database
from qrchub_store.records import JobDetail, JobFilter, JobProgress, JobSummary, Page, State
from qrchub_store.states import OPEN_BY_INDEX, PARKED
from qrchub_store.tables import SHORTEST_ID_SEARCH, jobs, tags

_LONG_QUEUED_SECONDS = 2.0
_LEAST_TIMED_SECONDS = 2.0

_own_tags = tags.alias()
_LISTED = sa.select(
    jobs,
    sa.select(sa.func.aggregate_strings(_own_tags.c.tag, ","))
    .where(_own_tags.c.job_number == jobs.c.number)
    .label("tags"),
    (NOW - jobs.c.created_at).label("age"),
).where(jobs.c.parent_id.is_(None))
_SUMMARY = _LISTED.where(jobs.c.id == sa.bindparam("id"))
_DETAIL = _SUMMARY.add_columns(
    documents.select(jobs.c.id, "spec").label("spec"),
    documents.select(jobs.c.id, "result").label("result"),
    remote.USES_HARDWARE,
)
_BETWEEN_ROUNDS = (jobs.c.state == State.QUEUED) & jobs.c.round.is_not(None)


def has_ended(database: Database, member: str, job_id: str) -> bool:
    with database.read() as connection:
        return access.visible_job(connection, member, job_id).finished_at is not None


def summary(database: Database, member: str, job_id: str) -> JobSummary:
    with database.read() as connection:
        return _one(connection, _SUMMARY, member, job_id)[1]


def detail(database: Database, member: str, job_id: str) -> JobDetail:
    """The result is as stored: a large sweep's has a `Manifest` in place of its points."""
    with database.read() as connection:
        job, shown = _one(connection, _DETAIL, member, job_id)
        remote_rows = remote.of_job(connection, job_id) if job.uses_hardware else []
        return JobDetail(
            **dict(shown),
            spec=from_json(job.spec),
            result=job.result and from_json(job.result),
            arrays=arrays.listing(connection, job_id) if job.result or remote_rows else [],
            remote_jobs=[row.to_record() for row in remote_rows],
        )


def listing(
    database: Database, member: str, wanted: JobFilter, limit: int, cursor: str | None
) -> Page[JobSummary]:
    query = _LISTED.where(access.in_scope(jobs, member, "all" if wanted.owner else wanted.scope))
    number = jobs.c.number
    for tag in wanted.tags:
        tagged = tags.alias()
        query = query.join(tagged, tagged.c.job_number == jobs.c.number).where(tagged.c.tag == tag)
        number = tagged.c.job_number  # Its index has the tag's jobs in order.
    with database.read() as connection:
        describe = _Summariser(connection).summary
        query = query.where(*_conditions(wanted))
        size = jobs.c.stored_bytes if wanted.order == "largest" else None
        return paging.page(connection, query, describe, limit, cursor, number, size)


def _conditions(wanted: JobFilter) -> list[sa.ColumnElement[bool]]:
    conditions = []
    if wanted.owner:
        conditions.append(jobs.c.owner == wanted.owner)
    if wanted.kind:
        conditions.append(jobs.c.kind == wanted.kind)
    if wanted.state == State.RUNNING:
        running = jobs.c.state.in_([State.RUNNING, PARKED]) | _BETWEEN_ROUNDS
        few = sa.select(jobs.c.number).where(OPEN_BY_INDEX, running).correlate(None)
        conditions.append(jobs.c.number.in_(few))
    elif wanted.state:
        conditions += [jobs.c.state == wanted.state, ~_BETWEEN_ROUNDS]
    title = sa.func.coalesce(jobs.c.folded_name, jobs.c.kind)
    words = (wanted.search or "").casefold().split()
    for word in words:
        begins_id = jobs.c.id.startswith(word, autoescape=True)
        if len(words) > 1 and len(word) < SHORTEST_ID_SEARCH:
            begins_id &= jobs.c.name.is_(None)  # Then its title shows the id.
        conditions.append(title.contains(word, autoescape=True) | begins_id)
    if wanted.since:
        conditions.append(jobs.c.created_at >= wanted.since.timestamp())
    if wanted.until:
        conditions.append(jobs.c.created_at <= wanted.until.timestamp())
    return conditions


def _one(
    connection: sa.Connection, query: sa.Select[Any], member: str, job_id: str
) -> tuple[sa.Row[Any], JobSummary]:
    row = connection.execute(query, {"id": job_id}).first()
    job = access.require_visible(row, member, f"job {job_id!r}")
    return job, _Summariser(connection).summary(job)


def _timed(progress: JobProgress, done: float, seconds: float) -> JobProgress:
    """Add the time left, if the share `done` of the work took `seconds`."""
    if not 0 < done < 1 or seconds < _LEAST_TIMED_SECONDS:
        return progress
    left = float(f"{math.ceil(seconds * (1 - done) / done):.2g}")
    return progress.model_copy(update={"seconds_left": left})


class _Summariser:
    """Builds job summaries. It reads the workers and each owner only once."""

    def __init__(self, connection: sa.Connection) -> None:
        self._connection = connection
        self._most_memory = cache(partial(worker_registry.most_memory, connection, alive=True))
        self._account = cache(partial(usage.member_row, connection))

    def summary(self, job: sa.Row[Any]) -> JobSummary:
        shown = job._asdict()
        shown["tags"] = sorted(job.tags.split(",")) if job.tags else []
        progress = JobProgress(fraction=job.fraction, stage=job.stage)
        if job.state == PARKED or (job.state == State.QUEUED and job.round is not None):
            shown["state"], progress = State.RUNNING, rounds.progress(self._connection, job)
            done = rounds.share_done(self._connection, job, progress.fraction)
            progress = _timed(progress, done, job.created_at + job.age - job.started_at)
        elif job.state == State.RUNNING and job.round is None:
            progress = _timed(progress, job.fraction, job.created_at + job.age - job.claimed_at)
        if reason := self._waiting_reason(job):
            progress = JobProgress(fraction=progress.fraction, stage=reason)
        return JobSummary.model_validate(shown | {"progress": progress})

    def _waiting_reason(self, job: sa.Row[Any]) -> str:
        """Why the job cannot start, other than earlier jobs in the queue."""
        if job.state not in (State.QUEUED, PARKED) or job.age <= _LONG_QUEUED_SECONDS:
            return ""
        if (most := self._most_memory()) is None:
            return "no worker is running"
        if job.memory_bytes > most:
            return f"waiting for a worker with {job.memory_bytes / 2**30:.1f} GiB of memory"
        if job.attempt:  # A job that has started continues, even over the storage limit.
            return ""
        owner = self._account(job.owner)
        if owner.storage_limit is not None and owner.stored_bytes > owner.storage_limit:
            return "waiting until you are within your storage limit: delete jobs or datasets"
        return ""
