"""Counters through which kernels in different threads tell each other how far they are.

A thread that reads a count also sees everything that was written before the count was published.
"""

from collections.abc import Callable
from typing import Any

from numba import types
from numba.extending import intrinsic

from qrchub_core.arrays import Ints


def _address(context: Any, builder: Any, array: Any, arguments: Any) -> Any:
    data = context.make_array(array)(context, builder, arguments[0]).data
    return builder.gep(data, [arguments[1]])


def _published(_: Any, array: Any, index: Any) -> Any:
    """Read the count at a flat index of a contiguous array."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.load_atomic(_address(context, builder, array, arguments), "acquire", 8)

    return types.int64(array, types.intp), emit


def _publish(_: Any, array: Any, index: Any, count: Any) -> Any:
    """Write the count at a flat index of a contiguous array."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        address = _address(context, builder, array, arguments)
        builder.store_atomic(arguments[2], address, "release", 8)
        return context.get_dummy_value()

    return types.void(array, types.intp, types.int64), emit


published: Callable[[Ints, int], int] = intrinsic(_published)
publish: Callable[[Ints, int, int], None] = intrinsic(_publish)
