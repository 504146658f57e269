"""Small statistics of series and of ensembles."""

import math
from collections.abc import Iterable
from typing import Protocol

import numpy as np

from qrchub_core.arrays import Floats, Ints


class _HasColumns(Protocol):
    @property
    def T(self) -> Iterable[Floats]: ...


def variances(values: _HasColumns) -> Floats:
    """Return each channel's variance. A constant channel gets 1, so that division is safe."""
    columns = map(np.ascontiguousarray, values.T)  # All at once would copy the whole series.
    return np.array([column.var() if np.ptp(column) > 0 else 1.0 for column in columns])


def quasirandom_rows(rows: int, count: int) -> Ints:
    """Choose `count` rows in steps of the golden ratio, which avoids aliasing with any period."""
    fractions = np.arange(count) * (np.sqrt(5) - 1) / 2 % 1
    return np.asarray(fractions * rows).astype(np.int64)


def spread(scores: Floats) -> float | None:
    """Return the standard deviation over members, if there are several."""
    with np.errstate(invalid="ignore", over="ignore"):
        return float(scores.std(ddof=1)) if len(scores) > 1 else None


def numerical_rank(singular_values: Floats, columns: int, norm: float = 0.0) -> int:
    """Count the singular values, in descending order, that are above the rounding errors.

    If the matrix was centred, `norm` is the size of what was subtracted, whose errors remain.
    """
    rounding = max(singular_values[0], norm) * columns * np.finfo(float).eps
    return int((singular_values > rounding).sum())


def noise_edge(rows: int, columns: int) -> float:
    """Return a bound on the singular values of a matrix of unit noise (Marchenko and Pastur).

    Example:
        noise_edge(100, 25)  # 18.0
    """
    # The largest one varies by less than 1 around √rows + √columns.
    return math.sqrt(rows) + math.sqrt(columns) + 3
