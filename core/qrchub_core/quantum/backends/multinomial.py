"""Exact multinomial draws, eight outcomes at a time.

Independent Poisson counts are multinomial given their total, and multinomial counts can be added.
So each round draws Poisson counts whose mean total is slightly below the number of missing shots. A
round is rejected if its total is too large. About the square root of the shots is then still
missing, and the last few shots are drawn one at a time.
"""

import math

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from qrchub_core.arrays import Floats, Ints
from qrchub_core.numerics.jit import ZERO, helper, kernel, routine
from qrchub_core.numerics.lane_math import below, exp, fill_uniform, if_below, log_ratio, nearest
from qrchub_core.numerics.lanes import (
    LANE_BITS,
    WIDTH,
    Lanes,
    fma,
    load,
    root,
    splat,
    store,
    total,
    vectors,
)

LARGE_MEAN = 10.0
"""Poisson counts are drawn by inversion below this mean, and by rejection from it on."""
_MARGIN = 1.7
"""How many standard deviations a round's mean is below the missing shots. It rejects 1 in 20."""
FEW_SHOTS = 48
"""This many shots, plus one for every two outcomes, are drawn one at a time."""
_TILE = 1024
"""Short rows are drawn together, up to this many outcomes, to keep the lanes full."""
_ALL_LANES = (1 << WIDTH) - 1
_TERMS = 8
_INVERSE_FACTORIALS = np.array([1 / math.factorial(k + 1) for k in range(64)]).reshape(-1, _TERMS)
"""Below the large means, a count above 64 has a probability under 1e-30."""
_SET_LANES = np.array(
    [sorted(range(WIDTH), key=lambda lane: ~bits >> lane & 1) for bits in range(1 << WIDTH)], float
)
"""For each pattern of bits, the lanes whose bits are set come first."""
_SET_COUNTS = np.bitwise_count(np.arange(1 << WIDTH))
_SHIFT = 9
_STIRLING = (1 / 156, -691 / 360360, 1 / 1188, -1 / 1680, 1 / 1260, -1 / 360, 1 / 12)
HAT_MARGIN = 1.01
"""With the published constants, the hat function is up to 0.6% below some probabilities."""
SQUEEZE_MARGIN = 1.02
"""The squeeze is lowered with the hat, and by more, as its constants have the same errors."""


@helper
def _invert(means: Floats, u: Floats, listed: Ints, counts: Floats, scratch: Floats) -> None:
    """Draw the small Poisson counts of the `listed` vectors, which it overwrites, by inversion.

    A count is the number of partial sums of e^mean that are below u e^mean.
    """
    rests, powers, waiting = scratch[1], scratch[2], len(listed)
    zero, one = splat(0.0), splat(1.0)
    for index in range(waiting):
        at = listed[index]
        mean = load(means, at)
        store(rests, at, if_below(mean, splat(LARGE_MEAN), load(u, at) * exp(mean), zero) - one)
        store(powers, at, one)
        store(counts, at, zero)
    for some in range(len(_INVERSE_FACTORIALS)):
        tried, waiting = waiting, ZERO
        for index in range(tried):
            at = listed[index]
            mean, count = load(means, at), load(counts, at)
            rest, power = load(rests, at), load(powers, at)
            for term in range(_TERMS):
                count, power = if_below(zero, rest, count + one, count), power * mean
                rest = fma(power, splat(-_INVERSE_FACTORIALS[some, term]), rest)
            store(counts, at, count)
            store(rests, at, rest)
            store(powers, at, power)
            listed[np.uint64(waiting)] = at
            waiting += below(zero, rest) != 0


@helper
def _candidate(mean: Lanes, u: Lanes) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """Propose Poisson counts by Hörmann's transformed rejection (1993).

    Returns the counts, then his a, b and 1 / uₛ.
    """
    half, one = splat(0.5), splat(1.0)
    b = fma(splat(2.53), root(mean), splat(0.931))
    a = fma(splat(0.02483), b, splat(-0.059))
    steep = one / if_below(u, half, u, one - u)
    whole = nearest(mean)  # Kept apart, or a huge mean would round the fraction away.
    count = whole + nearest(fma(fma(a + a, steep, b), u - half, mean - whole + splat(0.43 - 0.5)))
    return count, a, b, steep


@helper
def _squeezed(mean: Lanes, u: Lanes, v: Lanes) -> Lanes:
    """Return the counts that `_tested` is sure to accept, and −1 for the others."""
    count, _, b, steep = _candidate(mean, u)
    room = fma(v, splat(-SQUEEZE_MARGIN), splat(0.9277)) * (b - splat(2.0))
    sure = if_below(splat(3.6224), room, count, splat(-1.0))
    return if_below(steep, splat(1 / 0.07), sure, splat(-1.0))


@helper
def _tested(mean: Lanes, u: Lanes, v: Lanes) -> Lanes:
    """Return the counts that are accepted, and −1 for the others."""
    zero, one = splat(0.0), splat(1.0)
    count, a, b, steep = _candidate(mean, u)
    area = splat(HAT_MARGIN * 1.1239) + splat(HAT_MARGIN * 1.1328) / (b - splat(3.4))

    # Stirling's series is exact to rounding for Γ(count + 9), and a product leads back to count!.
    rising, power = fma(a * steep, steep, b), mean
    for offset in range(1, _SHIFT):
        rising, power = rising * (count + splat(offset)), power * mean
    x = count + splat(_SHIFT)
    inverse, series = one / x, zero
    for coefficient in _STIRLING:
        series = fma(series, inverse * inverse, splat(coefficient))
    exponent = fma(x, log_ratio(mean, x), x - mean) - series * inverse
    height = v * area * power * root(splat(2 * math.pi) * inverse)
    density = if_below(splat(-700.0), exponent, rising * exp(exponent), zero)
    return if_below(count, zero, splat(-1.0), if_below(height, density, count, splat(-1.0)))


@helper
def _enqueue(queue: Floats, waiting: int, lanes: int, at: int) -> int:
    """Append `at + l` for each bit l of `lanes`, and return the new length."""
    store(queue, waiting, load(_SET_LANES, lanes * WIDTH) + splat(at))
    return waiting + int(_SET_COUNTS[np.uint64(lanes)])


@routine
def _poisson(
    means: Floats, generator: Floats, counts: Floats, scratch: Floats, mixed: Ints
) -> None:
    """Fill `counts` with Poisson draws. `scratch` has four rows, and `mixed` is scratch too.

    Each loop is short and lists the work of the next, so that few branches are mispredicted.
    """
    u, v, tries, queue = scratch[0], scratch[1], scratch[2], scratch[3]
    size, limit, zero = len(means) // WIDTH, splat(LARGE_MEAN), splat(0.0)
    small = large = waiting = ZERO
    for vector in range(size):
        lanes = below(load(means, vector * WIDTH), limit)
        mixed[np.uint64(small)] = mixed[np.uint64(size + large)] = vector * WIDTH
        small, large = small + (lanes != 0), large + (lanes != _ALL_LANES)
    fill_uniform(generator, u, size)
    _invert(means, u, mixed[:small], counts, scratch)
    fill_uniform(generator, v, large)
    for index in range(large):
        at = mixed[size + index]
        mean, height = load(means, at), load(v, index * WIDTH)
        count = if_below(mean, limit, load(counts, at), _squeezed(mean, load(u, at), height))
        store(counts, at, count)
        store(tries, at, height)
        waiting = _enqueue(queue, waiting, below(count, zero), at)
    for index in range(waiting):
        outcome = np.uint64(np.int64(queue[index]))
        u[index], v[index] = u[outcome], tries[outcome]
    while waiting:
        for index in range(waiting):
            tries[index] = means[np.uint64(np.int64(queue[index]))]
        for row in range(3):  # Stale numbers in the spare lanes could be slow.
            store(scratch[row], waiting, limit)
        for vector in range(-(-waiting // WIDTH)):
            at = vector * WIDTH
            store(tries, at, _tested(load(tries, at), load(u, at), load(v, at)))
        tried, waiting = waiting, ZERO
        for index in range(tried):
            place, count = queue[index], tries[index]
            queue[np.uint64(waiting)], counts[np.uint64(np.int64(place))] = place, count
            waiting += count < 0
        fill_uniform(generator, u, -(-waiting // WIDTH))
        fill_uniform(generator, v, -(-waiting // WIDTH))


@helper
def _sum(values: Floats, start: int, size: int) -> float:
    sums = splat(0.0)
    for vector in range(size // WIDTH):
        sums = sums + load(values, start + vector * WIDTH)
    return total(sums)


@routine
def _one_by_one(
    weights: Floats,
    missing: Floats,
    generator: Floats,
    counts: Floats,
    scratch: Floats,
    found: Ints,
) -> None:
    """Add the missing shots, each by an eight-way search among the cumulative probabilities."""
    sums, keys, points, size, top = scratch[0], scratch[1], scratch[2], counts.shape[1], 0
    while WIDTH << top < size:
        top += LANE_BITS
    for row in range(len(counts)):
        running, shots = 0.0, int(missing[row])
        for outcome in range(size):
            sums[outcome] = running
            running += weights[np.uint64(row * size + outcome)]
        fill_uniform(generator, points, -(-shots // WIDTH))
        for shift in range(top, -1, -LANE_BITS):
            if shift:
                last = size - 1 >> shift
                store(keys, last, splat(math.inf))
                for index in range(last + 1):
                    keys[index] = sums[np.uint64(index << shift)]
            level = keys if shift else sums
            for shot in range(shots):
                first = 0 if shift == top else found[shot] * WIDTH
                passed = below(load(level, first), splat(points[shot] * running))
                found[shot] = first + trailing_zeros(~passed) - 1
        for shot in range(shots):
            counts[row, np.uint64(found[shot])] += 1


@kernel
def draw(rows: Floats, shots: int, generator: Floats) -> None:
    """Replace each row of probabilities, a multiple of eight long, by frequencies."""
    size, zero, one = rows.shape[1], splat(0.0), splat(1.0)
    together, few = max(1, min(len(rows), _TILE // size)), FEW_SHOTS + size // 2
    length = together * size + FEW_SHOTS + WIDTH
    scratch = vectors(8 * length // WIDTH).reshape(8, length)
    means, drawn, weights, missing = scratch[4], scratch[5], scratch[6], scratch[7]
    queue = np.empty(length, np.int64)
    for first in range(0, len(rows), together):
        counts = rows[first : first + together]
        for row in range(len(counts)):
            for at in range(row * size, (row + 1) * size, WIDTH):
                # Rounding can give values just outside [0, 1], and a diverged orbit NaN.
                weight = load(counts, at)
                store(weights, at, if_below(zero, weight, if_below(weight, one, weight, one), zero))
                store(counts, at, zero)
            if _sum(weights, row * size, size) < 1e-200:
                weights[row * size] = 1.0
            missing[row] = shots
        while True:
            used = 0
            for row in range(len(counts)):
                if missing[row] > few:
                    aim = missing[row] - _MARGIN * math.sqrt(missing[row])
                    scale = splat(aim / _sum(weights, row * size, size))
                    for at in range(0, size, WIDTH):
                        store(means, used + at, load(weights, row * size + at) * scale)
                    used += size
            if not used:
                break
            _poisson(means[:used], generator, drawn, scratch, queue)
            used = 0
            for row in range(len(counts)):
                if missing[row] > few:
                    more = _sum(drawn, used, size)
                    if more <= missing[row]:
                        missing[row] -= more
                        for at in range(0, size, WIDTH):
                            kept = load(counts, row * size + at)
                            store(counts, row * size + at, kept + load(drawn, used + at))
                    used += size
        _one_by_one(weights, missing, generator, counts, scratch, queue)
        for at in range(0, counts.size, WIDTH):
            store(counts, at, load(counts, at) / splat(shots))
