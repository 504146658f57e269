"""The classical reservoirs' Numba kernels.

`links` is a table of indices. In an echo state network it is (links, N), each unit's sources. For
monomials it is (N, 2): a lower monomial, counted from 1, and the input that multiplies it.
"""

import math

import numpy as np
from numpy.typing import NDArray

from qrchub_core.arrays import Floats
from qrchub_core.compiled.jit import helper, kernel, routine
from qrchub_core.compiled.lanes import dot

Links = NDArray[np.uint32]

_SATURATED = 20.0
_DOUBLINGS = 5
_SINH = tuple(1 / math.factorial(2 * k + 1) for k in range(8, -1, -1))
_COSH = tuple(1 / math.factorial(2 * k) for k in range(8, -1, -1))


@helper
def _tanh(x: float) -> float:
    """Unlike the C library's, it runs on vectors: a series for x / 32, then doubling."""
    x = (_SATURATED if x > _SATURATED else -_SATURATED if x < -_SATURATED else x) / 2**_DOUBLINGS
    sinh = cosh = 0.0
    for power in range(len(_SINH)):
        sinh, cosh = sinh * (x * x) + _SINH[power], cosh * (x * x) + _COSH[power]
    sinh *= x
    for _ in range(_DOUBLINGS):
        sinh, cosh = 2 * sinh * cosh, cosh * cosh + sinh * sinh
    return float(sinh / cosh)


@routine
def _weighted_sums(value: Floats, constants: Floats, links: Links, out: Floats) -> None:
    """A u + g W r for a value (u, r)."""
    units = len(out)
    inputs = len(value) - units
    for unit in range(units):
        out[unit] = 0
    for index in range(inputs):
        weights, factor = constants[(1 + index) * units :], value[index]
        for unit in range(units):
            out[unit] += weights[unit] * factor
    state = value[inputs:]
    for link in range(len(links)):
        weights = constants[(1 + inputs + link) * units :]
        for unit in range(units):
            out[unit] += weights[unit] * state[links[link, unit]]


@routine
def _expand(value: Floats, constants: Floats, links: Links, out: Floats) -> None:
    """The features of one row. Only a network has constants."""
    if len(constants):
        _weighted_sums(value, constants, links, out)
        for unit in range(len(out)):
            out[unit] = _tanh(out[unit] + constants[unit])
        return
    for index in range(len(out)):
        lower = links[index, 0]
        # About the middle of the usual range, the powers differ most from each other.
        out[index] = (out[lower - 1] if lower else 1.0) * (value[links[index, 1]] - 0.5)


@kernel
def features(inputs: Floats, constants: Floats, links: Links, out: Floats) -> None:
    for row in range(len(out)):
        _expand(inputs[row], constants[min(row, len(constants) - 1)], links, out[row])


@kernel
def tangents(
    inputs: Floats, constants: Floats, links: Links, directions: Floats, out: Floats
) -> None:
    """Fill `out`, (rows, k, N), with the features' changes along directions (rows or 1, k, …)."""
    plain = np.empty(out.shape[2])
    for row in range(len(out)):
        own = constants[min(row, len(constants) - 1)]
        _expand(inputs[row], own, links, plain)
        for k in range(out.shape[1]):
            direction, change = directions[min(row, len(directions) - 1), k], out[row, k]
            if len(own):
                _weighted_sums(direction, own, links, change)
                for unit in range(len(change)):
                    change[unit] *= 1 - plain[unit] ** 2
                continue
            for index in range(len(change)):
                lower, last = links[index, 0], links[index, 1]
                change[index] = direction[last]
                if lower:
                    moved = plain[lower - 1] * direction[last]
                    change[index] = change[lower - 1] * (inputs[row, last] - 0.5) + moved


@kernel
def iterate(
    points: Floats,
    constants: Floats,
    links: Links,
    leak: float,
    readout: Floats,
    bias: Floats,
    forced: Floats,
    out: Floats,
) -> None:
    """Advance one member's `points` in place, as the simulator's `iterate` does.

    `readout` is (D, N), and has no rows in an open loop.
    """
    expanded = np.empty(readout.shape[1])
    size = len(readout) + forced.shape[1]
    for orbit in range(len(points)):
        point = points[orbit]
        state = point[size:]
        for step in range(out.shape[1]):
            for index in range(forced.shape[1]):
                point[index] = forced[step, index]
            for index in range(out.shape[2]):
                out[orbit, step, index] = point[index]
            _expand(point, constants, links, expanded)
            for index in range(len(readout)):
                output = dot(readout[index], expanded) + bias[index]
                point[index] = (1 - leak) * point[index] + leak * output
            for unit in range(len(state)):
                state[unit] = (1 - leak) * state[unit] + leak * expanded[unit]
