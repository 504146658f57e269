"""Lyapunov exponents by repeated QR decomposition (Benettin et al., 1980), with error bars."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from qrchub_core.arrays import Floats, Ints
from qrchub_core.numerics.jit import helper, kernel
from qrchub_core.numerics.lanes import dot
from qrchub_core.numerics.streams import Purpose, stream

_DEGREES_OF_FREEDOM = 20
_HISTORY_POINTS = 200


@dataclass(frozen=True)
class Spectrum:
    """Exponents per unit time, from several independent orbits."""

    blocks: Floats
    """(orbits, blocks of time, exponents)."""
    members: Floats
    """(orbits, exponents)."""

    @property
    def exponents(self) -> Floats:
        return np.asarray(self.members.mean(axis=0))

    @property
    @np.errstate(invalid="ignore")  # A singular map has an exponent of minus infinity.
    def time_errors(self) -> Floats:
        """The part of the error that longer orbits would shrink."""
        orbits, blocks, _ = self.blocks.shape
        variance = self.blocks.var(axis=1, ddof=1).mean(axis=0)
        return np.asarray(np.sqrt(variance / (orbits * blocks)))

    @property
    @np.errstate(invalid="ignore")
    def spread(self) -> Floats | None:
        return self.members.std(axis=0, ddof=1) if len(self.members) > 1 else None

    @property
    def errors(self) -> Floats:
        spread = 0.0 if self.spread is None else self.spread
        return np.maximum(self.time_errors, spread / math.sqrt(len(self.members)))


def random_basis(count: int, dimension: int, seed: int, member: int) -> Floats:
    """Return (count, dimension) orthonormal rows. The leading ones do not depend on `count`."""
    draws = stream(Purpose.TANGENTS, seed, member).standard_normal((count, dimension))
    return np.ascontiguousarray(np.linalg.qr(draws.T)[0].T)


@helper
def _orthonormalise(images: Floats, basis: Floats, triangle: Floats, growth: Floats) -> None:
    """Factor imagesᵀ = basisᵀ R by Gram-Schmidt.

    A vector that loses over half of its squared length gets a second pass, so that the basis stays
    orthogonal under strong contraction (Daniel, Gragg, Kaufman and Stewart, 1976).
    """
    count, size = basis.shape
    for index in range(count):
        for earlier in range(count):
            triangle[earlier, index] = 0.0
        for _ in range(2):
            removed = 0.0
            for earlier in range(index):
                overlap = dot(images[index], basis[earlier])
                for row in range(size):
                    images[index, row] -= overlap * basis[earlier, row]
                triangle[earlier, index] += overlap
                removed += overlap * overlap
            square = dot(images[index], images[index])
            if square >= removed:
                break
        triangle[index, index] = length = math.sqrt(square)
        growth[index] = math.log(length)
        for row in range(size):
            basis[index, row] = images[index, row] / length


@kernel
def orthonormalise(images: Floats, bases: Floats, triangles: Floats, growth: Floats) -> None:
    """Do one QR step for each of several orbits.

    Args:
        images: (orbits, k, D): the tangent vectors after the step. They are overwritten.
        bases: (orbits, k, D): gets the new orthonormal vectors.
        triangles: (orbits, k, k): gets R.
        growth: (orbits, k): gets ln R[i, i].
    """
    for orbit in range(len(images)):
        _orthonormalise(images[orbit], bases[orbit], triangles[orbit], growth[orbit])


@kernel
def _propagate(
    jacobians: Floats, basis: Floats, growth: Floats, frames: Floats, triangles: Floats
) -> None:
    count, size = basis.shape
    images, scratch = np.empty((count, size)), np.empty((count, count))
    for step in range(len(jacobians)):
        for index in range(count):
            for row in range(size):
                images[index, row] = dot(jacobians[step, row], basis[index])
                if step < len(frames):
                    frames[step, index, row] = basis[index, row]
        triangle = triangles[step] if step < len(triangles) else scratch
        _orthonormalise(images, basis, triangle, growth[step])


@dataclass(frozen=True)
class TangentRecord:
    """The results of the QR steps along an orbit. Frames and triangles cover only the first
    steps."""

    growth: Floats
    """(steps, k): ln R[i, i]."""
    frames: Floats
    """(steps, k, D): the tangent vectors before each step, as changes of the observed state."""
    triangles: Floats
    """(steps, k, k): R."""

    @classmethod
    def empty(cls, steps: int, framed: int, count: int, size: int) -> Self:
        shapes = (steps, count), (framed, count, size), (framed, count, count)
        return cls(*map(np.empty, shapes))

    def follow(self, jacobians: Floats, basis: Floats, first: int = 0) -> None:
        """Propagate tangent vectors through a sequence of Jacobians, and record the QR steps.

        Args:
            jacobians: (steps, D, D).
            basis: (k, D): orthonormal tangent vectors, which are updated in place.
            first: The step of this record at which to start writing.

        Example:
            record = TangentRecord.empty(len(jacobians), framed=0, count=3, size=3)
            record.follow(jacobians, random_basis(3, 3, seed=0, member=0))
            exponents = average(record.growth[None], dt).exponents
        """
        kept = self.growth[first:], self.frames[first:], self.triangles[first:]
        _propagate(np.ascontiguousarray(jacobians), basis, *kept)


def average(growth: Floats, dt: float, orbits: list[int] | slice = slice(None)) -> Spectrum:
    """Average local growth rates into a Lyapunov spectrum with errors.

    Args:
        growth: (orbits, steps, exponents): ln R[i, i], without the transient.
        dt: The duration of a step.
        orbits: The orbits to use. Default: all.
    """
    # Short blocks overstate the error, so there are only as many as its estimate needs.
    blocks = 1 + math.ceil(_DEGREES_OF_FREEDOM / len(growth[orbits, :0]))
    with np.errstate(invalid="ignore"):  # Orbits that are not asked for may have diverged.
        sums, ends = _block_sums(growth, blocks)
    sums = sums[orbits]
    lengths = np.diff(ends, prepend=0)[:, None]
    return Spectrum(sums / (lengths * dt), sums.sum(axis=1) / (ends[-1] * dt))


def history(growth: Floats, dt: float) -> tuple[Ints, Floats]:
    """Return step counts, and the exponents after each count as (orbits, points, exponents)."""
    sums, ends = _block_sums(growth, _HISTORY_POINTS)
    return ends, sums.cumsum(axis=1) / (ends[:, None] * dt)


def finite_time(growth: Floats, steps: int, dt: float) -> Floats:
    """Return (orbits, windows, exponents): the means over each whole window of that many steps."""
    orbits, length, count = growth.shape
    steps = min(steps, max(length, 1))
    windows = growth[:, : length // steps * steps].reshape(orbits, length // steps, steps, count)
    return np.asarray(np.einsum("owsk->owk", windows) / (steps * dt))


def _block_sums(growth: Floats, blocks: int) -> tuple[Floats, Ints]:
    steps = growth.shape[1]
    blocks = min(blocks, steps)
    edges = np.arange(blocks + 1) * steps // blocks
    return np.add.reduceat(growth, edges[:-1], axis=1), edges[1:]
