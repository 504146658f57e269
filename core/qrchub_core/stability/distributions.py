"""Compare the distributions of two samples."""

import numpy as np

from qrchub_core.arrays import Floats

_LEVELS = (np.arange(2000) + 0.5) / 2000


def wasserstein(first: Floats, second: Floats) -> Floats:
    """For each column of (samples, columns), the mean distance between the two's quantiles.

    SciPy's exact version takes as long as a small job, and as long again to import.
    """
    one, other = (np.sort(s.T)[:, (_LEVELS * len(s)).astype(int)] for s in (first, second))
    return np.asarray(np.abs(one - other).mean(axis=1))
