"""NumPy's .npy format."""

import io
import math
from tokenize import TokenError

import numpy as np
from numpy.lib import format as npy

from qrchub_core.data.formats.sheet import Column, Sheet, check_shape
from qrchub_core.errors import DataError


def read_npy(content: bytes) -> Sheet:
    stream = io.BytesIO(content)
    try:
        short = npy.read_magic(stream) == (1, 0)
        read_header = npy.read_array_header_1_0 if short else npy.read_array_header_2_0
        shape, fortran_order, dtype = read_header(stream)
    # NumPy evaluates the header as a Python literal and lets that step's errors through.
    except (ValueError, TypeError, IndexError, SyntaxError, TokenError, RecursionError) as error:
        raise DataError(
            "This is not a .npy file, or its header is damaged. Write it with numpy.save."
        ) from error

    if dtype.kind not in "fiu":
        raise DataError(
            f"The array has dtype {dtype}, but only real numbers are read. Save a plain float "
            "array, with one column for each field or for each part of a complex number."
        )
    if len(shape) not in (1, 2):
        raise DataError(f"The array has shape {shape}. Reshape it to (time,) or (time, channel).")
    promised, found = math.prod(shape) * dtype.itemsize, len(content) - stream.tell()
    if promised != found:
        raise DataError(
            f"Shape {shape} needs {promised:,} bytes, but the file holds {found:,}. It is cut "
            "short, damaged or more than one array. Write it again with one call of numpy.save."
        )
    rows, columns = (*shape, 1)[:2]
    check_shape(rows, columns)

    flat = np.frombuffer(content, dtype, offset=stream.tell())
    array = flat.reshape((rows, columns), order="F" if fortran_order else "C")
    return Sheet([Column(str(i), array[:, i].astype(np.float64)) for i in range(columns)])
