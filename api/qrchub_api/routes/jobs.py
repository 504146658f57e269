"""/v1/jobs"""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Header, Query, Response
from fastapi.responses import StreamingResponse
from starlette.concurrency import run_in_threadpool

from qrchub_api import documentation
from qrchub_api.auth import Owner
from qrchub_api.bodies import MAX_SPEC_BYTES, RawBody
from qrchub_api.documentation import Job
from qrchub_api.routes.paging import DEFAULT_LIMIT, Cursor, Limit
from qrchub_api.service import Service, ThisService
from qrchub_core.planning.admission import admit
from qrchub_core.specs import parse_spec
from qrchub_store import arrays, requests, strict_json, views
from qrchub_store.catalog import StoredCatalog
from qrchub_store.records import JobSummary, Page

router = APIRouter(prefix="/jobs", tags=["jobs"], max_body_size=MAX_SPEC_BYTES)

IdempotencyKey = Annotated[
    str | None,
    Header(pattern="^[ -~]{1,200}$", description="A repeat with this key returns the same job."),
]
Wait = Annotated[
    float,
    Query(ge=0, allow_inf_nan=False, description="Seconds to wait for the job's end, up to 30."),
]


@router.post("", status_code=202, response_model=Job, openapi_extra=documentation.SPEC_BODY)
def submit_job(
    service: ThisService, owner: Owner, body: RawBody, idempotency_key: IdempotencyKey = None
) -> Response:
    """Check a spec against its data, the memory limit and its budget, and queue it."""
    spec = parse_spec(strict_json.load(body))
    admit(spec, StoredCatalog(service.database, owner), service.memory_limit_bytes)
    job_id = requests.submit(service.database, owner, spec, idempotency_key)
    response = job_response(service, owner, job_id, status=202)
    response.headers["Location"] = f"/v1/jobs/{job_id}"
    return response


@router.get("")
def list_jobs(
    service: ThisService, owner: Owner, limit: Limit = DEFAULT_LIMIT, cursor: Cursor = None
) -> Page[JobSummary]:
    return views.listing(service.database, owner, limit, cursor)


@router.get("/{job_id}", response_model=Job)
async def get_job(service: ThisService, owner: Owner, job_id: str, wait: Wait = 0) -> Response:
    """The job, as soon as it has ended or the wait is over."""
    has_ended = partial(views.has_ended, service.database, owner, job_id)
    await service.endings.wait(job_id, has_ended, wait)
    return await run_in_threadpool(job_response, service, owner, job_id)


@router.post("/{job_id}/cancel", response_model=Job)
def cancel_job(service: ThisService, owner: Owner, job_id: str) -> Response:
    """Stop the job. One that has ended stays as it is."""
    requests.cancel(service.database, owner, job_id)
    return job_response(service, owner, job_id)


@router.get(
    "/{job_id}/arrays/{name}",
    response_class=StreamingResponse,
    responses={200: {"content": documentation.BINARY}},
)
def download_array(service: ThisService, owner: Owner, job_id: str, name: str) -> Response:
    """One of the job's arrays, as a `.npy` file."""
    with service.database.read() as connection:
        views.find(connection, owner, job_id)
    array = arrays.find(service.database, owner, job_id, name)
    return StreamingResponse(
        array.stream(service.database),
        media_type="application/octet-stream",
        headers={"Content-Length": str(array.size), "ETag": f'"{array.id}"'},
    )


def job_response(service: Service, owner: str, job_id: str, status: int = 200) -> Response:
    json = views.detail(service.database, owner, job_id).model_dump_json()
    return Response(json, status, media_type="application/json")
