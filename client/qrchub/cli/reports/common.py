"""The reports that any kind falls back on, and those of sweeps. Each kind registers its own."""

from collections.abc import Sequence
from functools import singledispatch

from qrchub.cli.output import Cell, facts, say, table, text
from qrchub_core.specs import (
    CleSweepResult,
    ModelResult,
    Result,
    SweepResult,
)
from qrchub_core.specs.sweep import Point

_REMOTE_JOBS_SHOWN = 5


def with_error(value: float | None, error: float | None) -> str | None:
    if value is None:
        return None
    return text(value) if error is None else f"{text(value)} ± {error:.2g}"


@singledispatch
def headline(result: Result) -> dict[str, Cell]:
    """A few figures that stand for a result. By default, its plain numbers."""
    return {name: value for name, value in result if isinstance(value, int | float)}


@singledispatch
def report(result: Result) -> None:
    say()
    facts({name.replace("_", " ").capitalize(): cell for name, cell in headline(result).items()})


@report.register
def _(result: SweepResult | CleSweepResult) -> None:
    points: Sequence[Point] = result.points
    rows = [
        {name: v if isinstance(v, float) else str(v) for name, v in point.parameters.items()}
        | (headline(point.result) if point.result else {})
        for point in points
    ]
    headings = list(dict.fromkeys(name for row in rows for name in row))
    table(headings, ([row.get(name) for name in headings] for row in rows))
    say(f"{len(points)} points, {result.failed} failed")
    for point in points:
        if point.error:
            say(f"{point.parameters}: {point.error}")


@report.register
def _(result: ModelResult) -> None:
    say()
    facts(
        {"Columns": len(result.model.columns), "Computed by": f"qrchub {result.provenance.version}"}
    )
