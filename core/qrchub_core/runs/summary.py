"""A result at a glance, for the web page and for REST."""

from qrchub_core.reporting.finding import Finding
from qrchub_core.reporting.markup import Section
from qrchub_core.runs.kind import Result
from qrchub_core.runs.report import Report
from qrchub_core.schema import Record


class Fact(Record):
    label: str
    value: str
    """Formatted, with its unit."""


class FigureInfo(Record):
    name: str
    title: str
    caption: str
    """One sentence, which also serves as alternative text."""


class Summary(Record):
    """What to read first."""

    finding: Finding | None
    """For `stability`: whether the recorded system is chaotic, with the evidence."""
    verdict: str
    """One to three plain sentences."""
    facts: list[Fact]
    warnings: list[str]
    figures: list[FigureInfo]
    """The most telling first."""
    tables: list[str]


def summary_of(report: Report[Result], section: Section | None = None) -> Summary:
    """A caller that has the report's `section` passes it, since a sweep's is slow to build."""
    section = section or report.section()
    return Summary(
        finding=section.finding,
        verdict=section.verdict,
        facts=[Fact(label=label, value=value) for label, value in section.facts.items()],
        warnings=report.result.warnings,
        figures=[
            FigureInfo(name=c.name, title=c.title, caption=c.caption) for c in report.charts()
        ],
        tables=list(report.tables()),
    )
