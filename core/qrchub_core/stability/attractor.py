"""Tell whether a closed-loop orbit stayed where the training data lives."""

import numpy as np
from scipy.spatial.distance import cdist

from qrchub_core.arrays import Floats
from qrchub_core.specs.forecast import MemberStatus

# In units of each input's training range.
_MARGIN = 0.5
_DIVERGENCE = 10.0
_NEAR = 0.02

_DRIFT = 2.5
_MIN_WINDOW = 200
_MAX_WINDOW = 10_000
_SAMPLES = 100
_LANDMARKS = 1000


class Attractor:
    """The region that the training inputs, (time, inputs), fill."""

    def __init__(self, training: Floats) -> None:
        self._training = training
        low, high = training.min(axis=0), training.max(axis=0)
        self._centre, self._range = (low + high) / 2, np.where(high > low, high - low, 1.0)
        self._usual: dict[int, float] = {}

    def status(self, orbit: Floats) -> MemberStatus:
        """An orbit must keep near the data's range, and end by tracing out the same set."""
        # Reducing along contiguous rows is many times faster than down three columns.
        channels = np.ascontiguousarray(orbit.T)
        extremes = np.array([channels.min(axis=1), channels.max(axis=1)])
        overshoot = np.max(np.abs(extremes - self._centre) / self._range) - 0.5
        if not overshoot < _DIVERGENCE:
            return "diverged"
        if overshoot > _MARGIN:
            return "left_attractor"
        tail = orbit[-_MAX_WINDOW:][len(orbit) // 4 if len(orbit) < _MAX_WINDOW else 0 :]
        window = min(len(tail), len(self._training) // 2)
        if window < _MIN_WINDOW:
            return "ok"
        differs = _set_distance(tail, self._training) > _DRIFT * self._usual_distance(window)
        return "left_attractor" if differs else "ok"

    def _usual_distance(self, window: int) -> float:
        """How far apart stretches of the data itself are, at worst."""
        if window not in self._usual:
            data = self._training
            half = len(data) // 2
            pairs = [(data[:window], data[half:]), (data[-window:], data[:half])]
            floor = _NEAR * float(np.linalg.norm(self._range))
            self._usual[window] = max(floor, *(_set_distance(*pair) for pair in pairs))
        return self._usual[window]


def _set_distance(first: Floats, second: Floats) -> float:
    """How far a typical point of either set is from the other set."""

    def one_way(source: Floats, target: Floats) -> float:
        squares = cdist(_thinned(source, _SAMPLES), _thinned(target, _LANDMARKS), "sqeuclidean")
        return float(np.sqrt(squares.min(axis=1)).mean())

    return max(one_way(first, second), one_way(second, first))


def _thinned(points: Floats, count: int) -> Floats:
    """Steps of the golden ratio cannot fall in step with a period of the data."""
    if len(points) <= count:
        return points
    return points[(np.arange(count) * (np.sqrt(5) - 1) / 2 % 1 * len(points)).astype(int)]
