"""Forecast errors."""

import numpy as np

from qrchub_core.arrays import Floats, Ints
from qrchub_core.reservoirs.embedding import Rows


def variances(values: Rows) -> Floats:
    """Each channel's; 1 for a constant one, so that it can be divided by."""
    columns = map(np.ascontiguousarray, values.T)  # All at once would copy the whole series.
    return np.array([column.var() if np.ptp(column) > 0 else 1.0 for column in columns])


def nmse(truth: Floats, prediction: Floats) -> float:
    """Mean squared error over the truth's variance, averaged over channels."""
    errors = prediction - truth
    return float(np.mean(np.einsum("tc,tc->c", errors, errors) / (len(truth) * truth.var(axis=0))))


def squared_errors(truth: Floats, prediction: Floats, variance: Floats) -> Floats:
    """mean_j (ŷ_j − y_j)² / σ_j² along the last axis. NaN counts as an infinite error."""
    with np.errstate(over="ignore", invalid="ignore"):
        gaps = prediction - truth
        errors = np.square(gaps, out=gaps) @ (1 / (variance * len(variance)))
    return np.where(np.isnan(errors), np.inf, errors)


def valid_steps(truth: Floats, prediction: Floats, variance: Floats, threshold: float) -> Ints:
    """For forecasts (…, steps, channels), the steps before the error first passes the threshold."""
    failed = squared_errors(truth, prediction, variance) > threshold**2
    steps: Ints = np.where(failed.any(axis=-1), failed.argmax(axis=-1), failed.shape[-1])
    return steps


def spread_starts(room: Ints, steps: int, count: int) -> Ints:
    """At most `count` distinct rows, spread evenly over those with room for so many steps."""
    able = np.flatnonzero(room >= steps)
    return able[np.unique(np.linspace(0, len(able) - 1, count).round().astype(np.int64))]


def golden_rows(rows: int, count: int) -> Ints:
    """So many of the rows. Steps of the golden ratio cannot fall in step with a period."""
    places = np.arange(count) * (np.sqrt(5) - 1) / 2 % 1
    return np.asarray(places * rows).astype(np.int64)


def kept_mean(values: Floats, kept: list[int]) -> Floats:
    """Over these members, along the first axis. Picking all of them would only make a copy."""
    return np.asarray((values if kept == list(range(len(values))) else values[kept]).mean(axis=0))


def spread(scores: Floats) -> float | None:
    """The standard deviation over members, if there are several."""
    with np.errstate(invalid="ignore", over="ignore"):
        return float(scores.std(ddof=1)) if len(scores) > 1 else None
