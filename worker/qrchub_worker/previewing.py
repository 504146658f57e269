"""Preparing the page of a large result, so that the server need not read the result."""

import logging

from qrchub_core.reporting.lazy_array import in_memory
from qrchub_core.runs.outcome import Outcome
from qrchub_core.runs.overview import overview_of
from qrchub_core.runs.report import report_of
from qrchub_store import previews

log = logging.getLogger(__name__)


def previews_of(outcome: Outcome) -> dict[str, str]:
    try:
        report = report_of(outcome.result, in_memory(outcome.arrays))
        figures = {f"{chart.name}.svg": chart.render("svg").decode() for chart in report.charts()}
        return figures | {previews.OVERVIEW: overview_of(report).model_dump_json()}
    except Exception:  # A fault in a figure must not lose the result.
        log.exception("Cannot prepare the result's page")
        return {}
