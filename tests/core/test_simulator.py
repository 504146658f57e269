import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from qiskit import QuantumCircuit
from qiskit.circuit.library import get_standard_gate_name_mapping
from qiskit.quantum_info import Operator, Statevector

from qrchub_core.backends.simulator.engine import Simulator
from qrchub_core.circuits.circuit import FeatureMapBuilder
from qrchub_core.circuits.gates import GATES, Gate, expand
from qrchub_core.circuits.reservoirs import recurrence_free
from qrchub_core.runs.local import run

# States from the code that Ahmed, Tennie and Magri published with their paper.
GOLDEN = json.loads(Path(__file__).with_name("golden-states.json").read_text())
quick = settings(max_examples=40, deadline=None, derandomize=True)
shapes = {
    "qubits": st.integers(1, 8),
    "inputs": st.integers(1, 20),
    "uploads": st.integers(1, 4),
    "seed": st.integers(0, 99),
}


def in_qiskit(qubits, gates, angles=()):
    circuit = QuantumCircuit(qubits)
    for gate in gates:
        angle = [] if gate.column is None else [angles[gate.column]]
        getattr(circuit, gate.name)(*angle, *gate.qubits)
    return circuit


@pytest.mark.parametrize("case", [c for c in GOLDEN if c["architecture"] == "recurrence-free"])
def test_states_match_the_authors_code(case):
    reservoir = {name: case[name] for name in ("architecture", "qubits", "leak", "alpha")}
    spec = {"kind": "features", "data": {"values": case["inputs"]}, "scale": False}
    states = run({**spec, "reservoir": reservoir}).arrays["states"]
    assert states.shape == (4, 2 ** case["qubits"])
    np.testing.assert_allclose(states[-1], case["final_state"], rtol=0, atol=1e-14)


@quick
@given(**shapes, reach=st.sampled_from([1.0, 7.0, 500.0]))
def test_probabilities_match_qiskit(paper_circuit, qubits, inputs, uploads, seed, reach):
    random = np.random.default_rng(seed)
    rows, alpha = random.uniform(-reach, reach, (11, inputs)), random.uniform(0, 4 * np.pi, qubits)
    ours = Simulator(recurrence_free(qubits, inputs, uploads)).probabilities(rows, alpha)
    for row in (0, 10):
        state = Statevector(paper_circuit(qubits, rows[row], alpha, uploads))
        np.testing.assert_allclose(ours[row], state.probabilities(), rtol=0, atol=1e-12)


@pytest.mark.parametrize("qubits, inputs", [(13, 20), (15, 6)])
def test_large_circuits_at_angles_whose_half_has_no_cosine(paper_circuit, qubits, inputs):
    row, alpha = np.full(inputs, np.pi), np.full(qubits, np.pi)
    row[0], alpha[-1] = 0.3, 0.0
    ours = Simulator(recurrence_free(qubits, inputs)).probabilities(row[None], alpha)[0]
    expected = Statevector(paper_circuit(qubits, row, alpha)).probabilities()
    np.testing.assert_allclose(ours, expected, rtol=0, atol=1e-12)


@quick
@given(qubits=st.integers(2, 6), seed=st.integers(0, 999))
def test_any_circuit_of_rotations_and_cx_matches_qiskit(qubits, seed):
    random, builder = np.random.default_rng(seed), FeatureMapBuilder(qubits, 4, constants=0)
    for _ in range(25):
        first, second = random.choice(qubits, 2, replace=False).tolist()
        if random.random() < 0.4:
            builder.fixed("cx", first, second)
        else:
            builder.by_input("ry", first, int(random.integers(4)))
    feature_map, row = builder.build(), random.uniform(-4, 4, (1, 4))
    angles = feature_map.encoder.angles(row, np.empty(0))[0]
    expected = Statevector(in_qiskit(qubits, feature_map.circuit.gates, angles)).probabilities()
    ours = Simulator(feature_map).probabilities(row, np.empty(0))[0]
    np.testing.assert_allclose(ours, expected, rtol=0, atol=1e-13)


@quick
@given(**shapes)
def test_derivatives_match_finite_differences(qubits, inputs, uploads, seed):
    random, engine = (
        np.random.default_rng(seed),
        Simulator(recurrence_free(qubits, inputs, uploads)),
    )
    rows, alpha = random.random((9, inputs)), random.uniform(0, 4 * np.pi, qubits)
    weights = random.standard_normal((2**qubits, 5))
    expected = (
        np.stack(
            [
                (
                    engine.probabilities(rows + step, alpha)
                    - engine.probabilities(rows - step, alpha)
                )
                for step in 1e-5 * np.eye(inputs)
            ],
            axis=-1,
        )
        / 2e-5
    )
    np.testing.assert_allclose(engine.derivatives(rows, alpha), expected, atol=1e-8)
    projected = engine.derivatives(rows, alpha, weights)
    np.testing.assert_allclose(projected, weights.T @ expected, atol=1e-7)


@quick
@given(**shapes)
def test_closed_loop_equals_the_full_reservoir(qubits, inputs, uploads, seed):
    random, engine = (
        np.random.default_rng(seed),
        Simulator(recurrence_free(qubits, inputs, uploads)),
    )
    alpha = random.uniform(0, 4 * np.pi, (3, qubits))
    weights, bias = random.random((3, 2**qubits, inputs)), random.random((3, inputs))
    members = np.array([0] * 9 + [2, 1])
    states = random.random((len(members), 2**qubits)) / 2**qubits
    starts = np.einsum("on,ond->od", states, weights[members]) + bias[members]
    orbits = engine.closed_loop(starts, members, alpha, weights, bias, 0.3, steps=5)
    for orbit, state, member in zip(orbits, states, members, strict=True):
        for point in orbit:
            output = state @ weights[member] + bias[member]
            state = 0.7 * state + 0.3 * engine.probabilities(output[None], alpha[member])[0]
            np.testing.assert_allclose(point, state @ weights[member] + bias[member], atol=1e-11)


def test_a_row_gives_the_same_bits_in_any_lane():
    engine, alpha = Simulator(recurrence_free(5, 3)), np.arange(5.0)
    rows = np.random.default_rng(0).random((19, 3))
    assert (engine.probabilities(rows, alpha)[5:] == engine.probabilities(rows[5:], alpha)).all()


def test_inputs_past_twice_the_qubits_stay_distinct():
    engine = Simulator(recurrence_free(3, 10, uploads=1))
    slopes = engine.derivatives(np.linspace(0.1, 1, 10)[None], np.array([1.0, 2.0, 3.0]))[0]
    assert np.abs(slopes[:, 3] - slopes[:, 6]).max() > 1e-3


@pytest.mark.parametrize("name", GATES)
def test_gate_table_matches_qiskit(name):
    gate, kind = get_standard_gate_name_mapping()[name], GATES[name]
    expected = type(gate)(0.7) if kind.variable else gate
    assert gate.num_qubits == kind.qubits
    np.testing.assert_allclose(kind.matrix(0.7), Operator(expected).data, atol=1e-15)


@pytest.mark.parametrize("qubits", range(2, 7))
def test_the_ladder_equals_all_pairs(qubits):
    ladder, pairs = (expand(Gate("pairs", tuple(range(qubits))), ladder=b) for b in (True, False))
    assert (len(ladder), len(pairs)) == (qubits - 1, qubits * (qubits - 1) // 2)
    assert Operator(in_qiskit(qubits, ladder)) == Operator(in_qiskit(qubits, pairs))


def test_features_scale_each_channel_and_name_a_constant_one():
    values = np.column_stack([[2.0, 6.0, 4.0], [5.0, 5.0, 5.0]])
    spec = {"kind": "features", "reservoir": {"qubits": 3, "input_scale": 2.0}}
    scaled = run({**spec, "data": {"values": values}})
    angles = run({**spec, "data": {"values": [[0, 0], [1, 0], [0.5, 0]]}, "scale": False})
    np.testing.assert_array_equal(scaled.arrays["states"], angles.arrays["states"])
    assert "'1' is constant" in scaled.result.warnings[0]
