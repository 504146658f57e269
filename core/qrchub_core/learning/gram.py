"""Ridge regression by preconditioned normal equations.

They take half the operations of a QR factor, and faster ones, but square the condition number. So
the strongest directions, found in a sample of the rows, are first scaled to 1 and subtracted from
the other columns. Each solution estimates its own error, and raises LinAlgError if it is too large.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.linalg import LinAlgError
from scipy import linalg

from qrchub_core.arrays import Floats
from qrchub_core.learning.blocks import (
    EPSILON,
    Block,
    augment,
    rounding_of,
    serial_blocks,
    shuffled,
    summaries,
)
from qrchub_core.learning.factoring import STRIP, add_gram, leading_rows
from qrchub_core.numerics import cores
from qrchub_core.numerics.lapack import blas, lapack
from qrchub_core.reservoirs.readout import Readout

_PRECISE, _ROUGH = 1e-7, 1e-2
"""The relative errors of W that are accepted for a given ridge, and in a comparison of ridges."""
_FLAT = 1e-2
"""A spectrum is flat if the first strip of columns leaves this share of the variance."""
_SLACK = 8
"""The bound on the error exceeds the error by about √N."""
_TASK_ROWS = 512


def sample_rows(features: int) -> int:
    """Return how many rows `Gram.prepared` should get."""
    return min(features, 2048)


def is_precise(features: Floats, rows: int, ridge: float) -> bool:
    """Whether the plain normal equations give seven digits, judged by some of the rows."""
    return rows > features.shape[1] and 0 < EPSILON * _squares(features, rows) <= _PRECISE * ridge


def _squares(features: Floats, rows: int) -> float:
    return float(features[:: max(1, len(features) // 256)].var(axis=0).sum()) * rows


def _tolerance(squares: float, ridge: float) -> float:
    """Return the accepted error of W. At a tiny ridge, QR would not give seven digits either."""
    return min(_ROUGH, max(_PRECISE, EPSILON * math.sqrt(squares / ridge)))


class Solution(NamedTuple):
    readout: Readout
    damped: float
    """About how many directions the ridge still damps. Near 0, smaller ridges change nothing."""


@dataclass(frozen=True)
class Gram:
    """The Gram matrix of [1 | X − origin | Y] T, with the features in `shuffled` order.

    T is the inverse of the matrix whose first rows are `leading`, and whose others are those of I.

    Example:
        readout = Gram.plain(features, outputs=3).extended([(features, targets)]).solve(1e-4)
    """

    origin: Floats
    leading: Floats
    """The first rows of the R factor of a sample."""
    squares: float = 0.0
    """About the sum of squares of the centred features."""
    matrix: Floats | None = None

    @classmethod
    def plain(cls, features: Floats, outputs: int) -> Self:
        """Return empty equations without a preconditioner, centred on the mean of `features`."""
        return cls(features.mean(axis=0), np.empty((0, 1 + features.shape[1] + outputs), order="F"))

    @classmethod
    def prepared(cls, sample: Block, rows: int, ridge: float | None) -> Self:
        """Return empty equations with a preconditioner. Raises LinAlgError where QR is faster.

        Args:
            sample: Evenly spaced rows.
            rows: The number of all rows.
            ridge: The positive ridge to solve for, or None to compare ridges.
        """
        features, origin = sample[0], sample[0].mean(axis=0)
        squares, rounding = _squares(features, rows), rounding_of(*sample)
        most = min(len(features) // 2, len(origin) // (2 if ridge else 4))
        if not rounding or not squares or most < STRIP:
            raise LinAlgError("the features or the rows are too few")

        def is_enough(rank: int, remainder: Floats) -> bool:
            if rounding.explains(remainder):
                raise LinAlgError("the features have a low rank")
            own = remainder[:, : 1 + len(origin) - rank]
            left = float(np.einsum("ij,ij->", own, own)) * rows / len(features)
            if ridge:
                return rank >= most or EPSILON * left <= _SLACK * ridge * _tolerance(squares, ridge)
            return rank >= most or left > _FLAT * squares

        matrix = augment(sample, origin, shuffled(len(origin)))
        leading = leading_rows(matrix, is_enough)
        # In a flat spectrum, one strip would gain too little.
        return cls(origin, leading if ridge or len(leading) > STRIP else leading[:0], squares)

    @property
    def nbytes(self) -> int:
        return self.leading.nbytes + 8 * int(self.leading.shape[1]) ** 2

    def extended(self, blocks: Iterable[Block]) -> Self:
        """Return the equations of these rows together with the earlier ones."""
        columns, blocks, rows = self.leading.shape[1], iter(blocks), None
        matrix = _zeros(columns) if self.matrix is None else self.matrix.copy(order="F")
        for block in serial_blocks(blocks, self.origin):
            rows = augment(block, self.origin, shuffled(len(self.origin)), rows)
            pieces = cores.spans(len(rows), _TASK_ROWS) if len(self.leading) else []
            cores.each(self._precondition, [rows[piece] for piece in pieces])
            add_gram(matrix, rows)
        for gram in summaries(_gram_of, blocks, self.origin, columns):
            matrix += gram
        return replace(self, matrix=matrix)

    def solve(self, ridge: float) -> Readout:
        """Solve for one ridge, to seven digits or as many as QR would give."""
        tolerance = _tolerance(self.squares, ridge) if len(self.leading) else _SLACK * _PRECISE
        return next(self.solutions([ridge], tolerance)).readout

    def solve_each(self, ridges: Sequence[float]) -> list[Readout]:
        return [solution.readout for solution in self.solutions(ridges)]

    def solutions(self, ridges: Sequence[float], tolerance: float = _ROUGH) -> Iterator[Solution]:
        """Solve for one ridge after another, with a Cholesky factorisation for each."""
        assert self.matrix is not None
        size, first = 1 + len(self.origin), max(1, len(self.leading))
        penalty, system = self._penalty(), np.empty_like(self.matrix)
        probe = np.random.default_rng(0).standard_normal(size)
        undamped = probe * (np.arange(size) >= first)
        for ridge in ridges:
            np.multiply(penalty, ridge, out=system)
            system += self.matrix
            scaled = np.sqrt(system.diagonal()[:size])
            lapack("dpotrf", "U", size, system)
            sides = np.array([scaled * probe, undamped, *system[:size, size:].T]).T
            lapack("dpotrs", "U", size, sides.shape[1], system, sides)
            # Rounding errors are like the probe, so they grow by as much.
            if not EPSILON * np.linalg.norm(scaled * sides[:, 0]) <= tolerance:
                raise LinAlgError("the normal equations are too inaccurate for this ridge")
            yield Solution(self._readout(sides[:, 2:]), ridge * float(undamped @ sides[:, 1]))

    def _precondition(self, rows: Floats) -> None:
        """Multiply rows by T, in place."""
        rank, count = len(self.leading), len(rows)
        head, rest = rows[:, :rank], rows[:, rank:]
        blas("dtrsm", "R", "U", "N", "N", count, rank, 1.0, self.leading, head)
        blas("dgemm", "N", "N", *rest.shape, rank, -1.0, head, self.leading[:, rank:], 1.0, rest)

    def _penalty(self) -> Floats:
        """Return the Gram matrix of the rows of T that belong to features."""
        rank, columns = self.leading.shape
        if rank:
            self._precondition(rows := np.eye(rank - 1, columns, 1, order="F"))
        penalty = _gram_of(rows) if rank else _zeros(columns)
        others = np.arange(max(1, rank), 1 + len(self.origin))
        penalty[others, others] += 1
        return penalty

    def _readout(self, solution: Floats) -> Readout:
        """Undo T, the shuffle and the shift."""
        if rank := len(self.leading):
            head, others, targets = np.hsplit(self.leading, [rank, len(solution)])
            top = solution[:rank] + targets - others @ solution[rank:]
            solution[:rank] = linalg.solve_triangular(head, top, check_finite=False)
        weights = solution[1:][shuffled(len(self.origin))]
        return Readout(weights, solution[0] - self.origin @ weights)


def _zeros(columns: int) -> Floats:
    return np.zeros((columns, columns), order="F")


def _gram_of(rows: Floats) -> Floats:
    add_gram(gram := _zeros(rows.shape[1]), rows)
    return gram
