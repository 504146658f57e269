"""The normal equations for a readout that is fitted through a Kalman filter.

With the gains K held fixed, the predicted state changes with the readout θ by
Ψ ← J (I − K H) Ψ + I ⊗ φ, where φ holds the features. A prediction depends only on earlier rows,
so it is independent of the noise on the predicted row, and that noise causes no bias.
"""

import numpy as np

from qrchub_core.arrays import Floats
from qrchub_core.numerics import cores
from qrchub_core.numerics.jit import helper, kernel
from qrchub_core.numerics.kalman_step import FilterRecord
from qrchub_core.numerics.lanes import aligned, splat
from qrchub_core.numerics.small_products import (
    STRIP,
    Four,
    add_gram,
    add_scaled,
    load_strip,
    store_strip,
    zeros,
)

_BLOCK_ROWS = 128
"""The rows of the Jacobian that are held at once. One strip of them fits in the first cache."""


def normal_equations(
    record: FilterRecord, features: Floats, weights: Floats, stride: int
) -> tuple[Floats, Floats]:
    """Return the Gauss-Newton matrix and the negative gradient of half the weighted squared errors.

    Args:
        record: The result of the filter's forward pass.
        features: (rows, F), at the filtered states.
        weights: (rows, C), one over each innovation's variance, or 0 to leave it out.
        stride: One row in `stride` enters the matrix. All rows enter the gradient.

    Returns:
        The lower triangle of a matrix (D·F, D·F), and a vector (D·F).

    Example:
        curvature, descent = normal_equations(record, features, 1 / record.expected, 1)
    """
    (rows, channels, size), count = record.gains.shape, features.shape[1]
    unknowns, kept = size * count, -(-_BLOCK_ROWS // channels)
    strips = -(-unknowns // STRIP)
    curvature, descent = (
        aligned(np.float64, strips * STRIP, strips * STRIP),
        np.zeros((strips, STRIP)),
    )
    changes = aligned(np.float64, strips, 2, size, STRIP)
    jacobian = aligned(np.float64, strips, kept * channels, STRIP)
    factors, features = _factors(record, weights, stride), np.ascontiguousarray(features)
    for part in cores.spans(rows, kept * stride):
        filled = _follow(factors[part], features[part], stride, changes, descent, jacobian)
        add_gram(jacobian, filled, curvature)
    return curvature.T[:unknowns, :unknowns], descent.ravel()[:unknowns]


@kernel
def _factors(record: FilterRecord, weights: Floats, stride: int) -> Floats:
    """Return (rows, D + 1 + C, D), whose rows multiply Ψ.

    They give the next Ψ without I ⊗ φ, the term of the gradient, and the weighted Jacobian.
    """
    rows, channels, size = record.gains.shape
    factors, corrected = np.zeros((rows, size + 1 + channels, size)), np.empty((size, size))
    for row in range(rows):
        for i in range(size):
            for k in range(size):
                corrected[i, k] = i == k
        for channel in range(channels):
            pull = weights[row, channel] * record.innovations[row, channel]
            root = np.sqrt(stride * weights[row, channel])
            for k in range(size):
                observed = corrected[channel, k]
                factors[row, size, k] += pull * observed
                factors[row, size + 1 + channel, k] = root * observed
                for i in range(size):
                    corrected[i, k] -= record.gains[row, channel, i] * observed
        for i in range(size):
            for k in range(size):
                total = 0.0
                for j in range(size):
                    total += record.jacobians[row, i, j] * corrected[j, k]
                factors[row, i, k] = total
    return factors


@helper
def _combined(sums: Four, factors: Floats, changes: Floats) -> Four:
    for k in range(len(factors)):
        sums = add_scaled(sums, splat(factors[k]), load_strip(changes, k * STRIP))
    return sums


@kernel
def _follow(
    factors: Floats,
    features: Floats,
    stride: int,
    changes: Floats,
    descent: Floats,
    jacobian: Floats,
) -> int:
    """Propagate Ψ, held in `changes[:, 0]`. Returns the number of rows written to `jacobian`."""
    (rows, lines, size), count, filled = factors.shape, features.shape[1], 0
    for strip in range(len(changes)):
        total, filled = load_strip(descent[strip], 0), 0
        for row in range(rows):
            now, later = changes[strip, row % 2], changes[strip, 1 - row % 2]
            total = _combined(total, factors[row, size], now)
            if row % stride == 0:
                for line in range(size + 1, lines):
                    weighted = _combined(zeros(), factors[row, line], now)
                    store_strip(jacobian[strip], filled * STRIP, weighted)
                    filled += 1
            for i in range(size):
                first = strip * STRIP - i * count
                inside = 0 <= first <= count - STRIP
                added = load_strip(features[row], first) if inside else zeros()
                store_strip(later, i * STRIP, _combined(added, factors[row, i], now))
                if not inside:
                    for at in range(max(0, -first), min(STRIP, count - first)):
                        later[i, np.uint64(at)] += features[row, np.uint64(first + at)]
        store_strip(descent[strip], 0, total)
        if rows % 2:
            for i in range(size):
                store_strip(changes[strip, 0], i * STRIP, load_strip(changes[strip, 1], i * STRIP))
    return filled
