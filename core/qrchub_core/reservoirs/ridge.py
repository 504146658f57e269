"""Ridge regression that stays accurate at tiny ridges.

It minimises ‖Y − X W − b‖² + β ‖W‖², block by block, in memory that does not grow with the rows.
The normal equations square the condition number, so they serve only a large enough β. Otherwise
a QR factor of [1 | X | Y] stands for the data, and serves every β.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import linalg
from scipy.linalg import blas, lapack

from qrchub_core.arrays import Floats
from qrchub_core.compiled.jit import kernel

Block = tuple[Floats, Floats]
"""Some rows of X, and the same rows of Y."""

_EPSILON = float(np.finfo(np.float64).eps)
_GRAM_ERROR = 1e-7
_REFINABLE_ERROR = 1e-2
_REFINABLE_FEATURES = 512
_PANEL = 32


@dataclass(frozen=True)
class Readout:
    """Maps features x to x W + b. Any leading axes run over several readouts."""

    weights: Floats
    bias: Floats

    @classmethod
    def stack(cls, readouts: Sequence[Self]) -> Self:
        return cls(np.stack([r.weights for r in readouts]), np.stack([r.bias for r in readouts]))


def gram_error(features: Floats, rows: int, ridge: float) -> float:
    """A bound on the relative error of W by the normal equations, from a sample of the rows."""
    sample = features[:: max(1, len(features) // 256)]
    rounding = _EPSILON * float(sample.var(axis=0).sum()) * rows
    return rounding / ridge if ridge and rounding and rows > features.shape[1] else math.inf


def gram_refinements(error: float, features: int) -> int | None:
    """Passes that bring the normal equations to seven digits, or None where QR is the cheaper."""
    if error <= _GRAM_ERROR:
        return 0
    if error > _REFINABLE_ERROR or features < _REFINABLE_FEATURES:
        return None
    return math.ceil(math.log(_GRAM_ERROR) / math.log(error)) - 1


@kernel
def _shift_into(features: Floats, origin: Floats, transposed: Floats) -> None:
    """In tiles: at power-of-two strides, NumPy's transposing copy costs as much as the QR."""
    for first in range(0, len(features), 8):
        for column in range(len(origin)):
            for row in range(first, min(first + 8, len(features))):
                transposed[column, row] = features[row, column] - origin[column]


def _design(block: Block, origin: Floats) -> Floats:
    """[1 | X − origin | Y] in LAPACK's order. The shift keeps the means out of the rounding."""
    features, targets = block
    design = np.empty((len(features), 1 + len(origin) + targets.shape[1]), order="F")
    design[:, 0] = 1
    _shift_into(np.ascontiguousarray(features), origin, design.T[1:])
    design[:, 1 + len(origin) :] = targets
    return design


@dataclass(frozen=True)
class _Summary:
    matrix: Floats
    """Its first row is proportional to the means of [1 | X − origin | Y]."""
    origin: Floats

    @property
    def nbytes(self) -> int:
        return self.matrix.nbytes

    def _readout(self, weights: Floats) -> Readout:
        means, size = self.matrix[0, 1:] / self.matrix[0, 0], len(self.origin)
        return Readout(weights, means[size:] - (means[:size] + self.origin) @ weights)


class Gram(_Summary):
    """The normal equations: half the work of a QR factor, and at a higher speed."""

    @classmethod
    def of(cls, blocks: Iterable[Block], origin: Floats) -> Self:
        matrix = None
        for block in blocks:
            design = _design(block, origin)
            matrix = blas.dsyrk(1.0, design, beta=1.0, c=matrix, trans=True, overwrite_c=True)
        return cls(np.asarray(matrix), origin)

    def solve(self, ridge: float, passes: Iterable[Iterable[Block]] = ()) -> Readout:
        """Each further pass over the blocks refines W, multiplying its error by `gram_error`."""
        size, sums = len(self.origin), self.matrix[0, 1:]
        inner, means = slice(1, 1 + size), sums / self.matrix[0, 0]
        centred = blas.dsyr(-1 / self.matrix[0, 0], sums[:size], a=self.matrix[inner, inner])
        centred[np.diag_indices(size)] += ridge
        factor = linalg.cho_factor(centred, overwrite_a=True, check_finite=False)
        moments = self.matrix[inner, 1 + size :] - np.outer(sums[:size], means[size:])
        weights = linalg.cho_solve(factor, moments, check_finite=False)
        for blocks in passes:
            gradient = -ridge * weights
            for features, targets in blocks:
                centred = features - (self.origin + means[:size])
                gradient += centred.T @ (targets - means[size:] - centred @ weights)
            weights += linalg.cho_solve(factor, gradient, check_finite=False)
        return self._readout(weights)


class Factor(_Summary):
    """The R of a QR factorisation. With fewer rows than columns it is a trapezoid."""

    @classmethod
    def of(cls, blocks: Iterable[Block], origin: Floats) -> Self:
        return cls(np.empty((0, 0)), origin).extended(blocks)

    def extended(self, blocks: Iterable[Block]) -> Self:
        """The factor of these rows together with the earlier ones."""
        matrix = self.matrix.copy(order="F")
        waiting: list[Floats] = []
        for block in blocks:
            design = _design(block, self.origin)
            if len(matrix) == design.shape[1]:
                matrix = _merge(matrix, design, triangular_rows=0)
                continue
            waiting.append(design)
            if len(matrix) + sum(map(len, waiting)) >= design.shape[1]:
                matrix = _factorise(matrix, waiting)
        return type(self)(_factorise(matrix, waiting) if waiting else matrix, self.origin)

    def solve(self, ridge: float) -> Readout:
        size, columns = len(self.origin), self.matrix.shape[1] - 1
        if ridge == 0 or len(self.matrix) <= columns:
            return self.solve_each([ridge])[0]
        # The penalty is `size` more rows of data, which costs far less than an SVD.
        penalty = np.zeros((size, columns), order="F")
        np.fill_diagonal(penalty, math.sqrt(ridge))
        factor = _merge(np.array(self.matrix[1:, 1:], order="F"), penalty, triangular_rows=size)
        triangle, targets = factor[:size, :size], factor[:size, size:]
        return self._readout(linalg.solve_triangular(triangle, targets, check_finite=False))

    def solve_each(self, ridges: Sequence[float]) -> list[Readout]:
        """One SVD serves all the ridges. Ridge 0 gives the least-squares fit of least norm."""
        _, values, right, projected = self._decomposition
        gains = (values * self._inverses(ridge) for ridge in ridges)
        return [self._readout(right.T @ (gain[:, None] * projected)) for gain in gains]

    @np.errstate(all="ignore")
    def left_out(self, ridges: Sequence[float], fitted: Block, probes: Floats) -> Floats:
        """(ridges, rows, outputs): each row's residual under the fit to all the other rows.

        `fitted` holds some of this factor's rows, with their leading outputs. The fits predict
        from `probes`, which may be the same features, or those rows without their jitter.
        """
        (features, targets), (means, values, right, projected) = fitted, self._decomposition
        size, outputs = len(self.origin), targets.shape[1]
        inverses = np.array([self._inverses(ridge) for ridge in ridges])
        weights = (inverses * values)[..., None] * projected[:, :outputs]
        targets, share = targets - means[size : size + outputs], self.matrix[0, 0] ** -2
        own = (features - self.origin - means[:size]) @ right.T
        other = own if probes is features else (probes - self.origin - means[:size]) @ right.T
        leverage, influence = (share + inverses @ (own * rows).T for rows in (own, other))
        correction = (influence / (1 - leverage))[..., None] * (targets - own @ weights)
        return np.asarray(targets - other @ weights + correction)

    @cached_property
    def _decomposition(self) -> tuple[Floats, Floats, Floats, Floats]:
        """The means, and the centred features' singular values, right vectors and Uᵀ Y."""
        size = len(self.origin)
        centred = self.matrix[1 : 1 + size, 1:]
        left, values, right = linalg.svd(centred[:, :size], full_matrices=False, check_finite=False)
        return self.matrix[0, 1:] / self.matrix[0, 0], values, right, left.T @ centred[:, size:]

    def _inverses(self, ridge: float) -> Floats:
        values = self._decomposition[1]
        resolved = values > _EPSILON * values.max(initial=0)
        return np.divide(1, values**2 + ridge, out=0 * values, where=resolved | (ridge > 0))


def _merge(triangle: Floats, rows: Floats, triangular_rows: int) -> Floats:
    panel = min(_PANEL, len(triangle))
    merged = lapack.dtpqrt(triangular_rows, panel, triangle, rows, overwrite_a=1, overwrite_b=1)
    return np.asarray(merged[0])


def _factorise(trapezoid: Floats, waiting: list[Floats]) -> Floats:
    """Empties `waiting`, so that its blocks can be freed."""
    parts = [trapezoid, *waiting] if len(trapezoid) else list(waiting)
    waiting.clear()
    stacked = parts[0] if len(parts) == 1 else np.concatenate(parts)
    del parts
    packed = lapack.dgeqrt(min(_PANEL, *stacked.shape), stacked, overwrite_a=1)[0]
    return np.asfortranarray(np.tril(packed[: packed.shape[1]].T).T)
