"""QR factors and Gram matrices, computed in parallel by strips of columns.

Matrices are in Fortran order. Results are upper triangular.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal, Self

import numpy as np

from qrchub_core.arrays import Floats
from qrchub_core.numerics import cores
from qrchub_core.numerics.lapack import blas, lapack

NARROW = 320
"""Matrices with at most this many columns are faster without strips."""
_PANEL = 32
STRIP = 96
_GRAM_STRIP = 192

Reflect = Callable[[slice], None]
"""Applies a strip's reflections to other columns."""


@dataclass(frozen=True)
class Reflectors:
    """The Q of a panel in LAPACK's compact form. It acts on a matrix's last rows or columns."""

    panel: Floats
    blocks: Floats

    @classmethod
    def of(cls, panel: Floats, whole: bool = True) -> Self:
        """Factorise a panel, leaving R in its upper triangle. A `whole` Q is faster to apply."""
        size, blocks = _reflector_blocks(min(panel.shape), whole)
        lapack("dgeqrt", *panel.shape, size, panel, blocks, np.empty(size * panel.shape[1]))
        return cls(panel, blocks)

    def apply(self, side: Literal["L", "R"], transposed: Literal["N", "T"], matrix: Floats) -> None:
        reach, (size, count) = len(self.panel), self.blocks.shape
        rest = matrix[-reach:] if side == "L" else matrix[:, -reach:]
        shape, work = (*rest.shape, count, size), np.empty(size * rest.shape[side == "L"])
        lapack("dgemqrt", side, transposed, *shape, self.panel, self.blocks, rest, work)


@dataclass(frozen=True)
class Rounding:
    """The sum of squares that rounding errors explain, in all but the last `skipped` columns."""

    squares: float
    skipped: int

    def explains(self, rows: Floats, besides: float = 0.0) -> bool:
        left, strips = self.squares - besides, cores.spans(rows.shape[1] - self.skipped, STRIP)
        for strip in strips:
            left -= float(np.einsum("ij,ij->", rows[:, strip], rows[:, strip]))
            if not left >= 0:
                return False
        return bool(strips)


def factorise(rows: Floats, rounding: Rounding | None = None) -> Floats:
    """Return the R factor of `rows`, which are overwritten.

    R is a trapezoid if there are fewer rows than columns, or if some strip and all later ones hold
    only `rounding` errors. The rows of that strip are kept, because they hold most of any direction
    that is barely above the rounding errors.
    """
    count, columns = rows.shape

    def reduce(strip: slice) -> Reflect:
        own = Reflectors.of(rows[strip.start :, strip], whole=columns > NARROW)
        return lambda others: own.apply("L", "T", rows[:, others])

    def is_last(strip: slice) -> bool:
        if strip.stop >= count or not rounding:
            return bool(strip.stop >= count)
        own = float(np.square(np.triu(rows[strip, strip])).sum())
        return rounding.explains(rows[strip.start :, strip.stop :], own)

    rank = min(count, _reduce_strips(reduce, _strips(columns, STRIP), is_last))
    triangle = np.zeros((rank, columns), order="F")
    blas("dlacpy", "U", *triangle.shape, rows, triangle)
    return triangle


def leading_rows(rows: Floats, is_enough: Callable[[int, Floats], bool]) -> Floats:
    """Return the first strips of rows of the R factor of `rows`, which are overwritten.

    `is_enough` takes the number of rows of R so far, and the corner of `rows` that remains.
    """
    rank = 0
    while not rank or not is_enough(rank, rows[rank:, rank:]):
        own, rank = Reflectors.of(rows[rank:, rank : rank + STRIP]), rank + STRIP
        others = [rows[:, strip] for strip in cores.spans(rows.shape[1], 4 * STRIP, rank)]
        cores.each(partial(own.apply, "L", "T"), others)
    return np.asfortranarray(np.triu(rows[:rank]))


def extend(trapezoid: Floats, rows: Floats, rounding: Rounding | None = None) -> Floats:
    """Return the R factor of an earlier R and further rows. Both arguments are overwritten."""
    rank, columns = trapezoid.shape
    if not rank:
        return factorise(rows, rounding)
    merge(trapezoid, rows)
    if rank == columns or (rounding and rounding.explains(rows[:, rank:])):
        return trapezoid
    corner = factorise(rows[:, rank:], rounding)
    grown = np.zeros((rank + len(corner), columns), order="F")
    grown[:rank], grown[rank:, rank:] = trapezoid, corner
    return grown


def merge(trapezoid: Floats, rows: Floats, *, upper: bool = False) -> None:
    """Update R in place with further rows. With `upper`, those rows are a trapezoid too.

    The rows are overwritten. Their columns beyond R's rank then hold the remainder.
    """
    rank, columns = trapezoid.shape

    def reduce(strip: slice) -> Reflect:
        panel = rows[: strip.stop if upper else None, strip]
        (count, width), corner = panel.shape, trapezoid[strip, strip]
        if columns > NARROW:
            # LAPACK's general routine is three times as fast as the one for this shape.
            stacked = np.empty((width + count, width), order="F")
            stacked[:width], stacked[width:] = corner, panel
            blocks, sloped = Reflectors.of(stacked).blocks, 0
            corner[:], panel = stacked[:width], stacked[width:]
        else:
            sloped = max(0, count - strip.start) if upper else 0
            size, blocks = _reflector_blocks(width, whole=False)
            sizes = count, width, sloped, size
            lapack("dtpqrt", *sizes, corner, panel, blocks, np.empty(size * width))

        def reflect(others: slice) -> None:
            top, rest, size = trapezoid[strip, others], rows[:count, others], len(blocks)
            shape, work = (*rest.shape, width, sloped, size), np.empty(size * rest.shape[1])
            lapack("dtpmqrt", "L", "T", *shape, panel, blocks, top, rest, work)

        return reflect

    width = STRIP if columns > NARROW else columns
    # These columns are only reflected, so their strips can be wider.
    beyond = cores.spans(columns, 4 * width, rank)
    _reduce_strips(reduce, cores.spans(rank, width) + beyond, lambda strip: strip.stop == rank)


def add_gram(gram: Floats, rows: Floats) -> None:
    def add(strip: slice) -> None:
        own, earlier, width = rows[:, strip], rows[:, : strip.start], strip.stop - strip.start
        blas("dsyrk", "U", "T", width, len(rows), 1.0, own, 1.0, gram[strip, strip])
        above = gram[: strip.start, strip]
        blas("dgemm", "T", "N", *above.shape, len(rows), 1.0, earlier, own, 1.0, above)

    cores.each(add, _strips(len(gram), _GRAM_STRIP * (1 + len(gram) // 2048))[::-1])


def _strips(columns: int, width: int) -> list[slice]:
    return cores.spans(columns, width if columns > NARROW else columns)


def _reflector_blocks(reflections: int, whole: bool) -> tuple[int, Floats]:
    size = reflections if whole else min(_PANEL, reflections)
    return size, np.empty((size, reflections), order="F")


def _reduce_strips(
    reduce: Callable[[slice], Reflect], strips: list[slice], is_last: Callable[[slice], bool]
) -> int:
    """Reduce each strip as soon as it is up to date, while the later strips are still updated.

    Returns the number of columns that were reduced.
    """

    def advance(reflect: Reflect, following: slice | None, strip: slice) -> Reflect | None:
        reflect(strip)
        return reduce(strip) if strip is following else None

    reflect: Reflect | None = reduce(strips[0])
    done = strips[0]
    while reflect and (strips := strips[1:]):
        following = None if is_last(done) else strips[0]
        reflect = cores.each(partial(advance, reflect, following), strips)[0]
        done = following or done
    return int(done.stop)
