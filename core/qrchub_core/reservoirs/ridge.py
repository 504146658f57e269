"""Ridge regression that stays accurate at tiny ridges.

It minimises ‖Y − X W − b‖² + β ‖W‖², block by block, in memory that does not grow with the rows.
The normal equations square the condition number, so they serve only a large enough β. Otherwise
a QR factor of [1 | X | Y] stands for the data, and serves every β.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Self

import numpy as np
from scipy import linalg

from qrchub_core import cores
from qrchub_core.arrays import Floats
from qrchub_core.compiled.jit import kernel
from qrchub_core.compiled.lapack import blas, lapack
from qrchub_core.planning.sizes import summary_bytes
from qrchub_core.reservoirs.factoring import NARROW, add_gram, decompose, factorise, merge

Block = tuple[Floats, Floats]
"""Some rows of X, and the same rows of Y."""

_EPSILON = float(np.finfo(np.float64).eps)
_GRAM_ERROR = 1e-7
_REFINABLE_ERROR = 1e-2
_REFINABLE_FEATURES = 512
_STRIP = 192
_LEFT_OUT_ROWS = 512
_BLOCKS_IN_TURN = 6
"""Past so many narrow blocks, each gets a summary of its own, so that the cores can share them."""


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
def _shift_into(
    features: Floats, origin: Floats, start: int, stop: int, transposed: Floats
) -> None:
    """In tiles: at power-of-two strides, NumPy's transposing copy costs as much as the QR."""
    for first in range(0, len(features), 8):
        for column in range(start, stop):
            for row in range(first, min(first + 8, len(features))):
                transposed[column, row] = features[row, column] - origin[column]


def _design(block: Block, origin: Floats, used: Floats | None = None) -> Floats:
    """[1 | X − origin | Y] in LAPACK's order. The shift keeps the means out of the rounding.

    It takes the memory of a `used` one if it can.
    """
    features, targets = np.ascontiguousarray(block[0]), block[1]
    shape = len(features), 1 + len(origin) + targets.shape[1]
    room = used.ravel("F") if used is not None and len(used) >= len(features) else None
    design: Floats = np.ndarray(shape, np.float64, room, order="F")
    design[:, 0], design[:, 1 + len(origin) :] = 1, targets

    def shift(columns: slice) -> None:
        _shift_into(features, origin, columns.start, columns.stop, design.T[1:])

    cores.each(shift, cores.spans(len(origin), _STRIP))
    return design


def _in_turn(blocks: Iterator[Block], origin: Floats) -> Iterator[Block]:
    """Those to take in one after the other. Wide ones keep the cores busy by their columns."""
    return blocks if len(origin) > NARROW else islice(blocks, _BLOCKS_IN_TURN)


def _summaries(
    summarise: Callable[[Floats], Floats], blocks: Iterator[Block], origin: Floats, columns: int
) -> Iterator[Floats]:
    designs = (_design(block, origin) for block in blocks)
    return cores.stream(summarise, designs, summary_bytes(len(origin), columns))


def _add_gradient(
    gradient: Floats, features: Floats, targets: Floats, centre: Floats, weights: Floats
) -> None:
    """Xᵀ (Y − X W) for X = features − centre, in strips that stay in the cache."""

    def residuals(rows: slice) -> Floats:
        return targets[rows] - (features[rows] - centre) @ weights

    def add(columns: slice) -> None:
        gradient[columns] += (features[:, columns] - centre[columns]).T @ errors

    room = 8 * _STRIP * max(features.shape)
    errors = np.concatenate(cores.each(residuals, cores.spans(len(features), _STRIP), room))
    cores.each(add, cores.spans(len(centre), _STRIP), room)


def _gram_of(design: Floats) -> Floats:
    gram = np.zeros((design.shape[1], design.shape[1]), order="F")
    add_gram(gram, design)
    return gram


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
        blocks = iter(blocks)
        first = _in_turn(blocks, origin)
        design = _design(next(first), origin)
        matrix = _gram_of(design)
        for block in first:
            add_gram(matrix, design := _design(block, origin, design))
        for gram in _summaries(_gram_of, blocks, origin, len(matrix)):
            matrix += gram
        return cls(matrix, origin)

    def solve(self, ridge: float, passes: Iterable[Iterable[Block]] = ()) -> Readout:
        """Each further pass over the blocks refines W, multiplying its error by `gram_error`."""
        size, sums = len(self.origin), self.matrix[0, 1:]
        inner, means = slice(1, 1 + size), sums / self.matrix[0, 0]
        centred = np.array(self.matrix[inner, inner], order="F")
        blas("dsyr", "U", size, -1 / self.matrix[0, 0], sums[:size].copy(), 1, centred)
        centred[np.diag_indices(size)] += ridge
        lapack("dpotrf", "U", size, centred)
        factor = centred, False
        moments = self.matrix[inner, 1 + size :] - np.outer(sums[:size], means[size:])
        weights = linalg.cho_solve(factor, moments, check_finite=False)
        for blocks in passes:
            gradient = -ridge * weights
            for features, targets in blocks:
                centre = self.origin + means[:size]
                _add_gradient(gradient, features, targets - means[size:], centre, weights)
            weights += linalg.cho_solve(factor, gradient, check_finite=False)
        return self._readout(weights)


@dataclass(frozen=True)
class Factor(_Summary):
    """The R of a QR factorisation. With fewer rows than columns it is a trapezoid."""

    # Not a `cached_property`: before Python 3.12, threads would wait for each other's.
    _decomposed: list[tuple[Floats, Floats, Floats, Floats]] = field(default_factory=list)

    @classmethod
    def of(cls, blocks: Iterable[Block], origin: Floats) -> Self:
        return cls(np.empty((0, 0)), origin).extended(blocks)

    def extended(self, blocks: Iterable[Block]) -> Self:
        """The factor of these rows together with the earlier ones."""
        matrix, blocks, used = self.matrix.copy(order="F"), iter(blocks), None
        waiting: list[Floats] = []
        for block in _in_turn(blocks, self.origin):
            design = _design(block, self.origin, used)
            if len(matrix) == design.shape[1]:
                merge(matrix, used := design)
                continue
            waiting.append(design)
            if len(matrix) + sum(map(len, waiting)) >= design.shape[1]:
                matrix, used = _factorise(matrix, waiting), design
        matrix = _factorise(matrix, waiting) if waiting else matrix
        for triangle in _summaries(factorise, blocks, self.origin, matrix.shape[1]):
            if len(matrix) == matrix.shape[1]:
                merge(matrix, triangle, upper=True)
            else:
                matrix = _factorise(matrix, [triangle])
        return type(self)(matrix, self.origin)

    def solve(self, ridge: float) -> Readout:
        size, columns = len(self.origin), self.matrix.shape[1] - 1
        if ridge == 0 or len(self.matrix) <= columns:
            return self.solve_each([ridge])[0]
        # The penalty is `size` more rows of data, which costs far less than an SVD.
        penalty = np.zeros((size, columns), order="F")
        np.fill_diagonal(penalty, math.sqrt(ridge))
        factor = np.array(self.matrix[1:, 1:], order="F")
        merge(factor, penalty, upper=True)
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
        # All the ridges side by side make one product, which is much faster than one for each.
        weights = (inverses * values).T[..., None] * projected[:, None, :outputs]
        share, out = self.matrix[0, 0] ** -2, np.empty((len(features), len(ridges), outputs))

        def turned(rows: Floats) -> tuple[Floats, Floats]:
            components = (rows - self.origin - means[:size]) @ right.T
            return components, np.tensordot(components, weights, 1)

        def fill(rows: slice) -> None:
            truth = targets[rows, None] - means[size : size + outputs]
            own, own_fit = turned(features[rows])
            other, other_fit = (own, own_fit) if probes is features else turned(probes[rows])
            leverage, influence = (share + (own * each) @ inverses.T for each in (own, other))
            correction = (influence / (1 - leverage))[..., None] * (truth - own_fit)
            out[rows] = truth - other_fit + correction

        cores.each(fill, cores.spans(len(out), _LEFT_OUT_ROWS), 4 * 8 * _LEFT_OUT_ROWS * size)
        return out.swapaxes(0, 1)

    @property
    def _decomposition(self) -> tuple[Floats, Floats, Floats, Floats]:
        """The means, and the centred features' singular values, right vectors and Uᵀ Y."""
        if not self._decomposed:
            size, means = len(self.origin), self.matrix[0, 1:] / self.matrix[0, 0]
            centred = self.matrix[1 : 1 + size, 1:]
            left, values, right = decompose(centred[:, :size])
            self._decomposed.append((means, values, right, left.T @ centred[:, size:]))
        return self._decomposed[0]

    def _inverses(self, ridge: float) -> Floats:
        values = self._decomposition[1]
        resolved = values > _EPSILON * values.max(initial=0)
        return np.divide(1, values**2 + ridge, out=0 * values, where=resolved | (ridge > 0))


def _factorise(trapezoid: Floats, waiting: list[Floats]) -> Floats:
    """Empties `waiting`, so that its blocks can be freed."""
    parts = [trapezoid, *waiting] if len(trapezoid) else list(waiting)
    waiting.clear()
    stacked = parts[0] if len(parts) == 1 else np.concatenate(parts)
    del parts
    return factorise(np.asfortranarray(stacked))
