"""Products of matrices that fit in the cache, where BLAS spends much of its time on preparing.

A matrix *in strips* has the shape (strips, rows, STRIP). Each strip holds `STRIP` neighbouring
columns, and the last one is padded with zeros.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from qrchub_core.arrays import Floats
from qrchub_core.numerics.jit import helper, kernel, routine
from qrchub_core.numerics.lanes import REGISTERS, WIDTH, Lanes, aligned, fma, load, splat, store
from qrchub_core.numerics.lapack import blas

STRIP = 4 * WIDTH
"""The columns that four vectors hold."""
Four: TypeAlias = tuple[Lanes, Lanes, Lanes, Lanes]

# The sums fit the registers only with AVX-512.
_WIDE = REGISTERS > WIDTH
_MAX_WORK = 2**21 if _WIDE else 2**13


@helper
def zeros() -> Four:
    return splat(0.0), splat(0.0), splat(0.0), splat(0.0)


@helper
def add_scaled(sums: Four, factor: Lanes, terms: Four) -> Four:
    return (
        fma(factor, terms[0], sums[0]),
        fma(factor, terms[1], sums[1]),
        fma(factor, terms[2], sums[2]),
        fma(factor, terms[3], sums[3]),
    )


@helper
def load_strip(array: Floats, at: int) -> Four:
    second, third, fourth = at + WIDTH, at + 2 * WIDTH, at + 3 * WIDTH
    return load(array, at), load(array, second), load(array, third), load(array, fourth)


@helper
def store_strip(array: Floats, at: int, strip: Four) -> None:
    for index in range(4):
        store(array, at + index * WIDTH, strip[index])


@kernel
def _add_strip_product(left: Floats, strip: Floats, out: Floats, column: int) -> None:
    """Add `left` times `strip`, (inner, STRIP), to the columns of `out` from `column` on.

    `left` has any layout. `out` has at least as many rows, rounded up to a multiple of 4.
    """
    width = out.shape[1]
    for row in range(0, len(left), 4):
        at, last = row * width + column, len(left) - 1
        a0, a1 = left[row], left[min(row + 1, last)]
        a2, a3 = left[min(row + 2, last)], left[min(row + 3, last)]
        s0, s1 = load_strip(out, at), load_strip(out, at + width)
        s2, s3 = load_strip(out, at + 2 * width), load_strip(out, at + 3 * width)
        for inner in range(len(strip)):
            b = load_strip(strip, inner * STRIP)
            s0, s1 = add_scaled(s0, splat(a0[inner]), b), add_scaled(s1, splat(a1[inner]), b)
            s2, s3 = add_scaled(s2, splat(a2[inner]), b), add_scaled(s3, splat(a3[inner]), b)
        for offset, sums in enumerate((s0, s1, s2, s3)):
            store_strip(out, at + offset * width, sums)


@kernel
def _add_upper_gram(strips: Floats, rows: int, out: Floats) -> None:
    for right in range(len(strips)):
        for left in range(right + 1):
            own = strips[left, :rows].T, strips[right, :rows]
            _add_strip_product(*own, out[left * STRIP :], right * STRIP)
        for row in range(right * STRIP, (right + 1) * STRIP):
            for column in range(right * STRIP, row):
                out[row, column] = 0.0


def add_gram(strips: Floats, rows: int, out: Floats) -> None:
    """Add the upper triangle of AᵀA to `out`, where A is the first `rows` of a matrix in strips.

    `out` is upper triangular, with the padded width.
    """
    if _WIDE:
        _add_upper_gram(strips, rows, out)
    else:
        blas("dsyrk", "L", "N", len(out), rows, 1.0, _joined(strips[:, :rows]).T, 1.0, out.T)


def multiplier(right: Floats) -> Callable[[Floats], Floats]:
    """Return a function that multiplies a block of rows by `right`.

    Example:
        multiplier(right)(left)  # left @ right
    """
    if not _WIDE:
        return lambda left: left @ right
    inner, columns = right.shape
    strips = aligned(np.float64, -(-columns // STRIP), inner, STRIP)
    for index, strip in enumerate(strips):
        part = right[:, index * STRIP : (index + 1) * STRIP]
        strip[:, : part.shape[1]] = part

    def multiply(left: Floats) -> Floats:
        if left.shape[1] != inner:
            raise ValueError(f"expected rows of {inner} values, got {left.shape}")
        out = aligned(np.float64, len(left) + 3, len(strips) * STRIP)
        for index, strip in enumerate(strips):
            _add_strip_product(left, strip, out, index * STRIP)
        return out[: len(left), :columns]

    return multiply


def _joined(strips: Floats) -> Floats:
    return np.ascontiguousarray(strips.transpose(1, 0, 2)).reshape(-1, len(strips) * STRIP)


@routine
def _in_lanes(left: Floats, right: Floats, out: Floats) -> None:
    rows, columns = out.shape
    for row in range(0, rows, WIDTH):
        for column in range(0, columns, WIDTH):
            s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = splat(0.0)
            for inner in range(len(left)):
                a, b = left[inner, row:], load(right, inner * columns + column)
                s0, s1 = fma(splat(a[0]), b, s0), fma(splat(a[1]), b, s1)
                s2, s3 = fma(splat(a[2]), b, s2), fma(splat(a[3]), b, s3)
                s4, s5 = fma(splat(a[4]), b, s4), fma(splat(a[5]), b, s5)
                s6, s7 = fma(splat(a[6]), b, s6), fma(splat(a[7]), b, s7)
            for offset, sums in enumerate((s0, s1, s2, s3, s4, s5, s6, s7)):
                store(out, (row + offset) * columns + column, sums)


@kernel
def transposed_product(left: Floats, right: Floats, out: Floats) -> None:
    """Set `out` to leftᵀ · right. All three are contiguous."""
    if out.shape[0] % WIDTH or out.shape[1] % WIDTH or len(left) * out.size > _MAX_WORK:
        np.dot(left.T, right, out)
    else:
        _in_lanes(left, right, out)
