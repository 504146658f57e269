"""Periods of a kicked chain, applied gate by gate.

Each lane of a register is a separate sample, so no gate mixes lanes. The states are held as one
register of real parts and one of imaginary parts for each amplitude. A pass over them rotates up
to three qubits. A rotation is applied as 1 − i·tan·X; the cosines that this leaves out are folded
into the diagonal.

The amplitude b of a qubit's |1⟩ is held divided by −i·s. The rotation is then real: (a, b) becomes
(a − s·tan·b, b + tan/s·a). With s = tan, half of the multiply-adds become additions, for which many
processors have units of their own.
"""

import numpy as np

from qrchub_core.arrays import Complexes, Singles
from qrchub_core.numerics.jit import helper, kernel
from qrchub_core.numerics.lanes import (
    SINGLE_PART,
    Lanes,
    Vectors,
    fma,
    load_part,
    negated,
    splat_part,
    store,
)

_AMPLITUDE = 2 * SINGLE_PART
"""The numbers that hold one amplitude of all lanes."""
_LAST_QUBITS = 2
"""The lowest qubits are rotated last, in the pass that also applies the diagonal."""
_BLOCK_QUBITS = 7
"""A block of this many qubits stays in the first-level cache for the rest of its period."""


@helper
def _turn(a: Lanes, b: Lanes, down: Lanes, up: float | None) -> Vectors:
    if up is None:
        return fma(down, b, a), a + b
    return fma(down, b, a), fma(splat_part(np.float32(up)), a, b)


@helper
def _rotated(
    state: Singles, at: int, step: int, qubits: int, down: Lanes, up: float | None
) -> Vectors:
    """Load eight registers, and rotate the highest one, two or three bits that tell them apart."""
    a, e = _turn(load_part(state, at), load_part(state, at + 4 * step), down, up)
    b, f = _turn(load_part(state, at + step), load_part(state, at + 5 * step), down, up)
    c, g = _turn(load_part(state, at + 2 * step), load_part(state, at + 6 * step), down, up)
    d, h = _turn(load_part(state, at + 3 * step), load_part(state, at + 7 * step), down, up)
    if qubits > 1:
        (a, c), (b, d) = _turn(a, c, down, up), _turn(b, d, down, up)
        (e, g), (f, h) = _turn(e, g, down, up), _turn(f, h, down, up)
    if qubits > 2:
        (a, b), (c, d) = _turn(a, b, down, up), _turn(c, d, down, up)
        (e, f), (g, h) = _turn(e, f, down, up), _turn(g, h, down, up)
    return a, b, c, d, e, f, g, h


@helper
def _amplitude(state: Singles, index: int) -> Vectors:
    return load_part(state, index * _AMPLITUDE), load_part(state, index * _AMPLITUDE + SINGLE_PART)


@helper
def _put_product(state: Singles, index: int, x: Lanes, y: Lanes, diagonal: Complexes) -> None:
    """Store the amplitude x + iy, multiplied by its entry of a diagonal."""
    factor = diagonal[np.uintp(index)]
    cosine, sine = splat_part(factor.real), splat_part(factor.imag)
    store(state, index * _AMPLITUDE, fma(x, cosine, negated(y * sine)))
    store(state, index * _AMPLITUDE + SINGLE_PART, fma(x, sine, y * cosine))


@helper
def _period(
    state: Singles, qubits: int, down: Lanes, up: float | None, diagonal: Complexes
) -> None:
    block = 1 << min(qubits, _BLOCK_QUBITS)
    for first in range(0, 1 << qubits, block):
        for top in range(qubits, _LAST_QUBITS, -3):
            # A pass that is wider than a block runs when the first block that it covers is reached.
            if first & (1 << top) - 1:
                continue
            step = _AMPLITUDE << top - 3
            for group in range(max(1, block >> top)):
                for register in range(step // SINGLE_PART):
                    at = (first + (group << top)) * _AMPLITUDE + register * SINGLE_PART
                    values = _rotated(state, at, step, top - _LAST_QUBITS, down, up)
                    for index in range(8):
                        store(state, at + index * step, values[index])
        for group in range(block >> _LAST_QUBITS):
            index = first + (group << _LAST_QUBITS)
            values = _rotated(state, index * _AMPLITUDE, SINGLE_PART, 2, down, up)
            _put_product(state, index, values[0], values[1], diagonal)
            _put_product(state, index + 1, values[2], values[3], diagonal)
            _put_product(state, index + 2, values[4], values[5], diagonal)
            _put_product(state, index + 3, values[6], values[7], diagonal)


@kernel
def evolve(
    states: Singles,
    qubits: int,
    periods: int,
    down: float,
    up: float | None,
    factors: Complexes,
    state: Singles,
    out: Singles,
) -> None:
    """Evolve each row, whose real and imaginary parts alternate.

    Args:
        states: (rows, 2 · 2^L).
        qubits: L, at least 2.
        periods: How many periods to apply.
        down: −s·tan.
        up: tan/s, or None for 1.
        factors: (4, 2^L), the diagonals of the even and of the odd periods, the one that introduces
            the factors −i·s, and its inverse.
        state: Room for `SINGLE_PART` states.
        out: Gets the final states, or their probabilities if its shape is (rows, 2^L).
    """
    size, last = 1 << qubits, len(states) - 1
    for first in range(0, len(states), SINGLE_PART):
        for at in range(2 * size):
            for lane in range(SINGLE_PART):  # Past the end, the last row repeats.
                state[at * SINGLE_PART + lane] = states[np.uintp(min(first + lane, last)), at]
        for index in range(size):
            x, y = _amplitude(state, index)
            _put_product(state, index, x, y, factors[2])
        for period in range(periods):
            _period(state, qubits, splat_part(np.float32(down)), up, factors[period % 2])
        for index in range(size):
            x, y = _amplitude(state, index)
            _put_product(state, index, x, y, factors[3])
            if out.shape[1] == size:
                x, y = _amplitude(state, index)
                store(state, index * SINGLE_PART, fma(x, x, y * y))
        for at in range(out.shape[1]):
            for lane in range(SINGLE_PART):
                out[np.uintp(min(first + lane, last)), at] = state[at * SINGLE_PART + lane]
