"""SIMD vectors of integers, for products of int16 arrays.

A vector has sixteen lanes, each with one int32 or a pair of int16. An x86 processor multiplies such
pairs twice as fast as float32 numbers. No function here checks bounds or overflow.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from qrchub_core.arrays import Shorts, Singles
from qrchub_core.numerics.lanes import SINGLE_WIDTH, Lanes, element_pointer

Integers: TypeAlias = Any

_INT16, _INT32 = ir.IntType(16), ir.IntType(32)
_SUMS, _HALF = ir.VectorType(_INT32, SINGLE_WIDTH), ir.VectorType(_INT16, SINGLE_WIDTH)
_PAIRS = ir.VectorType(_INT16, 2 * SINGLE_WIDTH)
_ROUNDER = 1.5 * 2.0**23
"""Adding this to a float32 rounds it to a whole number, which is then held in the lowest bits."""


class _IntegersType(types.Type):  # type: ignore[misc]
    pass


@register_model(_IntegersType)
class _IntegersModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _SUMS)


_INTEGERS = _IntegersType("IntegerLanes")


def _pick(builder: Any, first: Any, second: Any, picks: Any) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(_INT32, len(picks))(list(picks)))


def _zeros(_: Any) -> Any:
    return _INTEGERS(), lambda *_: _SUMS(None)


def _load_pairs(_: Any, array: Any, index: Any) -> Any:
    """Load 32 adjacent numbers from a flat index of a contiguous array."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.load(element_pointer(context, builder, array, arguments, _SUMS), align=2)

    return _INTEGERS(array, types.intp), emit


def _store_pairs(_: Any, array: Any, index: Any, pairs: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        address = element_pointer(context, builder, array, arguments, _SUMS)
        builder.store(arguments[2], address, align=2)
        return context.get_dummy_value()

    return types.void(array, types.intp, pairs), emit


def _splat_pair(_: Any, array: Any, index: Any) -> Any:
    """Copy the two numbers at a flat index into every lane."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        pair = builder.load(element_pointer(context, builder, array, arguments, _INT32), align=2)
        single = builder.insert_element(_SUMS(ir.Undefined), pair, _INT32(0))
        return _pick(builder, single, single, [0] * SINGLE_WIDTH)

    return _INTEGERS(array, types.intp), emit


def _zip_pairs(_: Any, array: Any, one: Any, other: Any) -> Any:
    """Lane i gets the numbers at the flat indices `one` + i and `other` + i."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        first, second = (
            builder.load(
                element_pointer(context, builder, array, (arguments[0], at), _HALF), align=2
            )
            for at in arguments[1:]
        )
        picks = [i // 2 + i % 2 * SINGLE_WIDTH for i in range(_PAIRS.count)]
        return builder.bitcast(_pick(builder, first, second, picks), _SUMS)

    return _INTEGERS(array, types.intp, types.intp), emit


def _pair_products(builder: Any, features: list[str], a: Any, b: Any) -> Any:
    def instruction(name: str, picks: range) -> Any:
        parts = [_pick(builder, each, each, picks) for each in (a, b)]
        signature = ir.FunctionType(ir.VectorType(_INT32, len(picks) // 2), [parts[0].type] * 2)
        return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), parts)

    def product(picks: range) -> Any:
        return builder.mul(*(builder.sext(_pick(builder, x, x, picks), _SUMS) for x in (a, b)))

    if "+avx512bw" in features:
        return instruction("llvm.x86.avx512.pmaddw.d.512", range(32))
    if "+avx2" in features:
        halves = (instruction("llvm.x86.avx2.pmadd.wd", range(at, at + 16)) for at in (0, 16))
        return _pick(builder, next(halves), next(halves), range(SINGLE_WIDTH))
    return builder.add(product(range(0, 32, 2)), product(range(1, 32, 2)))


def _add_products(_: Any, a: Any, b: Any, sums: Any) -> Any:
    """In each lane, add the dot product of a's pair and b's pair to the sum."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        features = context.codegen().magic_tuple()[2].split(",")
        pairs = (builder.bitcast(each, _PAIRS) for each in arguments[:2])
        return builder.add(arguments[2], _pair_products(builder, features, *pairs))

    return _INTEGERS(a, b, sums), emit


def _scaled(_: Any, sums: Any, unit: Any) -> Any:
    """Convert int32 lanes to float32, and multiply them by `unit`."""

    def emit(_context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.fmul(builder.sitofp(arguments[0], arguments[1].type), arguments[1])

    return unit(sums, unit), emit


def _store_rounded(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    """Store float32 lanes as the nearest int16."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        marked = builder.fadd(arguments[2], arguments[2].type([_ROUNDER] * SINGLE_WIDTH))
        rounded = builder.trunc(builder.bitcast(marked, _SUMS), _HALF)
        builder.store(rounded, element_pointer(context, builder, array, arguments, _HALF), align=2)
        return context.get_dummy_value()

    return types.void(array, types.intp, lanes), emit


def _store_totals(_: Any, array: Any, index: Any, vectors: Any) -> Any:
    """Store the float32 sum of the int32 lanes of each of one, two or four vectors."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        floats = ir.VectorType(ir.FloatType(), SINGLE_WIDTH)
        parts = [
            builder.sitofp(each, floats) for each in cgutils.unpack_tuple(builder, arguments[2])
        ]
        # Merging two vectors halves the lanes of each, so that no addition has idle lanes.
        bit = 1
        while len(parts) > 1:
            own = [lane + SINGLE_WIDTH * bool(lane & bit) for lane in range(SINGLE_WIDTH)]
            parts = [
                builder.fadd(
                    _pick(builder, a, b, own), _pick(builder, a, b, [i ^ bit for i in own])
                )
                for a, b in zip(parts[::2], parts[1::2], strict=True)
            ]
            bit *= 2
        sums = parts[0]
        while (count := sums.type.count) > bit:
            halves = range(count // 2), range(count // 2, count)
            sums = builder.fadd(*(_pick(builder, sums, sums, half) for half in halves))
        builder.store(sums, element_pointer(context, builder, array, arguments, sums.type), align=4)
        return context.get_dummy_value()

    return types.void(array, types.intp, vectors), emit


zeros: Callable[[], Integers] = intrinsic(_zeros)
load_pairs: Callable[[Shorts, int], Integers] = intrinsic(_load_pairs)
store_pairs: Callable[[Shorts, int, Integers], None] = intrinsic(_store_pairs)
splat_pair: Callable[[Shorts, int], Integers] = intrinsic(_splat_pair)
zip_pairs: Callable[[Shorts, int, int], Integers] = intrinsic(_zip_pairs)
add_products: Callable[[Integers, Integers, Integers], Integers] = intrinsic(_add_products)
scaled: Callable[[Integers, Lanes], Lanes] = intrinsic(_scaled)
store_rounded: Callable[[Shorts, int, Lanes], None] = intrinsic(_store_rounded)
store_totals: Callable[[Singles, int, tuple[Integers, ...]], None] = intrinsic(_store_totals)
