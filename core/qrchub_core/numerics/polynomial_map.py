"""A map that is a trigonometric polynomial of the state: its Jacobians, and a Kalman filter.

The angles are summed over one after another, as in Horner's rule. So the map and its Jacobian
together take under three multiplications for each coefficient.
"""

import numpy as np

from qrchub_core.arrays import Floats, Ints
from qrchub_core.numerics.centred_basis import centred_coefficients, set_waves, wave_at
from qrchub_core.numerics.jit import helper, kernel, routine
from qrchub_core.numerics.kalman_step import FilterPass, observe, propagate
from qrchub_core.numerics.lanes import WIDTH, fma, load, splat, store, vectors
from qrchub_core.numerics.small_products import Four, add_scaled, zeros


class PolynomialMap:
    """A map of D angles to D values, where D is at least 2.

    Args:
        widths: (D), the odd number of basis functions of each angle.
        images: (Π widths, D), the map's values at the `nodes`.

    Example:
        jacobians = PolynomialMap(widths, step(nodes(widths))).jacobians(points)
    """

    def __init__(self, widths: Ints, images: Floats) -> None:
        if len(widths) < 2 or images.shape[1] != len(widths):
            raise ValueError(f"cannot map {len(widths)} angles to {images.shape[1]} values")
        table = centred_coefficients(images, widths).reshape(widths[0] * widths[1], -1)
        groups = np.pad(table, [(0, 0), (0, -table.shape[1] % 4)]).reshape(len(table), -1, 4)
        self._widths, self._table = widths, np.ascontiguousarray(groups.transpose(1, 0, 2))
        self.nbytes = self._table.nbytes

    def jacobians(self, points: Floats) -> Floats:
        """Return (rows, D, D), the Jacobians at points (rows, D)."""
        size = len(self._widths)
        out, points = np.empty((len(points), size, size)), np.array(points, np.float64, order="C")
        _fill_jacobians(self._widths, self._table, points.reshape(len(out), size), out)
        return out

    def filter(self, own: FilterPass) -> None:
        """The kernel for `run_filter`."""
        _filter(self._widths, self._table, own)


@helper
def _spread(table: Floats, group: int, row: int) -> Four:
    own = table[group, row]
    return splat(own[0]), splat(own[1]), splat(own[2]), splat(own[3])


@routine
def _sum_two_angles(widths: Ints, table: Floats, waves: Floats, sums: Floats) -> None:
    """Sum over the first two angles, into the values `sums[0]` and the derivatives `sums[1:3]`."""
    for group in range(len(table)):
        values = by_first = by_second = zeros()
        for first in range(widths[0]):
            inner = slopes = zeros()
            for second in range(widths[1]):
                terms = _spread(table, group, first * widths[1] + second)
                wave, slope = wave_at(waves, 1, second)
                inner, slopes = add_scaled(inner, wave, terms), add_scaled(slopes, slope, terms)
            wave, slope = wave_at(waves, 0, first)
            values, by_first = add_scaled(values, wave, inner), add_scaled(by_first, slope, inner)
            by_second = add_scaled(by_second, wave, slopes)
        for within in range(4):
            at = (4 * group + within) * WIDTH
            store(sums[0], at, values[within])
            store(sums[1], at, by_first[within])
            store(sums[2], at, by_second[within])


@routine
def _sum_other_angles(widths: Ints, waves: Floats, sums: Floats) -> None:
    """Go on in place, until `sums[0]` begins with the image and `sums[1 + k]` with its slope k."""
    columns = len(widths)
    for width in widths[2:]:
        columns *= width
    for index in range(2, len(widths)):
        columns //= widths[index]
        for part in range(index + 1):
            for column in range(columns):
                value = derivative = splat(0.0)
                for order in range(widths[index]):
                    term = load(sums[part], (order * columns + column) * WIDTH)
                    wave, slope = wave_at(waves, index, order)
                    value, derivative = fma(term, wave, value), fma(term, slope, derivative)
                store(sums[part], column * WIDTH, value)
                if not part:
                    store(sums[index + 1], column * WIDTH, derivative)


@kernel
def _scratch(widths: Ints, table: Floats) -> tuple[Floats, Floats]:
    size, widest = len(widths), int(np.max(widths))
    waves = vectors(size * 2 * widest).reshape(size, 2 * widest * WIDTH)
    return waves, vectors((size + 1) * 4 * len(table)).reshape(size + 1, 4 * len(table) * WIDTH)


@helper
def _evaluate(widths: Ints, table: Floats, angles: Floats, waves: Floats, sums: Floats) -> None:
    set_waves(widths, angles, waves)
    _sum_two_angles(widths, table, waves, sums)
    _sum_other_angles(widths, waves, sums)


@kernel
def _fill_jacobians(widths: Ints, table: Floats, points: Floats, out: Floats) -> None:
    (waves, sums), size, angles = _scratch(widths, table), len(widths), vectors(len(widths))
    for first in range(0, len(points), WIDTH):
        for lane in range(WIDTH):
            for k in range(size):
                angles[k * WIDTH + lane] = points[min(first + lane, len(points) - 1), k]
        _evaluate(widths, table, angles, waves, sums)
        for lane in range(min(WIDTH, len(points) - first)):
            for i in range(size):
                for k in range(size):
                    out[first + lane, i, k] = sums[1 + k, i * WIDTH + lane]


@kernel
def _filter(widths: Ints, table: Floats, own: FilterPass) -> None:
    waves, sums = _scratch(widths, table)
    for step in range(own.steps):
        observe(own, step)
        _evaluate(widths, table, own.state, waves, sums)
        propagate(own, step, sums)
