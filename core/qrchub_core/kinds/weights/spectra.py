"""Diagonalise a unitary, with eigenvectors that stay orthogonal at nearly equal eigenvalues."""

import numpy as np
from scipy.linalg import hadamard, schur

from qrchub_core.arrays import Complexes
from qrchub_core.classification.chain import KickedChain
from qrchub_core.classification.dense import eigh, inverse
from qrchub_core.classification.sectors import kick_block, symmetries
from qrchub_core.classification.unitaries import Eigensystem, Evolution
from qrchub_core.numerics import cores

_TURN = 1.0
"""A rotation in radians. It moves the transform's pole away from −1, a common eigenvalue."""
_HERMITIAN = 1e-6


def diagonalise(evolution: Evolution) -> Eigensystem:
    """Return the eigenphases and eigenvectors. For a circuit, they are those of one period."""
    if isinstance(evolution, Eigensystem):
        return evolution
    if not isinstance(evolution, KickedChain):
        return _by_cayley(evolution) or _by_schur(evolution)
    return _by_sectors(evolution)


def _by_sectors(chain: KickedChain) -> Eigensystem:
    """Diagonalise one period separately in each sector of the chain's symmetries.

    With half its diagonal on each side of the kick, a period is symmetric: a real problem.
    """
    images = symmetries(chain)
    states, smallest = images[0], images.min(axis=0)
    fixed, half = images == states, np.sqrt(chain.diagonal())[smallest]
    signs, repeats = hadamard(len(images)), fixed.sum(axis=0)
    # A state and its images give a sector one basis vector, unless its signs cancel them.
    bases = [np.flatnonzero((smallest == states) & (each @ fixed > 0)) for each in signs]

    def solve(sector: int) -> Eigensystem:
        basis = bases[sector]
        block = kick_block(chain, images[:, basis], sector)
        factors = half[basis] / np.sqrt(repeats[basis])
        block *= np.outer(factors, factors)
        return diagonalise(block)

    sectors = [sector for sector, basis in enumerate(bases) if len(basis)]
    solved = cores.each(solve, sectors)
    vectors = np.zeros((len(states),) * 2, np.result_type(*(each.vectors for each in solved)))
    first = 0
    for sector, each in zip(sectors, solved, strict=True):
        basis = bases[sector]
        part = each.vectors * np.sqrt(repeats[basis, None] / len(images))
        for sign, image in zip(signs[sector], images, strict=True):
            vectors[image[basis], first : first + len(basis)] = sign * part
        first += len(basis)
    return Eigensystem(np.concatenate([each.phases for each in solved]), vectors, half)


def _by_cayley(unitary: Complexes) -> Eigensystem | None:
    """Diagonalise the Hermitian matrix i(1 − V)/(1 + V). That is several times faster than Schur.

    Returns None if it is not Hermitian: an eigenvalue is at the pole, or the unitary was rounded.
    """
    diagonal = np.diag_indices(len(unitary))
    transform = np.multiply(unitary, np.exp(1j * _TURN), order="F")
    transform[diagonal] += 1
    try:
        transform = inverse(transform)
    except np.linalg.LinAlgError:
        return None
    transform *= 2j
    transform[diagonal] -= 1j
    mirrored = np.conjugate(transform.T, order="F")
    if not np.abs(transform - mirrored).max() < _HERMITIAN:
        return None
    transform += mirrored
    del mirrored
    real = np.abs(transform.imag).max() < _HERMITIAN
    doubled, vectors = eigh(transform.real if real else transform)
    return Eigensystem(_TURN - 2 * np.arctan(doubled / 2), vectors)


def _by_schur(unitary: Complexes) -> Eigensystem:
    triangle, vectors = schur(unitary, output="complex", check_finite=False)
    return Eigensystem(-np.angle(np.diag(triangle)), vectors)
