"""Which figures a result has. Listing them reads no array."""

from collections.abc import Callable, Iterable
from typing import Any

from qrchub_core import specs
from qrchub_core.errors import NothingToExport
from qrchub_core.figures import (
    circuit,
    classifiers,
    internals,
    series,
    skill,
    stability,
    sweeps,
    tuning,
    weights,
)
from qrchub_core.figures.chart import Chart
from qrchub_core.figures.source import LazyArrays

_OF_KIND: list[tuple[type[specs.Result], Callable[[Any, LazyArrays], Iterable[Chart]]]] = [
    (specs.StabilityResult, stability.of_spectrum),
    (specs.TuneResult, tuning.of_tune),
    (specs.ForecastResult, series.of_forecast),
    (specs.ForecastResult, skill.of_forecast),
    (specs.StabilityResult, stability.of_details),
    (specs.RegressionResult, series.of_regression),
    (specs.PredictResult, series.of_predict),
    (specs.PredictResult, classifiers.of_predict),
    (specs.FeaturesResult, internals.of_features),
    (specs.JacobiansResult, internals.of_jacobians),
    (specs.DiagnosticsResult, internals.of_diagnostics),
    (specs.ModelResult, internals.of_model),
    (specs.QercResult, classifiers.of_qerc),
    (specs.WeightsResult, weights.of_weights),
    (specs.SweepResult, sweeps.of_sweep),
    (specs.CleSweepResult, sweeps.of_sweep),
    (specs.Result, circuit.of_any),
]


def charts(result: specs.Result, arrays: LazyArrays) -> list[Chart]:
    """The most telling first."""
    makers = (make for kind, make in _OF_KIND if isinstance(result, kind))
    return [each for make in makers for each in make(result, arrays)]


def chart(result: specs.Result, arrays: LazyArrays, name: str | None = None) -> Chart:
    """By default the first. Raises NothingToExport."""
    found = charts(result, arrays)
    for each in found:
        if name in (None, each.name):
            return each
    if not found:
        raise NothingToExport("The job has no figures.")
    names = ", ".join(each.name for each in found)
    raise NothingToExport(f"The job has no figure {name!r}. It has: {names}.")
