"""The base class of reservoir maps that compute one row at a time in Numba kernels."""

from collections.abc import Callable, Hashable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from qrchub_core.arrays import Floats, Ints
from qrchub_core.numerics import cores
from qrchub_core.numerics.jit import helper
from qrchub_core.numerics.lanes import dot
from qrchub_core.numerics.loop_step import read_known
from qrchub_core.numerics.reservoir_map import LoopMap, ReservoirMap, drive_by_loop, member_slices

_PIECE_WORK = 2**21
_NO_ROWS = np.empty((1, 0))
Links = NDArray[np.uint32]


class Kernels(NamedTuple):
    """A family's kernels. Each first takes the points, the constants and a table of indices."""

    outputs: Callable[..., None]
    tangents: Callable[..., None]
    iterate: Callable[..., None]


class MemberLoop(NamedTuple):
    leak: float
    readout: Floats
    """(D, N). It has no rows in an open loop."""
    bias: Floats
    known: Ints = np.empty(0, np.int64)


class CompiledMap(ReservoirMap):
    def __init__(
        self, kernels: Kernels, links: Ints, features: int, state_size: int, *settings: Hashable
    ) -> None:
        super().__init__(features, state_size, *settings)
        self._kernels, self._links = kernels, np.array(links, np.uint32, order="C")

    def outputs(self, inputs: Floats, constants: Floats) -> Floats:
        out = np.empty((len(inputs), self.features))
        self._kernels.outputs(c_array(inputs), c_array(np.atleast_2d(constants)), self._links, out)
        return out

    def tangents(self, inputs: Floats, constants: Floats, directions: Floats) -> Floats:
        out = np.empty((len(inputs), directions.shape[1], self.features))
        sets = c_array(np.atleast_2d(constants))
        self._kernels.tangents(c_array(inputs), sets, self._links, c_array(directions), out)
        return out

    def drive(self, inputs: Floats, constants: Floats, leak: float, state: Floats) -> Floats:
        def iterate(point: Floats, before: Floats) -> None:
            loop = MemberLoop(leak, np.empty((0, self.features)), np.empty(0))
            forced = c_array(inputs)
            self._kernels.iterate(point, c_array(constants), self._links, loop, forced, before)

        return drive_by_loop(inputs, state, iterate)

    def closed_loop(self, loop: LoopMap, states: Floats, members: Ints, out: Floats) -> None:
        def run(rows: slice) -> None:
            for own in member_slices(members, rows):
                member, points = members[own.start], c_array(states[own])
                weights, bias = c_array(loop.weights[member].T), c_array(loop.bias[member])
                step = MemberLoop(loop.leak, weights, bias, loop.known)
                rest = self._links, step, _NO_ROWS, out[own]
                self._kernels.iterate(points, c_array(loop.constants[member]), *rest)
                states[own] = points

        work = loop.weights[0].size * max(1, out.shape[1])
        cores.each(run, cores.spans(len(states), max(1, _PIECE_WORK // work)))


def c_array(values: Floats) -> Floats:
    """Copy to float64 in C order, the only layout that the kernels are compiled for."""
    return np.array(values, np.float64, order="C")


@helper
def begin_step(point: Floats, forced: Floats, known: Ints, out: Floats, step: int) -> None:
    """Put the step's given inputs into the point. Then record the point in `out`."""
    read_known(point, known, out[step])
    for index in range(forced.shape[1]):
        point[index] = forced[step, index]
    for index in range(out.shape[1]):
        out[step, index] = point[index]


@helper
def feed_back(point: Floats, features: Floats, loop: MemberLoop) -> None:
    """Update the prediction: û ← (1 − ε) û + ε (Wᵀp + b)."""
    for index in range(len(loop.readout)):
        output = dot(loop.readout[index], features) + loop.bias[index]
        point[index] = (1 - loop.leak) * point[index] + loop.leak * output
