"""The unitaries and what is measured after them, against SciPy's expm and Qiskit."""

from functools import reduce
from itertools import combinations

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from qiskit import QuantumCircuit
from qiskit.quantum_info import DensityMatrix, Kraus, Operator, SparsePauliOp, Statevector
from scipy import stats
from scipy.linalg import expm

from qrchub_core.classification import dense
from qrchub_core.classification.chain import KickedChain
from qrchub_core.classification.encoding import product_states
from qrchub_core.classification.measuring import source_for
from qrchub_core.classification.sectors import SectorMatrices
from qrchub_core.classification.unitaries import Eigensystem, in_single_precision, realise
from qrchub_core.classification.unitary_spec import UnitaryReservoir
from qrchub_core.numerics.memo import Memo
from qrchub_core.quantum.backends.simulator.engine import Simulator
from qrchub_core.quantum.observables import Observables
from qrchub_core.quantum.spec import Backend


def drawn(seed=0, **fields):
    return realise(UnitaryReservoir(**fields), np.random.default_rng(seed), upload=None)


def operator(qubits, terms):
    return SparsePauliOp.from_sparse_list(terms, qubits).to_matrix()


def some_angles(qubits, rows=3):
    return np.random.default_rng(qubits).uniform(0, np.pi, (rows, 2 * qubits))


def in_qiskit(chain, angles):
    feature_map = chain.feature_map()
    circuit = QuantumCircuit(feature_map.circuit.qubits)
    columns = feature_map.encoder.angles(angles[None], chain.fields)[0]
    for gate in feature_map.circuit.gates:
        getattr(circuit, gate.name)(columns[gate.column], *gate.qubits)
    return circuit


def measured(reservoir, angles, member=0, **backend):
    where = Backend(**backend), Observables(angles.shape[1] // 2)
    meter = source_for(reservoir, *where, uploads=1, seed=0, member=member, rows=1, memo=Memo())
    return meter.probabilities(angles)


def papers_state(angles):
    theta, phi = np.split(angles, 2)
    qubits = [
        [np.cos(t / 2), np.exp(1j * p) * np.sin(t / 2)] for t, p in zip(theta, phi, strict=True)
    ]
    return reduce(np.kron, qubits[::-1])


@pytest.mark.parametrize("model", ["dtc", "ddtc"])
def test_the_floquet_unitary_is_expm_of_the_hamiltonians_and_the_qiskit_circuit(model):
    qubits, periods = 5, 7
    chain = drawn(model=model, qubits=qubits, periods=periods)
    assert chain.fields.all() if model == "ddtc" else not chain.fields.any()
    drive = operator(qubits, [("X", [q], np.pi * 0.97) for q in range(qubits)])
    pairs = [("ZZ", [a, b], 0.06 / (b - a) ** 1.51) for a, b in combinations(range(qubits), 2)]
    coupling = operator(qubits, pairs + [("Z", [q], chain.fields[q]) for q in range(qubits)])
    expected = np.linalg.matrix_power(expm(-0.5j * coupling) @ expm(-0.5j * drive), periods)

    np.testing.assert_allclose(chain.unitary(), expected, atol=1e-12)
    circuit = in_qiskit(chain, np.zeros(2 * qubits))
    np.testing.assert_allclose(Operator(circuit).data, expected, atol=1e-12)


def test_the_ising_chain_is_expm_and_its_trotter_circuit_tends_to_it():
    terms = [("ZZ", [q, q + 1], 1) for q in range(3)] + [("X", [q], 0.7) for q in range(4)]
    expected = expm(-1.3j * operator(4, terms))
    fields = {"model": "ising", "qubits": 4, "time": 1.3, "field": 0.7}
    np.testing.assert_allclose(drawn(**fields).unitary(), expected, atol=1e-12)

    circuits = [in_qiskit(drawn(**fields, trotter_steps=n), np.zeros(8)) for n in (20, 80)]
    coarse, fine = (np.abs(Operator(circuit).data - expected).max() for circuit in circuits)
    assert fine < 0.02
    assert coarse / fine == pytest.approx(4, rel=0.1)


@pytest.mark.parametrize("qubits", [2, 6, 7, 8, 9, 10, 11, 14])
@pytest.mark.parametrize("model", [{"model": "ddtc"}, {"model": "ising", "trotter_steps": 3}])
def test_probabilities_are_qiskits(qubits, model):
    chain, angles = drawn(qubits=qubits, periods=3, **model), some_angles(qubits, rows=1)
    expected = Statevector(in_qiskit(chain, angles[0])).probabilities()
    np.testing.assert_allclose(measured(chain, angles)[0], expected, rtol=2e-4, atol=1e-8)


def test_a_kick_too_weak_to_scale_by_still_acts():
    chain = KickedChain(1e-4, np.zeros((12, 12)), np.zeros(12), 2000)
    zeros = np.eye(1, 2**12, dtype=np.complex64)
    expected = reduce(np.kron, [np.array([np.cos(0.1), np.sin(0.1)]) ** 2] * 12)
    np.testing.assert_allclose(chain.probabilities(zeros)[0], expected, atol=3e-4)


def test_the_circuit_runs_on_the_general_simulator():
    chain, angles = drawn(model="ddtc", qubits=4, periods=5), some_angles(4)
    expected = [np.abs(chain.unitary() @ papers_state(row)) ** 2 for row in angles]
    found = Simulator(chain.feature_map()).probabilities(angles, chain.fields)
    np.testing.assert_allclose(found, expected, atol=1e-12)


@settings(derandomize=True, database=None, deadline=None, max_examples=40)
@given(st.floats(-10, 10), st.integers(0, 40), st.integers(0, 99))
@example(kick=np.pi, periods=5, seed=0)
@example(kick=1e-9, periods=5, seed=0)
def test_the_gate_kernel_equals_the_matrix_for_any_kick(kick, periods, seed):
    random = np.random.default_rng(seed)
    chain = KickedChain(
        kick, np.triu(random.normal(size=(7, 7)), 1), random.normal(size=7), periods
    )
    angles = some_angles(7, rows=19)  # More than one register's lanes.
    expected = [np.abs(chain.unitary() @ papers_state(row)) ** 2 for row in angles]
    np.testing.assert_allclose(chain.probabilities(product_states(angles)), expected, atol=1e-5)


@pytest.mark.parametrize("qubits", [2, 5, 6])
@pytest.mark.parametrize("periods", [0, 9])
@pytest.mark.parametrize("sectors", [1, 2, 4])
def test_the_sectors_give_what_the_whole_matrix_does(qubits, periods, sectors):
    chain = drawn(model="ddtc" if sectors == 1 else "dtc", qubits=qubits, periods=periods)
    chain.couplings[0, 1] += sectors == 2
    matrices, states = SectorMatrices.of(chain), product_states(some_angles(qubits))
    assert len(matrices.blocks) == sectors or qubits == 2
    np.testing.assert_allclose(matrices.evolved(states), states @ chain.unitary().T, atol=1e-6)


@pytest.mark.parametrize("model", ["haar", "cauchy", "student-t", "ising"])
def test_a_matrix_is_unitary_and_acts_on_the_papers_state(model):
    matrix, angles = in_single_precision(drawn(model=model, qubits=4)), some_angles(4)
    np.testing.assert_allclose(matrix @ matrix.conj().T, np.eye(16), atol=1e-5)
    expected = [np.abs(matrix @ papers_state(row)) ** 2 for row in angles]
    np.testing.assert_allclose(measured(matrix, angles), expected, atol=1e-6)


def test_haar_traces_have_mean_zero_and_variance_one():
    traces = np.array([np.trace(drawn(seed, model="haar", qubits=3)) for seed in range(1000)])
    assert abs(traces.mean()) < 0.1
    assert np.mean(np.abs(traces) ** 2) == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize(("model", "nu"), [("cauchy", 1), ("student-t", 3)])
def test_the_generators_entries_follow_their_distribution(model, nu):
    spectrum = drawn(model=model, qubits=6, nu=3)
    upper = spectrum.with_eigenvalues(spectrum.phases + 0j)[np.triu_indices(64, 1)]
    for part in (upper.real, upper.imag):
        assert stats.kstest(part, stats.t(nu, scale=0.04).cdf).pvalue > 0.001


def test_shots_scatter_binomially_and_differ_between_realisations():
    chain, angles = drawn(qubits=3, periods=9), some_angles(3, rows=1).repeat(4000, axis=0)
    exact, sampled = measured(chain, angles[:1])[0], measured(chain, angles, shots=200)
    np.testing.assert_allclose(sampled.mean(axis=0), exact, atol=0.003)
    np.testing.assert_allclose(sampled.var(axis=0), exact * (1 - exact) / 200, rtol=0.15)
    assert (sampled != measured(chain, angles, member=1, shots=200)).any()


def test_gate_noise_is_qiskits():
    chain, angles = drawn(model="ddtc", qubits=3, periods=2), some_angles(3, rows=1)
    damping = Kraus([np.diag([1, np.sqrt(0.9)]), np.array([[0, np.sqrt(0.1)], [0, 0]])])
    state, circuit = DensityMatrix.from_label("000"), in_qiskit(chain, angles[0])
    for gate in circuit:
        qubits = [circuit.find_bit(qubit).index for qubit in gate.qubits]
        state = state.evolve(gate.operation, qubits)
        for qubit in qubits:
            state = state.evolve(damping, [qubit])
    found = measured(chain, angles, noise={"channel": "amplitude_damping", "p": 0.1})
    np.testing.assert_allclose(found[0], state.probabilities(), atol=1e-12)


def test_factorisations_by_strips_equal_numpys():
    matrix = np.random.default_rng(0).standard_normal((300, 600)).view(np.complex128)
    unitary, triangle = np.linalg.qr(matrix)
    expected = unitary * np.sign(np.diag(triangle))
    np.testing.assert_allclose(dense.orthonormalised(matrix.copy()), expected, atol=1e-11)
    np.testing.assert_allclose(dense.inverse(matrix.copy()), np.linalg.inv(matrix), atol=1e-11)
    for hermitian in (matrix + matrix.conj().T, matrix.real + matrix.real.T):
        rebuilt = Eigensystem(*(found := dense.eigh(hermitian.copy()))).with_eigenvalues(
            found[0] + 0j
        )
        np.testing.assert_allclose(rebuilt, hermitian, atol=1e-11)
