"""An epoch of mini-batch descent, which several threads can share by strips of the features.

A strip's step takes one chunk of rows. It needs every strip's share of that chunk's scores, updates
its own weights if the chunk ends a batch, and publishes its share of the next chunk's scores. The
arithmetic is the same whichever thread takes a step, and an epoch can be resumed between any two.
"""

import math
from typing import NamedTuple

import numpy as np

from qrchub_core.arrays import Ints, Shorts, Singles
from qrchub_core.classification.network_kernels import (
    CHUNK,
    STRIP,
    Rounded,
    every,
    larger,
    magnitude,
    round_strip,
    round_within,
    strip_gradient,
    strip_products,
    strip_width,
)
from qrchub_core.numerics.counters import publish, published
from qrchub_core.numerics.jit import helper, kernel, routine
from qrchub_core.numerics.lane_math import if_below
from qrchub_core.numerics.lanes import SINGLE_WIDTH, Lanes, fma, load, root, splat, store, total

COUNTER_SPACING = 32
"""Counters lie this far apart, so that they share no cache line."""

_POLLS = 2**23
"""A thread that reads a counter this often in vain, for a few milliseconds, gives up."""
_CACHED_STRIPS = 2
_ADAGRAD_FLOOR = 1e-7
_EXP = tuple(1 / math.factorial(k) for k in range(9, -1, -1))
_LANES = np.arange(SINGLE_WIDTH, dtype=np.float32)


class Optimizer(NamedTuple):
    adaptive: bool
    """True for AdaGrad, and false for plain SGD."""
    rate: float
    decay: float
    batch_size: int


class State(NamedTuple):
    """What the threads share. Only the thread that has a strip writes to it."""

    optimizer: Optimizer
    weights: Singles
    """(strips, classes, `STRIP`)."""
    squares: Singles
    """AdaGrad's sums of squared gradients."""
    bias: Singles
    """The bias belongs to strip 0."""
    bias_squares: Singles
    bias_gradient: Singles
    rounded: Rounded
    gradient: Singles
    shares: Singles
    """(2, strips, classes, `CHUNK`): parts of the scores, for even and for odd chunks."""


class Epoch(NamedTuple):
    """The rows in their order. Arrays of rows are padded to be read in vectors."""

    features: Shorts
    rows: int
    starts: Ints
    scales: Singles
    labels: Singles
    margins: Singles
    """Gets how far the true class's score is below the best one."""
    norms: Singles
    """Gets the softmax's denominator, relative to the best class."""
    steps: Ints
    """(strips, `COUNTER_SPACING`): column 0 counts the steps that each strip has taken."""


class Scratch(NamedTuple):
    """A thread's own arrays. All but the last have a row for each class."""

    numbers: Singles
    errors: Shorts
    units: Singles
    zipped: Shorts


@helper
def _decayed(margin: Lanes) -> Lanes:
    """Return exp(−margin). The floor of exp(−30) keeps out denormal numbers, which are slow."""
    x, series = larger(margin * every(-1 / 32), every(-30 / 32)), every(0)
    for coefficient in _EXP:
        series = fma(series, x, every(coefficient))
    for _ in range(5):
        series = series * series
    return series


@helper
def _if_label(labels: Lanes, label: int, then: Lanes, otherwise: Lanes) -> Lanes:
    return if_below(magnitude(labels - every(label)), every(0.5), then, otherwise)


@routine
def _find_errors(
    shares: Singles,
    classes: int,
    epoch: Epoch,
    span: tuple[int, int, int],
    keep: bool,
    out: Singles,
) -> None:
    """Compute the gradient of a batch's mean loss with respect to a chunk's scores."""
    first, count, batch_rows = span
    # In a loop of their own, many reads from another core's cache are under way at once.
    for label in range(classes):
        for at in range(label * CHUNK, label * CHUNK + count, SINGLE_WIDTH):
            score = load(shares, at)
            for strip in range(1, len(shares)):
                score = score + load(shares, strip * shares.shape[1] * CHUNK + at)
            store(out, at, score)
    for i in range(0, count, SINGLE_WIDTH):
        top, labels = every(-np.inf), load(epoch.labels, first + i)
        for label in range(classes):
            top = larger(top, load(out, label * CHUNK + i))
        norm = true_margin = every(0)
        for label in range(classes):
            margin = top - load(out, label * CHUNK + i)
            chance, true_margin = _decayed(margin), _if_label(labels, label, margin, true_margin)
            store(out, label * CHUNK + i, chance)
            norm = norm + chance
        if keep:
            store(epoch.margins, first + i, true_margin)
            store(epoch.norms, first + i, norm)
        factor = if_below(load(_LANES, 0), every(count - i), every(1 / batch_rows) / norm, every(0))
        for label in range(classes):
            chance = load(out, label * CHUNK + i)
            store(out, label * CHUNK + i, _if_label(labels, label, chance - norm, chance) * factor)


@routine
def _round_errors(state: State, scales: Singles, count: int, keep: bool, own: Scratch) -> None:
    """Multiply the errors by their rows' scales, and round them."""
    for label in range(len(state.bias)):
        at, plain, size = label * CHUNK, every(0), every(0)
        for i in range(0, count, SINGLE_WIDTH):
            error = load(own.numbers, at + i)
            weighted = error * load(scales, i)
            store(own.numbers, at + i, weighted)
            plain, size = plain + error, size + magnitude(weighted)
        unit = round_within(splat(total(size)), own.numbers, at, count, own.errors, at)
        store(own.units, label * SINGLE_WIDTH, unit)
        if keep:
            state.bias_gradient[label] += total(plain)


@helper
def _move(weights: Singles, squares: Singles, at: int, slope: Lanes, optimizer: Optimizer) -> None:
    if optimizer.adaptive:
        square = fma(slope, slope, load(squares, at))
        store(squares, at, square)
        slope = slope / (root(square) + every(_ADAGRAD_FLOOR))
    store(weights, at, fma(every(-optimizer.rate), slope, load(weights, at)))


@routine
def _update(state: State, strip: int, width: int, gradient: Singles) -> None:
    """Apply a batch's gradient to one strip, and clear it."""
    weights, optimizer = state.weights, state.optimizer
    for label in range(len(state.bias)):
        for vector in range(width // SINGLE_WIDTH):
            source = label * STRIP + vector * SINGLE_WIDTH
            at = strip * weights.shape[1] * STRIP + source
            slope = fma(every(optimizer.decay), load(weights, at), load(gradient, source))
            store(gradient, source, every(0))
            _move(weights, state.squares, at, slope, optimizer)
    for label in range(0 if strip else len(state.bias)):
        change = state.bias_gradient[label]
        state.bias_gradient[label] = 0
        if optimizer.adaptive:
            state.bias_squares[label] += change * change
            change /= np.sqrt(state.bias_squares[label]) + np.float32(_ADAGRAD_FLOOR)
        state.bias[label] -= optimizer.rate * change


@routine
def _put_share(
    state: State, strip: int, scales: Singles, count: int, sums: Singles, out: Singles
) -> None:
    for label in range(len(state.bias)):
        unit = load(state.rounded.units, (strip * state.weights.shape[1] + label) * SINGLE_WIDTH)
        bias = every(0) if strip else splat(state.bias[label])
        for i in range(0, count, SINGLE_WIDTH):
            at = label * CHUNK + i
            store(out, at, fma(load(sums, at) * unit, load(scales, i), bias))


@helper
def _span(chunk: int, rows: int, batch_size: int) -> tuple[int, int, int]:
    """Return a chunk's first row, its number of rows, and that of its batch."""
    batch, piece = divmod(chunk, (batch_size + CHUNK - 1) // CHUNK)
    start, stop = min(rows, batch * batch_size), min(rows, (batch + 1) * batch_size)
    first = min(stop, start + piece * CHUNK)
    return first, min(CHUNK, stop - first), stop - start


@helper
def _all_reach(steps: Ints, step: int) -> bool:
    polls = 0
    for strip in range(len(steps)):
        while published(steps, strip * COUNTER_SPACING) < step:
            polls += 1
            if polls > _POLLS:
                return False
    return True


@routine
def _take_steps(epoch: Epoch, state: State, own: Scratch, strips: tuple[int, int]) -> bool:
    features, optimizer, (low, high) = epoch.features, state.optimizer, strips
    rows, size, starts, steps = epoch.rows, optimizer.batch_size, epoch.starts, epoch.steps
    step = steps[low, 0]
    for strip in range(low, high):
        step = min(step, steps[strip, 0])
    while _all_reach(steps, step):
        span = _span(max(0, step - 1), rows, size)
        old, old_count, _ = span
        new, count, _ = _span(step, rows, size)
        if step:
            keep = low == 0 and steps[0, 0] == step
            shares = state.shares[(step - 1) % 2]
            _find_errors(shares, len(state.bias), epoch, span, keep, own.numbers)
            _round_errors(state, epoch.scales[old:], old_count, keep, own)
        for strip in range(low, high):
            if steps[strip, 0] > step:
                continue
            # A batch of one chunk leaves no gradient behind, so one array can stay in the cache.
            gradient = state.gradient[strip if size > CHUNK else low]
            # The two products each prefetch half of the rows that are read next.
            if step:
                ahead = starts[new + count // 2 :]
                strip_gradient(
                    features,
                    starts[old:],
                    old_count,
                    strip,
                    own.errors,
                    own.units,
                    gradient,
                    ahead,
                    own.zipped,
                )
            if new % size == 0 or not count:
                width = strip_width(features, strip)
                if step:
                    _update(state, strip, width, gradient)
                round_strip(state.weights, strip, len(state.bias), width, state.rounded)
            last = strip + 1 == high
            upcoming = starts[new + last * count :], low if last else strip + 1, 2
            # With many strips, the rows of the next gradient have left the cache by now.
            again = starts[new if last else old :] if high - low > _CACHED_STRIPS else starts[:0]
            strip_products(
                features, starts[new:], count, strip, state.rounded, own.numbers, upcoming, again
            )
            share = state.shares[step % 2, strip]
            _put_share(state, strip, epoch.scales[new:], count, own.numbers, share)
            publish(steps, strip * COUNTER_SPACING, step + 1)
        if not count:
            return True
        step += 1
    return False


@kernel
def descend(epoch: Epoch, state: State, own: Scratch, strips: tuple[int, int]) -> bool:
    """Take the remaining steps of a range of strips.

    Returns False if it stopped because another strip's thread did not keep up.
    """
    # A routine counts no references, which would take atomic instructions at every step.
    return _take_steps(epoch, state, own, strips)
