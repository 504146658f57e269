"""Reading an owner's jobs. Children stay hidden behind their parent."""

from functools import partial
from typing import Any

import sqlalchemy as sa
from pydantic_core import from_json

from qrchub_store import arrays, documents, paging, remote, rounds
from qrchub_store.database import Database
from qrchub_store.errors import NotFound
from qrchub_store.records import JobDetail, JobSummary, Page, Progress, State
from qrchub_store.states import PARKED
from qrchub_store.tables import jobs


def _owned_by(owner: str) -> sa.Select[Any]:
    return sa.select(jobs).where(jobs.c.owner == owner, jobs.c.parent_id.is_(None))


def find(connection: sa.Connection, owner: str, job_id: str) -> sa.Row[Any]:
    job = connection.execute(_owned_by(owner).where(jobs.c.id == job_id)).first()
    if job is None:
        raise NotFound(f"There is no job {job_id!r}.")
    return job


def has_ended(database: Database, owner: str, job_id: str) -> bool:
    with database.read() as connection:
        return find(connection, owner, job_id).finished_at is not None


def detail(database: Database, owner: str, job_id: str) -> JobDetail:
    with database.read() as connection:
        summary = _summary(connection, find(connection, owner, job_id))
        succeeded = summary.state == State.SUCCEEDED
        return JobDetail(
            **dict(summary),
            spec=from_json(documents.read(connection, job_id, "spec")),
            result=from_json(documents.read(connection, job_id, "result")) if succeeded else None,
            arrays=arrays.listing(connection, owner, job_id),
            remote_jobs=[row.shown() for row in remote.of_job(connection, job_id)],
        )


def listing(database: Database, owner: str, limit: int, cursor: str | None) -> Page[JobSummary]:
    with database.read() as connection:
        describe = partial(_summary, connection)
        return paging.page(connection, _owned_by(owner), describe, limit, cursor)


def _summary(connection: sa.Connection, job: sa.Row[Any]) -> JobSummary:
    shown = {"progress": Progress(fraction=job.fraction, stage=job.stage), **job._asdict()}
    if job.state == PARKED or (job.state == State.QUEUED and job.round is not None):
        shown |= {"state": State.RUNNING, "progress": rounds.progress(connection, job)}
    return JobSummary.model_validate(shown)
