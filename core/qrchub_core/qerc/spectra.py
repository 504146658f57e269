"""The eigenphases of a unitary, with eigenvectors that stay orthogonal where they nearly meet."""

from dataclasses import replace

import numpy as np
from scipy.linalg import eigh, schur

from qrchub_core.arrays import Complexes
from qrchub_core.qerc.chain import KickedChain
from qrchub_core.qerc.reservoirs import Evolution, Spectrum

_TURN = 1.0
"""Radians. Moves the transform's pole from −1, a common eigenvalue, to one that is rare."""
_HERMITIAN = 1e-6


def diagonalise(evolution: Evolution) -> Spectrum:
    """For a circuit, the spectrum of one period."""
    if isinstance(evolution, Spectrum):
        return evolution
    if not isinstance(evolution, KickedChain):
        return _by_cayley(evolution) or _by_schur(evolution)
    # With half its diagonal on each side of the kick, a period is symmetric: a real problem.
    half = np.sqrt(evolution.diagonal())[:, None]
    symmetric = diagonalise(replace(evolution, periods=1).unitary() / half * half.T)
    return Spectrum(symmetric.phases, half * symmetric.vectors)


def _by_cayley(unitary: Complexes) -> Spectrum | None:
    """Several times faster than Schur, since i(1 − V)/(1 + V) is Hermitian.

    None if it comes out otherwise: an eigenvalue is at the pole, or the matrix was rounded.
    """
    diagonal = np.diag_indices(len(unitary))
    transform = unitary * np.exp(1j * _TURN)
    transform[diagonal] += 1
    try:
        transform = 2j * np.linalg.inv(transform)
    except np.linalg.LinAlgError:
        return None
    transform[diagonal] -= 1j
    if not np.abs(transform - transform.conj().T).max() < _HERMITIAN:
        return None
    transform += transform.conj().T
    real = np.abs(transform.imag).max() < _HERMITIAN
    doubled, vectors = eigh(transform.real if real else transform, driver="evd" if real else "evr")
    return Spectrum(_TURN - 2 * np.arctan(doubled / 2), vectors)


def _by_schur(unitary: Complexes) -> Spectrum:
    triangle, vectors = schur(unitary, output="complex", check_finite=False)
    return Spectrum(-np.angle(np.diag(triangle)), vectors)
