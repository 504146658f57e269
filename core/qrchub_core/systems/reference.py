"""The true Lyapunov spectrum of a built-in system, from its equations."""

from functools import lru_cache

import numpy as np

from qrchub_core.compiled.lanes import WIDTH
from qrchub_core.stability.lyapunov import Spectrum, average, local_growth, random_basis
from qrchub_core.systems.flow import Flow

_MAX_INTERVAL_STEPS = 100
_INTERVAL_TIME = 0.2
_CHUNK = 100
_WORK = 4e7


@lru_cache(maxsize=64)
def true_spectrum(flow: Flow) -> Spectrum:
    """All the exponents, over eight orbits.

    Each orbit runs for 2,000 time units in a small system, and down to 40 in a large one.
    """
    size = flow.dimension
    steps = int(np.clip(round(_INTERVAL_TIME / flow.step), 1, _MAX_INTERVAL_STEPS))
    chunks = int(np.clip(_WORK / (len(flow.equations.terms) * size * steps * _CHUNK), 2, 100))
    state = flow.settled(seed=0, tangents=True)
    bases = [random_basis(size, size, seed=0, member=lane) for lane in range(WIDTH)]
    growth = np.empty((WIDTH, 1 + chunks, _CHUNK, size))
    for chunk in range(1 + chunks):
        for lane, jacobians in enumerate(flow.jacobians(state, _CHUNK, steps)):
            growth[lane, chunk] = local_growth(jacobians, bases[lane])
    # The first chunk only aligns the tangent vectors.
    return average(growth[:, 1:].reshape(WIDTH, -1, size), flow.step * steps)
