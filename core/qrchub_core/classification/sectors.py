"""A kicked chain's matrix as one block for each sector of its symmetries."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import hadamard

from qrchub_core.arrays import Complexes, Ints, Singles
from qrchub_core.classification.chain import KickedChain
from qrchub_core.numerics import cores


def symmetries(chain: KickedChain) -> Ints:
    """Return (symmetries, 2^L): the image of each basis state, beginning with the identity.

    The symmetries are those that the chain has of flipping all spins, reflection, and both. Each
    row of the Hadamard matrix gives their signs in one sector.
    """
    states, couplings = np.arange(1 << chain.qubits), chain.couplings
    images = states[None]
    if not chain.fields.any():
        images = np.concatenate([images, states[::-1][images]])
        if np.array_equal(couplings, couplings[::-1, ::-1].T):
            reflected = states.reshape([2] * chain.qubits).T.ravel()
            images = np.concatenate([images, reflected[images]])
    return images


def kick_block(chain: KickedChain, images: Ints, sector: int) -> Complexes:
    """Return the kick between some basis states, summed over their images with a sector's signs.

    Args:
        chain: The chain, whose kick acts on every qubit.
        images: (symmetries, states), some columns of `symmetries`.
        sector: The row of the Hadamard matrix.

    Returns:
        (states, states).

    Example:
        block = kick_block(chain, symmetries(chain)[:, basis], 0)
    """
    flips = np.arange(chain.qubits + 1)
    kick = np.cos(chain.kick / 2) ** flips[::-1] * (-1j * np.sin(chain.kick / 2)) ** flips
    block = np.zeros((images.shape[1],) * 2, np.complex128)
    for sign, image in zip(hadamard(len(images))[sector], images, strict=True):
        block += (sign * kick)[np.bitwise_count(images[0, :, None] ^ image)]
    return block


@dataclass(frozen=True)
class SectorMatrices:
    """All periods of a chain. With four sectors, they take a quarter of the whole matrix's work.

    Example:
        final = SectorMatrices.of(chain).evolved(states)  # (rows, 2^L) in single precision
    """

    images: Ints
    """(symmetries, orbits): the smallest basis state of each orbit, and its images."""
    blocks: list[Complexes]

    @classmethod
    def of(cls, chain: KickedChain) -> "SectorMatrices":
        images = symmetries(chain)
        images = images[:, images.min(axis=0) == images[0]]
        # The sum over the images meets a state as often as a symmetry leaves it in place.
        diagonal, repeats = chain.diagonal()[images[0], None], (images == images[0]).sum(axis=0)

        def power(sector: int) -> Complexes:
            period = kick_block(chain, images, sector)
            period *= diagonal
            period /= repeats
            return np.linalg.matrix_power(period, chain.periods).astype(np.complex64)

        return cls(images, cores.each(power, range(len(images))))

    def evolved(self, states: Complexes) -> Complexes:
        """Return the final states (rows, 2^L) for initial states of that shape."""
        count, signs = len(self.images), hadamard(len(self.images), np.float32)

        def mixed(parts: Complexes, by: Singles) -> Complexes:
            return np.asarray(by @ parts.view(np.float32)).view(np.complex64)

        parts = mixed(states.take(self.images, axis=1), signs)
        out = np.empty_like(parts)
        for sector, block in enumerate(self.blocks):
            np.matmul(parts[:, sector], block.T, out=out[:, sector])
        return mixed(out, signs / count).reshape(len(states), -1).take(self._places, axis=1)

    @cached_property
    def _places(self) -> Ints:
        """Where each basis state first occurs among the images."""
        return np.unique(self.images, return_index=True)[1]
