"""The simulator's Python face: it lays arrays out for the kernels."""

import numpy as np

from qrchub_core.arrays import Floats, Ints
from qrchub_core.backends.engine import Engine, LoopMap
from qrchub_core.backends.simulator import kernels
from qrchub_core.backends.simulator.kernels import OUTPUT_GROUP
from qrchub_core.backends.simulator.program import compile_program
from qrchub_core.circuits.circuit import FeatureMap
from qrchub_core.compiled.lanes import WIDTH, vectors

_NO_WEIGHTS = np.empty(0)
_NO_ROWS = np.empty((1, 0))


class Simulator(Engine):
    """Exact state vectors, with the loops fused into the kernels."""

    def __init__(self, feature_map: FeatureMap) -> None:
        super().__init__(feature_map)
        self._program = compile_program(feature_map)
        self._size = len(self._program.places)

    def probabilities(self, inputs: Floats, constants: Floats) -> Floats:
        return self._folded(kernels.probabilities(self._program, *self._rows(inputs, constants)))

    def tangents(self, inputs: Floats, constants: Floats, directions: Floats) -> Floats:
        along = _table(directions.transpose(1, 0, 2), self._program.inputs)
        rows = self._rows(inputs, constants)
        return self._folded(kernels.tangents(self._program, *rows, along, _NO_WEIGHTS, self._size))

    def readout_slopes(self, inputs: Floats, constants: Floats, weights: Floats) -> Floats:
        along, packed = np.eye(self._program.inputs)[:, None], self._packed(weights[None])
        rows = self._rows(inputs, constants)
        slopes = kernels.tangents(self._program, *rows, along.copy(), packed, weights.shape[1])
        return slopes.transpose(0, 2, 1)

    def drive(self, inputs: Floats, constants: Floats, leak: float, state: Floats) -> Floats:
        size = inputs.shape[1]
        point, constants = self._rows(np.concatenate([inputs[0], state])[None], constants)
        before = np.empty((1, len(inputs) + 1, point.shape[1]))
        forced, steps = _table(inputs, size), before[:, :-1]
        kernels.iterate(self._program, point, constants, leak, _NO_WEIGHTS, _NO_ROWS, forced, steps)
        before[0, -1, size:] = state[:] = point[0, size:]
        return before[0, 1:, size:]

    def closed_loop(self, loop: LoopMap, states: Floats, members: Ints, out: Floats) -> None:
        packed_for, packed = None, _NO_WEIGHTS
        for first in range(0, len(states), WIDTH):
            rows = slice(first, first + WIDTH)
            lanes = members[rows]
            owners = lanes[:1] if (lanes == lanes[0]).all() else np.resize(lanes, WIDTH)
            if packed_for != owners.tolist():
                packed_for, packed = owners.tolist(), self._packed(loop.weights[owners])
            points, constants = self._rows(states[rows], loop.constants[lanes])
            bias = loop.bias[lanes]
            kernels.iterate(
                self._program, points, constants, loop.leak, packed, bias, _NO_ROWS, out[rows]
            )
            states[rows] = points

    def _rows(self, inputs: Floats, constants: Floats) -> tuple[Floats, Floats]:
        program = self._program
        return _table(inputs, program.inputs), _table(np.atleast_2d(constants), program.constants)

    def _folded(self, squares: Floats) -> Floats:
        """Sums over the qubits that hold imaginary parts or padding."""
        features = self.feature_map.features
        if features == self._size:
            return squares
        return np.asarray(squares.reshape(*squares.shape[:-1], -1, features).sum(axis=-2))

    def _packed(self, weights: Floats) -> Floats:
        """Weights (lanes, features, outputs) in the order that the kernels read them."""
        lanes, features, outputs = weights.shape
        groups = -(-outputs // OUTPUT_GROUP)
        placed = np.zeros((self._size, groups * OUTPUT_GROUP, lanes))
        places = self._program.places.reshape(-1, features) // WIDTH
        placed[places, :outputs] = weights.transpose(1, 2, 0)
        packed = vectors(placed.size // WIDTH)
        grouped = placed.reshape(self._size, groups, -1).transpose(1, 0, 2)
        packed.reshape(grouped.shape)[:] = grouped
        return packed


def _table(values: Floats, columns: int) -> Floats:
    # The kernels check no bounds, and another layout would make them compile again.
    if values.shape[-1] != columns:
        raise ValueError(f"expected rows of {columns} values, got {values.shape}")
    return np.array(values, np.float64, order="C")
