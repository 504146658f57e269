"""Arrays as streams of `.npy` bytes, without a second copy in memory."""

import io
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.lib import format as npy_format
from numpy.typing import NDArray

PIECE_BYTES = 2**20


def encode(array: NDArray[Any]) -> Iterator[memoryview]:
    """The header, and then views of the numbers in C order."""
    array = np.asarray(array, order="C")
    header = io.BytesIO()
    npy_format.write_array_header_1_0(header, npy_format.header_data_from_array_1_0(array))
    yield header.getbuffer()
    content = array.reshape(-1).view(np.uint8).data
    for start in range(0, len(content), PIECE_BYTES):
        yield content[start : start + PIECE_BYTES]


def decode(pieces: Iterable[bytes]) -> NDArray[Any]:
    return npy_format.read_array(_Stream(pieces), allow_pickle=False)


def dtype_in(header: bytes) -> np.dtype[Any]:
    """From the first piece that `encode` gave."""
    npy_format.read_magic(file := io.BytesIO(header))
    return npy_format.read_array_header_1_0(file)[2]


class _Stream:
    """A raw stream: `read` may return less than was asked for."""

    def __init__(self, pieces: Iterable[bytes]) -> None:
        self._pieces = iter(pieces)
        self._current = io.BytesIO()

    def read(self, size: int = -1, /) -> bytes:
        if content := self._current.read(size):
            return content
        self._current = io.BytesIO(next(self._pieces, b""))
        return self._current.read(size)
