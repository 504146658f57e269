"""Ridge regression that stays accurate at tiny ridges.

It minimises ‖Y − X W − b‖² + β ‖W‖², block by block, in memory that does not grow with the rows.
The data is reduced to a QR factor of [1 | X | Y], which works for every β. `gram.py` has a faster
method, whose accuracy depends on β.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from scipy import linalg

from qrchub_core.arrays import Floats, Ints
from qrchub_core.learning.blocks import (
    Block,
    augment,
    rounding_of,
    serial_blocks,
    shuffled,
    summaries,
)
from qrchub_core.learning.decompositions import Banded, Decomposition, Predictor, Singular
from qrchub_core.learning.factoring import extend, factorise, merge
from qrchub_core.learning.sizes import WIDE_FEATURES
from qrchub_core.numerics import cores
from qrchub_core.reservoirs.readout import Readout

_LEFT_OUT_ROWS = 512


@dataclass(frozen=True)
class Factor:
    """The R of a QR factorisation, with the features in `shuffled` order.

    It is a trapezoid if there are fewer rows than columns, or if the features have a lower
    numerical rank. The work then grows with that rank.

    Example:
        readout = Factor.of([(features, targets)], features.mean(axis=0)).solve(1e-12)
    """

    matrix: Floats
    """R, whose first row is proportional to the means of [1 | X − origin | Y]."""
    origin: Floats
    # Not a `cached_property`: before Python 3.12, threads would wait for each other's.
    _decomposed: dict[object, Decomposition] = field(default_factory=dict)

    @classmethod
    def of(cls, blocks: Iterable[Block], origin: Floats) -> Self:
        return cls.empty(origin).extended(blocks)

    @classmethod
    def empty(cls, origin: Floats) -> Self:
        return cls(np.empty((0, 0)), origin)

    def extended(self, blocks: Iterable[Block]) -> Self:
        """Return the factor of these rows together with the earlier ones."""
        matrix, blocks, augmented = self.matrix.copy(order="F"), iter(blocks), None
        for block in serial_blocks(blocks, self.origin):
            augmented = augment(block, self.origin, self._places, augmented)
            matrix = extend(matrix, augmented, rounding_of(*block))
        for triangle in summaries(factorise, blocks, self.origin, matrix.shape[1]):
            if len(matrix) == matrix.shape[1]:
                merge(matrix, triangle, upper=True)
            else:
                matrix = extend(matrix, triangle)
        return type(self)(matrix, self.origin)

    def solve(self, ridge: float) -> Readout:
        size, columns = len(self.origin), self.matrix.shape[1] - 1
        if ridge == 0 or len(self.matrix) <= columns:
            return self.solve_each([ridge])[0]
        # The penalty is `size` more rows of data, which costs far less than a decomposition.
        penalty = np.zeros((size, columns), order="F")
        np.fill_diagonal(penalty, math.sqrt(ridge))
        factor = np.array(self.matrix[1:, 1:], order="F")
        merge(factor, penalty, upper=True)
        triangle, targets = factor[:size, :size], factor[:size, size:]
        weights = linalg.solve_triangular(triangle, targets, check_finite=False)
        return self._readout(weights)

    @property
    def centred(self) -> Block:
        """At most N rows of X and Y, which give the same least squares as the centred data."""
        rows = self.matrix[1 : 1 + len(self.origin), 1:]
        return rows[:, self._places], rows[:, len(self.origin) :]

    def solve_each(self, ridges: Sequence[float]) -> list[Readout]:
        """Solve for all ridges with one decomposition. Ridge 0 gives the minimum-norm solution."""
        fits = self._decomposition(ridges).weights(ridges)
        return [self._readout(weights) for weights in fits]

    def left_out(
        self, ridges: Sequence[float], blocks: Iterable[tuple[Block, Floats]]
    ) -> Iterator[Floats]:
        """Yield the leave-one-out residuals, (ridges, rows, outputs), of each block.

        A block holds some of this factor's rows, with their leading outputs. It is paired with the
        features to predict from: either the same ones, or those of the same rows without jitter.
        """
        predict = self._decomposition(ridges).predictor(ridges)
        return (self._left_out(predict, *block, probes) for block, probes in blocks)

    def _left_out(
        self, predict: Predictor, features: Floats, targets: Floats, probes: Floats
    ) -> Floats:
        (offsets, means), outputs = self._means, targets.shape[1]
        centre, share = self.origin + offsets, self.matrix[0, 0] ** -2

        def centred(rows: Floats) -> Floats:
            return augment((rows, rows[:, :0]), centre, self._places)[:, 1:]

        @np.errstate(all="ignore")
        def residuals(rows: slice) -> Floats:
            versions = [features] if probes is features else [features, probes]
            fits, overlaps = predict([centred(each[rows]) for each in versions], outputs)
            truth = targets[rows, None] - means[:outputs]
            correction = (share + overlaps[-1]) / (1 - share - overlaps[0])
            return np.asarray(truth - fits[-1] + correction[..., None] * (truth - fits[0]))

        pieces = cores.spans(len(features), _LEFT_OUT_ROWS)
        task_bytes = 32 * _LEFT_OUT_ROWS * len(centre)
        return np.concatenate(cores.each(residuals, pieces, task_bytes)).swapaxes(0, 1)

    @property
    def _places(self) -> Ints:
        return shuffled(len(self.origin))

    @property
    def nbytes(self) -> int:
        return self.matrix.nbytes

    @property
    def _means(self) -> tuple[Floats, Floats]:
        """The means of the features minus the origin, and the means of the targets."""
        means = self.matrix[0, 1:] / self.matrix[0, 0]
        return means[self._places], means[len(self.origin) :]

    def _readout(self, weights: Floats) -> Readout:
        """Build a readout from weights in the matrix's order. They are reordered in place."""
        weights[:] = weights[self._places]
        return self.readout(weights)

    @property
    def feature_means(self) -> Floats:
        return self._means[0] + self.origin

    def readout(self, weights: Floats) -> Readout:
        """Return the readout with these weights, (N, outputs), and the bias that fits the means."""
        return Readout(weights, self._means[1] - self.feature_means @ weights)

    def _decomposition(self, ridges: Sequence[float]) -> Decomposition:
        size = len(self.origin)
        centred = self.matrix[1 : 1 + size, 1:]
        banded = size > WIDE_FEATURES and len(centred) and min(ridges) > 0
        kind = Banded if banded else Singular
        if kind not in self._decomposed:
            self._decomposed[kind] = kind(centred, size)
        return self._decomposed[kind]
