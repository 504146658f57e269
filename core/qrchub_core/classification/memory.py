"""The working sizes of a classifier, and upper estimates of its memory in bytes."""

import math

from qrchub_core.classification.spec import Encoding
from qrchub_core.classification.unitary_spec import UnitaryReservoir
from qrchub_core.data.table import TableInfo
from qrchub_core.errors import SpecError
from qrchub_core.quantum.observables import Observables
from qrchub_core.quantum.spec import Backend

_BLOCK_CIRCUITS = 512
QERC_BLOCK_BYTES = 48
"""The bytes for each feature in a block, while the block is computed."""

_MAX_NOISY_WORK = 1e13
"""The limit on rows × gates × 4^qubits. That much work takes hours on one core."""
_SAMPLE_BYTES = 156
"""A sample's label and indices, with their copies."""
_COMPONENT_BYTES = 48
"""One component of a sample and its angle, with their copies."""


def block_samples(observables: Observables) -> int:
    """Return how many samples are measured together. Each takes one circuit for each basis."""
    return max(1, _BLOCK_CIRCUITS // len(observables.bases))


def chain_runs_by_gates(qubits: int, periods: int, symmetric: bool) -> bool:
    """Whether a kicked chain's gates cost less than a product with its matrix.

    A chain without fields is `symmetric`, and its matrix has four blocks.
    """
    return qubits >= 7 and periods * (qubits + 4) * (4 if symmetric else 1) <= 3 << qubits


def runs_by_gates(reservoir: UnitaryReservoir) -> bool:
    shape = reservoir.qubits, reservoir.depth, reservoir.is_symmetric
    return reservoir.is_circuit and chain_runs_by_gates(*shape)


def check_noisy_work(
    reservoir: UnitaryReservoir, backend: Backend, uploads: int, samples: int
) -> None:
    gates, rows = reservoir.circuit_gates(uploads), samples * len(reservoir.measured.bases)
    noisy = backend.mixed and (backend.noise is None or backend.noise.p > 0)
    if noisy and rows * gates * 4**reservoir.qubits > _MAX_NOISY_WORK:
        raise SpecError.at(
            "backend.noise",
            f"{rows:,} density matrices of {reservoir.qubits} qubits, each through {gates:,} "
            "gates, would take many hours. Lower the qubits, the periods or data.train_samples.",
        )


def sample_bytes(encoding: Encoding, rows: int) -> int:
    """Return the size of the samples after the PCA."""
    return rows * (_SAMPLE_BYTES + _COMPONENT_BYTES * encoding.fitted_components)


def table_bytes(info: TableInfo) -> int:
    """Return the size of the table as float64, plus copies of the chosen rows and columns."""
    return 3 * 8 * info.rows * len(info.columns)


def matrix_bytes(reservoir: UnitaryReservoir) -> int:
    """Return the size of the single-precision unitary that a model stores."""
    return 0 if reservoir.is_circuit or reservoir.model == "pca" else 8 << 2 * reservoir.qubits


def construction_bytes(reservoir: UnitaryReservoir) -> int:
    if runs_by_gates(reservoir) or reservoir.model == "pca":
        return 0
    usual = 1.5 if reservoir.is_symmetric else 4
    copies = {"haar": 2.5, "cauchy": 3, "student-t": 3}.get(reservoir.model, usual)
    return int(copies * (16 << 2 * reservoir.qubits))


def running_bytes(
    reservoir: UnitaryReservoir, backend: Backend, uploads: int, rows: int, classes: int
) -> int:
    """Return the memory to measure the samples with one realisation, and to train its network."""
    observables, size = reservoir.measured, max(64, 1 << reservoir.qubits)
    width = feature_width(reservoir, uploads)
    circuits = max(_BLOCK_CIRCUITS, len(observables.bases))
    blocks = QERC_BLOCK_BYTES * circuits * max(size, width)
    blocks += min(construction_bytes(reservoir), 8 * size**2)
    # Each observable's eigenvalues, which exist twice while they are stacked.
    blocks += 16 * size * len(observables.strings)
    if own := reservoir.own_encoding:  # The angles of a block, and the terms that they sum.
        blocks += 48 * max(circuits, 2**16 // size) * sum(len(g.angle) for g in own.layout.body)
    if backend.mixed:
        blocks += 64 * 4 * size**2 + 64 * circuits * reservoir.circuit_gates(uploads)
    # The weights, in whole strips: their copies for training, and those for scoring.
    network = 64 * (classes + 10) * (width + 512)
    return 2 * rows * width + blocks + network + 24 * rows * (classes + 5)


def fold_bytes(reservoir: UnitaryReservoir, uploads: int, rows: int, classes: int) -> int:
    """Return what one fold of a cross-validation adds: its network and its rows."""
    return 4 * (classes + 5) * feature_width(reservoir, uploads) + 16 * rows


def vote_bytes(
    reservoir: UnitaryReservoir, uploads: int, rows: int, classes: int, voters: int
) -> int:
    """Return what a vote adds: the voters' networks, their scores, and their own matrices."""
    if voters == 1:
        return 0
    # The control's voters exist at the same time, and the scores are copied to be averaged.
    each = (classes + 5) * (12 * feature_width(reservoir, uploads) + 24 * rows)
    return voters * each + (voters - 1) * reservoir.is_random * matrix_bytes(reservoir)


def feature_width(reservoir: UnitaryReservoir, uploads: int) -> int:
    """The most features of any network, the linear control's included, with their padding."""
    return 64 * math.ceil(max(len(reservoir.measured), 2 * reservoir.qubits * uploads) / 64)
