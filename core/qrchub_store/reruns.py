"""What a rerun or a retry copies from the earlier job."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from qrchub_core.runs.changes import with_counts_from
from qrchub_core.runs.kind import KindSpec, submittable
from qrchub_core.runs.points import Point
from qrchub_store import documents, point_documents, rounds, views
from qrchub_store.database import Database
from qrchub_store.errors import Conflict
from qrchub_store.outlines import JobOutline
from qrchub_store.point_documents import IS_KEPT, IS_POINT, Manifest, Place
from qrchub_store.records import JobDetail, JobSummary, RemoteState, State


@dataclass(frozen=True)
class Kept:
    """The points that a retry does not compute again. Their documents may also hold failed ones."""

    places: list[Place] = field(default_factory=list)
    count: int = 0


def source(database: Database, member: str, job_id: str) -> tuple[JobSummary, KindSpec]:
    """A job to run again, and its spec."""
    job = views.summary(database, member, job_id)
    if job.kind not in submittable():
        raise Conflict(f"Job {job_id} was imported, so there is nothing to run again.")
    with database.read() as connection:
        return job, documents.read_spec(connection, job_id)


def finished_points(database: Database, job: JobDetail) -> Kept:
    """For a retry: the points that the job has computed without an error."""
    result: dict[str, Any] = job.result or {}
    if not job.state.final:
        raise Conflict(f"Job {job.id} has not ended, so there is nothing to retry yet.")
    if job.state == State.SUCCEEDED and not result.get("failed"):
        anew = "To run it all again, rerun it"
        if job.remote_jobs:
            raise Conflict(
                f"Job {job.id} has all its counts, so a retry would change nothing. {anew}; to "
                "measure anew, set backend.counts_from to null."
            )
        raise Conflict(f"Nothing failed in job {job.id}. {anew}.")
    with database.read() as connection:
        if Manifest.in_result(result):
            places = point_documents.places(connection, job.id, IS_POINT)
        elif job.result:
            places = [Place(job.id, "result")]
        else:
            places = point_documents.places(connection, job.id, IS_KEPT)
            places += rounds.result_places(connection, job.id)
    return Kept(places, sum(1 for _ in _without_errors(database, places)))


def reusing_counts(spec: KindSpec, job: JobDetail | JobOutline) -> KindSpec | dict[str, Any]:
    """Return the spec, changed so that it does not pay again for what the job has measured."""
    if any(each.state.at_ibm for each in job.remote_jobs):
        raise Conflict(f"Job {job.id} still has remote jobs to close at IBM. Try again later.")
    if not any(each.state == RemoteState.DONE for each in job.remote_jobs):
        return spec
    return with_counts_from(spec, job.id)


def stored_points(database: Database, job_id: str) -> Iterator[Point]:
    """The finished points of a job that has no result."""
    with database.read() as connection:
        computed = rounds.result_places(connection, job_id)
    yield from map(Point.model_validate, kept_points(database, job_id))
    yield from map(Point.model_validate, point_documents.unvalidated(database, computed))


def kept_points(database: Database, job_id: str) -> Iterator[dict[str, Any]]:
    """The points that a retry has taken over, not yet validated."""
    with database.read() as connection:
        places = point_documents.places(connection, job_id, IS_KEPT)
    return _without_errors(database, places)


def _without_errors(database: Database, places: list[Place]) -> Iterator[dict[str, Any]]:
    points = point_documents.unvalidated(database, places)
    return (point for point in points if point.get("error") is None)
