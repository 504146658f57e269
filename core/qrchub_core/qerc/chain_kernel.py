"""Periods of a kicked chain, applied gate by gate to one state at a time.

A state is held as pairs of vectors: the real parts of 16 amplitudes, then their imaginary parts.
The four lowest qubits are thus lanes, and the others are turned three at a time in registers.
A rotation is applied as 1 − i·tan·X, which is one multiply-add for each number; the cosines that
this leaves out are folded into the diagonal.
"""

from typing import TypeAlias

import numpy as np

from qrchub_core.arrays import Singles
from qrchub_core.compiled.jit import helper, kernel
from qrchub_core.compiled.lanes import SINGLE_WIDTH, Lanes, exchange, fma, load, splat, store

_BLOCK = 2 * SINGLE_WIDTH

_Pair: TypeAlias = tuple[Lanes, Lanes]
"""Real and imaginary parts, or a tangent and its negative."""
_Four: TypeAlias = tuple[_Pair, _Pair, _Pair, _Pair]


@helper
def _signed(tangent: float) -> _Pair:
    return splat(np.float32(tangent)), splat(np.float32(-tangent))


@helper
def _get(state: Singles, at: int) -> _Pair:
    return load(state, at), load(state, at + SINGLE_WIDTH)


@helper
def _put(state: Singles, at: int, value: _Pair) -> None:
    store(state, at, value[0])
    store(state, at + SINGLE_WIDTH, value[1])


@helper
def _turn(own: _Pair, other: _Pair, tangent: _Pair) -> _Pair:
    return fma(tangent[0], other[1], own[0]), fma(tangent[1], other[0], own[1])


@helper
def _turn_two_qubits(state: Singles, at: int, step: int, low: _Pair, high: _Pair) -> _Four:
    a, b = _get(state, at), _get(state, at + step)
    c, d = _get(state, at + 2 * step), _get(state, at + 3 * step)
    a, b, c, d = _turn(a, b, low), _turn(b, a, low), _turn(c, d, low), _turn(d, c, low)
    return _turn(a, c, high), _turn(b, d, high), _turn(c, a, high), _turn(d, b, high)


@helper
def _turn_four(own: _Four, other: _Four, tangent: _Pair) -> _Four:
    return (
        _turn(own[0], other[0], tangent),
        _turn(own[1], other[1], tangent),
        _turn(own[2], other[2], tangent),
        _turn(own[3], other[3], tangent),
    )


@helper
def _put_four(state: Singles, at: int, step: int, values: _Four) -> None:
    _put(state, at, values[0])
    _put(state, at + step, values[1])
    _put(state, at + 2 * step, values[2])
    _put(state, at + 3 * step, values[3])


@helper
def _turn_three_qubits(state: Singles, step: int, low: _Pair, middle: _Pair, high: _Pair) -> None:
    for first in range(0, len(state), 8 * step):
        for block in range(step // _BLOCK):
            at = first + block * _BLOCK
            lower = _turn_two_qubits(state, at, step, low, middle)
            upper = _turn_two_qubits(state, at + 4 * step, step, low, middle)
            _put_four(state, at, step, _turn_four(lower, upper, high))
            _put_four(state, at + 4 * step, step, _turn_four(upper, lower, high))


@helper
def _end_period(value: _Pair, tangent: _Pair, factor: _Pair) -> _Pair:
    """Turn the qubits in the lanes, and multiply by the diagonal."""
    value = _turn(value, (exchange(value[0], 1), exchange(value[1], 1)), tangent)
    value = _turn(value, (exchange(value[0], 2), exchange(value[1], 2)), tangent)
    value = _turn(value, (exchange(value[0], 4), exchange(value[1], 4)), tangent)
    real, imaginary = _turn(value, (exchange(value[0], 8), exchange(value[1], 8)), tangent)
    return real * factor[0] - imaginary * factor[1], fma(real, factor[1], imaginary * factor[0])


@helper
def _period(state: Singles, qubits: int, turn: _Pair, diagonal: Singles) -> None:
    still = _signed(0.0)
    for first in range(4, qubits, 3):
        # The last three may overlap qubits that have been turned already.
        lowest = min(first, qubits - 3)
        low, middle = (turn if lowest == first else still), (turn if lowest + 1 >= first else still)
        _turn_three_qubits(state, _BLOCK << (lowest - 4), low, middle, turn)
    for block in range(len(state) // _BLOCK):
        at = block * _BLOCK
        _put(state, at, _end_period(_get(state, at), turn, _get(diagonal, at)))


@kernel
def evolve(
    states: Singles, qubits: int, periods: int, tangent: float, even: Singles, odd: Singles
) -> None:
    """Evolve each row in place, with one diagonal for the even periods and one for the odd."""
    turn = _signed(tangent)
    for row in range(len(states)):
        state = states[row]
        for period in range(periods):
            _period(state, qubits, turn, odd if period % 2 else even)
