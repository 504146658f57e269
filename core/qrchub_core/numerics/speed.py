"""Measure the speed of this machine."""

import mmap
import threading
import timeit
from collections.abc import Callable
from functools import cache

import numpy as np
from threadpoolctl import threadpool_limits

from qrchub_core.numerics.work import Speed

_FRESH_BYTES = 2**20
_measuring = threading.Lock()


@cache
def measured_speed() -> Speed:
    """Time each sort of operation on this machine, once. It takes some tens of milliseconds."""
    square, long, short = np.ones((3, 256, 256)), np.ones((2, 2**15)), np.ones(4)

    def seconds(operation: Callable[[], object], count: int) -> float:
        # Other processes can only slow a trial, and seldom all of these short ones.
        return min(timeit.repeat(operation, number=count, repeat=15)) / count

    with _measuring, threadpool_limits(1, "blas"):
        return Speed(
            flop=seconds(lambda: np.matmul(square[0], square[1], out=square[2]), 1) / (2 * 256**3),
            element=seconds(lambda: np.divide(long[0], 3, out=long[1]), 16) / long.shape[1],
            call=seconds(lambda: short + short, 500),
            fresh_byte=seconds(_touch_fresh_pages, 1) / _FRESH_BYTES,
        )


def _touch_fresh_pages() -> None:
    """An array this small would reuse memory that the process has already touched."""
    with mmap.mmap(-1, _FRESH_BYTES, access=mmap.ACCESS_COPY) as pages:
        pages[:: mmap.PAGESIZE] = bytes(_FRESH_BYTES // mmap.PAGESIZE)
