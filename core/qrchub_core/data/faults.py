"""Find a recording's outliers and gaps. The upload's preview and the jobs both ask here."""

from itertools import pairwise

import numpy as np

from qrchub_core.arrays import Flags, Floats, Ints
from qrchub_core.data.series import trends

_TAIL = 0.01
_FENCE = 2.0
_LONGEST_GLITCH = 3
_LEAST_ROWS = 20


def stretches(flags: Flags) -> Ints:
    """(count, 2): where each stretch of true flags starts and stops."""
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)


@np.errstate(all="ignore")
def outliers(column: Floats, fitted_rows: int | None = None) -> Flags:
    """Values that lie, for at most three rows, two whole ranges beyond the middle 98%.

    The range is that of the leading `fitted_rows`. A longer excursion is the signal's own. Under
    a trend, so do those between a jump and its return that lie so far beyond the usual changes.
    """
    found = np.zeros(len(column), np.bool_)
    for start, stop in stretches(_beyond_fences(column, fitted_rows)):
        found[start:stop] = stop - start <= _LONGEST_GLITCH
    rows = np.flatnonzero(np.isfinite(column) & ~found)
    values, fitted = column[rows], int(np.searchsorted(rows, fitted_rows or len(column)))
    if fitted > _LEAST_ROWS and trends(values[:fitted, None])[0]:
        # A trend widens the range so far that a spike hides in it, but the changes get scaled.
        steps = np.diff(values)
        for away, back in pairwise(np.flatnonzero(_beyond_fences(steps, fitted - 1))):
            returns = 2 * abs(values[back + 1] - values[away]) < abs(steps[away])
            if returns and back - away <= _LONGEST_GLITCH:
                found[rows[away + 1 : back + 1]] = True
    return found


def _beyond_fences(values: Floats, fitted_rows: int | None) -> Flags:
    sample = values[:fitted_rows][np.isfinite(values[:fitted_rows])]
    if len(sample) < _LEAST_ROWS:
        return np.zeros(len(values), np.bool_)
    low = np.quantile(sample, _TAIL, method="higher")
    high = np.quantile(sample, 1 - _TAIL, method="lower")
    reach = _FENCE * (high - low) or np.inf
    return np.asarray((values < low - reach) | (values > high + reach))


def absent_rows(times: Floats, dt: float) -> Floats:
    """For each step, the rows that it skips. Where the time goes back, infinity: a new run."""
    steps = np.diff(times) / dt
    return np.where(steps < 0, np.inf, np.maximum(np.rint(steps) - 1, 0))
