"""The two matrix products of the softmax network: its scores, and the gradient of its weights.

With ten classes the matrices are too narrow for BLAS, which would also need each batch copied into
one array. These kernels read the rows in place, hold a tile of sums in registers, and prefetch the
rows that are needed next. One call covers up to `CHUNK` rows and one `STRIP` of the features.

The products are of int16 numbers, and exact. The factor that multiplies the features is rounded as
finely as the int32 sums allow, whatever the features are. Rows of features and weights are padded
with zeros to a multiple of `FEATURE_TILE`, and the weights to a multiple of `CLASS_TILE` rows.
"""

from typing import NamedTuple, TypeAlias

import numpy as np

from qrchub_core.arrays import Ints, Shorts, Singles
from qrchub_core.numerics.jit import helper, kernel, routine
from qrchub_core.numerics.lane_integers import (
    Integers,
    add_products,
    load_pairs,
    scaled,
    splat_pair,
    store_pairs,
    store_rounded,
    store_totals,
    zeros,
    zip_pairs,
)
from qrchub_core.numerics.lane_math import if_below
from qrchub_core.numerics.lanes import (
    REGISTERS,
    SINGLE_WIDTH,
    Lanes,
    exchange,
    load,
    prefetch,
    splat,
    store,
    total,
)

CLASS_TILE = 5
FEATURE_TILE = 4 * SINGLE_WIDTH
STRIP = 512
CHUNK = 128

_LINE = 2 * SINGLE_WIDTH
"""The features in a vector of pairs, which is also a cache line."""
_STORED_SUMS = 4 if REGISTERS > 4 * CLASS_TILE else 1
"""How many of a class's four sums are stored. The compiler drops the work for the others."""
_LARGEST = 32_700
"""Twice this, with the rounding of `CHUNK` terms, times any int16 fits in an int32."""

_Four: TypeAlias = tuple[Integers, Integers, Integers, Integers]
_Tile: TypeAlias = tuple[_Four, _Four, _Four, _Four, _Four]


class Rounded(NamedTuple):
    """Weights as int16."""

    values: Shorts
    """(strips, classes, `STRIP`)."""
    units: Singles
    """(strips, classes, lanes): the weight that 1 stands for, repeated in each lane."""


def row_starts(features: Shorts, rows: Ints) -> Ints:
    """Return the flat index of each row, and then the zeros that the kernels read ahead into."""
    starts = np.zeros(len(rows) + 3 * CHUNK, np.int64)
    np.multiply(rows, features.shape[1], out=starts[: len(rows)], dtype=np.int64)
    return starts


@helper
def every(value: float) -> Lanes:
    return splat(np.float32(value))


@helper
def larger(a: Lanes, b: Lanes) -> Lanes:
    return if_below(b, a, a, b)


@helper
def magnitude(a: Lanes) -> Lanes:
    return larger(a, every(0) - a)


@helper
def largest(a: Lanes) -> Lanes:
    """Give every lane the largest value."""
    a = larger(a, exchange(a, 1))
    a = larger(a, exchange(a, 2))
    a = larger(a, exchange(a, 4))
    return larger(a, exchange(a, 8))


@helper
def strip_width(features: Shorts, strip: int) -> int:
    return int(min(STRIP, features.shape[1] - strip * STRIP))


@helper
def round_within(bound: Lanes, source: Singles, at: int, count: int, out: Shorts, to: int) -> Lanes:
    """Round `count` numbers, none above `bound`, to multiples of the unit that is returned."""
    unit = larger(bound, every(1e-30)) * every(1 / _LARGEST)
    factor = every(1) / unit
    for offset in range(0, count, SINGLE_WIDTH):
        store_rounded(out, to + offset, load(source, at + offset) * factor)
    return unit


@kernel
def round_rows(block: Singles, out: Shorts, scales: Singles) -> None:
    """Round each row of features to multiples of its own scale."""
    width = block.shape[1]
    for row in range(len(block)):
        top = every(1e-12)
        for at in range(row * width, (row + 1) * width, SINGLE_WIDTH):
            top = larger(top, magnitude(load(block, at)))
        unit = round_within(largest(top), block, row * width, width, out, row * width)
        scales[row] = total(unit) / SINGLE_WIDTH


@routine
def round_strip(weights: Singles, strip: int, classes: int, count: int, rounded: Rounded) -> None:
    """Round the first `count` weights of each class. They have the shape of `rounded.values`."""
    for row in range(strip * weights.shape[1], strip * weights.shape[1] + classes):
        at = row * STRIP
        low = high = top = every(0)
        for line in range(count // _LINE):
            one = magnitude(load(weights, at + line * _LINE))
            other = magnitude(load(weights, at + line * _LINE + SINGLE_WIDTH))
            low, high, top = low + one, high + other, larger(top, larger(one, other))
        # No sum overflows if the magnitudes that meet in a lane add up to at most twice the bound.
        in_lane = larger(low + exchange(low, 1), high + exchange(high, 1))
        bound = largest(larger(top, in_lane * every(0.5)))
        unit = round_within(bound, weights, at, count, rounded.values, at)
        store(rounded.units, row * SINGLE_WIDTH, unit)


@helper
def _empty_tile() -> _Tile:
    four = (zeros(), zeros(), zeros(), zeros())
    return four, four, four, four, four


@helper
def _add_row(sums: _Four, factor: Integers, x: _Four) -> _Four:
    return (
        add_products(factor, x[0], sums[0]),
        add_products(factor, x[1], sums[1]),
        add_products(factor, x[2], sums[2]),
        add_products(factor, x[3], sums[3]),
    )


@helper
def _add_outer(tile: _Tile, by_class: tuple[Integers, ...], x: _Four) -> _Tile:
    return (
        _add_row(tile[0], by_class[0], x),
        _add_row(tile[1], by_class[1], x),
        _add_row(tile[2], by_class[2], x),
        _add_row(tile[3], by_class[3], x),
        _add_row(tile[4], by_class[4], x),
    )


@helper
def _put_totals(out: Singles, at: int, sums: _Four) -> None:
    if _STORED_SUMS == 4:
        store_totals(out, at, sums)
    else:
        store_totals(out, at, (sums[0],))


@routine
def strip_products(
    features: Shorts,
    starts: Ints,
    count: int,
    strip: int,
    rounded: Rounded,
    out: Singles,
    upcoming: tuple[Ints, int, int],
    again: Ints,
) -> None:
    """out[c, i] = rounded.values[strip, c] · (row i of the features), within the strip.

    `starts` is a slice of `row_starts`, whose first `count` rows are used. `upcoming` says what to
    prefetch: another such slice, its strip, and how many rows (2 or 4) for every four used.
    `again` is empty, or a further slice of which that strip of `count` rows is prefetched.
    """
    weights, classes, column = rounded.values, len(out), strip * STRIP
    coming, coming_strip, pace = upcoming
    for i in range(0, count, _STORED_SUMS):
        a, b = starts[np.uintp(i)] + column, starts[np.uintp(i + 1)] + column
        c, d = starts[np.uintp(i + 2)] + column, starts[np.uintp(i + 3)] + column
        for group in range(classes // CLASS_TILE):
            ahead = coming[np.uintp(i * pace // 4 + (group & pace - 1))] + coming_strip * STRIP
            e = f = coming_strip * STRIP
            if len(again):
                pair = i + 2 * (group & 1)
                e, f = e + again[np.uintp(pair)], f + again[np.uintp(pair + 1)]
            tile, first = _empty_tile(), (strip * weights.shape[1] + group * CLASS_TILE) * STRIP
            for line in range(strip_width(features, strip) // _LINE):
                at = line * _LINE
                by_class = (
                    load_pairs(weights, first + at),
                    load_pairs(weights, first + at + STRIP),
                    load_pairs(weights, first + at + 2 * STRIP),
                    load_pairs(weights, first + at + 3 * STRIP),
                    load_pairs(weights, first + at + 4 * STRIP),
                )
                x = (
                    load_pairs(features, a + at),
                    load_pairs(features, b + at),
                    load_pairs(features, c + at),
                    load_pairs(features, d + at),
                )
                tile = _add_outer(tile, by_class, x)
                prefetch(features, ahead + at)
                if len(again):
                    prefetch(features, e + at)
                    prefetch(features, f + at)
            to = group * CLASS_TILE * CHUNK + i
            _put_totals(out, to, tile[0])
            _put_totals(out, to + CHUNK, tile[1])
            _put_totals(out, to + 2 * CHUNK, tile[2])
            _put_totals(out, to + 3 * CHUNK, tile[3])
            _put_totals(out, to + 4 * CHUNK, tile[4])


@helper
def _add_gradient(gradient: Singles, label: int, offset: int, sums: _Four, units: Singles) -> None:
    unit = load(units, label * SINGLE_WIDTH)
    for vector in range(_STORED_SUMS):
        at = label * STRIP + offset + vector * SINGLE_WIDTH
        store(gradient, at, load(gradient, at) + scaled(sums[vector], unit))


@helper
def _zip_rows(features: Shorts, starts: Ints, pairs: int, column: int, out: Shorts) -> None:
    """Interleave a `FEATURE_TILE` of each pair of rows, once for all classes.

    Rows lie a power of two apart, so in place they would evict each other from the cache.
    """
    for pair in range(pairs):
        a, b = starts[np.uintp(2 * pair)] + column, starts[np.uintp(2 * pair + 1)] + column
        for vector in range(FEATURE_TILE // SINGLE_WIDTH):
            at = vector * SINGLE_WIDTH
            store_pairs(out, 2 * (pair * FEATURE_TILE + at), zip_pairs(features, a + at, b + at))


@routine
def strip_gradient(
    features: Shorts,
    starts: Ints,
    count: int,
    strip: int,
    errors: Shorts,
    units: Singles,
    gradient: Singles,
    ahead: Ints,
    zipped: Shorts,
) -> None:
    """gradient += units · errors · features, for `count` rows and within the strip.

    `starts` and `ahead` are slices of `row_starts`. Half as many rows of `ahead` are prefetched.
    `zipped` is room for `CHUNK` rows of a `FEATURE_TILE`.
    """
    pairs, fetched = (count + 1) // 2, 0
    for offset in range(0, strip_width(features, strip), _STORED_SUMS * SINGLE_WIDTH):
        if offset % FEATURE_TILE == 0:
            _zip_rows(features, starts, pairs, strip * STRIP + offset, zipped)
        for label in range(0, len(errors), CLASS_TILE):
            tile = _empty_tile()
            for pair in range(pairs):
                at = label * CHUNK + 2 * pair
                by_class = (
                    splat_pair(errors, at),
                    splat_pair(errors, at + CHUNK),
                    splat_pair(errors, at + 2 * CHUNK),
                    splat_pair(errors, at + 3 * CHUNK),
                    splat_pair(errors, at + 4 * CHUNK),
                )
                at = 2 * (pair * FEATURE_TILE + offset % FEATURE_TILE)
                # Sums that are not stored must also read within the array.
                apart = _LINE * (_STORED_SUMS // 4)
                x = (
                    load_pairs(zipped, at),
                    load_pairs(zipped, at + apart),
                    load_pairs(zipped, at + 2 * apart),
                    load_pairs(zipped, at + 3 * apart),
                )
                tile = _add_outer(tile, by_class, x)
                coming = ahead[np.uintp(min(pairs, fetched // STRIP))]
                prefetch(features, coming + strip * STRIP + fetched % STRIP)
                fetched += _LINE * _STORED_SUMS // 4
            _add_gradient(gradient, label, offset, tile[0], units)
            _add_gradient(gradient, label + 1, offset, tile[1], units)
            _add_gradient(gradient, label + 2, offset, tile[2], units)
            _add_gradient(gradient, label + 3, offset, tile[3], units)
            _add_gradient(gradient, label + 4, offset, tile[4], units)


@kernel
def round_weights(weights: Singles, classes: int, rounded: Rounded) -> None:
    for strip in range(len(rounded.values)):
        round_strip(weights, strip, classes, STRIP, rounded)


@kernel
def scores(
    features: Shorts, starts: Ints, scales: Singles, rounded: Rounded, bias: Singles, out: Singles
) -> None:
    """out[i] = weights · (row i of the features) · scales[i] + bias, for the rows at `starts`.

    `rounded` holds the classes twice: the weights, and then what their rounding left over.
    """
    strips, spaced = rounded.values.shape[:2]
    doubled = 2 * (len(bias) + -len(bias) % CLASS_TILE)
    part, sums = np.zeros((doubled, CHUNK), np.float32), np.empty((doubled, CHUNK), np.float32)
    for first in range(0, len(out), CHUNK):
        count = min(CHUNK, len(out) - first)
        sums.fill(0)
        for strip in range(strips):
            later, coming = divmod(strip + 1, strips)
            upcoming = starts[first + later * CHUNK :], coming, 4
            strip_products(
                features, starts[first:], count, strip, rounded, part, upcoming, starts[:0]
            )
            for label in range(doubled):
                unit = load(rounded.units, (strip * spaced + label) * SINGLE_WIDTH)
                for at in range(label * CHUNK, label * CHUNK + count, SINGLE_WIDTH):
                    store(sums, at, load(sums, at) + load(part, at) * unit)
        for i in range(count):
            for label in range(out.shape[1]):
                product = sums[label, i] + sums[doubled // 2 + label, i]
                out[first + i, label] = product * scales[first + i] + bias[label]
