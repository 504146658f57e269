"""A job's summary, figures and report."""

from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Query, Response
from starlette.concurrency import run_in_threadpool

from qrchub_api import documentation
from qrchub_api.auth import Caller
from qrchub_api.service import ThisService
from qrchub_api.turns import in_turn
from qrchub_core.exports.source import NO_ARRAYS, Arrays
from qrchub_core.exports.tables import table_names
from qrchub_core.figures import overview
from qrchub_core.figures.catalog import chart, charts
from qrchub_core.figures.chart import MEDIA_TYPES, Format
from qrchub_core.figures.source import MOST_NUMBERS
from qrchub_core.summaries.markup import REPORT_POLICY, document
from qrchub_store import access, arrays, exports, npy, views

router = APIRouter(prefix="/jobs/{job_id}", tags=["figures"], dependencies=[in_turn("figures")])


def _file_of(*media_types: str) -> dict[str, Any]:
    content = dict.fromkeys(media_types, *documentation.BINARY.values())
    return {"response_class": Response, "responses": {200: {"content": content}}}


@router.get("/summary")
def summarise(service: ThisService, caller: Caller, job_id: str) -> overview.Summary:
    """The verdict in plain words, the headline numbers, and what else there is to see."""
    result, stored = exports.drawable(service.database, caller, job_id)
    tables = table_names(result, Arrays(stored, NO_ARRAYS.load))
    return overview.summary(result, charts(result, stored), tables)


@router.get("/figures")
def list_figures(service: ThisService, caller: Caller, job_id: str) -> list[str]:
    """The names of the result's figures, the most telling first."""
    return [each.name for each in charts(*exports.drawable(service.database, caller, job_id))]


@router.get("/figures/{name}.{suffix}", **_file_of(*MEDIA_TYPES.values()))
async def show_figure(
    service: ThisService, caller: Caller, job_id: str, name: str, suffix: Format
) -> Response:
    """One figure, as SVG, PNG or PDF."""

    def draw() -> bytes:
        source = exports.drawable(service.database, caller, job_id)
        return service.gallery.picture(job_id, chart(*source, name), suffix)

    await run_in_threadpool(views.summary, service.database, caller, job_id)
    content = service.gallery.kept(job_id, name, suffix) or await service.gallery.alone(draw)
    return _inert(content, MEDIA_TYPES[suffix], f'inline; filename="{name}.{suffix}"')


@router.get("/report", **_file_of("text/html"))
async def download_report(service: ThisService, caller: Caller, job_id: str) -> Response:
    """The verdict, numbers and figures as one HTML file, with no script and no outside request."""

    def write() -> bytes:
        result, stored = exports.drawable(service.database, caller, job_id)
        job, svg = views.detail(service.database, caller, job_id), service.gallery.picture
        section = overview.illustrated(
            result, charts(result, stored), partial(svg, job_id), job.title, job.spec
        )
        return document([section]).encode()

    content = await service.gallery.alone(write)
    return _inert(content, "text/html", f'attachment; filename="{job_id}.html"')


@router.get("/arrays/{name}/part", **_file_of(*documentation.BINARY))
def download_part(
    service: ThisService,
    caller: Caller,
    job_id: str,
    name: str,
    count: Annotated[int, Query(ge=0, le=2 * MOST_NUMBERS)],
    first: Annotated[int, Query(ge=0)] = 0,
) -> Response:
    """Up to `count` values of an array from the `first` on, in C order, as a flat `.npy` file."""
    with service.database.read() as connection:
        access.job_seen(connection, caller, job_id)
    values = arrays.find(service.database, job_id, name).part(service.database, first, count)
    return Response(b"".join(npy.encode(values)), media_type="application/octet-stream")


def _inert(content: bytes, media_type: str, disposition: str) -> Response:
    """Opened at the server's own address, a file can still run nothing and fetch nothing."""
    headers = {
        "Content-Disposition": disposition,
        "Content-Security-Policy": REPORT_POLICY,
        "X-Content-Type-Options": "nosniff",
    }
    return Response(content, headers=headers, media_type=media_type)
