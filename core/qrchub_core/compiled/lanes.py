"""Eight float64 values as one Numba value, so that a kernel runs eight problems at once.

LLVM lowers the type to whatever vector registers the processor has. Lanes never mix, so a
problem's result does not depend on its neighbours. Nothing here checks bounds.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_jitable, register_model

from qrchub_core.arrays import Floats

WIDTH = 8

Lanes: TypeAlias = Any

_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)
_INT32 = ir.IntType(32)


class _LanesType(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__(name="Lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


_LANES = _LanesType()


def _address(context: Any, builder: Any, array_type: Any, array: Any, index: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [index]), _VECTOR.as_pointer())


def _shuffle(builder: Any, first: Any, second: Any, picks: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(_INT32, WIDTH), picks))


def _load(_: Any, array: Any, index: Any) -> Any:
    """The eight values from a flat index of a contiguous array."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, array, *arguments), align=8)

    return _LANES(array, types.intp), emit


def _store(_: Any, array: Any, index: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _address(context, builder, array, *arguments[:2]), align=8)
        return context.get_dummy_value()

    return types.void(array, types.intp, _LANES), emit


def _splat(_: Any, value: Any) -> Any:
    """One number in every lane."""

    def emit(_context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        single = builder.insert_element(_VECTOR(ir.Undefined), arguments[0], _INT32(0))
        return _shuffle(builder, single, single, [0] * WIDTH)

    return _LANES(types.float64), emit


def _fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c, fused where the processor can."""

    def emit(_context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        signature = ir.FunctionType(_VECTOR, [_VECTOR] * 3)
        name = f"llvm.fmuladd.v{WIDTH}f64"
        function = cgutils.get_or_insert_function(builder.module, signature, name)
        return builder.call(function, arguments)

    return _LANES(_LANES, _LANES, _LANES), emit


def _transpose(_: Any, rows: Any) -> Any:
    """Eight vectors, as the rows of a matrix, turned into its columns."""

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

        return _LANES(_LANES, _LANES), emit

    apply = intrinsic(typed)
    overload(operation)(lambda a, b: (lambda a, b: apply(a, b)) if a == b == _LANES else None)


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")

load: Callable[[Floats, int], Lanes] = intrinsic(_load)
store: Callable[[Floats, int, Lanes], None] = intrinsic(_store)
splat: Callable[[float], Lanes] = intrinsic(_splat)
fma: Callable[[Lanes, Lanes, Lanes], Lanes] = intrinsic(_fma)
transpose: Callable[[tuple[Lanes, ...]], tuple[Lanes, ...]] = intrinsic(_transpose)


def vectors(count: int) -> Floats:
    """Flat, unset room for `count` vectors, each in a cache line of its own."""
    raw = np.empty((count + 1) * WIDTH)
    start = WIDTH - np.int64(raw.ctypes.data) % 64 // 8
    return raw[start : start + count * WIDTH]


register_jitable(vectors)
