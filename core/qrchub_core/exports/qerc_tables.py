"""The tables of classifiers, and of their reservoirs' weights."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qrchub_core.exports.flattening import row_of
from qrchub_core.exports.source import Arrays, Makers
from qrchub_core.exports.tidy import Tidy, cells
from qrchub_core.specs import PredictResult, QercResult, WeightsResult
from qrchub_core.specs.qerc import Scores
from qrchub_core.specs.weights import Distribution, Weights


def of_qerc(result: QercResult, arrays: Arrays) -> Makers:
    def predictions(labels: NDArray[Any]) -> Tidy:
        return Tidy.of_grid(row=arrays.load("test_rows"), prediction=labels)

    curves = {name: values for name, values in result.curves if values}
    tables: Makers = {
        "confusion": partial(_confusion, result),
        "curves": partial(Tidy.of_lists, "epoch", curves),
    }
    if result.controls:
        rows = [{"control": name, **row_of(each)} for name, each in result.controls]
        tables["controls"] = partial(Tidy.of_rows, rows)
    return tables | arrays.tables(predictions=("predictions", predictions))


def of_classifying(result: PredictResult, arrays: Arrays) -> Makers:
    if (verdict := result.classification) is None:
        return {}
    row, label = np.arange(verdict.samples), cells(verdict.classes)

    def probabilities(values: NDArray[Any]) -> Tidy:
        return Tidy.of_grid(row=row[:, None], label=label, probability=values)

    tables: Makers = {"counts": partial(Tidy.of_grid, label=label, samples=verdict.counts)}
    if verdict.scores:
        tables["confusion"] = partial(_confusion, verdict.scores)
    return tables | arrays.tables(
        predictions=("predictions", lambda labels: Tidy.of_grid(row=row, prediction=labels)),
        probabilities=("probabilities", probabilities),
    )


def of_weights(result: WeightsResult, arrays: Arrays) -> Makers:
    def weights(x: NDArray[Any]) -> Tidy:
        by_axis = {"x": x, "y": arrays.load("y"), "z": arrays.load("z")}
        return Tidy.stacked(
            ({"axis": axis}, Tidy.of_grid(weight=values)) for axis, values in by_axis.items()
        )

    def densities() -> Tidy:
        return Tidy.stacked(
            ({"realisation": n}, _densities(each)) for n, each in enumerate(result.realisations)
        )

    def by_periods() -> Tidy:
        return Tidy.stacked(
            ({"periods": each.periods}, _densities(each.weights)) for each in result.by_periods
        )

    tables: Makers = {"densities": densities}
    if result.by_periods:
        tables["densities_by_periods"] = by_periods
    return tables | arrays.tables(weights=("x", weights))


def _confusion(scores: Scores) -> Tidy:
    label = cells(each.label for each in scores.per_class)
    return Tidy.of_grid(label=label[:, None], prediction=label, samples=scores.confusion)


def _densities(weights: Weights) -> Tidy:
    """At the middle of each bin."""

    def of_axis(each: Distribution) -> Tidy:
        edges = np.linspace(each.low, each.high, len(each.density) + 1)
        return Tidy.of_grid(weight=(edges[:-1] + edges[1:]) / 2, density=each.density)

    return Tidy.stacked(
        ({"axis": axis}, of_axis(each)) for axis, each in weights if isinstance(each, Distribution)
    )
