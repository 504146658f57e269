"""Closed-loop orbits of an ensemble, with their Jacobians and the growth of tangent vectors."""

import numpy as np

from qrchub_core.arrays import Floats
from qrchub_core.compiled.lanes import WIDTH
from qrchub_core.progress import Progress
from qrchub_core.reservoirs.closed_loop import ClosedLoop
from qrchub_core.specs.forecast import MemberStatus
from qrchub_core.stability.attractor import Attractor
from qrchub_core.stability.lyapunov import Spectrum, average, local_growth, random_basis

_CHUNK_WORK = 2**18


class TangentOrbits:
    """Orbits that can be made longer, in scaled units. All arrays are (members, steps, …).

    The Jacobians of the first `stored` steps are kept.
    """

    def __init__(
        self, loop: ClosedLoop, starts: Floats, count: int, seed: int, stored: int
    ) -> None:
        self._loop, self._next = loop, starts
        members, size = starts.shape
        self._bases = [random_basis(count, size, seed, member) for member in range(members)]
        self.points = np.empty((members, 0, size))
        self.growth = np.empty((members, 0, count))
        self.jacobians = np.empty((members, stored, size, size))

    @property
    def steps(self) -> int:
        return int(self.points.shape[1])

    def settle(self, steps: int) -> None:
        """Let the orbits reach their attractor and the tangents align, keeping nothing."""
        self.extend_to(steps, Progress())
        self.points, self.growth = _resized(self.points, 0), _resized(self.growth, 0)

    def extend_to(self, steps: int, progress: Progress) -> None:
        done = self.steps
        self.points, self.growth = _resized(self.points, steps), _resized(self.growth, steps)
        chunk = WIDTH * max(8, _CHUNK_WORK // self._loop.readout.weights[0].size)
        for first in range(done, steps, chunk):
            rows = slice(first, min(first + chunk, steps))
            path = self._loop.forecast(self._next, rows.stop - first + 1)
            self.points[:, rows], self._next = path[:, :-1], path[:, -1]
            for member, basis in enumerate(self._bases):
                jacobians = self._loop.jacobians(member, path[member, :-1])
                self.growth[member, rows] = local_growth(jacobians, basis)
                room = self.jacobians[member, rows]
                room[:] = jacobians[: len(room)]
            progress((rows.stop - done) / (steps - done))

    def statuses(self, attractor: Attractor) -> list[MemberStatus]:
        statuses = [attractor.status(orbit) for orbit in self.points]
        # A singular Jacobian has wiped out a tangent vector: the map has collapsed.
        finite = [np.isfinite(growth[-1]).all() for growth in self.growth]
        return [
            "left_attractor" if status == "ok" and not is_finite else status
            for status, is_finite in zip(statuses, finite, strict=True)
        ]

    def spectrum(self, members: list[int], dt: float) -> Spectrum:
        return average(self.growth[members], dt)


def _resized(array: Floats, steps: int) -> Floats:
    new = np.empty((len(array), steps, array.shape[2]))
    new[:, : array.shape[1]] = array[:, :steps]
    return new
