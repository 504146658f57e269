"""Tangent vectors of a recurrent reservoir, carried without forming its N×N Jacobian."""

import numpy as np

from qrchub_core.arrays import Floats
from qrchub_core.reservoirs.closed_loop import ClosedLoop
from qrchub_core.stability.lyapunov import TangentRecord, orthonormalise, random_basis


class ReservoirTangents:
    """δr ← (1 − ε) δr + ε δp for every member at once.

    In the `closed` loop the input changes too, by Wᵀδr: the paper's eq. 3.12. Otherwise it is 3.15.
    """

    def __init__(self, loop: ClosedLoop, count: int, seed: int, closed: bool) -> None:
        self._loop, self._closed = loop, closed
        features = loop.engine.features
        self._bases = np.array([random_basis(count, features, seed, m) for m in range(len(loop))])

    def frames(self) -> Floats:
        """(members, k, D): the tangent vectors now, as changes of the prediction."""
        return self._bases @ self._loop.readout.weights

    def follow(self, states: Floats) -> TangentRecord:
        """Along states (members, steps, D + N). The record's arrays are (members, steps, …)."""
        loop, bases, size = self._loop, self._bases, self._loop.size
        engine, (members, count, _) = loop.engine.keyed(states[:, 0]), bases.shape
        by_step = np.ascontiguousarray(states.swapaxes(0, 1))
        growth = np.empty((len(by_step), members, count))
        frames, triangles = np.zeros((*growth.shape, size)), np.empty((*growth.shape, count))
        directions = np.zeros((members, count, states.shape[2]))
        for step, state in enumerate(by_step):
            directions[..., size:] = bases
            if self._closed:
                directions[..., :size] = frames[step] = self.frames()
            images = np.multiply(
                engine.tangents(state, loop.alpha, directions), loop.leak, order="C"
            )
            images += (1 - loop.leak) * bases
            orthonormalise(images, bases, triangles[step], growth[step])
        return TangentRecord(*(array.swapaxes(0, 1) for array in (growth, frames, triangles)))
