"""The simulator's Python interface, which arranges arrays for the kernels."""

import math
from collections.abc import Callable, Iterator
from functools import cached_property, partial

import numpy as np

from qrchub_core.arrays import Complexes, Floats, Ints
from qrchub_core.numerics import cores
from qrchub_core.numerics.kalman_step import FilterPass
from qrchub_core.numerics.lanes import WIDTH, aligned_empty
from qrchub_core.numerics.polynomial_map import PolynomialMap
from qrchub_core.numerics.reservoir_map import LoopMap, drive_by_loop, member_slices
from qrchub_core.numerics.trigonometric import nodes
from qrchub_core.quantum.backends.engine import Engine
from qrchub_core.quantum.backends.shots import Shots
from qrchub_core.quantum.backends.simulator import kernels
from qrchub_core.quantum.backends.simulator.program import compile_program
from qrchub_core.quantum.circuits.circuit import FeatureMap
from qrchub_core.quantum.circuits.degrees import degrees, point_count

_NO_WEIGHTS = np.empty(0)
_NONE_KNOWN = np.empty(0, np.int64)
_NO_ROWS = np.empty((1, 0))
_TASK_WORK = 2**21
"""Amplitudes × passes in one task. It takes under a millisecond, and fits in the CPU cache."""
_LOOP_CALL_WORK = 2**26
_CACHED_WEIGHTS = 2**17
_DRAW_WORK = 128
"""The cost of drawing shots for one outcome, in passes."""
_COEFFICIENTS_PER_PASS = 2
"""How many of a polynomial's coefficients take as long as one amplitude in one pass."""


class Simulator(Engine):
    """The exact state-vector simulator. Whole loops run inside its kernels.

    Example:
        Simulator(feature_map).probabilities(inputs, constants)  # (rows, 2^qubits)
    """

    batch_invariant = True

    def __init__(self, feature_map: FeatureMap) -> None:
        super().__init__(feature_map)
        self._program = compile_program(feature_map)
        self._size = len(self._program.places)
        outcomes = np.argsort(self._program.places).reshape(-1, min(self._size, kernels.TILE))
        self._tiled_features = outcomes % self.features
        self._work = 4 * self._size + int(self._program.sizes.sum())
        self._sampled_work = self._work + _DRAW_WORK * self.features
        self.scratch_bytes = 8 * WIDTH * self._size

    def probabilities(self, inputs: Floats, constants: Floats) -> Floats:
        out = aligned_empty(len(inputs), self.features)
        list(self.fill(inputs, constants, out))
        return out

    def fill(self, inputs: Floats, constants: Floats, out: Floats) -> Iterator[slice]:
        inputs, constants = self._rows(inputs, constants)

        def run(rows: slice) -> slice:
            part = out[rows]
            squares = part if self.features == self._size else aligned_empty(len(part), self._size)
            sets = _rows_of(constants, rows)
            kernels.final_states(self._program, inputs[rows], sets, True, squares)
            if squares is not part:
                part[:] = self._marginal(squares)
            return rows

        return cores.stream(run, self._tasks(len(inputs), 1), self.scratch_bytes)

    def amplitudes(self, inputs: Floats, constants: Floats) -> Floats | Complexes:
        """Like `probabilities`, but return each row's state vector, up to a global phase."""
        out = aligned_empty(len(inputs), self._size)
        kernels.final_states(self._program, *self._rows(inputs, constants), False, out)
        real, *imaginary = np.hsplit(out, self._size // self.features)
        return real + 1j * imaginary[0] if imaginary else real

    def tangents(self, inputs: Floats, constants: Floats, directions: Floats) -> Floats:
        rows, count, _ = directions.shape
        if rows == len(inputs) and _tangent_work(rows * count, 1) < _tangent_work(rows, count):
            # Few rows would leave lanes empty, so each direction gets a lane of its own.
            sets = np.broadcast_to(constants, (rows, constants.shape[-1])).repeat(count, axis=0)
            apart = inputs.repeat(count, axis=0), sets, directions.reshape(rows * count, 1, -1)
            return self.tangents(*apart).reshape(rows, count, -1)
        return self._marginal(self._slopes(inputs, constants, directions, _NO_WEIGHTS, self._size))

    def readout_slopes(self, inputs: Floats, constants: Floats, weights: Floats) -> Floats:
        along = np.eye(self._program.inputs)[None]
        packed = self._packed(self._readouts(weights[None]), np.zeros(1, np.int64))
        return self._slopes(inputs, constants, along, packed, weights.shape[1]).transpose(0, 2, 1)

    def drive(self, inputs: Floats, constants: Floats, leak: float, state: Floats) -> Floats:
        forced = _table(inputs, self._program.inputs - self.state_size)
        sets = _table(constants[None], self._program.constants)

        def iterate(point: Floats, before: Floats) -> None:
            for steps in _step_blocks(len(inputs), self._work):
                rest = _NO_WEIGHTS, _NO_ROWS, forced[steps], _NONE_KNOWN, before[:, steps]
                kernels.iterate(self._program, point, sets, leak, *rest)
                cores.adjust()

        return drive_by_loop(inputs, state, iterate)

    def closed_loop(self, loop: LoopMap, states: Floats, members: Ints, out: Floats) -> None:
        weights = self._readouts(loop.weights)

        def run(groups: list[slice]) -> None:
            packed_for, packed = None, _NO_WEIGHTS
            for rows in groups:
                lanes = members[rows]
                owners = lanes[:1] if (lanes == lanes[0]).all() else np.resize(lanes, WIDTH)
                if packed_for != owners.tolist():
                    packed_for, packed = owners.tolist(), self._packed(weights, owners)
                points, constants = self._rows(states[rows], loop.constants[lanes])
                rest = loop.leak, packed, loop.bias[lanes], _NO_ROWS, loop.known
                iterate = partial(kernels.iterate, self._program, points, constants, *rest)
                _fill_in_blocks(iterate, out[rows], self._work)
                states[rows] = points

        outputs = loop.bias.shape[1]
        groups = self._groups(members, outputs)
        tasks = _loop_tasks(len(groups), out.shape[1], self._work)
        readouts = 1 if self._size * outputs >= _CACHED_WEIGHTS else WIDTH
        task_bytes = self.scratch_bytes + 2 * 8 * self._size * outputs * readouts
        cores.each(run, [groups[some] for some in tasks], task_bytes)

    def sampled_drive(
        self, inputs: Floats, constants: Floats, leak: float, state: Floats, shots: Shots
    ) -> Floats:
        """Like `drive`, but with sampled frequencies in place of probabilities."""
        forced = _table(inputs, self._program.inputs - self.state_size)
        sets = _table(constants[None], self._program.constants)
        sampling = shots.count, shots.by_state, shots.generators(1)[0]
        no_weights = np.empty((1, 0, self.features))
        no_readout = no_weights, np.zeros_like(forced[:1]), np.zeros(1, np.int64)

        def iterate(point: Floats, before: Floats) -> None:
            for steps in _step_blocks(len(inputs), self._sampled_work):
                rest = *no_readout, forced[steps], _NONE_KNOWN, *sampling, before[:, steps]
                kernels.iterate_sampled(self._program, point, sets, leak, *rest)
                cores.adjust()

        return drive_by_loop(inputs, state, iterate)

    def sampled_loop(
        self, loop: LoopMap, states: Floats, members: Ints, out: Floats, shots: Shots
    ) -> None:
        """Like `closed_loop`, but with sampled frequencies in place of probabilities."""
        weights = _table(self._readouts(loop.weights).mT, self.features)
        bias = _table(loop.bias, self._program.inputs - self.state_size)
        groups = self._groups(members, bias.shape[1])
        generators = shots.generators(len(groups))

        def run(some: slice) -> None:
            for rows, generator in zip(groups[some], generators[some], strict=True):
                owners = np.array(members[rows], np.int64)
                points, constants = self._rows(states[rows], loop.constants[owners])
                sampling = shots.count, shots.by_state, generator
                rest = loop.leak, weights, bias, owners, _NO_ROWS, loop.known, *sampling
                iterate = partial(kernels.iterate_sampled, self._program, points, constants, *rest)
                _fill_in_blocks(iterate, out[rows], self._sampled_work)
                states[rows] = points

        tasks = _loop_tasks(len(groups), out.shape[1], self._sampled_work)
        cores.each(run, tasks, 3 * self.scratch_bytes)

    @cached_property
    def prefers_polynomial(self) -> bool:
        """Whether the Jacobians of a closed loop are faster from its `polynomial`."""
        points = point_count(self.feature_map) or math.inf
        return self._program.inputs > 1 and points <= _COEFFICIENTS_PER_PASS * self._work

    def polynomial(
        self, constants: Floats, weights: Floats, bias: Floats | float = 0.0
    ) -> PolynomialMap:
        """Return Wᵀp + b as a trigonometric polynomial of the inputs, for weights (N, inputs)."""
        widths = 2 * np.array(degrees(self.feature_map)) + 1
        return PolynomialMap(widths, self.probabilities(nodes(widths), constants) @ weights + bias)

    def filter_kernel(self, loop: LoopMap) -> Callable[[FilterPass], None]:
        """Return the kernel with which `run_filter` follows the first member's map, at leak 1."""
        weights, bias = self._readouts(loop.weights), _table(loop.bias, self._program.inputs)[0]
        constants = _table(loop.constants[:1], self._program.constants)
        if self.prefers_polynomial:
            return self.polynomial(constants, weights[0], bias).filter
        packed = self._packed(weights, np.zeros(1, np.int64))
        return partial(kernels.filter_series, self._program, constants, packed, bias)

    def _groups(self, members: Ints, outputs: int) -> list[slice]:
        """Group the orbits that share a kernel call. A few orbits are faster solo, one at a
        time."""
        qubits, runs = self._program.qubits, [slice(0, len(members))]
        if self._size * outputs >= _CACHED_WEIGHTS:
            runs = member_slices(
                members, runs[0]
            )  # A readout for each lane would not stay in the cache.
        few, groups = max(1, qubits // 2 - 1), []
        for run in runs:
            for first in range(run.start, run.stop, WIDTH):
                if run.stop - first > few:
                    groups.append(slice(first, min(first + WIDTH, run.stop)))
                else:
                    groups += [slice(row, row + 1) for row in range(first, run.stop)]
        return groups

    def _slopes(
        self, inputs: Floats, constants: Floats, directions: Floats, packed: Floats, width: int
    ) -> Floats:
        program, count = self._program, directions.shape[1]
        inputs, constants = self._rows(inputs, constants)
        out = aligned_empty(len(inputs), count, width)
        moved = np.zeros((count, program.inputs + program.constants + 1), np.bool_)
        moved[:, : program.inputs] = directions.any(axis=0)

        def run(rows: slice) -> None:
            along = _table(_rows_of(directions, rows).transpose(1, 0, 2), program.inputs)
            sets = _rows_of(constants, rows)
            kernels.tangents(program, inputs[rows], sets, along, moved, packed, out[rows])

        task_bytes = self.scratch_bytes * (int(program.slots[-1]) + 2)
        # Through a readout the results are small, so a longer task still fits in the cache.
        task_work = 8 * _TASK_WORK if len(packed) else _TASK_WORK
        cores.each(run, self._tasks(len(inputs), 1 + count, task_work), task_bytes)
        return out

    def _tasks(self, rows: int, states: int, task_work: int = _TASK_WORK) -> list[slice]:
        return cores.spans(rows, WIDTH * max(1, task_work // (WIDTH * states * self._work)))

    def _rows(self, inputs: Floats, constants: Floats) -> tuple[Floats, Floats]:
        program = self._program
        return _table(inputs, program.inputs), _table(np.atleast_2d(constants), program.constants)

    def _marginal(self, squares: Floats) -> Floats:
        """Sums over the qubits that hold imaginary parts or padding."""
        if self.features == self._size:
            return squares
        return np.asarray(squares.reshape(*squares.shape[:-1], -1, self.features).sum(axis=-2))

    def _packed(self, weights: Floats, owners: Ints) -> Floats:
        """Arrange the result of `_readouts` in the order in which the kernels read it."""
        tiles, places = self._tiled_features.shape
        packed = aligned_empty(tiles, weights.shape[2], places, len(owners))
        kernels.pack(self._tiled_features, weights, np.array(owners, np.int64), packed)
        return packed.ravel()

    def _readouts(self, weights: Floats) -> Floats:
        if weights.shape[1] != self.features:
            raise ValueError(f"expected weights for {self.features} features, got {weights.shape}")
        return np.require(weights, np.float64, ["C", "W"])


def _loop_tasks(groups: int, steps: int, work: int) -> list[slice]:
    return cores.spans(groups, max(1, 4 * _TASK_WORK // (WIDTH * work * max(1, steps))))


def _step_blocks(steps: int, work: int) -> list[slice]:
    return cores.spans(steps, max(1, _LOOP_CALL_WORK // work))


def _fill_in_blocks(iterate: Callable[[Floats], None], out: Floats, work: int) -> None:
    """Call `iterate` to fill `out`, (orbits, steps, S), in contiguous blocks of steps."""
    for steps in _step_blocks(out.shape[1], work):
        part = out[:, steps]
        whole = np.ascontiguousarray(part)
        iterate(whole)
        if whole is not part:
            part[:] = whole
        cores.adjust()


def _tangent_work(rows: int, directions: int) -> int:
    """A tangent takes about twice as long as its state."""
    return -(-rows // WIDTH) * (1 + 2 * directions)


def _rows_of(table: Floats, rows: slice) -> Floats:
    """Return these rows of a table, or the table itself if its one row applies to all."""
    return table[rows] if len(table) > 1 else table


def _table(values: Floats, columns: int) -> Floats:
    # The kernels check no bounds, and another layout would make them compile again.
    if values.shape[-1] != columns:
        raise ValueError(f"expected rows of {columns} values, got {values.shape}")
    return np.array(values, np.float64, order="C")
