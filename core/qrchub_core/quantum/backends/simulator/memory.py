"""Drive a noiseless circuit with memory qubits, using state vectors instead of density matrices.

A step maps the m states of the memory to states of all qubits, by an isometry V that depends only
on the step's inputs. So the simulator computes V for many steps at once, and only the m × m density
matrix ρ of the memory has to advance one step at a time.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qrchub_core.arrays import Floats
from qrchub_core.quantum.backends.simulator.engine import Simulator
from qrchub_core.quantum.circuits.circuit import Circuit, FeatureMap
from qrchub_core.quantum.circuits.gates import GATES, Gate


class IsometricSteps:
    """The steps of a circuit with memory that has no feedback, and only unitary gates.

    Example:
        probabilities, density = IsometricSteps(circuit).drive(inputs, constants, density)
    """

    def __init__(self, feature_map: FeatureMap) -> None:
        assert feature_map.memory and feature_map.observables
        self._memory, self._observables = feature_map.memory, feature_map.observables
        self._qubits = qubits = feature_map.circuit.qubits
        # With each memory qubit in a Bell pair, one state holds all columns of V.
        gates = []
        for partner, qubit in enumerate(self._memory.carried, qubits):
            gates += [Gate("h", (partner,)), Gate("cx", (partner, qubit))]
        paired = Circuit(qubits + len(self._memory.carried), (*gates, *feature_map.circuit.gates))
        self._simulator = Simulator(FeatureMap(paired, feature_map.encoder))

    def drive(
        self, inputs: Floats, constants: Floats, density: NDArray[Any]
    ) -> tuple[Floats, NDArray[Any]]:
        """Run one step for each row of inputs.

        Args:
            inputs: (rows, inputs).
            constants: (constants).
            density: (m, m): the memory before the first step.

        Returns:
            The probabilities (rows, bases, 2^read), and the memory after the last step.
        """
        rows, size = len(inputs), len(density)
        amplitudes = self._simulator.amplitudes(inputs, constants)
        columns = math.sqrt(size) * amplitudes.reshape(rows, size, -1)
        kept = self._split(columns, self._memory.carried)
        adjoints = kept.conj().reshape(rows, size, -1).mT
        before = np.empty((rows, size, size), np.result_type(kept, density))
        for step, isometry in enumerate(kept.reshape(rows, -1, size)):
            before[step] = density
            density = isometry.dot(density).reshape(size, -1).dot(adjoints[step])
        read, bases = self._split(columns, self._memory.read), len(self._observables.bases)
        probabilities = [self._measured(read, before, basis) for basis in range(bases)]
        return np.stack(probabilities, axis=1), density

    def _split(self, columns: NDArray[Any], some: Sequence[int]) -> NDArray[Any]:
        """Arrange V as (rows, outcome of these qubits, outcome of the others, m)."""
        (rows, size, _), qubits = columns.shape, self._qubits
        order = [*reversed(some), *(qubit for qubit in range(qubits) if qubit not in some)]
        axes = 0, *(1 + qubits - qubit for qubit in order), 1
        by_qubit = columns.reshape(rows, size, *[2] * qubits).transpose(axes)
        return np.ascontiguousarray(by_qubit).reshape(rows, 1 << len(some), -1, size)

    def _measured(self, read: NDArray[Any], densities: NDArray[Any], basis: int) -> Floats:
        """Return the diagonal of V ρ V† in one basis, summed over the qubits that are not read."""
        rows, outcomes, others, size = read.shape
        for name, qubit, angles in self._observables.rotations():
            if angles[basis]:
                pairs = read.reshape(-1, 2, others * size << qubit)
                read = np.real_if_close(GATES[name].matrix(angles[basis])) @ pairs
        mixed = (read.reshape(rows, -1, size) @ densities).reshape(rows, outcomes, -1)
        return np.asarray(np.vecdot(read.reshape(mixed.shape), mixed).real)
