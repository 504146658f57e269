"""Forecast errors."""

from collections.abc import Iterable

import numpy as np

from qrchub_core.arrays import Floats, Ints
from qrchub_core.reservoirs.readout import Readout


def nmse(truth: Floats, prediction: Floats) -> float:
    """Return the mean squared error divided by the truth's variance, averaged over channels."""
    errors = prediction - truth
    return float(np.mean(np.einsum("tc,tc->c", errors, errors) / (len(truth) * truth.var(axis=0))))


def squared_errors(truth: Floats, prediction: Floats, variance: Floats) -> Floats:
    """Return mean_j (ŷ_j − y_j)² / σ_j² along the last axis. NaN counts as an infinite error."""
    with np.errstate(over="ignore", invalid="ignore"):
        differences = prediction - truth
        errors = np.square(differences, out=differences) @ (1 / (variance * len(variance)))
    return np.where(np.isnan(errors), np.inf, errors)


def readout_errors(
    readouts: list[Readout], blocks: Iterable[tuple[Floats, Floats]], variance: Floats
) -> Floats:
    """Return each readout's NMSE on blocks of features and targets, in the leading outputs."""
    scored, errors = len(variance), []
    weights = np.hstack([each.weights[:, :scored] for each in readouts])
    bias = np.array([each.bias[:scored] for each in readouts])
    for features, targets in blocks:
        outputs = (features @ weights).reshape(len(features), *bias.shape) + bias
        errors.append(squared_errors(targets[:, None, :scored], outputs, variance))
    return np.asarray(np.concatenate(errors).mean(axis=0))


def valid_steps(truth: Floats, prediction: Floats, variance: Floats, threshold: float) -> Ints:
    """Count the steps of forecasts (…, steps, channels) before the error exceeds the threshold."""
    failed = squared_errors(truth, prediction, variance) > threshold**2
    steps: Ints = np.where(failed.any(axis=-1), failed.argmax(axis=-1), failed.shape[-1])
    return steps


def spread_starts(rows_left: Ints, steps: int, count: int) -> Ints:
    """Choose at most `count` evenly spaced rows from those that have `steps` rows left."""
    usable = np.flatnonzero(rows_left >= steps)
    return usable[np.unique(np.linspace(0, len(usable) - 1, count).round().astype(np.int64))]


def kept_mean(values: Floats, kept: list[int]) -> Floats:
    """Average over the `kept` members along the first axis, without a copy if all are kept."""
    return np.asarray((values if kept == list(range(len(values))) else values[kept]).mean(axis=0))
