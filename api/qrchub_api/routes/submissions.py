"""The ways to make a job: from a spec, from another job, and by a retry."""

import logging
from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Response
from pydantic import NonNegativeInt
from starlette.concurrency import run_in_threadpool

from qrchub_api import openapi
from qrchub_api.auth import Caller
from qrchub_api.bodies import MAX_SPEC_BYTES, RawBody
from qrchub_api.openapi import JobResponse
from qrchub_api.routes.jobs import awaited_response
from qrchub_api.routes.parameters import IdempotencyKey, Wait
from qrchub_api.service import ThisService
from qrchub_core.errors import SpecError
from qrchub_core.quantum.spec import HARDWARE
from qrchub_core.reporting.wording import settings, shortened
from qrchub_core.runs.admission import admit
from qrchub_core.runs.catalog import CachingCatalog
from qrchub_core.runs.changes import changed, refuse_ineffective_edits
from qrchub_core.runs.kind import KindSpec
from qrchub_core.runs.parsing import parse_spec
from qrchub_core.runs.plan import plan_of
from qrchub_store import outlines, requests, reruns, strict_json, usage, views
from qrchub_store.catalog import StoredCatalog
from qrchub_store.errors import Conflict, NotFound, OverLimit
from qrchub_store.records import JobSummary, Labels
from qrchub_store.requests import Submission
from qrchub_store.reruns import Kept

log = logging.getLogger(__name__)

router = APIRouter(prefix="/jobs", tags=["jobs"], max_body_size=MAX_SPEC_BYTES)

_ACCEPTED: dict[str, Any] = {"status_code": 202, "response_model": JobResponse}
_NOTHING = Kept()


class SubmissionQuery(Labels, defer_build=False):
    wait: Wait = 0


class _AlreadySubmitted(Exception):
    """The spec would be refused now, but a job with its idempotency key exists."""


class _Submitter:
    """Checks and submits the spec of one request, and builds the response."""

    def __init__(
        self, service: ThisService, caller: str, query: SubmissionQuery, key: str | None
    ) -> None:
        self.service, self.caller, self._query, self._key = service, caller, query, key

    def source(self, job_id: str) -> tuple[JobSummary, KindSpec]:
        return reruns.source(self.service.database, self.caller, job_id)

    def prepare(
        self, document: object, source: JobSummary | None = None, kept: Kept = _NOTHING
    ) -> Submission:
        """`kept` are the points that are not computed again. They do not count as queued."""
        database = self.service.database
        spec, catalog = parse_spec(document), StoredCatalog(database, self.caller)
        points = max(1, spec.point_count - kept.count)
        try:
            if points > 1:  # Checking these is slow.
                usage.check_limits(database, self.caller, points=points)
            limits = self.service.memory_limit_bytes, self.service.allowance
            needs = replace(admit(spec, catalog, *limits), points=points)
        except (OverLimit, SpecError):
            if job_id := requests.submitted_before(database, self.caller, self._key, spec):
                raise _AlreadySubmitted(job_id) from None
            raise
        inherited = {"name": source.name, "tags": source.tags} if source else {}
        given = self._query.model_dump(exclude={"wait"}, exclude_defaults=True)
        labels = Labels(**inherited | given)
        rerun_of = source.id if source else None
        return Submission(spec, needs, catalog.used, labels, self._key, rerun_of, kept.places)

    async def accept(self, prepare: Callable[[], Submission]) -> Response:
        def submit() -> tuple[str, bool]:
            """The job's id, and whether it is new."""
            try:
                submission = prepare()
            except _AlreadySubmitted as repeat:
                return repeat.args[0], False
            job_id = requests.submit(self.service.database, self.caller, submission)
            return job_id, job_id == submission.id

        async with self.service.concurrency.of(self.caller, "submissions"):
            job_id, is_new = await run_in_threadpool(submit)
        log.info("Job accepted", extra={"job": job_id, "member": self.caller})
        response = await awaited_response(
            self.service, self.caller, job_id, self._query.wait, is_new
        )
        response.status_code, response.headers["Location"] = 202, f"/v1/jobs/{job_id}"
        return response


async def _submitter(
    service: ThisService,
    caller: Caller,
    query: Annotated[SubmissionQuery, Query()],
    idempotency_key: IdempotencyKey = None,
) -> _Submitter:
    return _Submitter(service, caller, query, idempotency_key)


Submitter = Annotated[_Submitter, Depends(_submitter)]


@router.post("", openapi_extra=openapi.SPEC_BODY, **_ACCEPTED)
async def submit_job(submitter: Submitter, body: RawBody) -> Response:
    """Check a spec against its data and against your limits, and queue it."""
    return await submitter.accept(lambda: submitter.prepare(strict_json.load(body)))


@router.post("/{job_id}/rerun", openapi_extra=openapi.CHANGES_BODY, **_ACCEPTED)
async def rerun_job(submitter: Submitter, job_id: str, body: RawBody) -> Response:
    """Queue a new job with this one's name, tags and spec, apart from the changes in the body."""

    def prepare() -> Submission:
        source, spec = submitter.source(job_id)
        return submitter.prepare(changed(spec, strict_json.load(body or b"{}")), source)

    return await submitter.accept(prepare)


@router.post("/{job_id}/revise", openapi_extra=openapi.SPEC_BODY, **_ACCEPTED)
async def revise_job(submitter: Submitter, job_id: str, body: RawBody) -> Response:
    """Like `rerun`, but takes a complete spec and labels, so fields can also be removed."""

    def prepare() -> Submission:
        (source, spec), edited = submitter.source(job_id), strict_json.load(body)
        submission = submitter.prepare(edited)
        refuse_ineffective_edits(spec, edited, submission.spec)
        return replace(submission, rerun_of=source.id)

    return await submitter.accept(prepare)


@router.post("/{job_id}/retry", **_ACCEPTED)
async def retry_job(submitter: Submitter, job_id: str) -> Response:
    """Queue a new job that reuses this one's finished points and counts, and computes the rest."""

    def prepare() -> Submission:
        (source, spec), database = submitter.source(job_id), submitter.service.database
        job = views.detail(database, submitter.caller, job_id)
        kept = reruns.finished_points(database, job)
        return submitter.prepare(reruns.reusing_counts(spec, job), source, kept)

    return await submitter.accept(prepare)


@router.post("/{job_id}/points/{position}", **_ACCEPTED)
async def run_point(submitter: Submitter, job_id: str, position: NonNegativeInt) -> Response:
    """Queue one point of a sweep as a job of its own, which keeps its arrays and its model.

    Points are counted from 0 in grid order. The sweep's counts are reused, and no QPU time is
    spent.
    """

    def prepare() -> Submission:
        (_, spec), database = submitter.source(job_id), submitter.service.database
        job = outlines.outline(database, submitter.caller, job_id, inline_data=False)
        plan = plan_of(spec, CachingCatalog(StoredCatalog(database, submitter.caller)))
        if position >= len(points := plan.points()):
            raise NotFound(f"Job {job_id} has no point {position}.")
        # Its defaults are given, since the sweep may have set them alike for all points.
        chosen = plan.point(points[position])
        point = parse_spec(dict(chosen.spec))
        # A sweep may compare hardware with the simulator, which takes no counts.
        is_measured = chosen.backend and chosen.backend.name in HARDWARE
        document = reruns.reusing_counts(point, job) if is_measured else point
        name = shortened(f"{job.name or job.kind} at {settings(points[position])}", 200)
        source = job.model_copy(update={"name": name})
        submission = submitter.prepare(document, source)
        if submission.needs.qpu_seconds:
            raise Conflict(
                f"Job {job_id} has not measured all of point {position}, so opening it would cost "
                "QPU time. Retry the sweep, or submit the point's spec."
            )
        return replace(submission, rerun_of=None)

    return await submitter.accept(prepare)
