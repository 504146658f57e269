"""A job's summary, figures and report."""

from dataclasses import replace
from functools import partial

from fastapi import APIRouter, Response
from starlette.concurrency import run_in_threadpool

from qrchub_api.auth import Caller
from qrchub_api.concurrency import limit_concurrency
from qrchub_api.openapi import file_answer
from qrchub_api.service import Service, ThisService
from qrchub_api.spec_text import spec_text
from qrchub_core.reporting.chart import MEDIA_TYPES, Format
from qrchub_core.reporting.markup import REPORT_POLICY, Section, document
from qrchub_core.runs.kind import Result
from qrchub_core.runs.report import Report, report_of
from qrchub_core.runs.summary import Summary, summary_of
from qrchub_store import exports, outlines, previews, views

router = APIRouter(
    prefix="/jobs/{job_id}", tags=["figures"], dependencies=[limit_concurrency("figures")]
)
text_router = APIRouter(
    prefix="/jobs/{job_id}", tags=["figures"], dependencies=[limit_concurrency("texts")]
)
"""Its requests do not queue behind those that draw."""


@router.get("/summary")
def summarise(service: ThisService, caller: Caller, job_id: str) -> Summary:
    """The verdict in plain words, the main numbers, and the names of the figures and tables."""
    return summary_of(_report(service, caller, job_id))


@router.get("/figures")
def list_figures(service: ThisService, caller: Caller, job_id: str) -> list[str]:
    """The names of the result's figures, the most important first."""
    return [each.name for each in _report(service, caller, job_id).charts()]


@router.get("/figures/{name}.{suffix}", **file_answer(*MEDIA_TYPES.values()))
async def show_figure(
    service: ThisService, caller: Caller, job_id: str, name: str, suffix: Format
) -> Response:
    """One figure, as SVG, PNG or PDF."""

    def draw() -> bytes:
        if stored := previews.read(service.database, job_id, f"{name}.{suffix}"):
            return stored.encode()
        chart = _report(service, caller, job_id).chart(name)
        return service.figure_cache.render(job_id, chart, suffix)

    await run_in_threadpool(views.summary, service.database, caller, job_id)
    cache = service.figure_cache
    content = cache.get(job_id, name, suffix) or await cache.run_serially(draw)
    return _sandboxed(content, MEDIA_TYPES[suffix], f'inline; filename="{name}.{suffix}"')


@router.get("/report", **file_answer("text/html"))
async def download_report(service: ThisService, caller: Caller, job_id: str) -> Response:
    """The verdict, numbers and figures as one HTML file, with no script and no outside request."""

    write = partial(_page, service, caller, job_id, with_figures=True)
    content = await service.figure_cache.run_serially(write)
    return _sandboxed(content, "text/html", f'attachment; filename="{job_id}.html"')


@text_router.get("/text.json")
def report_text(service: ThisService, caller: Caller, job_id: str) -> Section:
    """The report's verdict, facts and tables, as the command line prints them."""
    return _report(service, caller, job_id).section()


@text_router.get("/text.html", **file_answer("text/html"))
def report_without_figures(service: ThisService, caller: Caller, job_id: str) -> Response:
    """The report without its figures, which take longer."""
    content = _page(service, caller, job_id, with_figures=False)
    return _sandboxed(content, "text/html", f'attachment; filename="{job_id}.html"')


def _page(service: Service, caller: str, job_id: str, with_figures: bool) -> bytes:
    report = _report(service, caller, job_id)
    job = outlines.outline(service.database, caller, job_id, inline_data=True)
    svg = partial(service.figure_cache.render, job_id)
    section = report.illustrated(svg, job.title, None if with_figures else 0)
    named = {"Data": ", ".join(each.filename for each in job.datasets)} if job.datasets else {}
    section = replace(section, facts={**section.facts, **named}, spec=spec_text(job.spec))
    if not with_figures and any(report.charts()):
        hint = f"This copy has no figures yet. Reload it, or run `qrchub report {job_id}`."
        section = replace(section, note=f"{hint} {section.note}")
    return document([section]).encode()


def _report(service: Service, caller: str, job_id: str) -> Report[Result]:
    return report_of(*exports.finished(service.database, caller, job_id))


def _sandboxed(content: bytes, media_type: str, disposition: str) -> Response:
    """The headers stop a browser from running scripts or loading anything from the file."""
    headers = {
        "Content-Disposition": disposition,
        "Content-Security-Policy": REPORT_POLICY,
        "X-Content-Type-Options": "nosniff",
    }
    return Response(content, headers=headers, media_type=media_type)
