"""Run a circuit whose memory qubits carry over from step to step."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.linalg import hadamard

from qrchub_core.arrays import Complexes, Floats
from qrchub_core.numerics import cores
from qrchub_core.numerics.reservoir_map import ReservoirMap
from qrchub_core.numerics.sizes import block_rows
from qrchub_core.numerics.trigonometric import coefficients, nodes
from qrchub_core.quantum.backends.density.memory import simulated_step
from qrchub_core.quantum.backends.density.program import pauli_indices
from qrchub_core.quantum.backends.simulator.memory import IsometricSteps
from qrchub_core.quantum.circuits.circuit import FeatureMap
from qrchub_core.quantum.circuits.degrees import angle_groups, table_floats
from qrchub_core.quantum.circuits.gates import CHANNELS, pauli_coefficients, pauli_matrix
from qrchub_core.quantum.spec import Backend
from qrchub_core.reservoirs.channel.kernels import AngleMap, Channel
from qrchub_core.reservoirs.channel.memory_map import Coordinates, MemoryMap
from qrchub_core.reservoirs.channel.sampled import SampledChannel
from qrchub_core.reservoirs.channel.tabulated import Tables, TabulatedChannel
from qrchub_core.reservoirs.driving import apply_leak
from qrchub_core.reservoirs.family import BuildContext

_DRIVEN_AMPLITUDES = 2**16
"""The amplitudes of the steps that are driven at once, so that they stay in the cache."""


def memory_circuit_map(circuit: FeatureMap, context: BuildContext) -> ReservoirMap:
    """Return the map of a circuit with memory. It is tabulated if its table is small enough."""
    backend = context.backend

    def build(outcomes: bool) -> MemoryMap:
        gates = GateByGate(circuit, backend, outcomes)
        if not table_floats(circuit):
            return gates
        cache = context.tables((circuit, backend.name, backend.noise))
        settings = gates.coordinates, _angle_map(circuit), gates.tables, cache, gates.key
        return TabulatedChannel(gates.features, *settings)

    if backend.shots is None:
        return build(False)
    assert circuit.observables
    sampling = circuit.observables, backend.shots, context.seed
    return SampledChannel(build(False), build(True), *sampling)


class GateByGate(MemoryMap):
    """Simulates the density matrix of each step. The memory is its Pauli coefficients.

    With `outcomes`, the features are the probabilities in each basis, not the observables.
    """

    def __init__(self, circuit: FeatureMap, backend: Backend, outcomes: bool) -> None:
        assert circuit.memory and circuit.observables
        (carried, read), observables = circuit.memory, circuit.observables
        in_memory = pauli_indices(carried, ["XYZ"] * len(carried))[1:]
        initial = np.zeros(1 + len(in_memory))
        initial[pauli_indices(range(len(carried)), "Z" * len(carried))] = 1
        features = circuit.bases << len(read) if outcomes else circuit.features
        noise = backend.noise if backend.noise and backend.noise.p else None
        coordinates = Coordinates(initial[1:], _memory_of)
        settings = circuit, backend.name, noise, outcomes
        super().__init__(features, bool(circuit.feedback), coordinates, *settings)

        step: Callable[..., Floats] = simulated_step
        if backend.name == "aer":
            from qrchub_core.quantum.backends.aer.memory import (
                aer_step,  # Qiskit is slow to import.
            )

            step, self.concurrent = aer_step, False
        measured = [pauli_indices(read, basis[::-1]) for basis in observables.bases]
        strings = np.concatenate([*measured, in_memory])
        self._step = partial(step, circuit.circuit, carried, strings, noise)
        self._circuit, self._observables, self._outcomes = circuit, observables, outcomes
        self._to_outcomes = hadamard(1 << len(read), np.float64) / (1 << len(read))
        self.scratch_bytes = 2 * 64 * 4**circuit.circuit.qubits
        unitary = not noise and not any(gate.name in CHANNELS for gate in circuit.circuit.gates)
        self._isometric = unitary and backend.name == "simulator" and not circuit.feedback

    def outputs(self, points: Floats, constants: Floats) -> Floats:
        angles = self._circuit.encoder.angles(self._encoded(points), constants)
        return self._run(angles, self._states(points[:, None], 1))[:, 0]

    def tangents(self, points: Floats, constants: Floats, directions: Floats) -> Floats:
        """The step is linear in the memory. For the angles, the parameter-shift rule is exact."""
        encoder, inputs = self._circuit.encoder, self._encoded(points)
        angles, states = encoder.angles(inputs, constants), self._states(points[:, None], 1)
        directions = np.broadcast_to(directions, (len(points), *directions.shape[1:]))
        out = self._run(angles, self._states(directions, 0))
        rates = encoder.rates(inputs, constants, self._encoded(directions))
        moved = np.flatnonzero(rates.any(axis=(0, 1)))
        shifts = np.kron([[1], [-1]], np.pi / 2 * np.eye(angles.shape[1])[moved])
        for row in range(len(points) * bool(len(moved))):
            each = np.broadcast_to(states[row], (len(shifts), *states.shape[1:]))
            up, down = np.split(self._run(angles[row] + shifts, each)[:, 0], 2)
            out[row] += rates[row][:, moved] @ (up - down) / 2
        return out

    def drive(self, inputs: Floats, constants: Floats, leak: float, state: Floats) -> Floats:
        if not self._isometric:
            return super().drive(inputs, constants, leak, state)
        steps, out = IsometricSteps(self._circuit), np.empty((len(inputs), self.features))
        density = pauli_matrix(np.append(1, state[self.features :]))
        density = density if density.imag.any() else density.real.copy()
        size = max(1, _DRIVEN_AMPLITUDES // (len(density) << self._circuit.circuit.qubits))
        for rows in cores.spans(len(inputs), size):
            probabilities, density = steps.drive(inputs[rows], constants, density)
            out[rows] = self._features(probabilities)
            density /= density.trace()  # Or rounding errors would add up.
        state[self.features :] = _memory_of(density)
        apply_leak(out, leak, state[: self.features], out)
        return out

    def tables(self, constants: Floats) -> Tables:
        """Run every Pauli string of the memory at the nodes of the angles."""
        encoder, size, groups = self._circuit.encoder, self.memory + 1, angle_groups(self._circuit)
        widths = [2 * len(columns) + 1 for columns in groups.values()]
        grid = nodes(widths)
        angles = encoder.angles(np.zeros((len(grid), encoder.inputs)), constants)
        for columns, values in zip(groups.values(), grid.T, strict=True):
            angles[:, columns] += values[:, None]
        outputs = self._run(angles, np.broadcast_to(np.eye(size), (len(grid), size, size)))
        table = coefficients(outputs.reshape(len(grid), -1), widths).reshape(outputs.shape)
        features, memory = np.split(table, [self.features], axis=2)
        transfer = np.ascontiguousarray(memory.reshape(len(grid) * size, size - 1).T)
        by_state = np.ascontiguousarray(features.swapaxes(0, 1)).reshape(size, -1)
        return Tables(Channel(transfer, np.empty((0, 0))), by_state)

    def _encoded(self, points: Floats) -> Floats:
        return points[..., : self._circuit.encoder.inputs]

    def _states(self, points: Floats, trace: float) -> Floats:
        memory = points[..., self._circuit.encoder.inputs :]
        return np.concatenate([np.full((*memory.shape[:-1], 1), trace), memory], axis=-1)

    def _run(self, angles: Floats, states: Floats) -> Floats:
        """Return the outputs (rows, k, N + memory) for states (rows, k, M)."""
        out = np.empty((*states.shape[:2], self.features + self.memory))
        shape = self._circuit.bases, len(self._to_outcomes)
        size = max(1, block_rows(8 * 4**self._circuit.circuit.qubits) // states.shape[1])
        for rows in cores.spans(len(angles), size):
            values = self._step(angles[rows], states[rows])
            measured, out[rows, :, self.features :] = np.split(
                values, [shape[0] * shape[1]], axis=2
            )
            found = measured.reshape(*values.shape[:2], *shape) @ self._to_outcomes
            out[rows, :, : self.features] = self._features(found)
        return out

    def _features(self, probabilities: Floats) -> Floats:
        """Convert the probabilities in each basis, (…, bases, outcomes), to features (…, N)."""
        if self._outcomes:
            return probabilities.reshape(*probabilities.shape[:-2], -1)
        return self._observables.values(probabilities)


def _memory_of(matrix: Complexes) -> Floats:
    return pauli_coefficients(matrix)[1:]


def _angle_map(circuit: FeatureMap) -> AngleMap:
    groups = angle_groups(circuit)
    terms = [(angle, term) for angle, own in enumerate(groups) for term in own]
    return AngleMap(
        widths=np.array([2 * len(columns) + 1 for columns in groups.values()], np.int64),
        terms=np.array([(angle, term.first, term.second) for angle, term in terms], np.int64),
        coefficients=np.array([term.coefficient for _, term in terms], np.float64),
        populations=False,
    )
