"""Estimates of the work of a classifier."""

from qrchub_core.classification.memory import feature_width, runs_by_gates
from qrchub_core.classification.unitary_spec import UnitaryReservoir
from qrchub_core.numerics.work import Work
from qrchub_core.quantum.spec import Backend
from qrchub_core.quantum.work import circuit_work, sampling_work


def decomposition_work(qubits: int) -> Work:
    """Return the work of diagonalising or drawing a dense unitary."""
    return Work(flops=16 * 8**qubits, elements=200 * 4**qubits)


def feature_work(reservoir: UnitaryReservoir, backend: Backend, uploads: int, rows: int) -> Work:
    """Return the work of building one realisation and measuring the samples with it."""
    qubits, building = reservoir.qubits, Work()
    if reservoir.model == "pca":
        return building
    # A state vector is in single precision, which halves the work.
    if backend.mixed or backend.name == "aer":
        gates = reservoir.circuit_gates(uploads)
        sample = circuit_work(qubits, gates, gates, backend)
    elif runs_by_gates(reservoir):
        sample = Work(flops=3 * uploads * reservoir.depth * (qubits + 4) * 2**qubits)
    elif reservoir.is_symmetric:  # Its matrix has four blocks.
        sample = uploads * Work(flops=4**qubits, elements=12 << qubits)
        building = 16 * decomposition_work(qubits - 2)
    else:
        sample, building = Work(flops=4 * uploads * 4**qubits), decomposition_work(qubits)
    reading = Work(elements=12 << qubits) + sampling_work(1 << qubits, backend)
    return building + rows * (sample + len(reservoir.measured.bases) * reading)


def epoch_work(reservoir: UnitaryReservoir, uploads: int, rows: int, classes: int) -> Work:
    """Return the work of one pass of a network over the samples."""
    width = feature_width(reservoir, uploads)
    return rows * Work(flops=2 * width * (classes + 5), elements=width / 2 + 150) + Work(calls=500)
