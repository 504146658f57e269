"""SIMD vectors for Numba kernels: eight float64 or sixteen float32 values, called lanes.

LLVM maps the type to the vector registers that the processor has. Arithmetic never mixes lanes, so
a NaN in one lane does not affect the others. No function here checks bounds.
"""

import math
import operator
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, TypeAlias, TypeVar

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils, codegen, config
from numba.extending import intrinsic, models, overload, register_jitable, register_model
from numpy.typing import NDArray

from qrchub_core.arrays import Floats, Shorts, Singles
from qrchub_core.numerics.jit import helper

LANE_BITS = 3
WIDTH = 1 << LANE_BITS
SINGLE_WIDTH = 16
_TARGET = (
    codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
).split(",")
REGISTERS = 32 if "+avx512f" in _TARGET else 8
"""How many vectors the processor holds at once. More spill to memory."""
PART = WIDTH if "+avx512f" in _TARGET else WIDTH // 2
"""The float64 lanes of one register. A loop that would spill can work on such parts in turn."""
SINGLE_PART = 2 * PART

Lanes: TypeAlias = Any
Vectors: TypeAlias = tuple[Lanes, ...]
T = TypeVar("T", bound=np.generic)

_INT32 = ir.IntType(32)


class _LanesType(types.Type):  # type: ignore[misc]
    def __init__(self, bits: int, count: int) -> None:
        super().__init__(name=f"Lanes{bits}x{count}")
        self.bits, self.count = bits, count


_SINGLES, _DOUBLES = _LanesType(32, SINGLE_WIDTH), _LanesType(64, WIDTH)
_SINGLE_PART, _PART = _LanesType(32, SINGLE_PART), _LanesType(64, PART)


def _vector(lanes: _LanesType) -> Any:
    return ir.VectorType(ir.FloatType() if lanes.bits == 32 else ir.DoubleType(), lanes.count)


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _vector(numba_type))


def _lanes_of(scalar: Any) -> _LanesType:
    return _SINGLES if scalar == types.float32 else _DOUBLES


def _part_of(scalar: Any) -> _LanesType:
    return _SINGLE_PART if scalar == types.float32 else _PART


def element_pointer(context: Any, builder: Any, array_type: Any, place: Any, to: Any) -> Any:
    """Return a pointer to an element. `place` starts with the array's value and a flat index."""
    data = context.make_array(array_type)(context, builder, place[0]).data
    return builder.bitcast(builder.gep(data, [place[1]]), to.as_pointer())


def _shuffle(builder: Any, first: Any, second: Any, picks: list[int]) -> Any:
    mask = ir.Constant(ir.VectorType(_INT32, len(picks)), picks)
    return builder.shuffle_vector(first, second, mask)


def _call(builder: Any, operation: str, lanes: _LanesType, arguments: Any) -> Any:
    vector = _vector(lanes)
    signature = ir.FunctionType(vector, [vector] * len(arguments))
    name = f"llvm.{operation}.v{vector.count}f{lanes.bits}"
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def _loader(lanes_of: Callable[[Any], _LanesType]) -> Any:
    """Make a function that loads lanes from a flat index of a contiguous array."""

    def typed(_: Any, array: Any, index: Any) -> Any:
        lanes = lanes_of(array.dtype)

        def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
            return builder.load(
                element_pointer(context, builder, array, arguments, _vector(lanes)), align=4
            )

        return lanes(array, types.intp), emit

    return intrinsic(typed)


def _store(_: Any, array: Any, index: Any, value: Any) -> Any:
    """Store a vector or a part."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        address = element_pointer(context, builder, array, arguments, _vector(value))
        builder.store(arguments[2], address, align=4)
        return context.get_dummy_value()

    fits = value in (_lanes_of(array.dtype), _part_of(array.dtype))
    return (types.void(array, types.intp, value), emit) if fits else None


def _splatter(lanes_of: Callable[[Any], _LanesType]) -> Any:
    """Make a function that copies one number into every lane."""

    def typed(_: Any, value: Any) -> Any:
        lanes = lanes_of(value)
        vector = _vector(lanes)

        def emit(_context: Any, builder: Any, _: Any, arguments: Any) -> Any:
            single = builder.insert_element(vector(ir.Undefined), arguments[0], _INT32(0))
            return _shuffle(builder, single, single, [0] * vector.count)

        return lanes(value if lanes.bits == 32 else types.float64), emit

    return intrinsic(typed)


def _fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c, fused where the processor can."""

    def emit(_context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return _call(builder, "fmuladd", a, arguments)

    return a(a, a, a), emit


def _exchanged(builder: Any, vector: Any, bit: int) -> Any:
    return _shuffle(builder, vector, vector, [lane ^ bit for lane in range(vector.type.count)])


def _exchange(_: Any, lanes: Any, bit: Any) -> Any:
    """Lane i gets the value of lane i ^ bit. `bit` must be a constant."""

    def emit(_context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return _exchanged(builder, arguments[0], bit.literal_value)

    return lanes(lanes, bit), emit


def _parts(_: Any, rows: Any, first: Any) -> Any:
    """Take `PART` lanes from each of a tuple of vectors. The `first` lane must be a constant."""
    result = types.UniTuple(_PART, len(rows))

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        picks = [first.literal_value + lane for lane in range(PART)]
        whole = cgutils.unpack_tuple(builder, arguments[0])
        return context.make_tuple(builder, result, [_shuffle(builder, v, v, picks) for v in whole])

    return result(rows, first), emit


def _permuted(builder: Any, part: Any, picks: Any) -> Any:
    """Shuffle the 32-bit words of a part by `picks`, modulo their number."""
    words = builder.bitcast(part, picks.type)
    if "+avx2" in _TARGET:
        name = "llvm.x86.avx512.permvar.si.512" if PART == WIDTH else "llvm.x86.avx2.permd"
        signature = ir.FunctionType(picks.type, [picks.type] * 2)
        function = cgutils.get_or_insert_function(builder.module, signature, name)
        return builder.bitcast(builder.call(function, [words, picks]), part.type)
    result, picks = words, builder.and_(picks, picks.type(2 * PART - 1))
    for word in map(_INT32, range(2 * PART)):
        picked = builder.extract_element(words, builder.extract_element(picks, word))
        result = builder.insert_element(result, picked, word)
    return builder.bitcast(result, part.type)


def _accesses(
    context: Any, builder: Any, signature: Any, arguments: Any
) -> Iterator[tuple[Any, Callable[[Any], Any]]]:
    """Yield the address of each part that `load_parts` reads, and how its lanes are reordered."""
    array, start, offsets, mixed = arguments[:4]
    words, whole = (
        ir.VectorType(_INT32, 2 * PART),
        builder.select(mixed, *map(start.type, (-PART, -1))),
    )
    orders = [words([word ^ 2 * lane for word in range(2 * PART)]) for lane in range(PART)]
    table = cgutils.global_constant(builder, ".orders", ir.ArrayType(words, PART)(orders))

    def order(index: Any) -> Any:
        return builder.load(
            builder.gep(table, [_INT32(0), builder.and_(index, index.type(PART - 1))])
        )

    def reordered(offset: Any, part: Any) -> Any:
        # In a loop over starts, the offset's share is computed only once.
        picks = builder.xor(order(start), builder.xor(order(offset), orders[0]))
        return builder.select(mixed, _permuted(builder, part, picks), part)

    for offset in cgutils.unpack_tuple(builder, offsets):
        index = builder.and_(builder.xor(start, offset), whole)
        address = element_pointer(
            context, builder, signature.args[0], (array, index), _vector(_PART)
        )
        yield address, partial(reordered, offset)


def _load_parts(_: Any, array: Any, start: Any, offsets: Any, mixed: Any) -> Any:
    """Load a part for each of a tuple of offsets: lane l gets array[start ^ offset ^ l].

    Unless `mixed`, which should be a constant, the indices must be multiples of `PART`.
    """
    result = types.UniTuple(_PART, len(offsets))

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        accesses = _accesses(context, builder, signature, arguments)
        loaded = [reorder(builder.load(address, align=4)) for address, reorder in accesses]
        return context.make_tuple(builder, result, loaded)

    return result(array, types.intp, offsets, types.boolean), emit


def _store_parts(_: Any, array: Any, start: Any, offsets: Any, mixed: Any, values: Any) -> Any:
    """Store a tuple of parts where `load_parts` reads them."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        accesses = _accesses(context, builder, signature, arguments)
        stored = cgutils.unpack_tuple(builder, arguments[4])
        for (address, reorder), part in zip(accesses, stored, strict=True):
            builder.store(reorder(part), address, align=4)
        return context.get_dummy_value()

    return types.void(array, types.intp, offsets, types.boolean, values), emit


def _negated(_: Any, lanes: Any) -> Any:
    def emit(_context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.fneg(arguments[0])

    return lanes(lanes), emit


def _total(_: Any, lanes: Any) -> Any:
    """Return the sum of the lanes."""

    def emit(_context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        vector, bit = arguments[0], _vector(lanes).count
        while bit := bit // 2:
            vector = builder.fadd(vector, _exchanged(builder, vector, bit))
        return builder.extract_element(vector, _INT32(0))

    return (types.float32 if lanes.bits == 32 else types.float64)(lanes), emit


def _root(_: Any, lanes: Any) -> Any:
    def emit(_context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return _call(builder, "sqrt", lanes, arguments)

    return lanes(lanes), emit


def _prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start to bring the vector at a flat index into the second-level cache."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        address = element_pointer(context, builder, array, arguments, cgutils.int8_t)
        signature = ir.FunctionType(ir.VoidType(), [address.type, _INT32, _INT32, _INT32])
        function = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
        for_reading, second_level, of_data = _INT32(0), _INT32(2), _INT32(1)
        builder.call(function, [address, for_reading, second_level, of_data])
        return context.get_dummy_value()

    return types.void(array, types.intp), emit


def _transpose(_: Any, rows: Any) -> Any:
    """Transpose a matrix whose rows are eight vectors."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        vectors = cgutils.unpack_tuple(builder, arguments[0])
        for bit in (1, 2, 4):
            low = [lane + WIDTH - bit if lane & bit else lane for lane in range(WIDTH)]
            high = [pick + bit for pick in low]
            vectors = [
                _shuffle(builder, vectors[i & ~bit], vectors[i | bit], high if i & bit else low)
                for i in range(WIDTH)
            ]
        return context.make_tuple(builder, rows, vectors)

    return rows(rows), emit


def _define_operator(operation: Callable[..., Any], instruction: str) -> None:
    def typed(_: Any, a: Any, b: Any) -> Any:
        def emit(_context: Any, builder: Any, _: Any, arguments: Any) -> Any:
            return getattr(builder, instruction)(*arguments)

        return a(a, a), emit

    apply = intrinsic(typed)
    overload(operation)(
        lambda a, b: (lambda a, b: apply(a, b)) if isinstance(a, _LanesType) and a == b else None
    )


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")

load: Callable[[Floats | Singles, int], Lanes] = _loader(_lanes_of)
load_part: Callable[[Floats | Singles, int], Lanes] = _loader(_part_of)
store: Callable[[Floats | Singles, int, Lanes], None] = intrinsic(_store)
prefetch: Callable[[Shorts | Floats, int], None] = intrinsic(_prefetch)
splat: Callable[[float | np.float32], Lanes] = _splatter(_lanes_of)
splat_part: Callable[[float | np.float32], Lanes] = _splatter(_part_of)
fma: Callable[[Lanes, Lanes, Lanes], Lanes] = intrinsic(_fma)
root: Callable[[Lanes], Lanes] = intrinsic(_root)
exchange: Callable[[Lanes, int], Lanes] = intrinsic(prefer_literal=True)(_exchange)
negated: Callable[[Lanes], Lanes] = intrinsic(_negated)
parts: Callable[[Vectors, int], Vectors] = intrinsic(prefer_literal=True)(_parts)
load_parts: Callable[[Floats, int, tuple[int, ...], bool], Vectors] = intrinsic(_load_parts)
store_parts: Callable[[Floats, int, tuple[int, ...], bool, Vectors], None] = intrinsic(_store_parts)
total: Callable[[Lanes], float] = intrinsic(_total)
transpose: Callable[[Vectors], Vectors] = intrinsic(_transpose)


@helper
def dot(a: Floats, b: Floats) -> float:
    """Compute the dot product of two contiguous arrays."""
    sums, whole = splat(0.0), len(a) // WIDTH
    for vector in range(whole):
        sums = fma(load(a, vector * WIDTH), load(b, vector * WIDTH), sums)
    result = total(sums) if whole else 0.0
    for index in range(whole * WIDTH, len(a)):
        result += a[index] * b[index]
    return result


def aligned(dtype: type[T], *shape: int) -> NDArray[T]:
    """Return an array of zeros that starts at a cache line."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.zeros(size + 64, np.uint8)
    start = -raw.ctypes.data % 64
    return raw[start : start + size].view(dtype).reshape(shape)


def vectors(count: int) -> Floats:
    """Return a flat, uninitialised array for `count` vectors, each aligned to a cache line."""
    raw = np.empty((count + 1) * WIDTH)
    start = WIDTH - np.int64(raw.ctypes.data) % 64 // 8
    return raw[start : start + count * WIDTH]


register_jitable(vectors)


def aligned_empty(*shape: int) -> Floats:
    """Like `np.empty`, but it starts at a cache line."""
    size = math.prod(shape)
    return vectors(-(-size // WIDTH))[:size].reshape(shape)
