"""Drive a reservoir with known inputs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import pairwise

import numpy as np

from qrchub_core.arrays import Floats, Ints
from qrchub_core.data.embedding import Rows
from qrchub_core.numerics import cores
from qrchub_core.numerics.jit import kernel
from qrchub_core.numerics.lanes import aligned_empty
from qrchub_core.numerics.memo import Memo
from qrchub_core.numerics.reservoir_map import ReservoirMap
from qrchub_core.numerics.sizes import block_rows
from qrchub_core.reservoirs.family import forgetting_steps
from qrchub_core.reservoirs.readout import Readout


@kernel
def apply_leak(values: Floats, leak: float, state: Floats, out: Floats) -> None:
    """Apply state ← (1 − leak) state + leak · row for each row, and write each state to `out`."""
    for step in range(len(values)):
        for index in range(len(state)):
            state[index] = (1 - leak) * state[index] + leak * values[step, index]
        for index in range(len(state)):
            out[step, index] = state[index]


@dataclass(frozen=True)
class Driver:
    """One member's reservoir in open loop, with N features and D inputs.

    Example:
        driver = Driver(engine, reservoir.constants(3, seed=0, member=0), reservoir.leak)
        for rows, features in driver.states(inputs, engine.initial_state()):
            predictions[rows] = features @ weights
    """

    engine: ReservoirMap
    constants: Floats
    leak: float
    memo: Memo = field(default_factory=Memo)
    member: int = 0

    @property
    def features(self) -> int:
        return self.engine.features

    def states(
        self, inputs: Rows, state: Floats, out: Floats | None = None
    ) -> Iterator[tuple[slice, Floats]]:
        """Drive the reservoir, and yield its features r in blocks.

        Args:
            inputs: (time, D), scaled.
            state: The reservoir's state. It is updated in place.
            out: (time, N), to hold all features. Without it, each block overwrites the one before,
                because allocating memory would cost more than the circuits.

        Yields:
            A slice of the inputs, and the features (rows, N) after each of those inputs.
        """
        engine, blocks = self.engine, self._blocks(len(inputs))
        buffer = aligned_empty(blocks[0].stop if blocks and out is None else 0, self.features)
        in_place = engine.batch_invariant and not self.memo.enabled
        measured = self._measured(inputs, [] if engine.state_size or in_place else blocks)
        for rows in blocks:
            states = buffer[: rows.stop - rows.start] if out is None else out[rows]
            if engine.state_size:
                block = np.asarray(inputs[rows])
                keyed = self.keyed(block, rows, state)
                states[:] = keyed.drive(block, self.constants, self.leak, state)
            elif in_place:
                for done in engine.fill(np.asarray(inputs[rows]), self.constants, states):
                    apply_leak(states[done], self.leak, state, states[done])
            else:
                apply_leak(next(measured), self.leak, state, states)
            yield rows, states

    def points(self, inputs: Floats, state: Floats) -> Floats:
        """Return each input with the part of `state` that it meets, (rows, D + state_size)."""
        return self.engine.points(inputs, self.constants, self.leak, state)

    def warm_up(self, inputs: Rows, state: Floats) -> None:
        """Update `state` in place with the inputs, and discard the features."""
        for _ in self.states(inputs, state):
            pass

    def read(self, inputs: Rows, first: int, readout: Readout) -> Floats:
        """Return the outputs, (…, time, outputs), after each input from row `first` on."""
        driver, weights = self._folded(readout)
        driver.warm_up(inputs[:first], state := driver.engine.initial_state())
        out = np.empty((len(inputs) - first, weights.shape[1]))
        for rows, states in driver.states(inputs[first:], state):
            out[rows] = states @ weights + readout.bias.ravel()
        return np.moveaxis(out.reshape(len(out), *readout.bias.shape), 0, -2)

    def follow(self, inputs: Rows, readout: Readout, picks: Sequence[int], out: Floats) -> Floats:
        """Predict one step ahead along a series, and return the states at some of its rows.

        Args:
            inputs: (time, D), scaled.
            readout: One readout, or several along the leading axes "…".
            picks: The rows whose states are wanted.
            out: (…, rows, channels). It receives the predictions after the last inputs.

        Returns:
            The closed-loop states (…, picks, S). Before the rows of `out`, a state holds the true
                next input in place of a prediction.
        """
        shape, first = readout.bias.shape, len(inputs) - out.shape[-2]
        start = 0 if self.engine.state_size else max(0, first - forgetting_steps(self.leak))
        picked = np.array(picks, np.int64)
        predicted = np.empty((len(picks), *shape))
        feedback = np.empty((len(picks), self.engine.state_size))
        for rows, outputs, states in self._outputs(inputs[start:], readout, picked):
            begin, outputs = start + rows.start, outputs.reshape(-1, *shape)
            here = (begin <= picked) & (picked < begin + len(outputs))
            predicted[here] = outputs[picked[here] - begin]
            feedback[here] = states[picked[here] - begin]
            late = np.moveaxis(outputs[max(0, first - begin) :, ..., : out.shape[-1]], 0, -2)
            out[..., max(0, begin - first) :, :][..., : late.shape[-2], :] = late
        predicted, early = np.moveaxis(predicted, 0, -2), picked < first
        predicted[..., early, :] = inputs[picked[early] + 1]
        return np.concatenate(
            [predicted, np.broadcast_to(feedback, (*shape[:-1], *feedback.shape))], -1
        )

    def states_after(self, inputs: Rows, readout: Readout, picks: Ints) -> Floats:
        """Return the closed-loop states (picks, S) after the rows `picks`, which must ascend."""
        if not self.engine.state_size:
            # The rows that the leak has forgotten by the next pick need not be run.
            following = picks[np.searchsorted(picks, rows := np.arange(picks[-1] + 1))]
            rows = rows[following - rows <= forgetting_steps(self.leak)]
            inputs, picks = inputs[rows], np.searchsorted(rows, picks)
        out = np.empty((picks[-1] + 1 - picks[0], 0))
        return self.follow(inputs[: picks[-1] + 1], readout, picks.tolist(), out)

    def _outputs(
        self, inputs: Rows, readout: Readout, picks: Ints
    ) -> Iterator[tuple[slice, Floats, Floats]]:
        """Yield blocks of rows, the outputs of all readouts, and the picked rows' states."""
        driver, weights = self._folded(readout)
        if self.engine.state_size:
            # A family's own memory is known only at the end of a call, so a call ends at each pick.
            state, stops = driver.engine.initial_state(), picks + 1 if self.engine.memory else ()
            for start, stop in pairwise(sorted({0, *stops, len(inputs)})):
                for rows, block in driver.states(inputs[start:stop], state):
                    fed = self.engine.fed_back(state)
                    whole = np.broadcast_to(fed, (len(block), len(fed)))
                    outputs = block @ weights + readout.bias.ravel()
                    rows = slice(start + rows.start, start + rows.stop)
                    yield rows, outputs, whole if self.engine.memory else block
            return

        def read(rows: slice) -> tuple[slice, Floats]:
            return rows, driver._features(inputs, rows) @ weights + readout.bias.ravel()

        # The readout is linear, so the leak can act on its few outputs instead of on all of r. The
        # outputs start at the first input, as they would in a synchronised reservoir.
        state = np.broadcast_to(np.asarray(inputs[:1])[0], readout.bias.shape).flatten()
        blocks, task_bytes = driver._blocks(len(inputs)), self.engine.task_bytes(len(inputs))
        for rows, outputs in cores.stream(read, blocks, task_bytes):
            apply_leak(outputs, self.leak, state, outputs)
            yield rows, outputs, outputs[:, :0]

    def _folded(self, readout: Readout) -> tuple["Driver", Floats]:
        """Return the fastest driver and weights that give all outputs of the readouts in a row."""
        weights = np.moveaxis(readout.weights, -2, 0).reshape(self.features, -1)
        if folded := self.engine.with_readout(self.constants, weights):
            return replace(self, engine=folded), np.eye(folded.features)
        return self, weights

    def _blocks(self, count: int) -> list[slice]:
        return cores.spans(count, block_rows(self.features))

    def _measured(self, inputs: Rows, blocks: list[slice]) -> Iterator[Floats]:
        task_bytes = self.engine.task_bytes(len(inputs))
        return cores.stream(partial(self._features, inputs), blocks, task_bytes)

    def keyed(self, block: Floats, rows: slice, *more: Floats) -> ReservoirMap:
        """Return the engine with shot noise that is independent for each member and block."""
        return self.engine.keyed(np.array([self.member, rows.start], float), block, *more)

    def _features(self, inputs: Rows, rows: slice) -> Floats:
        block = np.asarray(inputs[rows])

        def measure() -> Floats:
            return np.ascontiguousarray(self.keyed(block, rows).outputs(block, self.constants))

        return self.memo.get(
            measure, self.engine.key, self.member, rows.start, self.constants, block
        )
