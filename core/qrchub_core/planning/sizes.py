"""Working sizes, which both the runs and the memory estimate follow."""

import math
from typing import Literal

MEMO_BYTES = 256 * 2**20
MAX_AUTO_ORBIT_STEPS = 200_000
MAX_SEARCHED_INPUTS = 12
MAX_SEARCH_STEPS = 20_000
MAX_VALIDATION_STEPS = 5000
FREE_RUN_STEPS = 8000
AUTO_RIDGES = tuple(10.0**-power for power in range(0, 32, 2))


def block_rows(features: int) -> int:
    """Rows of features to hold at once: enough for BLAS, and at most 64 MiB if that allows."""
    return max(8, min(4000, 8_000_000 // features))


def forgetting_steps(leak: float) -> int:
    """Steps after which the initial state counts for less than 1e-12."""
    return math.ceil(math.log(1e-12) / math.log1p(-leak)) if leak < 1 else 0


def auto_orbit_steps(members: int, features: int, inputs: int) -> tuple[int, int]:
    """For `"test_steps": "auto"`: the steps to run first and store, and the most to go on to."""
    first = max(1000, min(10_000, 2**22 // (members * inputs**2)))
    return first, max(first, min(MAX_AUTO_ORBIT_STEPS, 2**32 // (members * features * inputs)))


def delay_choices(delays: int | Literal["auto"], channels: int, whole_state: bool) -> list[int]:
    """The delay counts that a job may end up with."""
    if delays != "auto":
        return [delays]
    if whole_state:
        return [1]
    return [1] + [count for count in (2, 3, 4, 6, 9, 12) if count * channels <= MAX_SEARCHED_INPUTS]
