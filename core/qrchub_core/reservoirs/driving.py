"""Drive a recurrence-free reservoir with known inputs."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from qrchub_core.arrays import Floats
from qrchub_core.backends.simulator.engine import Simulator
from qrchub_core.compiled.jit import kernel
from qrchub_core.memo import Memo
from qrchub_core.planning.sizes import block_rows, forgetting_steps
from qrchub_core.reservoirs.ridge import Readout
from qrchub_core.specs.reservoir import Reservoir
from qrchub_core.streams import Purpose, stream


def mixing_angles(reservoir: Reservoir, qubits: int, seed: int, member: int) -> Floats:
    if reservoir.alpha is not None:
        return np.array(reservoir.alpha)
    return stream(Purpose.MIXING_ANGLES, seed, member).uniform(0, 4 * np.pi, qubits)


@kernel
def _leak(values: Floats, leak: float, state: Floats, out: Floats) -> None:
    """state ← (1 − leak) state + leak · row for each row, with every state written to `out`."""
    for step in range(len(values)):
        for index in range(len(state)):
            state[index] = (1 - leak) * state[index] + leak * values[step, index]
        for index in range(len(state)):
            out[step, index] = state[index]


@dataclass(frozen=True)
class Driver:
    """One member's reservoir."""

    engine: Simulator
    alpha: Floats
    leak: float
    memo: Memo = field(default_factory=Memo)

    @property
    def features(self) -> int:
        return self.engine.feature_map.features

    def states(self, inputs: Floats, state: Floats) -> Iterator[tuple[slice, Floats]]:
        """Blocks of the states after each input, with their rows. Updates `state` in place.

        A block is valid only until the next: fresh memory would cost more than the circuits.
        """
        buffer = np.empty((min(len(inputs), block_rows(self.features)), self.features))
        for rows, probabilities in self._probabilities(inputs):
            states = buffer[: len(probabilities)]
            _leak(np.ascontiguousarray(probabilities), self.leak, state, states)
            yield rows, states

    def predictions(self, inputs: Floats, first: int, readout: Readout) -> Floats:
        """(…, time, D): after each input from row `first` on, the readout's guess at the next.

        The readout is linear, so the leak can act on its few outputs instead of on all of r.
        They start from the input itself, which is where a synchronised reservoir puts them.
        """
        start = max(0, first - forgetting_steps(self.leak))
        inputs, shape = inputs[start:], readout.bias.shape
        weights = np.moveaxis(readout.weights, -2, 0).reshape(self.features, -1)
        targets = np.empty((len(inputs), weights.shape[1]))
        for rows, probabilities in self._probabilities(inputs):
            targets[rows] = probabilities @ weights + readout.bias.ravel()
        _leak(targets, self.leak, np.broadcast_to(inputs[0], shape).flatten(), targets)
        return np.moveaxis(targets[first - start :].reshape(-1, *shape), 0, -2)

    def _probabilities(self, inputs: Floats) -> Iterator[tuple[slice, Floats]]:
        size = block_rows(self.features)
        for first in range(0, len(inputs), size):
            rows = slice(first, min(first + size, len(inputs)))
            yield rows, self._measure(inputs[rows])

    def _measure(self, inputs: Floats) -> Floats:
        key = ("probabilities", self.engine.feature_map, self.alpha, inputs)
        return self.memo.get(lambda: self.engine.probabilities(inputs, self.alpha), *key)
