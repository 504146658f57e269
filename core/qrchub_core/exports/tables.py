"""Which tidy tables a result has.

Every result gives `summary`, and a table for each of its lists of records. `_OF_KIND` adds those
that need arrays or another shape.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from pydantic import BaseModel

from qrchub_core import specs
from qrchub_core.errors import NothingToExport
from qrchub_core.exports import qerc_tables, series_tables
from qrchub_core.exports.flattening import record_lists, row_of, settings_row
from qrchub_core.exports.source import NO_ARRAYS, Arrays, Makers
from qrchub_core.exports.tidy import Row, Tidy, apart

_COUNTERS = {
    "members": "member",
    "realisations": "realisation",
    "baselines": "baseline",
    "trials": "trial",
}
"""Records that are known by their place in the list, from 0."""


def table_names(result: specs.Result, arrays: Arrays) -> list[str]:
    return list(_makers(result, arrays))


def tidy_table(result: specs.Result, arrays: Arrays, name: str) -> Tidy:
    """Raises NothingToExport."""
    makers = _makers(result, arrays)
    if name not in makers:
        raise NothingToExport(f"The job has no table {name!r}. It has: {', '.join(makers)}.")
    return makers[name]()


def _makers(result: specs.Result, arrays: Arrays) -> Makers:
    makers: Makers = {"summary": lambda: Tidy.of_rows([row_of(result)])}
    if result.warnings:
        makers["warnings"] = lambda: Tidy.of_rows({"warning": each} for each in result.warnings)
    for name, records in record_lists(result).items():
        makers[name] = partial(_of_records, _COUNTERS.get(name), records)
    for kind, tables in _OF_KIND:
        if isinstance(result, kind):
            makers |= tables(result, arrays)
    return makers


def _of_records(counter: str | None, records: Sequence[BaseModel]) -> Tidy:
    return Tidy.of_rows(
        ({counter: place} if counter else {}) | row_of(record)
        for place, record in enumerate(records)
    )


def _of_sweep(sweep: specs.SweepResult | specs.CleSweepResult, _: Arrays) -> Makers:
    """`points` has each point's summary. The points' other tables are stacked."""
    keys = [{"point": n, **settings_row(p.parameters)} for n, p in enumerate(sweep.points)]
    by_name: dict[str, list[tuple[Row, Callable[[], Tidy]]]] = {}
    for key, point in zip(keys, sweep.points, strict=True):
        for name, make in (_makers(point.result, NO_ARRAYS) if point.result else {}).items():
            by_name.setdefault(name, []).append((key, make))
    by_name.pop("summary", None)
    if sweep.warnings:
        own = partial(Tidy.of_rows, [{"warning": each} for each in sweep.warnings])
        by_name.setdefault("warnings", []).append(({}, own))

    def stacked(name: str) -> Tidy:
        return Tidy.stacked((key, make()) for key, make in by_name[name])

    def points() -> Tidy:
        summaries = (row_of(point.result or {}) for point in sweep.points)
        return Tidy.of_rows(
            key | {"error": point.error} | {apart(name, key): v for name, v in summary.items()}
            for key, point, summary in zip(keys, sweep.points, summaries, strict=True)
        )

    return {"points": points} | {name: partial(stacked, name) for name in by_name}


_OF_KIND: list[tuple[type[specs.Result], Callable[[Any, Arrays], Makers]]] = [
    (specs.FeaturesResult, series_tables.of_features),
    (specs.ForecastResult, series_tables.of_forecast),
    (specs.StabilityResult, series_tables.of_stability),
    (specs.RegressionResult, series_tables.of_regression),
    (specs.DiagnosticsResult, series_tables.of_diagnostics),
    (specs.PredictResult, series_tables.of_predict),
    (specs.PredictResult, qerc_tables.of_classifying),
    (specs.QercResult, qerc_tables.of_qerc),
    (specs.WeightsResult, qerc_tables.of_weights),
    (specs.SweepResult, _of_sweep),
    (specs.CleSweepResult, _of_sweep),
]
