import numpy as np
import pytest
from qiskit import QuantumCircuit
from scipy.integrate import solve_ivp
from threadpoolctl import threadpool_limits

from qrchub_core.runs.local import run


@pytest.fixture(autouse=True, scope="module")
def _one_thread():
    """BLAS threads spin for minutes when other work takes a core."""
    with threadpool_limits(1):
        yield


@pytest.fixture(scope="session")
def paper_spec():
    return {
        "kind": "stability",
        "data": {"system": "lorenz63"},
        "reservoir": {"qubits": 7, "leak": 0.21},
        "washout_steps": 550,
        "train_steps": 2200,
        "test_steps": 5500,
        "ridge": 1e-12,
        "seeds": 3,
    }


@pytest.fixture(scope="session")
def paper(paper_spec):
    return run(paper_spec)


@pytest.fixture(scope="session")
def lorenz():
    """15,000 rows of Lorenz-63 at dt 0.01, from SciPy and not from our integrator."""

    def slope(_, state):
        x, y, z = state
        return [10 * (y - x), x * (28 - z) - y, x * y - 8 / 3 * z]

    times = 20 + 0.01 * np.arange(15_000)
    options = {"method": "DOP853", "rtol": 1e-11, "atol": 1e-11, "t_eval": times}
    return solve_ivp(slope, (0, times[-1]), [1.0, 2.0, 20.0], **options).y.T


@pytest.fixture(scope="session")
def paper_circuit():
    """The paper's circuit written out in Qiskit, with no use of our description."""

    def build(qubits, inputs, alpha, uploads=2, feedback=(), chain=False):
        circuit = QuantumCircuit(qubits)

        def pairs():
            for control in range(qubits):
                for target in range(control + 1, min(control + 2, qubits) if chain else qubits):
                    circuit.cx(control, target)

        def rotate(angles):
            for qubit, angle in enumerate(angles):
                circuit.ry(angle, qubit)

        for qubit in range(min(qubits, len(inputs))):
            circuit.h(qubit)
        for index, angle in enumerate(feedback):
            qubit = index % qubits
            circuit.ry(angle, qubit)
            circuit.cx(qubit, qubit + 1 if qubit + 1 < qubits else qubit - 1)
        blocks = [inputs[first : first + qubits] for first in range(0, len(inputs), qubits)]
        for _ in range(uploads):
            rotate(blocks[0])
            for block in blocks[1:] or [[]]:
                pairs()
                rotate(block)
        rotate(alpha)
        pairs()
        rotate(alpha)
        return circuit

    return build
