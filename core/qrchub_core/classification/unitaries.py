"""Each reservoir model, as a circuit, a Hamiltonian or a matrix."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from qrchub_core.arrays import Complexes, Floats
from qrchub_core.classification.chain import KickedChain, diagonal_energies
from qrchub_core.classification.dense import eigh, orthonormalised
from qrchub_core.classification.unitary_spec import UnitaryReservoir
from qrchub_core.data.table import Table
from qrchub_core.errors import DataError
from qrchub_core.numerics import cores
from qrchub_core.numerics.streams import Purpose, stream

_UNITARITY_TOLERANCE = 1e-4
_STRIP = 192


@dataclass(frozen=True)
class Eigensystem:
    """The unitary V · diag(exp(−i·phases)) · V†, where V = diag(gauge) · vectors."""

    phases: Floats
    vectors: NDArray[Any]
    gauge: Complexes | None = None
    """A phase factor for each basis state. Keeping it apart lets the vectors be real."""

    @property
    def nbytes(self) -> int:
        return self.vectors.nbytes

    def unitary(self, dtype: type[np.complexfloating] = np.complex128) -> Complexes:
        return self.with_eigenvalues(np.exp(-1j * self.phases).astype(dtype))

    def with_eigenvalues(self, eigenvalues: Complexes) -> Complexes:
        """Return the matrix with the same eigenvectors, in the precision of `eigenvalues`."""
        out, hermitian = np.empty(self.vectors.shape, eigenvalues.dtype), not eigenvalues.imag.any()
        real = hermitian and np.isrealobj(self.vectors)
        values = eigenvalues.real if real else eigenvalues
        vectors = self.vectors.astype(values.dtype, copy=False)

        def fill(columns: slice) -> None:
            rows = slice(columns.stop if hermitian else None)
            block = vectors[rows] @ (vectors[columns].conj() * values).T
            if self.gauge is not None:
                block = block * np.outer(self.gauge[rows], self.gauge[columns].conj())
            out[rows, columns] = block
            if hermitian:
                out[columns, : columns.start] = out[: columns.start, columns].conj().T

        cores.each(fill, cores.spans(len(out), _STRIP)[::-1])
        return out


Evolution: TypeAlias = KickedChain | Eigensystem | Complexes


def realise(
    spec: UnitaryReservoir, random: np.random.Generator, upload: Callable[[str], Table]
) -> Evolution:
    """Draw one realisation of any reservoir model except pca.

    Args:
        spec: The model and its settings.
        random: The random stream of this realisation.
        upload: Returns the table for a dataset's id.

    Example:
        reservoir = ready_to_apply(realise(UnitaryReservoir(model="haar"), random, upload))
    """
    size = 1 << spec.qubits
    if spec.is_circuit:
        return kicked_chain(spec, random)
    match spec.model:
        case "ising":
            return _ising(spec)
        case "haar":
            return _haar(size, random)
        case "cauchy" | "student-t":
            return _heavy_tailed(size, 1 if spec.model == "cauchy" else spec.nu, spec.scale, random)
    assert spec.dataset is not None
    return _checked(upload(spec.dataset).values.astype(np.complex128))


def member_reservoir(
    spec: UnitaryReservoir, seed: int, member: int, upload: Callable[[str], Table]
) -> KickedChain | Complexes | None:
    """Draw the reservoir of one of a job's realisations. The model pca has none."""
    if spec.model == "pca":
        return None
    return in_single_precision(realise(spec, stream(Purpose.UNITARY, seed, member), upload))


def in_single_precision(evolution: Evolution) -> KickedChain | Complexes:
    """Return a circuit unchanged, and anything else as a matrix in single precision."""
    if isinstance(evolution, Eigensystem):
        return evolution.unitary(np.complex64)
    return evolution if isinstance(evolution, KickedChain) else evolution.astype(np.complex64, "C")


def kicked_chain(spec: UnitaryReservoir, random: np.random.Generator) -> KickedChain:
    """Build the chain of a model that is a circuit."""
    if spec.model != "ising":
        return _time_crystal(spec, random)
    angle, neighbours = 2 * spec.time / spec.depth, np.eye(spec.qubits, k=1)
    return KickedChain(angle * spec.field, angle * neighbours, np.zeros(spec.qubits), spec.depth)


def _time_crystal(spec: UnitaryReservoir, random: np.random.Generator) -> KickedChain:
    """F = exp(−(i/4) Σ_{l<m} J0T |l − m|^−α Z_l Z_m − (i/2) Σ D_lT Z_l) Π exp(−iπ(1 − ε) X_l / 2).

    The coupling is half of what the paper's equation (1) gives when summed over l < m. This is
    the form that reproduces its Table I.
    """
    sites = np.arange(spec.qubits)
    distances = np.maximum(sites - sites[:, None], 1.0)
    couplings = np.triu(spec.coupling / 2 / distances**spec.alpha, 1)
    fields = random.uniform(0, spec.disorder if spec.model == "ddtc" else 0, spec.qubits)
    return KickedChain(np.pi * (1 - spec.epsilon), couplings, fields, spec.periods)


def _ising(spec: UnitaryReservoir) -> Eigensystem:
    """H = Σ Z_l Z_l+1 + field · Σ X_l, with open ends."""
    neighbours, no_fields = np.eye(spec.qubits, k=1), np.zeros(spec.qubits)
    hamiltonian = np.diag(diagonal_energies(neighbours, no_fields))
    states = np.arange(len(hamiltonian))
    for qubit in range(spec.qubits):
        hamiltonian[states, states ^ (1 << qubit)] = spec.field
    energies, vectors = eigh(hamiltonian.T)
    return Eigensystem(energies * spec.time, vectors)


def _haar(size: int, random: np.random.Generator) -> Complexes:
    """Draw a Haar-random unitary by QR decomposition (Mezzadri, Notices AMS 54, 592, 2007)."""
    return orthonormalised(random.standard_normal((size, 2 * size)).view(np.complex128).T)


def _heavy_tailed(size: int, nu: float, scale: float, random: np.random.Generator) -> Eigensystem:
    """exp(−iA), where each independent real and imaginary part of A is scale × Student's t."""
    entries = random.standard_t(nu, (size, 2 * size)).view(np.complex128).T
    # LAPACK reads one triangle and the real part of the diagonal, which makes A Hermitian.
    energies, vectors = eigh(entries)
    return Eigensystem(scale * energies, vectors)


def _checked(matrix: Complexes) -> Complexes:
    error = np.abs(matrix.conj().T @ matrix - np.eye(len(matrix))).max()
    if not error <= _UNITARITY_TOLERANCE:
        raise DataError(
            f"The uploaded matrix is not unitary: U†U is off the identity by {error:.2g}, and the "
            f"limit is {_UNITARITY_TOLERANCE:g}. For a Hamiltonian H, upload expm(-1j * t * H)."
        )
    return matrix
