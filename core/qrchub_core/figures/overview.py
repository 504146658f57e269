"""A whole result at a glance: as data for the web page, and as a section of a report."""

from collections.abc import Callable, Mapping
from typing import Any

from pydantic_core import to_json

from qrchub_core.figures.chart import Chart
from qrchub_core.specs.base import Record, Result
from qrchub_core.summaries.facts import facts
from qrchub_core.summaries.markup import Picture, Section, section_of
from qrchub_core.summaries.verdicts import verdict

_LONGEST_SPEC = 20_000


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

    verdict: str
    """One to three plain sentences."""
    facts: list[Fact]
    warnings: list[str]
    figures: list[FigureInfo]
    """The most telling first."""
    tables: list[str]


def summary(result: Result, charts: list[Chart], tables: list[str]) -> Summary:
    return Summary(
        verdict=verdict(result),
        facts=[Fact(label=label, value=value) for label, value in facts(result).items()],
        warnings=result.warnings,
        figures=[FigureInfo(name=c.name, title=c.title, caption=c.caption) for c in charts],
        tables=tables,
    )


def illustrated(
    result: Result,
    charts: list[Chart],
    svg: Callable[[Chart], bytes],
    title: str = "",
    spec: Mapping[str, Any] | None = None,
) -> Section:
    origin = result.provenance
    data = f" SHA-256 of the data: {origin.data_sha256}." if origin.data_sha256 else ""
    return section_of(
        result,
        title=title,
        pictures=[Picture(chart.title, chart.caption, svg(chart)) for chart in charts],
        note=f"Computed by qrchub {origin.version}.{data}",
        spec=_spec_text(spec) if spec else "",
    )


def _spec_text(spec: Mapping[str, Any]) -> str:
    """A spec may hold its data, which is no part of a report."""
    whole = to_json(_without_values(spec), indent=2).decode()
    return whole if len(whole) <= _LONGEST_SPEC else f"{whole[:_LONGEST_SPEC]}\n…"


def _without_values(spec: Mapping[str, Any]) -> dict[str, Any]:
    nested = {name: _without_values(part) for name, part in spec.items() if isinstance(part, dict)}
    rows = spec.get("values")
    return {**spec, **nested} | ({"values": f"({len(rows):,} rows)"} if rows else {})
