"""The trigonometric basis 1 and cas k(u − ½) − 1, for the whole orders k ≠ 0.

Narrow input ranges are centred on ½. There these functions are small and keep their relative
accuracy, whereas the variation of cas ku would drown in rounding errors. They are ordered as in
`trigonometric.py`.
"""

import numpy as np

from qrchub_core.arrays import Floats, Ints
from qrchub_core.numerics.jit import helper, routine
from qrchub_core.numerics.lane_math import cos_sin_up_to_sign
from qrchub_core.numerics.lanes import WIDTH, Lanes, load, splat, store
from qrchub_core.numerics.trigonometric import coefficients, orders

_CENTRE = 0.5


def centred_waves(angles: Floats, width: int) -> Floats:
    """Return (angles, width): the basis functions of one angle."""
    waves, middle = np.ones((width, len(angles))), width // 2
    for order in range(1, middle + 1):
        half = (angles - _CENTRE) * (order / 2)
        sin, cos = np.sin(half), np.cos(half)
        waves[middle + order], waves[middle - order] = 2 * sin * (cos - sin), -2 * sin * (cos + sin)
    return waves.T


def centred_coefficients(values: Floats, widths: Ints) -> Floats:
    """Return the coefficients (Π widths, columns) for values at the `nodes`."""
    return coefficients(values, widths, centred_waves)


def basis(widths: Ints, angles: Floats, derived: int = -1) -> Floats:
    """Return (rows, Π widths): the basis functions, or their derivatives by the angle `derived`."""
    total = np.ones((1, len(angles)))
    for index, width in enumerate(widths):
        waves = centred_waves(angles[:, index], width).T
        if index == derived:  # The derivative of cas(k u) is k cas(−k u).
            waves = orders(width)[:, None] * (waves[::-1] + 1)
        total = (total[:, None] * waves).reshape(len(total) * width, len(angles))
    return total.T


@routine
def set_waves(widths: Ints, angles: Floats, waves: Floats) -> None:
    """Store each angle's basis functions in a row of `waves`, each followed by its derivative."""
    one = splat(1.0)
    for index in range(len(widths)):
        half = splat(0.5) * (load(angles, index * WIDTH) - splat(_CENTRE))
        half_cos, half_sin = cos_sin_up_to_sign(half)
        # The versine 1 − cos stands in for the cosine.
        turn_sin, turn_versine = splat(2.0) * half_sin * half_cos, splat(2.0) * half_sin * half_sin
        sin, versine, middle, wave = turn_sin, turn_versine, widths[index] // 2, waves[index]
        store(wave, 2 * WIDTH * middle, one)
        store(wave, 2 * WIDTH * middle + WIDTH, splat(0.0))
        for order in range(1, middle + 1):
            above, below = 2 * WIDTH * (middle + order), 2 * WIDTH * (middle - order)
            ahead, behind = sin - versine, splat(0.0) - sin - versine
            store(wave, above, ahead)
            store(wave, above + WIDTH, splat(1.0 * order) * (behind + one))
            store(wave, below, behind)
            store(wave, below + WIDTH, splat(-1.0 * order) * (ahead + one))
            sin, versine = (
                sin * (one - turn_versine) + turn_sin * (one - versine),
                versine * (one - turn_versine) + turn_versine + sin * turn_sin,
            )


@helper
def wave_at(waves: Floats, index: int, order: int) -> tuple[Lanes, Lanes]:
    at = index * waves.shape[1] + 2 * WIDTH * order
    return load(waves, at), load(waves, at + WIDTH)
