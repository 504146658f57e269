"""Tell a system's exponents from those that delay coordinates add."""

import math

import numpy as np

from qrchub_core.arrays import Flags
from qrchub_core.stability.lyapunov import Spectrum, kaplan_yorke

_SHARE = 0.1
_SIGMAS = 3.0


def flag_spurious(spectrum: Spectrum, other: Spectrum | None, channels: int) -> Flags:
    """Flag the exponents that move between members, or in the `other` embedding's spectrum.

    An exponent may move by a tenth of its own or the leading one's size, or by three standard
    errors in time. The leading exponent governs the observed divergence, so it is genuine. Past
    the first flagged exponent, true and added ones cannot be told apart, so all are flagged.
    Data on an attractor says nothing of directions beyond its dimension, so those are flagged
    too. With no `other`, only the first `channels` exponents can be genuine.
    """
    exponents = spectrum.exponents
    allowed = _SHARE * np.maximum(np.abs(exponents), abs(exponents[0]))
    scatter = _SIGMAS * spectrum.time_errors * np.sqrt(len(spectrum.members))
    spread = 0.0 if spectrum.spread is None else spectrum.spread
    moves = spread > np.maximum(allowed, scatter)
    if other is None:
        moves[channels:] = True
    else:
        noise = _SIGMAS * np.hypot(spectrum.time_errors, other.time_errors)
        moves |= np.abs(other.exponents - exponents) > np.maximum(allowed, noise)
    if (dimension := kaplan_yorke(exponents)) is not None:
        moves[max(channels, math.ceil(dimension)) :] = True
    moves[0] = False
    return np.logical_or.accumulate(moves)
