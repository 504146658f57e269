import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from qiskit.circuit.library import get_standard_gate_name_mapping
from qiskit.quantum_info import Operator, Statevector

from qrchub_core.numerics.reservoir_map import LoopMap
from qrchub_core.quantum.backends.engine import Engine
from qrchub_core.quantum.backends.simulator.engine import Simulator
from qrchub_core.quantum.circuits.gates import GATES, Gate, expand
from qrchub_core.reservoirs.circuit.circuits import reservoir_circuit
from qrchub_core.runs.local import run
from tests.core.oracles import assert_tangents_match_differences, in_qiskit, random_feature_map

# States from the code that Ahmed, Tennie and Magri published with their paper.
GOLDEN = json.loads(Path(__file__).with_name("golden-states.json").read_text())
quick = settings(max_examples=40, deadline=None, derandomize=True)
shapes = {
    "qubits": st.integers(1, 8),
    "inputs": st.integers(1, 20),
    "uploads": st.integers(1, 4),
    "seed": st.integers(0, 99),
}


@pytest.mark.parametrize("case", GOLDEN)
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
    ours = Simulator(reservoir_circuit(qubits, inputs, uploads)).probabilities(rows, alpha)
    for row in (0, 10):
        state = Statevector(paper_circuit(qubits, rows[row], alpha, uploads))
        np.testing.assert_allclose(ours[row], state.probabilities(), rtol=0, atol=1e-12)


@pytest.mark.parametrize("qubits, inputs", [(13, 20), (15, 6)])
def test_large_circuits_at_angles_whose_half_has_no_cosine(paper_circuit, qubits, inputs):
    row, alpha = np.full(inputs, np.pi), np.full(qubits, np.pi)
    row[0], alpha[-1] = 0.3, 0.0
    ours = Simulator(reservoir_circuit(qubits, inputs)).probabilities(row[None], alpha)[0]
    expected = Statevector(paper_circuit(qubits, row, alpha)).probabilities()
    np.testing.assert_allclose(ours, expected, rtol=0, atol=1e-12)


@quick
@given(qubits=st.integers(1, 6), seed=st.integers(0, 999), real=st.booleans())
def test_any_circuit_matches_qiskit_and_finite_differences(qubits, seed, real):
    feature_map = random_feature_map(qubits, seed, ["ry", "cx"] if real else list(GATES))
    random, engine = np.random.default_rng(seed), Simulator(feature_map)
    rows, constants = random.uniform(-2, 2, (9, 4)), random.random((9, 1))
    angles = feature_map.encoder.angles(rows, constants)[8]
    expected = Statevector(in_qiskit(qubits, feature_map.circuit.gates, angles)).probabilities()
    np.testing.assert_allclose(engine.probabilities(rows, constants)[8], expected, atol=1e-13)
    assert_tangents_match_differences(engine, rows, constants)


@quick
@given(**shapes, recurrent=st.booleans())
def test_derivatives_match_finite_differences(qubits, inputs, uploads, seed, recurrent):
    circuit = reservoir_circuit(qubits, inputs, uploads, feedback_gain=0.7 if recurrent else None)
    random, engine = np.random.default_rng(seed), Simulator(circuit)
    rows, alpha = random.random((9, circuit.encoder.inputs)), random.uniform(0, 4 * np.pi, qubits)
    assert_tangents_match_differences(engine, rows, alpha)
    weights = random.standard_normal((2**qubits, 5))
    expected = Engine.readout_slopes(engine, rows, alpha, weights)
    np.testing.assert_allclose(engine.readout_slopes(rows, alpha, weights), expected, atol=1e-12)


@quick
@given(**shapes, recurrent=st.booleans(), name=st.sampled_from(["fully-connected", "zz"]))
def test_closed_loop_equals_the_full_reservoir(qubits, inputs, uploads, seed, recurrent, name):
    circuit = reservoir_circuit(qubits, inputs, uploads, name, 1.5 if recurrent else None)
    random, engine = np.random.default_rng(seed), Simulator(circuit)
    alpha = random.uniform(0, 4 * np.pi, (3, qubits))
    weights, bias = random.random((3, 2**qubits, inputs)), random.random((3, inputs))
    members = np.array([0] * 9 + [2, 1])
    states = random.random((len(members), 2**qubits)) / 2**qubits

    def read(states):
        outputs = np.einsum("on,ond->od", states, weights[members]) + bias[members]
        return np.hstack([outputs, states[:, : circuit.feedback]])

    starts, expected = read(states), []
    for _ in range(3):
        expected.append(read(states))
        states = 0.7 * states + 0.3 * engine.probabilities(expected[-1], alpha[members])
    for loop in (Simulator.closed_loop, Engine.closed_loop):
        points, orbits = starts.copy(), np.empty((len(members), 3, starts.shape[1]))
        loop(engine, LoopMap(0.3, alpha, weights, bias), points, members, orbits)
        np.testing.assert_allclose(orbits.swapaxes(0, 1), expected, atol=1e-9)
        np.testing.assert_allclose(points, read(states), atol=1e-8)


@pytest.mark.parametrize("qubits, inputs, chain", [(2, 1, False), (4, 6, True), (6, 3, False)])
def test_recurrent_states_match_qiskit(paper_circuit, qubits, inputs, chain):
    random = np.random.default_rng(0)
    rows, alpha, state = random.random((5, inputs)), random.random(qubits), np.zeros(2**qubits)
    reservoir = {"architecture": "recurrent", "feedback_gain": 6, "leak": 0.4, "alpha": list(alpha)}
    reservoir["feature_map"] = "chain" if chain else "fully-connected"
    spec = {"kind": "features", "data": {"values": rows}, "scale": False, "reservoir": reservoir}
    for row, ours in zip(rows, run(spec).arrays["states"], strict=True):
        circuit = paper_circuit(qubits, row, alpha, 1, 6 * state, chain)
        state = 0.6 * state + 0.4 * Statevector(circuit).probabilities()
        np.testing.assert_allclose(ours, state, rtol=0, atol=1e-13)


def test_a_row_gives_the_same_bits_in_any_lane():
    engine, alpha = Simulator(reservoir_circuit(5, 3)), np.arange(5.0)
    rows = np.random.default_rng(0).random((19, 3))
    assert (engine.probabilities(rows, alpha)[5:] == engine.probabilities(rows[5:], alpha)).all()


def assert_same_bits_solo(engine, constants, inputs, seed):
    random = np.random.default_rng(seed)
    shapes = (2, constants), (2, engine.features, inputs), (2, inputs)
    loop, members = LoopMap(0.3, *map(random.random, shapes)), np.arange(8) % 2
    together = random.random((8, inputs + engine.state_size))
    solo = together[5:6].copy()
    engine.closed_loop(loop, together, members, np.empty((8, 3, 0)))
    engine.closed_loop(loop, solo, members[5:6], np.empty((1, 3, 0)))
    assert (solo == together[5]).all()
    return together


@quick
@given(**shapes, recurrent=st.booleans(), name=st.sampled_from(["fully-connected", "chain", "zz"]))
def test_an_orbit_gives_the_same_bits_solo(qubits, inputs, uploads, seed, recurrent, name):
    engine = Simulator(reservoir_circuit(qubits, inputs, uploads, name, 1.5 if recurrent else None))
    assert_same_bits_solo(engine, qubits, inputs, seed)


@pytest.mark.parametrize("seed", range(12))
def test_any_circuit_gives_the_same_bits_solo(seed):
    """Rotations of any qubit may mix the lanes, and passes may be short."""
    feature_map = random_feature_map(6 + seed % 5, seed, list(GATES) if seed % 2 else ["ry", "cx"])
    encoder = feature_map.encoder
    assert_same_bits_solo(Simulator(feature_map), encoder.constants, encoder.inputs, seed)


def recurrent_orbits():
    engine = Simulator(reservoir_circuit(8, 9, 1, feedback_gain=0.01))
    return assert_same_bits_solo(engine, 8, 9, 0)


def test_a_processor_with_narrow_registers_gives_the_same_orbits(tmp_path):
    saved = tmp_path / "orbits.npy"
    program = f"from {__name__} import *; np.save({str(saved)!r}, recurrent_orbits())"
    target = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": "", "NUMBA_CACHE_DIR": tmp_path}
    root = Path(__file__).parents[2]
    subprocess.run([sys.executable, "-c", program], env=os.environ | target, cwd=root, check=True)
    np.testing.assert_allclose(np.load(saved), recurrent_orbits(), rtol=0, atol=1e-12)


def test_rows_whose_cosines_underflow_are_right_and_leave_the_others_alone(paper_circuit):
    random, engine = np.random.default_rng(0), Simulator(reservoir_circuit(4, 600, 2))
    rows, alpha = random.uniform(0, 2 * np.pi, (8, 600)), random.random(4)
    rows[1], rows[2] = np.pi, 0.01
    together = engine.probabilities(rows, alpha)
    for row, ours in zip(rows[:3], together, strict=False):
        expected = Statevector(paper_circuit(4, row, alpha)).probabilities()
        np.testing.assert_allclose(ours, expected, rtol=0, atol=1e-12)
        assert (ours == engine.probabilities(row[None], alpha)).all()
    assert_tangents_match_differences(engine, rows, alpha)


def test_inputs_past_twice_the_qubits_stay_distinct():
    engine = Simulator(reservoir_circuit(3, 10, uploads=1))
    slopes = engine.tangents(np.linspace(0.1, 1, 10)[None], np.arange(1.0, 4), np.eye(10)[None])[0]
    assert np.abs(slopes[3] - slopes[6]).max() > 1e-3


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
