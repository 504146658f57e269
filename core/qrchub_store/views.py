"""Reading jobs. Children stay hidden behind their parent."""

from functools import partial
from typing import Any

import sqlalchemy as sa
from pydantic_core import from_json

from qrchub_store import access, arrays, documents, paging, remote, roster, rounds, usage
from qrchub_store.database import NOW, Database
from qrchub_store.records import JobDetail, JobFilter, JobSummary, Page, Progress, State
from qrchub_store.states import OPEN_BY_INDEX, PARKED
from qrchub_store.tables import jobs, tags

_LONG_QUEUED_SECONDS = 2.0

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
        return access.job_seen(connection, member, job_id).finished_at is not None


def summary(database: Database, member: str, job_id: str) -> JobSummary:
    with database.read() as connection:
        return _one(connection, _SUMMARY, member, job_id)[1]


def detail(database: Database, member: str, job_id: str) -> JobDetail:
    with database.read() as connection:
        job, shown = _one(connection, _DETAIL, member, job_id)
        remote_rows = remote.of_job(connection, job_id) if job.uses_hardware else []
        return JobDetail(
            **dict(shown),
            spec=from_json(job.spec),
            result=job.result and from_json(job.result),
            arrays=arrays.listing(connection, job_id) if job.result or remote_rows else [],
            remote_jobs=[row.shown() for row in remote_rows],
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
        describe = partial(_summary, connection)
        query = query.where(*_conditions(wanted))
        return paging.page(connection, query, describe, limit, cursor, number)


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
    if wanted.search:
        text = wanted.search.casefold()
        named = jobs.c.folded_name.contains(text, autoescape=True)
        conditions.append(named | jobs.c.id.startswith(text, autoescape=True))
    if wanted.since:
        conditions.append(jobs.c.created_at >= wanted.since.timestamp())
    if wanted.until:
        conditions.append(jobs.c.created_at <= wanted.until.timestamp())
    return conditions


def _one(
    connection: sa.Connection, query: sa.Select[Any], member: str, job_id: str
) -> tuple[sa.Row[Any], JobSummary]:
    job = access.seen(connection.execute(query, {"id": job_id}).first(), member, f"job {job_id!r}")
    shown = _summary(connection, job)
    if shown.state == State.QUEUED and job.age > _LONG_QUEUED_SECONDS:
        waits = Progress(fraction=job.fraction, stage=_obstacle(connection, job))
        shown = shown.model_copy(update={"progress": waits})
    return job, shown


def _summary(connection: sa.Connection, job: sa.Row[Any]) -> JobSummary:
    shown = job._asdict()
    shown["tags"] = sorted(job.tags.split(",")) if job.tags else []
    shown["progress"] = Progress(fraction=job.fraction, stage=job.stage)
    if job.state == PARKED or (job.state == State.QUEUED and job.round is not None):
        shown |= {"state": State.RUNNING, "progress": rounds.progress(connection, job)}
    return JobSummary.model_validate(shown)


def _obstacle(connection: sa.Connection, job: sa.Row[Any]) -> str:
    """What keeps a job queued, apart from the jobs before it."""
    most, owner = roster.most_memory(connection, alive=True), usage.account(connection, job.owner)
    if most is None:
        return "no worker is running"
    if job.memory_bytes > most:
        return f"waiting for a worker with {job.memory_bytes / 2**30:.1f} GiB of memory"
    if owner.storage_limit is not None and owner.stored_bytes > owner.storage_limit:
        return "held until you are within your storage limit: delete jobs or datasets"
    return ""
