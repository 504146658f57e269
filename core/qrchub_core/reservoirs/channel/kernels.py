"""The loops of a channel that is a trigonometric polynomial in a few angles.

A density matrix has M real coordinates c. The first is always 1, and the other M − 1 are the
*memory*. With the P basis functions ψ of the angles, every output of a step is linear in ψ ⊗ c.

A unitary step is cheaper by its Kraus operators. Its m × m matrix σ is then held as the real matrix
R = Re σ + Im σ, in which the trace replaces R[0, 0]. For K = P + iQ, the R of K σ K† is
[P Q] [[R, −Rᵀ], [Rᵀ, R]] [P Q]ᵀ, which takes two real matrix products.
"""

import math
from typing import NamedTuple

import numpy as np

from qrchub_core.analysis.lyapunov import orthonormalise
from qrchub_core.arrays import Floats, Ints
from qrchub_core.numerics.jit import helper, kernel, routine
from qrchub_core.numerics.lanes import WIDTH, vectors
from qrchub_core.numerics.small_products import transposed_product
from qrchub_core.numerics.trigonometric import set_basis
from qrchub_core.reservoirs.compiled_map import MemberLoop, begin_step, feed_back

_BLOCK_FLOATS = 2**15
_BLOCK_ROWS = 64


class AngleMap(NamedTuple):
    """How a step's angles follow from its inputs."""

    widths: Ints
    """The number of basis functions of each angle."""
    terms: Ints
    """(terms, 3): the angle that each term adds to, and its two inputs. −1 stands for 1."""
    coefficients: Floats
    populations: bool
    """Whether each sum s is clipped to [0, 1] and gives the angle with sin²(θ/2) = s."""


class Channel(NamedTuple):
    """One member's step. One of the two arrays has no rows."""

    transfer: Floats
    """(M − 1, P·M): the next memory."""
    kraus: Floats
    """(2^angles, 2m · operators · m): the matrices [P Q]ᵀ, by basis function of half angles."""


@helper
def _set_angles(
    angle_map: AngleMap, point: Floats, direction: Floats, angles: Floats, rates: Floats
) -> None:
    """Compute the angles at a point, and their derivatives along a direction."""
    for index in range(len(angles)):
        angles[index] = rates[index] = 0.0
    for term in range(len(angle_map.terms)):
        value, rate = angle_map.coefficients[term], 0.0
        for factor in range(1, 3):
            at = angle_map.terms[term, factor]
            if at >= 0:
                rate = rate * point[at] + value * direction[at]
                value *= point[at]
        angles[angle_map.terms[term, 0]] += value
        rates[angle_map.terms[term, 0]] += rate
    for index in range(len(angles) * angle_map.populations):
        share = min(max(angles[index], 0.0), 1.0)
        up, down = math.sqrt(share), math.sqrt(1 - share)
        angles[index] = 2 * math.atan2(up, down)
        rates[index] = rates[index] / (up * down) if up * down else 0.0


@routine
def _set_slopes(
    widths: Ints, angles: Floats, rates: Floats, wave: Floats, spare: Floats, out: Floats
) -> None:
    """Compute how the basis functions change with these rates of the angles."""
    for index in range(len(out)):
        out[index] = 0.0
    for angle in range(len(angles)):
        if rates[angle]:
            set_basis(widths, angles, angle, wave, spare)
            for index in range(len(out)):
                out[index] += rates[angle] * spare[index]


@routine
def _set_product(first: float, memory: Floats, basis: Floats, keep: float, out: Floats) -> None:
    """Set `out` to basis ⊗ (first, memory), and add its old values if `keep`."""
    size = len(memory) + 1
    for order in range(len(basis)):
        part, factor = out[order * size : (order + 1) * size], basis[order]
        part[0] = factor * first + (part[0] if keep else 0.0)
        part = part[1:]
        for index in range(len(memory)):
            part[index] = factor * memory[index] + (part[index] if keep else 0.0)


@helper
def _copy(source: Floats, target: Floats) -> None:
    for index in range(len(target)):
        target[index] = source[index]


@routine
def _combine(factors: Floats, rows: Floats, out: Floats) -> None:
    for row in range(len(rows)):
        factor, values = factors[row], rows[row]
        for index in range(len(out)):
            out[index] = factor * values[index] + (out[index] if row else 0.0)


@routine
def _set_blocks(trace: float, memory: Floats, matrix: Floats, out: Floats) -> None:
    """Set `out` to [[R, −Rᵀ], [Rᵀ, R]]. `matrix` gets R, flattened."""
    size = len(out) // 2
    _copy(memory, matrix[1:])
    for row in range(1, size):
        trace -= matrix[row * (size + 1)]
    matrix[0] = trace
    for row in range(size):
        own, upper, lower = matrix[row * size :], out[row], out[size + row]
        _copy(own, upper[:size])
        _copy(own, lower[size:])
        mirrored, negated = matrix[row::size], upper[size:]
        for column in range(size):
            lower[column], negated[column] = mirrored[column], -mirrored[column]


@kernel
def _aligned(length: int) -> Floats:
    return vectors(length // WIDTH + 1)[:length]


@kernel
def _sandwich(left: Floats, blocks: Floats, right: Floats, spare: Floats, out: Floats) -> None:
    """Set `out`, flattened, to the sum over the operators of left · blocks · rightᵀ."""
    size = len(blocks) // 2
    wide, tall = (2 * size, len(left) // (2 * size)), (len(left) // size, size)
    transposed_product(blocks, left.reshape(wide), spare.reshape(wide))
    transposed_product(spare.reshape(tall), right.reshape(tall), out.reshape((size, size)))


@kernel
def iterate(
    points: Floats,
    angle_map: AngleMap,
    channel: Channel,
    loop: MemberLoop,
    forced: Floats,
    out: Floats,
) -> None:
    """Advance points (orbits, D + M − 1), and record them in `out` before each step.

    `loop.readout` is (D, P·M). In an open loop it has no rows, and `forced` gives the inputs.
    """
    widths = angle_map.widths
    first = points.shape[1] + 1 - channel.transfer.shape[1] // widths.prod()
    angles, rates, wave = np.empty(len(widths)), np.empty(len(widths)), np.empty(widths.max())
    basis, product = np.empty(widths.prod()), np.empty(channel.transfer.shape[1])
    halves, amplitudes = np.full(len(widths), 2), np.empty(len(channel.kraus))
    size = int(math.sqrt(points.shape[1] - first + 1.5)) if len(amplitudes) else 0
    length = channel.kraus.shape[1]
    operators, spare = _aligned(length), _aligned(length)
    blocks, matrix = np.empty((2 * size, 2 * size)), _aligned(size * size)
    for orbit in range(len(points)):
        point = points[orbit]
        memory = point[first:]
        for step in range(out.shape[1]):
            begin_step(point, forced, loop.known, out[orbit], step)
            _set_angles(angle_map, point, point, angles, rates)
            if len(loop.readout) or len(channel.transfer):
                set_basis(widths, angles, -1, wave, basis)
                _set_product(1.0, memory, basis, 0.0, product)
                feed_back(point, product, loop)
            if len(channel.transfer):
                np.dot(channel.transfer, product, memory)
            elif size:
                set_basis(halves, angles, -1, wave, amplitudes)
                _combine(amplitudes, channel.kraus, operators)
                _set_blocks(1.0, memory, matrix, blocks)
                _sandwich(operators, blocks, operators, spare, matrix)
                _copy(matrix[1:], memory)


@kernel
def read(points: Floats, angle_map: AngleMap, table: Floats, out: Floats) -> None:
    """Compute the features (rows, N) of points, by matrix products with a table (M, P·N)."""
    widths, size = angle_map.widths, len(table)
    angles, rates, wave = np.empty(len(widths)), np.empty(len(widths)), np.empty(widths.max())
    block = min(len(points), max(_BLOCK_ROWS, _BLOCK_FLOATS // max(size, table.shape[1])))
    states, basis = np.ones((block, size)), np.empty(widths.prod())
    products = np.empty((block, len(basis), out.shape[1]))
    for start in range(0, len(points), block):
        rows = min(block, len(points) - start)
        for row in range(rows):
            _copy(points[start + row, points.shape[1] - size + 1 :], states[row, 1:])
        np.dot(states[:rows], table, products[:rows].reshape((rows, table.shape[1])))
        for row in range(rows):
            point, values = points[start + row], out[start + row]
            _set_angles(angle_map, point, point, angles, rates)
            set_basis(widths, angles, -1, wave, basis)
            _combine(basis, products[row], values)


@kernel
def tangents(
    point: Floats,
    angle_map: AngleMap,
    channel: Channel,
    readout: Floats,
    directions: Floats,
    out: Floats,
) -> None:
    """Fill `out`, (k, outputs + M − 1), with the changes of a readout and of the next memory."""
    widths, count = angle_map.widths, len(readout)
    first = len(point) - (out.shape[1] - count)
    angles, rates, wave = np.empty(len(widths)), np.empty(len(widths)), np.empty(widths.max())
    bases, product = np.empty((3, widths.prod())), np.empty(channel.transfer.shape[1])
    halves, amplitudes = np.full(len(widths), 2), np.empty((2, len(channel.kraus)))
    size = int(math.sqrt(len(point) - first + 1.5)) if len(channel.kraus) else 0
    length = channel.kraus.shape[1]
    operators, moved, spare = _aligned(length), _aligned(length), _aligned(length)
    blocks, matrix = np.empty((2, 2 * size, 2 * size)), _aligned(size * size)
    _set_angles(angle_map, point, point, angles, rates)
    set_basis(widths, angles, -1, wave, bases[0])
    if size:
        set_basis(halves, angles, -1, wave, amplitudes[0])
        _combine(amplitudes[0], channel.kraus, operators)
        _set_blocks(1.0, point[first:], matrix, blocks[0])
    for k in range(len(directions)):
        change, image = directions[k, first:], out[k, count:]
        _set_angles(angle_map, point, directions[k], angles, rates)
        _set_slopes(widths, angles, rates, wave, bases[2], bases[1])
        _set_product(0.0, change, bases[0], 0.0, product)
        _set_product(1.0, point[first:], bases[1], 1.0, product)
        if count:
            np.dot(readout, product, out[k, :count])
        if len(channel.transfer):
            np.dot(channel.transfer, product, image)
        elif size:
            _set_blocks(0.0, change, matrix, blocks[1])
            _sandwich(operators, blocks[1], operators, spare, matrix)
            _copy(matrix[1:], image)
            if rates.any():
                _set_slopes(halves, angles, rates, wave, bases[2], amplitudes[1])
                _combine(amplitudes[1], channel.kraus, moved)
                for left, right in ((moved, operators), (operators, moved)):
                    _sandwich(left, blocks[0], right, spare, matrix)
                    for index in range(len(image)):
                        image[index] += matrix[index + 1]


@kernel
def follow(
    points: Floats,
    angle_map: AngleMap,
    channel: Channel,
    loop: MemberLoop,
    basis: Floats,
    record: tuple[Floats, Floats, Floats],
) -> None:
    """Propagate tangent vectors along points, with a QR step after each.

    `basis` is (1, k, D + M − 1), or (1, k, M − 1) if the loop has no readout. `record` holds the
    growth (steps, k), the vectors' first D components (steps, k, D) and R (steps, k, k).
    """
    growth, frames, triangles = record
    count, closed = basis.shape[1], len(loop.readout)
    directions, images = np.zeros((count, points.shape[1])), np.empty(basis.shape)
    for step in range(len(points)):
        for k in range(count):
            _copy(basis[0, k], directions[k, points.shape[1] - basis.shape[2] :])
            _copy(directions[k], frames[step, k])
        tangents(points[step], angle_map, channel, loop.readout, directions, images[0])
        for k in range(count):
            for index in range(closed):
                kept = (1 - loop.leak) * basis[0, k, index]
                images[0, k, index] = kept + loop.leak * images[0, k, index]
        orthonormalise(images, basis, triangles[step : step + 1], growth[step : step + 1])
