"""What the page needs besides the rest of the API."""

import threading
from typing import Annotated, Any

from cachetools import LRUCache, cached
from fastapi import APIRouter, Query, Request, Response
from pydantic_core import to_json

from qrchub_api import openapi
from qrchub_api.auth import Caller
from qrchub_api.bodies import MAX_SPEC_BYTES, RawBody
from qrchub_api.concurrency import limit_concurrency
from qrchub_api.forms import Forms, forms
from qrchub_api.review import Review, review
from qrchub_api.service import Service, ThisService
from qrchub_api.snippets import Snippets, snippets
from qrchub_core.errors import SpecError
from qrchub_core.runs.catalog import CachingCatalog
from qrchub_core.runs.kind import KINDS
from qrchub_core.runs.overview import Overview, OverviewTable, overview_of, short_tables
from qrchub_core.runs.parsing import parse_spec
from qrchub_core.runs.plan import plan_of
from qrchub_core.runs.point_listings import point_listings
from qrchub_core.runs.point_stream import brief
from qrchub_core.runs.points import point_key
from qrchub_core.runs.report import report_of
from qrchub_store import documents, exports, outlines, previews, reruns, strict_json, views
from qrchub_store.catalog import StoredCatalog
from qrchub_store.outlines import JobOutline
from qrchub_store.records import State

router = APIRouter(tags=["page"], max_body_size=MAX_SPEC_BYTES)

_SLOW = [limit_concurrency("figures")]


@router.get("/forms")
def describe_forms() -> Forms:
    """The schemas of specs and of read options, and the presets."""
    return forms()


@router.post(
    "/forms/review", openapi_extra=openapi.SPEC_BODY, dependencies=[limit_concurrency("hardware")]
)
def review_spec(body: RawBody) -> Review:
    """The defaults that follow from a spec, and its values that a sweep would ignore."""
    return review(parse_spec(strict_json.load(body)))


@router.get("/jobs/{job_id}/outline")
def outline_job(service: ThisService, caller: Caller, job_id: str) -> JobOutline:
    """The job without its result, and with a description in place of inline data."""
    return outlines.outline(service.database, caller, job_id, inline_data=False)


@router.get("/jobs/{job_id}/spec", response_model=dict[str, Any], dependencies=_SLOW)
def get_spec(service: ThisService, caller: Caller, job_id: str) -> Response:
    """The fields of the spec that the user gave. They give the same job."""
    job = outlines.outline(service.database, caller, job_id, inline_data=True)
    return Response(to_json(_given(service, job)), media_type="application/json")


def _given(service: Service, job: JobOutline) -> dict[str, Any]:
    try:
        with service.database.read() as connection:
            return documents.read_spec(connection, job.id).model_dump(
                mode="json", exclude_unset=True
            )
    except SpecError:  # An imported model, or a spec of another version.
        return job.spec


@router.get("/jobs/{job_id}/snippets", dependencies=_SLOW)
def get_snippets(
    service: ThisService,
    caller: Caller,
    request: Request,
    job_id: str,
    url: Annotated[
        str | None,
        Query(pattern=r"^https?://[!-~]{1,500}$", description="The URL, if behind a proxy."),
    ] = None,
) -> Snippets:
    """The Python and the curl command that submit the same job."""
    job = outlines.outline(service.database, caller, job_id, inline_data=True)
    url = url or str(request.base_url.replace(path=service.settings.root_path))
    return snippets(job, _given(service, job), url.rstrip("/"))


@router.get("/jobs/{job_id}/overview", dependencies=_SLOW)
def get_overview(service: ThisService, caller: Caller, job_id: str) -> Overview:
    """The `summary`, with the result's short tables for people to read."""
    views.summary(service.database, caller, job_id)  # Check access also when it is cached.
    return _overview(service, caller, job_id)


@cached(LRUCache(maxsize=128), key=lambda _, __, job_id: job_id, lock=threading.Lock())
def _overview(service: Service, caller: str, job_id: str) -> Overview:
    if stored := previews.read(service.database, job_id, previews.OVERVIEW):
        return Overview.model_validate_json(stored)
    return overview_of(report_of(*exports.finished(service.database, caller, job_id)))


@router.get("/jobs/{job_id}/kept-points", dependencies=_SLOW)
def list_kept_points(service: ThisService, caller: Caller, job_id: str) -> list[OverviewTable]:
    """The points that a cancelled or failed sweep has finished, and their errors."""
    database = service.database
    job = views.summary(database, caller, job_id)
    # A search is left out, since its plan would need its data.
    if job.state == State.SUCCEEDED or "grid" not in KINDS[job.kind].spec.model_fields:
        return []
    points = map(brief, reruns.stored_points(database, job_id))
    if not (found := {point_key(each.parameters): each for each in points}):
        return []
    _, spec = reruns.source(database, caller, job_id)
    keys = map(point_key, plan_of(spec, CachingCatalog(StoredCatalog(database, caller))).points())
    return short_tables(
        point_listings({n: found[key] for n, key in enumerate(keys) if key in found})
    )
