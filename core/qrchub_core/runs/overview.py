"""What the web page shows of a result, but for the figures."""

from collections.abc import Iterable

from qrchub_core.reporting.listing import Listing
from qrchub_core.runs.kind import Result
from qrchub_core.runs.report import Report
from qrchub_core.runs.summary import Summary, summary_of
from qrchub_core.schema import Record

MAX_ROWS = 200


class OverviewTable(Record):
    headings: list[str]
    rows: list[list[str]]
    """The first 200, formatted."""
    row_count: int
    points: list[int]
    """If the rows are points of a grid, their positions in it."""


class Overview(Summary):
    listings: list[OverviewTable]
    failed_points: int
    has_model: bool


def overview_of(report: Report[Result]) -> Overview:
    section = report.section()
    return Overview(
        **dict(summary_of(report, section)),
        listings=short_tables(section.listings),
        failed_points=getattr(report.result, "failed", 0),
        has_model=getattr(report.result, "model", None) is not None,
    )


def short_tables(listings: Iterable[Listing]) -> list[OverviewTable]:
    return [
        OverviewTable(
            headings=each.headings,
            rows=each.rows[:MAX_ROWS],
            row_count=len(each.rows),
            points=list(each.points[:MAX_ROWS]),
        )
        for each in listings
        if each.rows
    ]
