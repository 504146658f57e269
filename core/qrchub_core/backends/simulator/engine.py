"""The simulator's Python face: it lays arrays out for the kernels."""

import numpy as np

from qrchub_core.arrays import Floats, Ints
from qrchub_core.backends.simulator import kernels
from qrchub_core.backends.simulator.kernels import OUTPUT_GROUP, Scratch
from qrchub_core.backends.simulator.program import PASS_QUBITS, compile_program
from qrchub_core.circuits.circuit import FeatureMap
from qrchub_core.compiled.lanes import WIDTH, vectors


class Simulator:
    """Exact probabilities of a feature map, their derivatives, and its closed loop."""

    def __init__(self, feature_map: FeatureMap) -> None:
        self.feature_map = feature_map
        self._program = compile_program(feature_map)
        self._size = len(self._program.places)

    def probabilities(self, inputs: Floats, constants: Floats) -> Floats:
        """(rows, features) for inputs (rows, inputs)."""
        out = _padded_rows(len(inputs), self._size)
        kernels.probabilities(self._program, self._scratch(constants), self._rows(inputs), out)
        return out[: len(inputs), : self.feature_map.features]

    def derivatives(
        self, inputs: Floats, constants: Floats, weights: Floats | None = None
    ) -> Floats:
        """(rows, outputs, inputs): of the probabilities, or of their product with `weights`."""
        program = self._program
        outputs = self.feature_map.features if weights is None else weights.shape[1]
        out = _padded_rows(len(inputs), program.inputs, self._size if weights is None else outputs)
        last_pass = program.varying.max(initial=0) // PASS_QUBITS
        layers = int(np.searchsorted(program.layer_starts, last_pass, side="right"))
        kernels.derivatives(
            program,
            self._scratch(constants, 0 if weights is None else outputs),
            vectors(layers * self._size).reshape(layers, -1),
            vectors(self._size),
            self._rows(inputs),
            np.empty(0) if weights is None else self._packed(weights[None]),
            out,
        )
        return out[: len(inputs), :, :outputs].transpose(0, 2, 1)

    def closed_loop(
        self,
        starts: Floats,
        members: Ints,
        constants: Floats,
        weights: Floats,
        bias: Floats,
        leak: float,
        steps: int,
    ) -> Floats:
        """(orbits, steps, inputs): the points after `starts` under u ← (1−ε)u + ε(Wᵀp(u) + b).

        Orbit i uses row `members[i]` of the constants, weights and bias.
        """
        starts = self._rows(starts)
        inputs = self._program.inputs
        out = np.empty((len(starts), steps, inputs))
        packed_for, packed = None, np.empty(0)
        for first in range(0, len(starts), WIDTH):
            rows = np.minimum(np.arange(first, first + WIDTH), len(starts) - 1)
            lanes = members[rows]
            shared = bool((lanes == lanes[0]).all())
            if packed_for != lanes.tolist():
                packed_for = lanes.tolist()
                packed = self._packed(weights[lanes[:1] if shared else lanes])
            scratch = self._scratch(constants[lanes].T, inputs)
            scratch.values[: inputs * WIDTH] = starts[rows].T.ravel()
            lane_bias, block = bias[lanes].T.ravel(), out[first : first + WIDTH]
            kernels.closed_loop(self._program, scratch, packed, shared, lane_bias, leak, block)
        return out

    def _rows(self, inputs: Floats) -> Floats:
        # The kernels check no bounds, and a read-only array would make them compile again.
        if inputs.shape[1:] != (self._program.inputs,):
            raise ValueError(f"expected rows of {self._program.inputs} inputs, got {inputs.shape}")
        return np.require(inputs, np.float64, ["C", "W"])

    def _scratch(self, constants: Floats, outputs: int = 0) -> Scratch:
        """Constants are one set for all lanes, or have a column for each."""
        encoder = self.feature_map.encoder
        values = vectors(encoder.inputs + encoder.constants)
        if encoder.constants:
            lanes = values.reshape(-1, WIDTH)
            lanes[encoder.inputs :] = constants.reshape(encoder.constants, -1)
        trig = vectors(2 * len(self._program.offsets))
        return Scratch(values, trig, vectors(self._size), vectors(_round_up(outputs, OUTPUT_GROUP)))

    def _packed(self, weights: Floats) -> Floats:
        """Weights (lanes, features, outputs) in the order that the kernels read them."""
        lanes, features, outputs = weights.shape
        groups = _round_up(outputs, OUTPUT_GROUP) // OUTPUT_GROUP
        placed = np.zeros((self._size, groups * OUTPUT_GROUP, lanes))
        placed[self._program.places[:features] // WIDTH, :outputs] = weights.transpose(1, 2, 0)
        packed = vectors(placed.size // WIDTH)
        grouped = placed.reshape(self._size, groups, -1).transpose(1, 0, 2)
        packed.reshape(grouped.shape)[:] = grouped
        return packed


def _round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


def _padded_rows(rows: int, *shape: int) -> Floats:
    blocks = _round_up(rows, WIDTH) // WIDTH
    return vectors(blocks * int(np.prod(shape))).reshape(blocks * WIDTH, *shape)
