"""The IDX format of MNIST: two zero bytes, a type, a rank, the shape, and big-endian numbers."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qrchub_core.errors import DataError

_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
_MAX_RANK = 4


def is_idx(content: bytes) -> bool:
    return len(content) > 3 and content[:2] == b"\0\0" and content[2] in _TYPES


def read_idx(content: bytes) -> NDArray[Any]:
    if not (is_idx(content) and 0 < content[3] <= _MAX_RANK):
        raise DataError("This is not an IDX file, or its header is damaged.")
    dtype, start = np.dtype(_TYPES[content[2]]), 4 + 4 * content[3]
    shape = tuple(int.from_bytes(content[at : at + 4]) for at in range(4, start, 4))
    promised = start + math.prod(shape) * dtype.itemsize
    if promised != len(content) or 0 in shape:
        raise DataError(
            f"The IDX file is empty, cut short or damaged: shape {shape} needs {promised:,} bytes, "
            f"and it has {len(content):,}."
        )
    return np.frombuffer(content, dtype, offset=start).reshape(shape)
