"""Trained reservoirs, running on their own output."""

from dataclasses import dataclass

import numpy as np

from qrchub_core.arrays import Floats, Ints
from qrchub_core.backends.simulator.engine import Simulator
from qrchub_core.progress import Progress
from qrchub_core.reservoirs.ridge import Readout
from qrchub_core.reservoirs.scoring import valid_steps

_CHUNK_STEPS = 128


@dataclass(frozen=True)
class ClosedLoop:
    """The maps û ← (1 − ε) û + ε (Wᵀp(û) + b) of several members, in scaled units.

    Without recurrence this is exactly the reservoir's closed loop, in D dimensions instead of N.
    """

    engine: Simulator
    leak: float
    alpha: Floats
    """(members, qubits)."""
    readout: Readout
    """Weights (members, N, D) and bias (members, D)."""

    def __len__(self) -> int:
        return len(self.alpha)

    def member_readout(self, member: int) -> Readout:
        return Readout(self.readout.weights[member], self.readout.bias[member])

    def run(self, starts: Floats, steps: int, members: Ints | None = None) -> Floats:
        """(orbits, steps, D): the points after `starts`. By default, one orbit a member."""
        members = np.arange(len(self)) if members is None else members
        weights, bias = self.readout.weights, self.readout.bias
        return self.engine.closed_loop(starts, members, self.alpha, weights, bias, self.leak, steps)

    def forecast(self, first: Floats, steps: int, members: Ints | None = None) -> Floats:
        """Like `run`, but the points given are the first of the steps."""
        return np.concatenate([first[:, None], self.run(first, steps - 1, members)], axis=1)

    def jacobians(self, member: int, points: Floats) -> Floats:
        """(points, D, D): ∂û(t+1) / ∂û(t)."""
        slopes = self.engine.derivatives(points, self.alpha[member], self.readout.weights[member])
        jacobians = np.multiply(slopes, self.leak, order="C")
        jacobians += (1 - self.leak) * np.eye(points.shape[1])
        return jacobians

    def reservoir_jacobians(self, member: int, points: Floats) -> Floats:
        """(points, N, N): ∂r(t+1) / ∂r(t) = (1 − ε) I + ε (∂p/∂u) Wᵀ, the paper's eq. 3.13."""
        slopes = self.engine.derivatives(points, self.alpha[member])
        jacobians: Floats = slopes @ (self.leak * self.readout.weights[member].T)
        diagonal = np.arange(jacobians.shape[1])
        jacobians[:, diagonal, diagonal] += 1 - self.leak
        return jacobians

    def valid_steps(
        self,
        first: Floats,
        truth: Floats,
        starts: Ints,
        horizon: int,
        variance: Floats,
        threshold: float,
        progress: Progress,
    ) -> Ints:
        """(members, starts): how long each forecast follows `truth`, (time, channels).

        `first[m, s]` is member m's prediction of row `starts[s]`. Failed forecasts stop early.
        """
        members = np.repeat(np.arange(len(self)), len(starts))
        rows, points = np.tile(starts, len(self)), first.reshape(len(members), -1)
        valid = np.zeros(len(members), np.int64)
        alive = np.arange(len(members))
        chunk = int(np.clip(2**22 // points.size, 1, _CHUNK_STEPS))
        for done in range(0, horizon, chunk):
            steps = min(chunk, horizon - done)
            orbits = self.forecast(points, steps + 1, members[alive])
            expected = truth[rows[alive, None] + np.arange(done, done + steps)]
            lasted = valid_steps(expected, orbits[:, :-1, : truth.shape[1]], variance, threshold)
            valid[alive] += lasted
            alive, points = alive[lasted == steps], orbits[lasted == steps, -1]
            progress(max(1 - len(alive) / len(members), done / horizon))
            if not len(alive):
                break
        return valid.reshape(len(self), len(starts))
