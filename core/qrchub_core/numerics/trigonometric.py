"""Trigonometric polynomials of several angles, in the real basis cas ku = cos ku + sin ku.

An angle with `width` basis functions has the orders k from −(width − 1) / 2 to (width − 1) / 2. A
width of 2 gives the half angles of a qubit's amplitudes. The last angle's order changes fastest.
"""

from collections.abc import Callable, Sequence

import numpy as np

from qrchub_core.arrays import Floats, Ints
from qrchub_core.numerics.jit import helper


def orders(width: int) -> Floats:
    return np.arange(width, dtype=np.float64) - (width - 1) / 2


def cas(angles: Floats, width: int) -> Floats:
    """Return (angles, width): the basis functions of one angle."""
    phases = angles[:, None] * orders(width)
    return np.cos(phases) + np.sin(phases)


def nodes(widths: Sequence[int] | Ints) -> Floats:
    """Return (Π widths, angles): the points whose values determine a polynomial."""
    sizes = np.array(widths, np.int64)
    # An axis for each angle could exceed NumPy's 64, since any number may have a width of 1.
    places = np.arange(sizes.prod())[:, None] // (sizes.prod() // sizes.cumprod()) % sizes
    return np.ascontiguousarray(2 * np.pi * (places - (sizes - 1) / 2) / sizes)


def coefficients(
    values: Floats, widths: Sequence[int] | Ints, waves: Callable[[Floats, int], Floats] = cas
) -> Floats:
    """Return the coefficients (Π widths, columns) of the `waves`, for values at the `nodes`."""
    varying = [width for width in widths if width > 1]
    table = values.reshape(*varying, -1)
    for axis, width in enumerate(varying):
        transform = np.linalg.inv(waves(nodes([width])[:, 0], width)).T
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
