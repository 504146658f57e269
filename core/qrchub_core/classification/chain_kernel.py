"""Periods of a kicked chain, applied gate by gate to one state at a time.

A state is held as its real parts, and then its imaginary parts. The four lowest qubits are the
lanes of a vector, and the others are rotated three at a time in registers. A rotation is applied
as 1 − i·tan·X; the cosines that this leaves out are folded into the diagonal.

For the qubits above the lanes, the amplitude b of |1⟩ is held divided by −i·s. The rotation is then
real: (a, b) becomes (a − s·tan·b, b + tan/s·a). With s = tan, half of the multiply-adds become
additions, for which many processors have units of their own.
"""

from typing import TypeAlias

import numpy as np

from qrchub_core.arrays import Singles
from qrchub_core.numerics.jit import helper, kernel
from qrchub_core.numerics.lanes import SINGLE_WIDTH, Lanes, exchange, fma, load, splat, store

LANE_QUBITS = 4

_Pair: TypeAlias = tuple[Lanes, Lanes]
_Eight: TypeAlias = tuple[Lanes, ...]


@helper
def _turn(a: Lanes, b: Lanes, down: Lanes, up: float | None) -> _Pair:
    if up is None:
        return fma(down, b, a), a + b
    return fma(down, b, a), fma(splat(np.float32(up)), a, b)


@helper
def _rotated(
    state: Singles, at: int, step: int, qubits: int, down: Lanes, up: float | None
) -> _Eight:
    """Load eight vectors, and rotate the highest one, two or three qubits that tell them apart."""
    a, e = _turn(load(state, at), load(state, at + 4 * step), down, up)
    b, f = _turn(load(state, at + step), load(state, at + 5 * step), down, up)
    c, g = _turn(load(state, at + 2 * step), load(state, at + 6 * step), down, up)
    d, h = _turn(load(state, at + 3 * step), load(state, at + 7 * step), down, up)
    if qubits > 1:
        (a, c), (b, d) = _turn(a, c, down, up), _turn(b, d, down, up)
        (e, g), (f, h) = _turn(e, g, down, up), _turn(f, h, down, up)
    if qubits > 2:
        (a, b), (c, d) = _turn(a, b, down, up), _turn(c, d, down, up)
        (e, f), (g, h) = _turn(e, f, down, up), _turn(g, h, down, up)
    return a, b, c, d, e, f, g, h


@helper
def _put_four(state: Singles, at: int, step: int, values: tuple[Lanes, ...]) -> None:
    store(state, at, values[0])
    store(state, at + step, values[1])
    store(state, at + 2 * step, values[2])
    store(state, at + 3 * step, values[3])


@helper
def _rotate(own: _Pair, other: _Pair, tangent: Lanes) -> _Pair:
    return fma(tangent, other[1], own[0]), fma(splat(np.float32(0)) - tangent, other[0], own[1])


@helper
def _end_period(value: _Pair, tangent: Lanes, diagonal: Singles, state: Singles, at: int) -> None:
    """Rotate the qubits in the lanes, multiply by the diagonal, and store the result."""
    value = _rotate(value, (exchange(value[0], 1), exchange(value[1], 1)), tangent)
    value = _rotate(value, (exchange(value[0], 2), exchange(value[1], 2)), tangent)
    value = _rotate(value, (exchange(value[0], 4), exchange(value[1], 4)), tangent)
    real, imaginary = _rotate(value, (exchange(value[0], 8), exchange(value[1], 8)), tangent)
    size = len(state) // 2
    cosine, sine, negated = load(diagonal, at), load(diagonal, size + at), splat(np.float32(-1))
    store(state, at, fma(real, cosine, imaginary * sine * negated))
    store(state, size + at, fma(real, sine, imaginary * cosine))


@helper
def _period(
    state: Singles, qubits: int, tangent: Lanes, down: Lanes, up: float | None, diagonal: Singles
) -> None:
    for top in range(qubits, 7, -3):
        step = 1 << (top - 3)
        for block in range(len(state) >> top):
            for vector in range(step // SINGLE_WIDTH):
                at = (block << top) + vector * SINGLE_WIDTH
                # Qubits 4 to 6 come last, so a group that reaches down to them leaves them alone.
                values = _rotated(state, at, step, top - 7, down, up)
                _put_four(state, at, step, values[:4])
                _put_four(state, at + 4 * step, step, values[4:])
    size = len(state) // 2
    for group in range(size // (8 * SINGLE_WIDTH)):
        at = group * 8 * SINGLE_WIDTH
        real = _rotated(state, at, SINGLE_WIDTH, 3, down, up)
        imaginary = _rotated(state, size + at, SINGLE_WIDTH, 3, down, up)
        _end_period((real[0], imaginary[0]), tangent, diagonal, state, at)
        _end_period((real[1], imaginary[1]), tangent, diagonal, state, at + SINGLE_WIDTH)
        _end_period((real[2], imaginary[2]), tangent, diagonal, state, at + 2 * SINGLE_WIDTH)
        _end_period((real[3], imaginary[3]), tangent, diagonal, state, at + 3 * SINGLE_WIDTH)
        _end_period((real[4], imaginary[4]), tangent, diagonal, state, at + 4 * SINGLE_WIDTH)
        _end_period((real[5], imaginary[5]), tangent, diagonal, state, at + 5 * SINGLE_WIDTH)
        _end_period((real[6], imaginary[6]), tangent, diagonal, state, at + 6 * SINGLE_WIDTH)
        _end_period((real[7], imaginary[7]), tangent, diagonal, state, at + 7 * SINGLE_WIDTH)


@kernel
def evolve(
    states: Singles,
    qubits: int,
    periods: int,
    turn: tuple[float, float],
    up: float | None,
    factors: Singles,
    state: Singles,
    out: Singles,
) -> None:
    """Evolve each row, whose real and imaginary parts alternate.

    Args:
        states: (rows, 2 · 2^L).
        qubits: L, at least 7.
        periods: How many periods to apply.
        turn: tan and −s·tan.
        up: tan/s, or None for 1.
        factors: Four diagonals, laid out like a state: those of the even and of the odd periods,
            the one that introduces the factors −i·s, and its inverse.
        state: Room for one state.
        out: Gets the final states, or their probabilities if its shape is (rows, 2^L).
    """
    tangent, down, size = splat(np.float32(turn[0])), splat(np.float32(turn[1])), 1 << qubits
    real, imaginary = state[:size], state[size:]
    for row in range(len(states)):
        given, result, cosines, sines = states[row], out[row], factors[2, :size], factors[2, size:]
        for at in range(size):
            real[at] = given[2 * at] * cosines[at] - given[2 * at + 1] * sines[at]
            imaginary[at] = given[2 * at] * sines[at] + given[2 * at + 1] * cosines[at]
        for period in range(periods):
            _period(state, qubits, tangent, down, up, factors[period % 2])
        cosines, sines = factors[3, :size], factors[3, size:]
        for at in range(size):
            x = real[at] * cosines[at] - imaginary[at] * sines[at]
            y = real[at] * sines[at] + imaginary[at] * cosines[at]
            if len(result) == size:
                result[at] = x * x + y * y
            else:
                result[2 * at], result[2 * at + 1] = x, y
