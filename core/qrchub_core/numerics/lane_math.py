"""Comparisons, elementary functions and random numbers on eight float64 lanes."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from qrchub_core.arrays import Floats
from qrchub_core.numerics.jit import helper, routine
from qrchub_core.numerics.lanes import WIDTH, Lanes, fma, load, splat, store

_WORDS = ir.VectorType(ir.IntType(64), WIDTH)
_MANTISSA_BITS = 52
_ROUNDER = 1.5 * 2.0**_MANTISSA_BITS
"""Adding this number rounds to a whole number, which is then held in the lowest bits."""
# ln 2 in two parts. The first is short, so that its multiples are exact.
_LN2_HIGH, _LN2_LOW = 0.693145751953125, 1.4286068203094173e-06
_EXP = tuple(1 / math.factorial(k) for k in range(13, -1, -1))
_ATANH = tuple(2 / k for k in range(21, 0, -2))
_SIN = tuple((-1) ** k / math.factorial(2 * k + 1) for k in range(10, -1, -1))
_COS = tuple((-1) ** k / math.factorial(2 * k) for k in range(10, -1, -1))
# π in three parts. The first two are short, so that their multiples are exact.
_PI_PARTS = (3.1415926218032837, 3.1786509424591713e-08, 1.2246467991473532e-16)


def _below(_: Any, a: Any, b: Any) -> Any:
    """Return a number whose bit l says whether a < b in lane l."""

    def emit(_context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        flags = builder.bitcast(builder.fcmp_ordered("<", *arguments), ir.IntType(WIDTH))
        return builder.zext(flags, ir.IntType(64))

    return types.int64(a, a), emit


def _if_below(_: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """Select `then` in the lanes where a < b. A comparison with NaN is false."""

    def emit(_context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", *arguments[:2]), *arguments[2:])

    return a(a, a, a, a), emit


def _on_bits(instruction: str) -> Callable[[Lanes, Any], Lanes]:
    """Make an integer operation on each lane's bits. The second operand is lanes or a constant."""

    def typed(_: Any, a: Any, b: Any) -> Any:
        def emit(_context: Any, builder: Any, _: Any, arguments: Any) -> Any:
            other = builder.bitcast(arguments[1], _WORDS) if b == a else _WORDS(b.literal_value)
            result = getattr(builder, instruction)(builder.bitcast(arguments[0], _WORDS), other)
            return builder.bitcast(result, arguments[0].type)

        return a(a, b), emit

    operation: Callable[[Lanes, Any], Lanes] = intrinsic(prefer_literal=True)(typed)
    return operation


below: Callable[[Lanes, Lanes], int] = intrinsic(_below)
if_below: Callable[[Lanes, Lanes, Lanes, Lanes], Lanes] = intrinsic(_if_below)
_add, _sub, _xor, _left, _right = map(_on_bits, ("add", "sub", "xor", "shl", "lshr"))


@helper
def nearest(x: Lanes) -> Lanes:
    """Round to the nearest whole number. It requires |x| < 2^51."""
    return x + splat(_ROUNDER) - splat(_ROUNDER)


@helper
def exp(x: Lanes) -> Lanes:
    """Compute the exponential function. It requires |x| ≤ 700."""
    marked = fma(x, splat(1 / math.log(2)), splat(_ROUNDER))
    doublings = marked - splat(_ROUNDER)
    rest = fma(doublings, splat(-_LN2_LOW), fma(doublings, splat(-_LN2_HIGH), x))
    odd, even, square = splat(_EXP[0]), splat(_EXP[1]), rest * rest
    for pair in range(1, len(_EXP) // 2):  # Two short chains are faster than one long one.
        odd = fma(odd, square, splat(_EXP[2 * pair]))
        even = fma(even, square, splat(_EXP[2 * pair + 1]))
    return _add(fma(odd, rest, even), _left(marked, _MANTISSA_BITS))


@helper
def cos_sin_up_to_sign(x: Lanes) -> tuple[Lanes, Lanes]:
    """Compute ±(cos x, sin x), which is enough for half angles, and needs no quadrants."""
    turns = fma(x, splat(1 / math.pi), splat(_ROUNDER)) - splat(_ROUNDER)
    for part in _PI_PARTS:
        x = fma(turns, splat(-part), x)
    square = x * x
    sin = cos = splat(0.0)
    for power in range(len(_SIN)):
        sin = fma(sin, square, splat(_SIN[power]))
        cos = fma(cos, square, splat(_COS[power]))
    return cos, sin * x


@helper
def log_ratio(a: Lanes, b: Lanes) -> Lanes:
    """Compute ln(a / b) of positive numbers, accurately even if they are nearly equal."""
    exponents = _sub(_right(a / b * splat(math.sqrt(2)), _MANTISSA_BITS), 1023)
    near = _add(b, _left(exponents, _MANTISSA_BITS))
    doublings = _add(splat(_ROUNDER), exponents) - splat(_ROUNDER)
    tanh = (a - near) / (a + near)
    series = splat(0.0)
    for coefficient in _ATANH:
        series = fma(series, tanh * tanh, splat(coefficient))
    return fma(doublings, splat(math.log(2)), series * tanh)


def generators(random: np.random.Generator, count: int) -> Floats:
    """Return `count` states for `fill_uniform`, one in each row. The floats hold raw bits."""
    return random.integers(2**64, size=(count, 4 * WIDTH), dtype=np.uint64).view(np.float64)


@routine
def fill_uniform(generator: Floats, out: Floats, count: int) -> None:
    """Draw `count` vectors from (0, 1) by Doty-Humphrey's SFC64, which has a state in each lane."""
    a, b = load(generator, 0), load(generator, WIDTH)
    c, counter = load(generator, 2 * WIDTH), load(generator, 3 * WIDTH)
    for vector in range(count):
        word = _add(_add(a, b), counter)
        a, b, counter = _xor(b, _right(b, 11)), _add(c, _left(c, 3)), _add(counter, 1)
        c = _add(_xor(_left(c, 24), _right(c, 40)), word)
        store(out, vector * WIDTH, _xor(_right(word, 12), splat(1.0)) - splat(1 - 2.0**-53))
    store(generator, 0, a)
    store(generator, WIDTH, b)
    store(generator, 2 * WIDTH, c)
    store(generator, 3 * WIDTH, counter)
