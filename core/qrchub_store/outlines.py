"""Reading a job without its result, which for a large sweep runs to many megabytes."""

from typing import Any

from pydantic_core import from_json

from qrchub_store import arrays, documents, remote, views
from qrchub_store.database import Database
from qrchub_store.records import ArrayInfo, JobSummary, RemoteJob


class JobOutline(JobSummary):
    spec: dict[str, Any]
    arrays: list[ArrayInfo]
    remote_jobs: list[RemoteJob]


def outline(database: Database, member: str, job_id: str) -> JobOutline:
    summary = views.summary(database, member, job_id)
    with database.read() as connection:
        return JobOutline(
            **dict(summary),
            spec=from_json(documents.read(connection, job_id, "spec")),
            arrays=arrays.listing(connection, job_id),
            remote_jobs=[row.shown() for row in remote.of_job(connection, job_id)],
        )
