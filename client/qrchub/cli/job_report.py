"""A job: its state, its result and its remote jobs."""

import re
from collections.abc import Sequence
from typing import Any

from qrchub.cli.output import facts, print_json, print_line, print_listing, table, warn
from qrchub.errors import NotFound
from qrchub.job import Job
from qrchub_core.reporting.markup import Section
from qrchub_store.records import RemoteJob, RemoteState, State

_REMOTE_JOBS_SHOWN = 5


def print_job(job: Job[Any], as_json: bool) -> None:
    if as_json:
        print_json(job.detail)
    else:
        report_job(job)


def report_job(job: Job[Any]) -> None:
    detail = job.detail
    if detail.finished_at:
        status = f"after {(detail.finished_at - detail.created_at).total_seconds():.1f} s"
    else:
        status = f"at {job.progress.fraction:.0%} {job.progress.description}".strip()
        if job.state == State.WAITING:
            status = f"({job.progress.stage})"
    print_line(f"Job {job.id} ({detail.kind}): {job.state} {status}")
    section = _text(job) if job.state == State.SUCCEEDED else None
    if section:
        if finding := section.finding:
            print_line(f"\n{finding.headline}.")
            for check in finding.checks:
                print_line(f"  {check.question} {check.answer}")
        print_line(f"\nVerdict: {section.verdict}\n")
        facts(dict(section.facts))
        for listing in section.listings:
            print_listing(listing)
        # A job on the live route has two such arrays for each step.
        listed = [a for a in job.arrays if not re.fullmatch(r"(angles|counts)\.[1-9]\d*", a.name)]
        shapes = [f"{array.name} ({'×'.join(map(str, array.shape))})" for array in listed]
        if shapes:
            print_line()
            facts({"Arrays": ", ".join(shapes)})
    _report_remote_jobs(job.remote_jobs)
    if section:
        warn(section.warnings)


def _text(job: Job[Any]) -> Section:
    """The server has the kind's report loaded already. An older server cannot send its text."""
    try:
        return job.report_text()
    except NotFound:
        return job.section(figures=0)


def _report_remote_jobs(remote_jobs: Sequence[RemoteJob]) -> None:
    def state(each: RemoteJob) -> str:
        if each.reused_from:
            return "reused"
        return each.remote_state or "" if each.state == RemoteState.SUBMITTED else each.state

    shown = remote_jobs[-_REMOTE_JOBS_SHOWN:]
    table(
        ["Remote job", "At IBM", "Device", "State", "Circuits", "QPU s"],
        ([r.number, r.remote_id, r.device, state(r), r.circuits, r.charged_seconds] for r in shown),
    )
    if len(shown) < len(remote_jobs):
        charged = sum(each.charged_seconds or 0 for each in remote_jobs)
        print_line(
            f"The last {len(shown)} of {len(remote_jobs)} remote jobs. Charged: {charged:.0f} s."
        )
