"""The two steps of an extended Kalman filter, for the kernels that filter with a map.

The state has D components, of which the first C are observed. Channels are processed one at a time.
This is exact for independent noise, needs no matrix inverse, and allows missing values. Up to
eight equal parts of the rows are filtered at once, one in each SIMD lane.
"""

import math
from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from qrchub_core.arrays import Floats, Ints
from qrchub_core.numerics.jit import helper, routine
from qrchub_core.numerics.lane_math import below, if_below
from qrchub_core.numerics.lanes import WIDTH, Lanes, fma, load, root, splat, store, vectors

MARGIN = 0.3
"""How far a state may lie beyond the range of the data."""
STUDENT_DEGREES = 6.0
"""The degrees of freedom of the innovations' Student distribution, which allows for rare events."""
_INNOVATION_LIMIT = 12.0
"""A squared innovation above this many variances means that the filter has lost the state."""
_START_ERROR = 0.03
_MAX_INFLATION = 4.0
_MAX_SPREAD = 0.1
"""The largest standard deviation of a state, as a share of its range. Linearisation fails above."""


class FilterSettings(NamedTuple):
    model_error: Floats
    """(D, D): the covariance of the map's error in one step."""
    noise: Floats
    """(C): the variance of each observation."""
    start_error: Floats
    """(D, D): the covariance of a state that the filter starts from."""
    low: float
    high: float
    """The bounds of every component."""

    @classmethod
    def of(cls, model_error: Floats, noise: Floats, offset: float, scale: float) -> Self:
        """Make the settings for states whose training range is [offset, offset + scale] radians."""
        start = np.eye(len(model_error)) * (_START_ERROR * scale) ** 2
        return cls(
            model_error, noise, start, offset - MARGIN * scale, offset + (1 + MARGIN) * scale
        )


class FilterInput(NamedTuple):
    observations: Floats
    """(rows, C), with NaN where one is missing."""
    restarts: Ints
    """(rows): the row of `starts` from which the filter restarts, or −1 to continue."""
    starts: Floats


class FilterRecord(NamedTuple):
    """The output of the filter, for the smoother and the fit. The first axis is the row."""

    states: Floats
    """(rows, D): the estimate from the observations up to and including the row."""
    covariances: Floats
    jacobians: Floats
    """(rows, D, D): the Jacobian of the next step, or 0 before a restart."""
    gains: Floats
    """(rows, C, D)."""
    innovations: Floats
    """(rows, C): each observation minus its prediction, or 0."""
    expected: Floats
    """(rows, C): the innovation's predicted variance, or infinity if it is missing."""
    variances: Floats
    """(rows, C): `expected` after any covariance inflation."""

    @classmethod
    def empty(cls, rows: int, channels: int, size: int) -> Self:
        shapes = (size,), (size, size), (size, size), (channels, size), *[(channels,)] * 3
        return cls(*(np.empty((rows, *shape)) for shape in shapes))

    def losses(self) -> Floats:
        """Return (rows, C): each observation's negative log-likelihood, or 0 if it is missing."""
        with np.errstate(invalid="ignore"):
            misfit = (STUDENT_DEGREES + 1) * np.log1p(
                self.innovations**2 / (STUDENT_DEGREES * self.expected)
            )
            return np.where(np.isinf(self.expected), 0, (np.log(self.expected) + misfit) / 2)


class FilterPass(NamedTuple):
    """All that a kernel needs for the filter's two steps, apart from the map."""

    given: FilterInput
    settings: FilterSettings
    record: FilterRecord
    parts: int
    steps: int
    """The rows in each part."""
    state: Floats
    covariance: Floats
    scratch: Floats
    """D, D² and 2 D² vectors. Lanes without a part repeat the last one."""


def run_filter(
    kernel: Callable[[FilterPass], None],
    given: FilterInput,
    settings: FilterSettings,
    states: Floats,
    covariances: Floats,
) -> FilterRecord:
    """Run an extended Kalman filter.

    Args:
        kernel: For each step, it calls `observe`, applies the map, and calls `propagate`.
        given: The observations. Their rows are split into one equal part for each row of `states`.
        settings: The covariances and the bounds.
        states: (at most 8, D): the predicted state of each part, which is updated in place.
        covariances: (at most 8, D, D): the covariances of `states`, which are updated in place.

    Example:
        record = run_filter(simulator.filter_kernel(loop), given, settings, states, covariances)
    """
    (rows, channels), (parts, size) = given.observations.shape, states.shape
    if rows % parts or parts > WIDTH or size != len(settings.model_error) or channels > size:
        raise ValueError(f"cannot filter {rows} rows of {channels} from states {states.shape}")
    record, owners = FilterRecord.empty(rows, channels, size), np.arange(WIDTH).clip(max=parts - 1)
    state, covariance, scratch = vectors(size), vectors(size**2), vectors(2 * size**2)
    state[:], covariance[:] = states[owners].T.ravel(), covariances[owners].T.ravel()
    kernel(FilterPass(given, settings, record, parts, rows // parts, state, covariance, scratch))
    states[:] = state.reshape(size, WIDTH).T[:parts]
    covariances[:] = covariance.reshape(size, size, WIDTH).T[:parts]
    record.jacobians[np.flatnonzero(given.restarts[1:] >= 0)] = 0
    return record


@helper
def _entry(matrix: Floats, size: int, i: int, j: int) -> Lanes:
    return load(matrix, (i * size + j) * WIDTH)


@helper
def _clipped(value: Lanes, settings: FilterSettings) -> Lanes:
    low, high = splat(settings.low), splat(settings.high)
    return if_below(value, low, low, if_below(high, value, high, value))


@helper
def _note(lanes: Floats, count: int, out: Floats, first: int, parts: int) -> None:
    """Write each part's `count` values to its share of `out`, from the flat index `first` on."""
    flat, share = out.flat, out.size // parts
    for part in range(parts):
        for index in range(count):
            flat[np.uint64(part * share + first + index)] = lanes[np.uint64(index * WIDTH + part)]


@helper
def _inflate(covariance: Floats, size: int, channel: int, excess: Lanes) -> None:
    """Add `excess` to a channel's variance, which gives the data more weight."""
    own, most = _entry(covariance, size, channel, channel), splat(_MAX_INFLATION - 1)
    growth = if_below(splat(0.0), excess, excess / own, splat(0.0))
    growth = if_below(most, growth, most, growth)
    for i in range(size):
        for j in range(size):
            entry = _entry(covariance, size, i, j) * (splat(1.0) + growth)
            if i == j:
                entry = entry + (excess - growth * own)
            store(covariance, (i * size + j) * WIDTH, entry)


@routine
def observe(own: FilterPass, step: int) -> None:
    """Correct the predicted states and their covariances by each part's row `step`."""
    given, settings, record, parts = own.given, own.settings, own.record, own.parts
    steps, state, covariance, scratch = own.steps, own.state, own.covariance, own.scratch
    size, channels = len(settings.model_error), len(settings.noise)
    zero, infinite = splat(0.0), splat(math.inf)
    for lane in range(WIDTH):
        start = given.restarts[min(lane, parts - 1) * steps + step]
        if start >= 0:
            for i in range(size):
                state[i * WIDTH + lane] = given.starts[start, i]
                for j in range(size):
                    covariance[(i * size + j) * WIDTH + lane] = settings.start_error[i, j]
    for channel in range(channels):
        at = step * channels + channel
        for lane in range(WIDTH):
            scratch[lane] = given.observations[min(lane, parts - 1) * steps + step, channel]
        seen = load(scratch, 0)
        innovation = if_below(seen, infinite, seen - load(state, channel * WIDTH), zero)
        variance = _entry(covariance, size, channel, channel) + splat(settings.noise[channel])
        variance = if_below(seen, infinite, variance, infinite)
        excess = innovation * innovation * splat(1 / _INNOVATION_LIMIT) - variance
        excess = if_below(zero, excess, excess, zero)
        if below(zero, excess):
            _inflate(covariance, size, channel, excess)
        noted = innovation, variance, variance + excess
        for index, out in enumerate((record.innovations, record.expected, record.variances)):
            store(scratch, 0, noted[index])
            _note(scratch, 1, out, at, parts)
        variance = variance + excess
        for i in range(size):
            gain = _entry(covariance, size, i, channel) / variance
            store(scratch, i * WIDTH, gain)
            store(state, i * WIDTH, fma(gain, innovation, load(state, i * WIDTH)))
        _note(scratch, size, record.gains, at * size, parts)
        variance = if_below(variance, infinite, variance, zero)
        for i in range(size):
            for j in range(size):
                known = load(scratch, i * WIDTH) * load(scratch, j * WIDTH) * variance
                store(covariance, (i * size + j) * WIDTH, _entry(covariance, size, i, j) - known)
    for i in range(size):
        store(state, i * WIDTH, _clipped(load(state, i * WIDTH), settings))
    _note(state, size, record.states, step * size, parts)
    _note(covariance, size**2, record.covariances, step * size**2, parts)


@routine
def propagate(own: FilterPass, step: int, mapped: Floats) -> None:
    """Move to the next row, with P ← J P Jᵀ + Q.

    `mapped[0]` begins with the images of the states, and `mapped[1 + k]` with their derivatives by
    component k.
    """
    settings, state, covariance, jacobian = own.settings, own.state, own.covariance, own.scratch
    size, largest = len(settings.model_error), splat(0.0)
    product = jacobian[size**2 * WIDTH :]
    for i in range(size):
        store(state, i * WIDTH, _clipped(load(mapped, i * WIDTH), settings))
        for k in range(size):
            store(jacobian, (i * size + k) * WIDTH, load(mapped[1 + k], i * WIDTH))
        for j in range(size):
            total = splat(0.0)
            for k in range(size):
                total = fma(_entry(jacobian, size, i, k), _entry(covariance, size, k, j), total)
            store(product, (i * size + j) * WIDTH, total)
    for i in range(size):
        for j in range(i + 1):
            total = splat(settings.model_error[i, j])
            for k in range(size):
                total = fma(_entry(product, size, i, k), _entry(jacobian, size, j, k), total)
            store(covariance, (i * size + j) * WIDTH, total)
            store(covariance, (j * size + i) * WIDTH, total)
        largest = if_below(largest, total, total, largest)
    most = splat((_MAX_SPREAD * (settings.high - settings.low)) ** 2)
    if below(most, largest):
        # The Jacobian is scaled too, so that later recursions over the record stay bounded.
        share = if_below(most, largest, most / largest, splat(1.0))
        floor = if_below(most, largest, most / splat(10.0), splat(0.0))
        for i in range(size):
            for j in range(size):
                at, entry = (i * size + j) * WIDTH, _entry(covariance, size, i, j) * share
                store(covariance, at, entry + floor if i == j else entry)
                store(jacobian, at, load(jacobian, at) * root(share))
    _note(jacobian, size**2, own.record.jacobians, step * size**2, own.parts)
