"""Blocks of a regression's rows, arranged for BLAS as [1 | X − origin | Y]."""

import math
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import islice

import numpy as np

from qrchub_core.arrays import Floats, Ints
from qrchub_core.learning.factoring import NARROW, Rounding
from qrchub_core.learning.sizes import summary_bytes
from qrchub_core.numerics import cores
from qrchub_core.numerics.jit import kernel

Block = tuple[Floats, Floats]
"""Some rows of X, and the same rows of Y."""

EPSILON = float(np.finfo(np.float64).eps)
_ROUNDING = 4 * EPSILON
"""The relative error of computed features."""
_STRIP = 192
_SERIAL_BLOCKS = 6
"""After this many narrow blocks, each block is reduced separately, so that they run in parallel."""


@kernel
def _shift_into(
    features: Floats, origin: Floats, places: Ints, start: int, stop: int, transposed: Floats
) -> None:
    """Subtract and transpose in tiles.

    At power-of-two strides, NumPy would be as slow as the QR.
    """
    for first in range(0, len(features), 8):
        for column in range(start, stop):
            place = places[column]
            for row in range(first, min(first + 8, len(features))):
                transposed[place, row] = features[row, column] - origin[column]


@cache
def shuffled(features: int) -> Ints:
    """Return a random order of the features, so that the first few span nearly all the others."""
    order = np.arange(features)
    return np.random.default_rng(0).permutation(order) if features > NARROW else order


def augment(block: Block, origin: Floats, places: Ints, used: Floats | None = None) -> Floats:
    """Return [1 | X − origin | Y] in Fortran order. The shift reduces rounding errors.

    `places` gives each feature's column in X. The memory of `used` is reused if it is large enough.
    """
    features, targets = np.ascontiguousarray(block[0]), block[1]
    shape = len(features), 1 + len(origin) + targets.shape[1]
    reused = used.ravel("F") if used is not None and len(used) >= len(features) else None
    augmented: Floats = np.ndarray(shape, np.float64, reused, order="F")
    augmented[:, 0], augmented[:, 1 + len(origin) :] = 1, targets

    def shift(columns: slice) -> None:
        _shift_into(features, origin, places, columns.start, columns.stop, augmented.T[1:])

    cores.each(shift, cores.spans(len(origin), _STRIP))
    return augmented


def copied(blocks: Iterable[Block]) -> list[Block]:
    """Return copies of blocks that overwrite each other."""
    return [(features.copy(), targets) for features, targets in blocks]


def serial_blocks(blocks: Iterator[Block], origin: Floats) -> Iterator[Block]:
    """Return the blocks to process in sequence. Wide blocks are parallelised by columns instead."""
    return blocks if len(origin) > NARROW else islice(blocks, _SERIAL_BLOCKS)


def summaries(
    summarise: Callable[[Floats], Floats], blocks: Iterator[Block], origin: Floats, columns: int
) -> Iterator[Floats]:
    matrices = (augment(block, origin, np.arange(len(origin))) for block in blocks)
    return cores.stream(summarise, matrices, summary_bytes(len(origin), columns))


def rounding_of(features: Floats, targets: Floats) -> Rounding | None:
    if features.shape[1] <= NARROW:
        return None
    squares = _ROUNDING**2 * float(np.vdot(features, features))
    return Rounding(squares, targets.shape[1]) if math.isfinite(squares) else None
