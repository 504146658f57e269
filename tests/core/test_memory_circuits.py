"""Circuits with resets and mid-circuit measurements, against Qiskit's `DensityMatrix`."""

import numpy as np
import pytest
from qiskit import QuantumCircuit, qasm3
from qiskit.circuit import Parameter
from qiskit.quantum_info import DensityMatrix, Pauli

from qrchub_core.errors import SpecError
from qrchub_core.numerics.reservoir_map import ReservoirMap
from qrchub_core.quantum.circuits.export import to_qiskit
from qrchub_core.quantum.spec import Backend
from qrchub_core.reservoirs.builder import MapBuilder
from qrchub_core.reservoirs.circuit.memory import GateByGate
from qrchub_core.reservoirs.family import Reservoir
from qrchub_core.runs.local import estimate, run
from tests.core.oracles import assert_tangents_match_differences

A, B = Parameter("a"), Parameter("b")
NOISE = {"channel": "amplitude_damping", "p": 0.05}


def features(values, backend=(), **reservoir):
    spec = {"kind": "features", "scale": False, "data": {"values": values}}
    return run(spec | {"reservoir": reservoir, "backend": dict(backend)}).arrays["states"]


def own(circuit, mix=False):
    return {"feature_map": {"qasm": qasm3.dumps(circuit), "mix": mix}}


def random_circuit(random, measures):
    circuit = QuantumCircuit(3, 3 * measures)
    steps = ["a", "b", "reset", "reset", *["gates"] * 4, *["measure"] * 3 * measures]
    for step in random.permutation(steps):
        qubit, other = random.permutation(3)[:2].tolist()
        if step == "gates":
            circuit.u(*random.uniform(0, 3, 3), qubit)
            circuit.cx(qubit, other)
        elif step == "measure":
            circuit.measure(qubit, other)
        elif step == "reset":
            circuit.reset(qubit)
        else:
            circuit.ry(0.7 * A if step == "a" else A * B + 1, qubit)
    return circuit


def branches_after(rho, circuit):
    """Return the unnormalised state for each value of the classical bits."""
    branches = {(): rho}
    for step in circuit.data:
        qubits = [circuit.find_bit(qubit).index for qubit in step.qubits]
        if step.name != "measure":
            branches = {
                bits: each.evolve(step.operation, qubits) for bits, each in branches.items()
            }
            continue
        before, branches = branches, {}
        for bits, each in before.items():
            for value in (0, 1):
                written = dict(bits) | {circuit.find_bit(step.clbits[0]).index: value}
                key = tuple(sorted(written.items()))
                state = each.evolve(np.diag([1 - value, value]), qubits)
                branches[key] = branches[key] + state if key in branches else state
    return branches


def qiskit_features(circuit, values, strings=None):
    rho, rows = DensityMatrix.from_int(0, 2**circuit.num_qubits), []
    for row in values:
        branches = branches_after(rho, circuit.assign_parameters(row))
        rho = DensityMatrix(sum(each.data for each in branches.values()))
        if circuit.num_clbits:
            order = sorted(branches, key=lambda bits: bits[::-1])
            rows.append([branches[bits].trace().real for bits in order])
        elif strings:
            rows.append([rho.expectation_value(Pauli(each)).real for each in strings])
        else:
            rows.append(rho.probabilities())
    return rows


@pytest.mark.parametrize("seed", range(16))
def test_random_circuits_with_resets_and_measurements_equal_qiskits(seed):
    random = np.random.default_rng(seed)
    circuit, values = random_circuit(random, seed % 2), random.uniform(-2, 2, (5, 2))
    strings = ["XYZ", "IIX", "ZZI"] if seed % 4 == 0 else None
    backend = {"name": "aer"} if seed < 4 else {}
    found = features(values, backend, **own(circuit), observables=strings or "probabilities")
    np.testing.assert_allclose(found, qiskit_features(circuit, values, strings), atol=1e-12)


def measure_and_reset():
    circuit = QuantumCircuit(3, 2)
    circuit.ry(A, [0, 2])
    circuit.cx(2, 0)
    circuit.rxx(1.1, 0, 1)
    circuit.rzx(0.8, 1, 2)
    circuit.measure([0, 1], [1, 0])
    circuit.reset([0, 1])
    return circuit


def test_the_features_are_the_bits_that_were_measured_before_the_resets():
    circuit, values = measure_and_reset(), np.linspace(0, 2, 8)[:, None]
    expected = np.array(qiskit_features(circuit, values))
    np.testing.assert_allclose(features(values, **own(circuit)), expected, atol=1e-12)
    signs = [[1, 1], [-1, 1], [1, -1], [-1, -1]]
    found = features(values, **own(circuit), observables="Z")
    np.testing.assert_allclose(found, expected @ signs, atol=1e-12)
    assert np.abs(features(values, **own(circuit, mix=True)) - expected).max() > 0.05
    with pytest.raises(SpecError, match="only Z"):
        features(values, **own(circuit), observables="X")


def test_a_circuit_that_resets_every_qubit_first_has_no_memory_and_runs_on_hardware():
    circuit = QuantumCircuit(2)
    circuit.reset([0, 1])
    circuit.ry(A, 0)
    circuit.cx(0, 1)
    circuit.measure_all()
    spec = {"kind": "features", "data": {"values": [1, 2, 3]}, "backend": {"name": "external"}}
    assert estimate(spec | {"reservoir": own(circuit)}).circuits == 3
    with pytest.raises(SpecError, match="quantum state"):
        estimate(spec | {"reservoir": own(measure_and_reset())})


@pytest.mark.parametrize("architecture", ["recurrence-free", "recurrent"])
def test_the_papers_circuits_keep_their_memory_qubits(architecture):
    fields = {"architecture": architecture, "alpha": [1, 2, 3, 4], "memory_qubits": 2, "leak": 0.6}
    circuit = Reservoir(**fields).sized(2, Backend()).circuit(2)
    program = to_qiskit(circuit.circuit, ladder=False, measured=False)
    values = np.random.default_rng(0).random((6, 2))
    rho, state, expected = DensityMatrix.from_int(0, 16), np.zeros(4), []
    for row in values:
        point = np.concatenate([row, state[: circuit.feedback]])[None]
        (angles,) = circuit.encoder.angles(point, np.array(fields["alpha"]))
        rho = rho.reset([0, 3]).evolve(program.assign_parameters(angles))
        expected.append(state := 0.4 * state + 0.6 * rho.probabilities([0, 3]))

    np.testing.assert_allclose(features(values, **fields), expected, atol=1e-12)
    noisy = [features(values, {"name": n, "noise": NOISE}, **fields) for n in ("simulator", "aer")]
    np.testing.assert_allclose(*noisy, atol=1e-12)
    assert np.abs(noisy[0] - expected).max() > 0.01


@pytest.mark.parametrize("inputs", [1, 3])
@pytest.mark.parametrize("memory_qubits", [1, 3])
def test_the_default_circuit_remembers_an_earlier_input(inputs, memory_qubits):
    values = np.random.default_rng(0).random((2, 200, inputs))
    values[1, :-3], values[1, -2:] = values[0, :-3], values[0, -2:]
    one, other = (features(each, qubits=5, memory_qubits=memory_qubits) for each in values)
    assert np.abs(one - other)[-1].max() > 1e-6


@pytest.mark.parametrize("outcomes", [False, True])
@pytest.mark.parametrize(
    "settings",
    [
        {"qubits": 2, "memory_qubits": 1},
        {"qubits": 6, "memory_qubits": 2},
        {"qubits": 5, "memory_qubits": 3, "observables": ["X", "ZY"]},
        {"qubits": 5, "memory_qubits": 2, "observables": ["Y", "XZ"], "feature_map": "zz"},
    ],
)
def test_driving_by_state_vectors_equals_the_steps_of_the_density_matrix(settings, outcomes):
    random, reservoir = np.random.default_rng(0), Reservoir(**settings)
    engine = GateByGate(reservoir.circuit(6), Backend(), outcomes)
    inputs, constants = random.uniform(0, 6, (260, 6)), reservoir.constants(6, 0, 0)
    for start in (engine.initial_state(), engine.random_states(random, 1)[0]):
        state, expected = start.copy(), start.copy()
        np.testing.assert_allclose(
            engine.drive(inputs, constants, 0.7, state),
            ReservoirMap.drive(engine, inputs, constants, 0.7, expected),
            rtol=0,
            atol=1e-12,
        )
        np.testing.assert_allclose(state, expected, rtol=0, atol=1e-12)


def test_the_table_and_the_gates_agree_with_each_other_and_with_finite_differences():
    random = np.random.default_rng(5)
    reservoir = Reservoir(**own(random_circuit(random, False), mix=True), observables=["X", "ZZ"])
    reservoir, backend = reservoir.sized(2, Backend()), Backend(noise=NOISE)
    engines = (
        MapBuilder().build(reservoir, 2, backend, 0, 100),
        GateByGate(reservoir.circuit(2), backend, outcomes=False),
    )
    constants, memory = reservoir.constants(2, 0, 0), engines[0].random_states(random, 3)
    points = np.hstack([random.random((3, 2)), engines[0].fed_back(memory)])

    assert type(engines[0]) is not GateByGate and engines[0].memory
    np.testing.assert_allclose(*(each.outputs(points, constants) for each in engines), atol=1e-12)
    for engine in engines:
        assert_tangents_match_differences(engine, points, constants)
