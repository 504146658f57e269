"""Maps whose features are trigonometric polynomials of the inputs, with whole orders.

With the readout folded into the coefficients, a closed-loop step costs the same for any number of
features.
"""

import numpy as np

from qrchub_core.arrays import Floats, Ints
from qrchub_core.numerics import cores
from qrchub_core.numerics.centred_basis import basis, set_waves, wave_at
from qrchub_core.numerics.jit import helper, kernel
from qrchub_core.numerics.lanes import WIDTH, fma, load, splat, store, vectors
from qrchub_core.numerics.memo import digest
from qrchub_core.numerics.reservoir_map import LoopMap, ReservoirMap

_CACHED_FLOATS, _MIN_ROWS = 2**17, 64
_TASK_PRODUCTS = 2**24


class TrigonometricMap(ReservoirMap):
    """The features b(u) T of one member. It ignores the constants that it is given.

    Args:
        widths: (D), the odd number of basis functions of each input.
        table: (Π widths, N), the coefficients T of the centred basis.

    Example:
        TrigonometricMap(widths, centred_coefficients(values, widths)).outputs(inputs, constants)
    """

    def __init__(self, widths: Ints, table: Floats) -> None:
        super().__init__(table.shape[1], 0)
        self.widths, self.table = widths, table
        self._rows = max(_MIN_ROWS, _CACHED_FLOATS // len(table))
        self.scratch_bytes = 16 * len(table) * self._rows

    def outputs(self, points: Floats, constants: Floats) -> Floats:
        return self._values(points, derived=-1)

    def tangents(self, points: Floats, constants: Floats, directions: Floats) -> Floats:
        return directions @ self._slopes(points)

    def readout_slopes(self, inputs: Floats, constants: Floats, weights: Floats) -> Floats:
        return self.with_readout(constants, weights)._slopes(inputs).mT

    def with_readout(self, constants: Floats, weights: Floats) -> "TrigonometricMap":
        folded = TrigonometricMap(self.widths, fold(self.table, weights))
        folded.key = folded.key, digest(folded.table)
        return folded

    def _slopes(self, points: Floats) -> Floats:
        return np.stack([self._values(points, each) for each in range(points.shape[1])], axis=1)

    def _values(self, points: Floats, derived: int) -> Floats:
        out = np.empty((len(points), self.features))
        for rows in cores.spans(len(points), self._rows):
            np.matmul(basis(self.widths, points[rows], derived), self.table, out=out[rows])
        return out


def fold(table: Floats, weights: Floats) -> Floats:
    """Return the coefficients (Π widths, outputs) of a readout of the features."""
    folded, constant = table @ np.ascontiguousarray(weights), len(table) // 2
    # Large weights nearly cancel in the constant term, whose rounding error would be a bias.
    folded[constant] = table[constant].astype(np.longdouble) @ weights.astype(np.longdouble)
    return folded


def iterate(widths: Ints, loop: LoopMap, states: Floats, members: Ints, out: Floats) -> None:
    """Run `ReservoirMap.closed_loop` for readouts, (members, Π widths, D), of the basis itself."""
    weights, bias = np.array(loop.weights.mT, order="C"), np.array(loop.bias, order="C")
    owners = np.array(members, np.int64)

    def run(rows: slice) -> None:
        points, path = np.array(states[rows], order="C"), np.ascontiguousarray(out[rows])
        _iterate(widths, weights, bias, loop.leak, owners[rows], loop.known, points, path)
        states[rows], out[rows] = points, path

    groups = 1 + _TASK_PRODUCTS // (weights[0].size * (1 + out.shape[1]))
    cores.each(run, cores.spans(len(states), WIDTH * groups))


@helper
def _step(
    widths: Ints, readouts: Floats, leak: float, point: Floats, waves: Floats, products: Floats
) -> None:
    """Advance eight orbits. Each output's part of `readouts` holds its weights, then its bias."""
    set_waves(widths, point, waves)
    store(products, 0, splat(1.0))
    # The last angle stays out of the products, which makes them several times fewer.
    size, last = 1, len(widths) - 1
    for index in range(last):
        for old in range(size - 1, -1, -1):
            value = load(products, old * WIDTH)
            for order in range(widths[index]):
                product = value * wave_at(waves, index, order)[0]
                store(products, (old * widths[index] + order) * WIDTH, product)
        size *= widths[index]
    at = 0
    for index in range(len(widths)):
        total = splat(0.0)
        for place in range(size):
            inner = splat(0.0)
            for order in range(widths[last]):
                inner = fma(load(readouts, at), wave_at(waves, last, order)[0], inner)
                at += WIDTH
            total = fma(inner, load(products, place * WIDTH), total)
        kept = splat(1 - leak) * load(point, index * WIDTH)
        store(point, index * WIDTH, fma(splat(leak), total + load(readouts, at), kept))
        at += WIDTH


@kernel
def _iterate(
    widths: Ints,
    weights: Floats,
    bias: Floats,
    leak: float,
    owners: Ints,
    known: Ints,
    states: Floats,
    out: Floats,
) -> None:
    size, count = weights.shape[1], weights.shape[2]
    readouts, products = vectors(size * (count + 1)), vectors(count)
    point, waves = vectors(size), vectors(size * 2 * count).reshape(size, 2 * count * WIDTH)
    for first in range(0, len(states), WIDTH):
        lanes = min(WIDTH, len(states) - first)
        for lane in range(WIDTH):
            orbit = first + min(lane, lanes - 1)
            owner = owners[orbit]
            for index in range(size):
                point[index * WIDTH + lane] = states[orbit, index]
                if not first or owner != owners[first - WIDTH + lane]:
                    at = index * (count + 1) * WIDTH + lane
                    for place in range(count):
                        readouts[at + place * WIDTH] = weights[owner, index, place]
                    readouts[at + count * WIDTH] = bias[owner, index]
        for step in range(out.shape[1]):
            for lane in range(lanes):
                for place in range(len(known)):
                    point[known[place] * WIDTH + lane] = out[first + lane, step, known[place]]
                for index in range(out.shape[2]):
                    out[first + lane, step, index] = point[index * WIDTH + lane]
            _step(widths, readouts, leak, point, waves, products)
        for lane in range(lanes):
            for index in range(size):
                states[first + lane, index] = point[index * WIDTH + lane]
