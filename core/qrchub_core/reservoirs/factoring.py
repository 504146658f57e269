"""QR factors and Gram matrices, by strips of columns that the cores share.

Matrices are in Fortran's order. A result is an upper triangle.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from qrchub_core import cores
from qrchub_core.arrays import Floats
from qrchub_core.compiled.lapack import blas, lapack, svd

NARROW = 320
"""Up to so many columns, strips do not pay."""
_PANEL = 32
_STRIP = 96
_GRAM_STRIP = 192

Reflect = Callable[[slice], None]
"""Applies a strip's reflections to other columns."""


def factorise(rows: Floats) -> Floats:
    """R of these rows, which are overwritten. With fewer rows than columns it is a trapezoid."""
    return _factorise(rows)[0]


def decompose(matrix: Floats) -> tuple[Floats, Floats, Floats]:
    """The thin SVD. Most of a very wide matrix's is a QR factorisation, which the cores share."""
    rank, columns = matrix.shape
    if rank <= NARROW or columns < 2 * rank:
        return svd(matrix)
    triangle, reflectors = _factorise(np.array(matrix.T, order="F"))
    right = np.zeros((columns, rank), order="F")
    right[:rank], values, left = svd(triangle)

    def turn_back(strip: slice) -> None:
        for each in reversed(reflectors):
            each.apply(right[:, strip], "N")

    cores.each(turn_back, _strips(rank, _STRIP))
    return left.T, values, right.T


@dataclass(frozen=True)
class _Reflectors:
    """A strip's, as LAPACK leaves them."""

    panel: Floats
    blocks: Floats

    def apply(self, columns: Floats, transposed: Literal["N", "T"]) -> None:
        rest, (size, count) = columns[-len(self.panel) :], self.blocks.shape
        shape, work = (*rest.shape, count, size), np.empty(size * rest.shape[1])
        lapack("dgemqrt", "L", transposed, *shape, self.panel, self.blocks, rest, work)


def _factorise(rows: Floats) -> tuple[Floats, list[_Reflectors]]:
    (count, columns), reflectors = rows.shape, []

    def reduce(strip: slice) -> Reflect:
        panel = rows[strip.start :, strip]
        size, blocks = _reflector_room(min(panel.shape))
        lapack("dgeqrt", *panel.shape, size, panel, blocks, np.empty(size * panel.shape[1]))
        reflectors.append(own := _Reflectors(panel, blocks))
        return lambda others: own.apply(rows[:, others], "T")

    _sweep(reduce, columns, min(count, columns))
    triangle = np.zeros((min(count, columns), columns), order="F")
    blas("dlacpy", "U", *triangle.shape, rows, triangle)
    return triangle, reflectors


def merge(triangle: Floats, rows: Floats, *, upper: bool = False) -> None:
    """Update R with further rows, which are overwritten. `upper` ones are a trapezoid too."""

    def reduce(strip: slice) -> Reflect:
        panel = rows[: strip.stop if upper else None, strip]
        (count, width), corner = panel.shape, triangle[strip, strip]
        sloped = max(0, count - strip.start) if upper else 0
        size, blocks = _reflector_room(width)
        lapack("dtpqrt", count, width, sloped, size, corner, panel, blocks, np.empty(size * width))

        def reflect(others: slice) -> None:
            top, rest = triangle[strip, others], rows[:count, others]
            shape, work = (*rest.shape, width, sloped, size), np.empty(size * rest.shape[1])
            lapack("dtpmqrt", "L", "T", *shape, panel, blocks, top, rest, work)

        return reflect

    _sweep(reduce, len(triangle), len(triangle))


def add_gram(gram: Floats, rows: Floats) -> None:
    def add(strip: slice) -> None:
        own, earlier, width = rows[:, strip], rows[:, : strip.start], strip.stop - strip.start
        blas("dsyrk", "U", "T", width, len(rows), 1.0, own, 1.0, gram[strip, strip])
        above = gram[: strip.start, strip]
        blas("dgemm", "T", "N", *above.shape, len(rows), 1.0, earlier, own, 1.0, above)

    cores.each(add, _strips(len(gram), _GRAM_STRIP)[::-1])


def _strips(columns: int, width: int) -> list[slice]:
    return cores.spans(columns, width if columns > NARROW else columns)


def _reflector_room(reflections: int) -> tuple[int, Floats]:
    size = min(_PANEL, reflections)
    return size, np.empty((size, reflections), order="F")


def _sweep(reduce: Callable[[slice], Reflect], columns: int, rank: int) -> None:
    """Each strip is reduced as soon as it is up to date, while the later ones catch up."""
    strips = _strips(columns, _STRIP)

    def advance(reflect: Reflect, following: slice, strip: slice) -> Reflect | None:
        reflect(strip)
        return reduce(strip) if strip is following and strip.start < rank else None

    reflect: Reflect | None = reduce(strips[0])
    while reflect and (strips := strips[1:]):
        reflect = cores.each(partial(advance, reflect, strips[0]), strips)[0]
