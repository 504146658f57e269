"""Find a recording's outliers and gaps. The upload's preview and the jobs both ask here."""

import numpy as np

from qrchub_core.arrays import Flags, Floats, Ints

_TAIL = 0.01
_FENCE = 2.0
_LONGEST_GLITCH = 3
_LEAST_ROWS = 20


def stretches(flags: Flags) -> Ints:
    """(count, 2): where each stretch of true flags starts and stops."""
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)


def outliers(column: Floats, fitted_rows: int | None = None) -> Flags:
    """Values that lie, for at most three rows, two whole ranges beyond the middle 98%.

    The range is that of the leading `fitted_rows`. A longer excursion is the signal's own.
    """
    found, sample = np.zeros(len(column), np.bool_), column[:fitted_rows]
    sample = sample[np.isfinite(sample)]
    if len(sample) < _LEAST_ROWS:
        return found
    low = np.quantile(sample, _TAIL, method="higher")
    high = np.quantile(sample, 1 - _TAIL, method="lower")
    reach = _FENCE * (high - low)
    if reach:
        for start, stop in stretches((column < low - reach) | (column > high + reach)):
            found[start:stop] = stop - start <= _LONGEST_GLITCH
    return found


def absent_rows(times: Floats, dt: float) -> Floats:
    """For each step, the rows that it skips. Where the time goes back, infinity: a new run."""
    steps = np.diff(times) / dt
    return np.where(steps < 0, np.inf, np.maximum(np.rint(steps) - 1, 0))
