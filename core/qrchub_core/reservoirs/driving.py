"""Drive a reservoir with known inputs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from qrchub_core import cores
from qrchub_core.arrays import Floats
from qrchub_core.backends.classical import Classical
from qrchub_core.backends.engine import Expansion
from qrchub_core.compiled.jit import kernel
from qrchub_core.compiled.lanes import unset
from qrchub_core.memo import Memo
from qrchub_core.planning.sizes import block_rows, forgetting_steps
from qrchub_core.reservoirs.ridge import Readout
from qrchub_core.specs.reservoir import Reservoir
from qrchub_core.streams import Purpose, stream


def mixing_angles(reservoir: Reservoir, qubits: int, seed: int, member: int) -> Floats:
    if reservoir.alpha is not None:
        return np.array(reservoir.alpha)
    return stream(Purpose.MIXING_ANGLES, seed, member).uniform(0, 4 * np.pi, qubits)


def member_constants(engine: Expansion, reservoir: Reservoir, seed: int, member: int) -> Floats:
    """What is random in a member: a circuit's mixing angles, or a network's weights."""
    if isinstance(engine, Classical):
        return engine.draw(stream(Purpose.MIXING_ANGLES, seed, member))
    return mixing_angles(reservoir, engine.features.bit_length() - 1, seed, member)


@kernel
def _leak(values: Floats, leak: float, state: Floats, out: Floats) -> None:
    """state ← (1 − leak) state + leak · row for each row, with every state written to `out`."""
    for step in range(len(values)):
        for index in range(len(state)):
            state[index] = (1 - leak) * state[index] + leak * values[step, index]
        for index in range(len(state)):
            out[step, index] = state[index]


@dataclass(frozen=True)
class Followed:
    """How readouts followed a series. Leading axes run over the readouts."""

    predictions: Floats
    """(…, time, D): after each input, the guess at the next."""
    states: Floats
    """(…, picks, S): the closed loop's state after the picked inputs."""


@dataclass(frozen=True)
class Driver:
    """One member's reservoir."""

    engine: Expansion
    alpha: Floats
    leak: float
    memo: Memo = field(default_factory=Memo)
    member: int = 0

    @property
    def features(self) -> int:
        return self.engine.features

    def states(
        self, inputs: Floats, state: Floats, out: Floats | None = None
    ) -> Iterator[tuple[slice, Floats]]:
        """Blocks of the states after each input, with their rows. Updates `state` in place.

        Unless `out` has room for them all, a block is valid only until the next: fresh memory would
        cost more than the circuits.
        """
        engine, blocks = self.engine, self._blocks(len(inputs))
        buffer = unset(blocks[0].stop if blocks and out is None else 0, self.features)
        in_place = engine.piecewise and not self.memo.keeps
        measured = self._measured(inputs, [] if engine.feedback or in_place else blocks)
        for rows in blocks:
            states = buffer[: rows.stop - rows.start] if out is None else out[rows]
            if engine.feedback:
                keyed = self._keyed(inputs, rows, state)
                states[:] = keyed.drive(inputs[rows], self.alpha, self.leak, state)
            elif in_place:
                for done in engine.fill(inputs[rows], self.alpha, states):
                    _leak(states[done], self.leak, state, states[done])
            else:
                _leak(next(measured), self.leak, state, states)
            yield rows, states

    def warm_up(self, inputs: Floats, state: Floats) -> None:
        """Take `state` through the inputs, in place, keeping nothing."""
        for _ in self.states(inputs, state):
            pass

    def read(self, inputs: Floats, first: int, readout: Readout) -> Floats:
        """(…, time, outputs): what readouts give after each input from row `first` on."""
        state, bias = np.zeros(self.features), readout.bias[..., None, :]
        self.warm_up(inputs[:first], state)
        out = np.empty((*bias.shape[:-2], len(inputs) - first, bias.shape[-1]))
        for rows, states in self.states(inputs[first:], state):
            out[..., rows, :] = states @ readout.weights + bias
        return out

    def earliest_needed(self, first: int) -> int:
        """The earliest row that `follow` runs, for predictions from row `first` on."""
        return 0 if self.engine.feedback else max(0, first - forgetting_steps(self.leak))

    def follow(
        self, inputs: Floats, first: int, readout: Readout, picks: Sequence[int]
    ) -> Followed:
        """Predictions from row `first` on, and the states at the picked rows.

        At a row before `first`, the state's prediction is the next input itself.
        """
        shape, rows_picked = readout.bias.shape, np.array(picks, np.int64)
        weights = np.moveaxis(readout.weights, -2, 0).reshape(self.features, -1)
        feedback = np.empty((len(picks), self.engine.feedback))
        start = self.earliest_needed(first)
        driving = inputs[start:]
        outputs = np.empty((len(driving), weights.shape[1]))
        if feedback.shape[1]:
            for rows, states in self.states(driving, np.zeros(self.features)):
                outputs[rows] = states @ weights + readout.bias.ravel()
                here = (rows.start <= rows_picked) & (rows_picked < rows.stop)
                feedback[here] = states[rows_picked[here] - rows.start]
        else:
            # The readout is linear, so the leak can act on its few outputs instead of on all of r.
            # They start from the input itself, which is where a synchronised reservoir puts them.
            def read(rows: slice) -> None:
                outputs[rows] = self._probabilities(driving, rows) @ weights + readout.bias.ravel()

            cores.each(read, self._blocks(len(driving)), self.engine.room(len(driving)))
            _leak(outputs, self.leak, np.broadcast_to(driving[0], shape).flatten(), outputs)
        predictions = np.moveaxis(outputs[first - start :].reshape(-1, *shape), 0, -2)
        early = rows_picked < first
        guesses = predictions[..., np.maximum(rows_picked - first, 0), :]
        guesses[..., early, :] = inputs[rows_picked[early] + 1]
        feedback = np.broadcast_to(feedback, (*shape[:-1], *feedback.shape))
        return Followed(predictions, np.concatenate([guesses, feedback], axis=-1))

    def _blocks(self, count: int) -> list[slice]:
        return cores.spans(count, block_rows(self.features))

    def _measured(self, inputs: Floats, blocks: list[slice]) -> Iterator[Floats]:
        room = self.engine.room(len(inputs))
        return cores.stream(partial(self._probabilities, inputs), blocks, room)

    def _keyed(self, inputs: Floats, rows: slice, *more: Floats) -> Expansion:
        """Members with equal angles, and blocks with equal inputs, still get their own shots."""
        return self.engine.keyed(np.array([self.member, rows.start], float), inputs[rows], *more)

    def _probabilities(self, inputs: Floats, rows: slice) -> Floats:
        def measure() -> Floats:
            engine = self._keyed(inputs, rows)
            return np.ascontiguousarray(engine.probabilities(inputs[rows], self.alpha))

        return self.memo.get(
            measure, self.engine.key, self.member, rows.start, self.alpha, inputs[rows]
        )
