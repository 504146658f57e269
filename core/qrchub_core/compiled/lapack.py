"""SciPy's BLAS and LAPACK, called through their Cython interface.

The Python wrappers hold the interpreter's lock, so threads would gain nothing, and they copy any
view into a larger matrix. These calls do neither. Matrices are in Fortran's order.
"""

import ctypes
from functools import cache
from typing import Any

import numpy as np
from numba.extending import get_cython_function_address
from numpy.typing import NDArray

from qrchub_core.arrays import Floats

Argument = str | int | float | NDArray[Any]


def blas(name: str, *arguments: Argument) -> None:
    """Arguments as in Fortran, except that a matrix brings its leading dimension along."""
    pointers: list[Any] = []
    for argument in arguments:
        pointers += _pointers(argument)
    _routine(name, len(pointers))(*pointers)


def lapack(name: str, *arguments: Argument) -> None:
    """Like `blas`, with the last argument, `info`, left out."""
    info = np.zeros(1, np.intc)
    blas(name, *arguments, info)
    if info[0]:
        raise np.linalg.LinAlgError(f"LAPACK's {name} failed with code {info[0]}")


def svd(matrix: Floats) -> tuple[Floats, Floats, Floats]:
    """The thin decomposition U, s, Vᵀ."""
    (rows, columns), rank = matrix.shape, min(matrix.shape)
    left, right = np.empty((rows, rank), order="F"), np.empty((rank, columns), order="F")
    values, integers, wanted = np.empty(rank), np.empty(8 * rank, np.intc), np.empty(1)
    given = "S", rows, columns, np.array(matrix, order="F"), values, left, right
    if rank:
        lapack("dgesdd", *given, wanted, -1, integers)
        lapack("dgesdd", *given, np.empty(int(wanted[0])), int(wanted[0]), integers)
    return left, values, right


def eigh(matrix: NDArray[Any]) -> tuple[Floats, NDArray[Any]]:
    """Of the Hermitian matrix with this lower triangle, which may be overwritten."""
    size, matrix = len(matrix), np.asfortranarray(matrix)
    values, integers = np.empty(size), np.empty(10 * size + 3, np.intc)
    if matrix.dtype == np.float64:
        work = np.empty(1 + 70 * size + 2 * size**2)
        lapack("dsyevd", "V", "L", size, matrix, values, work, len(work), integers, len(integers))
        return values, matrix
    # For complex matrices this driver is the fastest, and needs the least room.
    vectors, found, support = np.empty_like(matrix), *np.split(np.empty(2 * size + 1, np.intc), [1])
    rooms = np.empty(33 * size, np.complex128), np.empty(24 * size), integers
    sized: list[Argument] = [part for room in rooms for part in (room, len(room))]
    every = 0.0, 1.0, 1, size, 0.0
    lapack("zheevr", "V", "A", "L", size, matrix, *every, found, values, vectors, support, *sized)
    return values, vectors


@cache
def _routine(name: str, count: int) -> Any:
    try:
        address = get_cython_function_address("scipy.linalg.cython_blas", name)
    except ValueError:
        address = get_cython_function_address("scipy.linalg.cython_lapack", name)
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * count)(address)


def _pointers(argument: Argument) -> list[Any]:
    if isinstance(argument, str):
        return [argument.encode()]
    if isinstance(argument, float):
        return [ctypes.byref(ctypes.c_double(argument))]
    if isinstance(argument, int):
        return [ctypes.byref(ctypes.c_int(argument))]
    if len(argument) > 1 and argument.size and argument.strides[0] != argument.itemsize:
        raise ValueError("LAPACK needs contiguous columns")
    if argument.ndim == 1:
        return [argument.ctypes.data]
    leading = max(1, len(argument), argument.strides[1] // argument.itemsize)
    return [argument.ctypes.data, *_pointers(leading)]
