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
from qrchub_core.reservoirs.embedding import Rows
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
        self, inputs: Rows, state: Floats, out: Floats | None = None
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
                block = np.asarray(inputs[rows])
                states[:] = self._keyed(block, rows, state).drive(
                    block, self.alpha, self.leak, state
                )
            elif in_place:
                for done in engine.fill(np.asarray(inputs[rows]), self.alpha, states):
                    _leak(states[done], self.leak, state, states[done])
            else:
                _leak(next(measured), self.leak, state, states)
            yield rows, states

    def warm_up(self, inputs: Rows, state: Floats) -> None:
        """Take `state` through the inputs, in place, keeping nothing."""
        for _ in self.states(inputs, state):
            pass

    def read(self, inputs: Rows, first: int, readout: Readout) -> Floats:
        """(…, time, outputs): what readouts give after each input from row `first` on."""
        state, bias = np.zeros(self.features), readout.bias[..., None, :]
        self.warm_up(inputs[:first], state)
        out = np.empty((*bias.shape[:-2], len(inputs) - first, bias.shape[-1]))
        for rows, states in self.states(inputs[first:], state):
            out[..., rows, :] = states @ readout.weights + bias
        return out

    def follow(self, inputs: Rows, readout: Readout, picks: Sequence[int], out: Floats) -> Floats:
        """(…, picks, S): the closed loop's state after the picked inputs.

        Fills `out`, (…, time, channels), with the leading part of the guess at the next input after
        each of the last ones. Before those, a state's guess is the next input itself.
        """
        shape, first = readout.bias.shape, len(inputs) - out.shape[-2]
        start = 0 if self.engine.feedback else max(0, first - forgetting_steps(self.leak))
        picked = np.array(picks, np.int64)
        guesses, feedback = (
            np.empty((len(picks), *shape)),
            np.empty((len(picks), self.engine.feedback)),
        )
        for rows, outputs, states in self._outputs(inputs[start:], readout):
            begin, outputs = start + rows.start, outputs.reshape(-1, *shape)
            here = (begin <= picked) & (picked < begin + len(outputs))
            guesses[here], feedback[here] = (
                outputs[picked[here] - begin],
                states[picked[here] - begin],
            )
            late = np.moveaxis(outputs[max(0, first - begin) :, ..., : out.shape[-1]], 0, -2)
            out[..., max(0, begin - first) :, :][..., : late.shape[-2], :] = late
        guesses, early = np.moveaxis(guesses, 0, -2), picked < first
        guesses[..., early, :] = inputs[picked[early] + 1]
        return np.concatenate(
            [guesses, np.broadcast_to(feedback, (*shape[:-1], *feedback.shape))], -1
        )

    def _outputs(self, inputs: Rows, readout: Readout) -> Iterator[tuple[slice, Floats, Floats]]:
        """Blocks of rows, with all the readouts' outputs side by side and what is fed back."""
        weights = np.moveaxis(readout.weights, -2, 0).reshape(self.features, -1)
        if self.engine.feedback:
            for rows, states in self.states(inputs, np.zeros(self.features)):
                yield rows, states @ weights + readout.bias.ravel(), states
            return

        def read(rows: slice) -> tuple[slice, Floats]:
            return rows, self._probabilities(inputs, rows) @ weights + readout.bias.ravel()

        # The readout is linear, so the leak can act on its few outputs instead of on all of r.
        # They start from the input itself, which is where a synchronised reservoir puts them.
        state = np.broadcast_to(np.asarray(inputs[:1])[0], readout.bias.shape).flatten()
        blocks, room = self._blocks(len(inputs)), self.engine.room(len(inputs))
        for rows, outputs in cores.stream(read, blocks, room):
            _leak(outputs, self.leak, state, outputs)
            yield rows, outputs, outputs[:, :0]

    def _blocks(self, count: int) -> list[slice]:
        return cores.spans(count, block_rows(self.features))

    def _measured(self, inputs: Rows, blocks: list[slice]) -> Iterator[Floats]:
        room = self.engine.room(len(inputs))
        return cores.stream(partial(self._probabilities, inputs), blocks, room)

    def _keyed(self, block: Floats, rows: slice, *more: Floats) -> Expansion:
        """Members with equal angles, and blocks with equal inputs, still get their own shots."""
        return self.engine.keyed(np.array([self.member, rows.start], float), block, *more)

    def _probabilities(self, inputs: Rows, rows: slice) -> Floats:
        block = np.asarray(inputs[rows])

        def measure() -> Floats:
            return np.ascontiguousarray(self._keyed(block, rows).probabilities(block, self.alpha))

        return self.memo.get(measure, self.engine.key, self.member, rows.start, self.alpha, block)
