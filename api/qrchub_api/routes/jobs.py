"""/v1/jobs: finding, following, labelling and ending jobs."""

import asyncio
import logging
from collections.abc import AsyncIterator
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.sse import EventSourceResponse
from starlette.concurrency import run_in_threadpool

from qrchub_api import openapi
from qrchub_api.auth import Bearer, Caller, token_owner
from qrchub_api.bodies import MAX_SMALL_BYTES, RawBody, parse
from qrchub_api.downloads import Download
from qrchub_api.openapi import JobResponse
from qrchub_api.ranges import array_response
from qrchub_api.routes.parameters import DEFAULT_LIMIT, Cursor, Limit, Wait
from qrchub_api.service import Service, ThisService
from qrchub_store import access, arrays, point_documents, requests, views
from qrchub_store.database import UNAVAILABLE
from qrchub_store.errors import NotFound
from qrchub_store.point_documents import Manifest
from qrchub_store.records import JobFilter, JobSummary, Labels, Page

log = logging.getLogger(__name__)

router = APIRouter(prefix="/jobs", tags=["jobs"], max_body_size=MAX_SMALL_BYTES)

_PROGRESS_SECONDS = 0.3


class JobQuery(JobFilter, defer_build=False):
    limit: Limit = DEFAULT_LIMIT
    cursor: Cursor = None


@router.get("")
def list_jobs(
    service: ThisService, caller: Caller, query: Annotated[JobQuery, Query()]
) -> Page[JobSummary]:
    return views.listing(service.database, caller, query, query.limit, query.cursor)


@router.get("/{job_id}", response_model=JobResponse)
async def get_job(service: ThisService, caller: Caller, job_id: str, wait: Wait = 0) -> Response:
    """The job, as soon as it has ended or the wait is over."""
    return await awaited_response(service, caller, job_id, wait)


def _summary(service: ThisService, caller: Caller, job_id: str) -> JobSummary:
    return views.summary(service.database, caller, job_id)


@router.get("/{job_id}/events", response_class=EventSourceResponse)
async def follow_job(
    service: ThisService,
    caller: Caller,
    bearer: Bearer,
    job: Annotated[JobSummary, Depends(_summary)],
) -> AsyncIterator[JobSummary]:
    """Server-sent events: the job's current state, and again at each change until it has ended.

    Each event is complete, so a client that connects again has missed nothing.
    """
    yield job
    try:
        while not (job.state.final or service.waiters.released):
            await asyncio.sleep(_PROGRESS_SECONDS)
            if await token_owner(service, bearer) is None:
                return
            if (latest := await run_in_threadpool(_summary, service, caller, job.id)) != job:
                yield (job := latest)
    except (NotFound, *UNAVAILABLE):
        return


@router.patch("/{job_id}", response_model=JobResponse, openapi_extra=openapi.body_of(Labels))
def relabel_job(service: ThisService, caller: Caller, job_id: str, body: RawBody) -> Response:
    """Change its name, its tags, or whether it is shared. Other fields do not change."""
    requests.relabel(service.database, caller, job_id, parse(Labels, body))
    return job_response(service, caller, job_id)


@router.post("/{job_id}/cancel", response_model=JobResponse)
def cancel_job(service: ThisService, caller: Caller, job_id: str) -> Response:
    """Stop the job. A job that has already ended does not change."""
    requests.cancel(service.database, caller, job_id)
    log.info("Job cancelled", extra={"job": job_id, "member": caller})
    return job_response(service, caller, job_id)


@router.delete("/{job_id}", status_code=204)
def delete_job(service: ThisService, caller: Caller, job_id: str) -> None:
    """Remove a job that has ended, with its result, its arrays and its model."""
    requests.delete(service.database, caller, job_id)
    service.settings.remove_default_report(job_id)
    log.info("Job deleted", extra={"job": job_id, "member": caller})


@router.get("/{job_id}/arrays/{name}", **openapi.file_answer("application/octet-stream"))
def download_array(
    service: ThisService, caller: Caller, job_id: str, name: str, request: Request
) -> Response:
    """One of the job's arrays, as a `.npy` file. A `Range` header picks a part of its bytes."""
    with service.database.read() as connection:
        access.visible_job(connection, caller, job_id)
    array = arrays.find(service.database, job_id, name)
    return array_response(service.database, array, request.headers)


async def awaited_response(
    service: Service, caller: str, job_id: str, wait: float, is_new: bool = False
) -> Response:
    has_ended = partial(views.has_ended, service.database, caller, job_id)
    await service.waiters.wait(job_id, has_ended, wait, is_new)
    return await run_in_threadpool(job_response, service, caller, job_id)


def job_response(service: Service, caller: str, job_id: str, status: int = 200) -> Response:
    database = service.database
    job = views.detail(database, caller, job_id)
    if (manifest := Manifest.in_result(job.result)) is None:
        return Response(job.model_dump_json(), status, media_type="application/json")
    with database.read() as connection:  # Once the response has begun, it cannot name an error.
        point_documents.check_complete(connection, job_id, manifest)
    pieces = point_documents.whole_json(database, job, manifest)
    return Download(pieces, "application/json", {}, status)
