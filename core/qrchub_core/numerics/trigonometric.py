"""Trigonometric polynomials of several angles, in the real basis cas ku = cos ku + sin ku.

An angle with `width` basis functions has the orders k from −(width − 1) / 2 to (width − 1) / 2. A
width of 2 gives the half angles of a qubit's amplitudes. The last angle's order changes fastest.
"""

from collections.abc import Sequence
from itertools import accumulate, repeat

import numpy as np

from qrchub_core.arrays import Floats, Ints
from qrchub_core.numerics.jit import helper, routine
from qrchub_core.numerics.lane_math import cos_sin_up_to_sign
from qrchub_core.numerics.lanes import WIDTH, Lanes, load, splat, store


def orders(width: int) -> Floats:
    return np.arange(width, dtype=np.float64) - (width - 1) / 2


def cas(angles: Floats, width: int) -> Floats:
    """Return (angles, width): the basis functions of one angle."""
    phases = angles[:, None] * orders(width)
    return np.cos(phases) + np.sin(phases)


def basis(widths: Ints, angles: Floats, derived: int = -1) -> Floats:
    """Return (rows, Π widths): the basis for odd widths, or its derivative by angle `derived`."""
    total = np.ones((1, len(angles)))
    for index, width in enumerate(widths):
        wave, turn = np.ones((width, len(angles))), np.exp(1j * angles[:, index])
        for order, power in enumerate(accumulate(repeat(turn, width // 2), np.multiply), 1):
            wave[width // 2 + order] = power.real + power.imag
            wave[width // 2 - order] = power.real - power.imag
        if index == derived:  # The derivative of cas(k u) is k cas(−k u).
            wave = orders(width)[:, None] * wave[::-1]
        total = (total[:, None] * wave).reshape(-1, len(angles))
    return total.T


def nodes(widths: Sequence[int] | Ints) -> Floats:
    """Return (Π widths, angles): the points whose values determine a polynomial."""
    sizes = np.array(widths, np.int64)
    # An axis for each angle could exceed NumPy's 64, since any number may have a width of 1.
    places = np.arange(sizes.prod())[:, None] // (sizes.prod() // sizes.cumprod()) % sizes
    return np.ascontiguousarray(2 * np.pi * (places - (sizes - 1) / 2) / sizes)


def coefficients(values: Floats, widths: Sequence[int] | Ints) -> Floats:
    """Return the coefficients (Π widths, columns) for values at the `nodes` (Hartley transform)."""
    varying = [width for width in widths if width > 1]
    table = values.reshape(*varying, -1)
    for axis, width in enumerate(varying):
        transform = cas(nodes([width])[:, 0], width) / width
        table = np.moveaxis(np.tensordot(transform, table, (0, axis)), 0, axis)
    return np.ascontiguousarray(table).reshape(len(values), -1)


@helper
def set_basis(widths: Ints, angles: Floats, derived: int, wave: Floats, basis: Floats) -> None:
    """Fill `basis` with the basis functions, or their derivatives by the angle `derived` if ≥ 0.

    `wave` is scratch space for the largest width.
    """
    basis[0], size = 1.0, 1
    for index in range(len(widths)):
        width = widths[index]
        for low in range((width + 1) // 2):
            order = (width - 1) / 2 - low
            cosine, sine = np.cos(order * angles[index]), np.sin(order * angles[index])
            if index == derived:
                cosine, sine = -order * sine, order * cosine
            wave[width - 1 - low], wave[low] = cosine + sine, cosine - sine
        # Backwards, so that the Kronecker product can grow in place.
        for old in range(size - 1, -1, -1):
            value = basis[old]
            for position in range(width):
                basis[old * width + position] = value * wave[position]
        size *= width


@routine
def set_waves(widths: Ints, angles: Floats, waves: Floats) -> None:
    """Store each angle's basis functions in a row of `waves`, each followed by its derivative."""
    for index in range(len(widths)):
        half_cos, half_sin = cos_sin_up_to_sign(splat(0.5) * load(angles, index * WIDTH))
        turn_cos = (half_cos - half_sin) * (half_cos + half_sin)
        turn_sin = splat(2.0) * half_cos * half_sin
        cos, sin, middle, wave = splat(1.0), splat(0.0), widths[index] // 2, waves[index]
        for order in range(middle + 1):
            above, below = 2 * WIDTH * (middle + order), 2 * WIDTH * (middle - order)
            store(wave, above, cos + sin)
            store(wave, above + WIDTH, splat(1.0 * order) * (cos - sin))
            store(wave, below, cos - sin)
            store(wave, below + WIDTH, splat(-1.0 * order) * (cos + sin))
            cos, sin = cos * turn_cos - sin * turn_sin, sin * turn_cos + cos * turn_sin


@helper
def wave_at(waves: Floats, index: int, order: int) -> tuple[Lanes, Lanes]:
    at = index * waves.shape[1] + 2 * WIDTH * order
    return load(waves, at), load(waves, at + WIDTH)
