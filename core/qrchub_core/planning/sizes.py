"""Working sizes, which both the runs and the memory estimate follow."""

import math

from qrchub_core.specs import Reservoir, StabilitySpec

MEMO_BYTES = 256 * 2**20
MAX_MODEL_BYTES = 2560 * 2**20
"""Room for a classifier with a dense unitary of 14 qubits."""
MAX_AUTO_ORBIT_STEPS = 200_000
MAX_INTERPOLATION_TABLE = 2**22
_MAX_COVARIANT_STEPS = 20_000
MAX_SEARCH_STEPS = 20_000
MAX_VALIDATION_STEPS = 5000
HELD_INPUTS = 2**18
"""Up to so many numbers, a scaled and delayed series is held. Past that, blocks are made anew."""
FREE_RUN_STEPS = 8000
QERC_BLOCK_ROWS = 512
QERC_BLOCK_BYTES = 48
"""For each feature in a block, while it is computed."""
ESN_LINKS = 3
MAX_EXTRA_BYTES = 2**30
MAX_FILTER_CHANNELS = 12
MAX_HIDDEN_SIZE = 6
"""The most components of a state that has hidden ones."""
MAX_FILTER_QUBITS = 9
MAX_FILTER_UNKNOWNS = 1024
MAX_FILTER_ROWS = 16_000
"""A state-space model is fitted to the last so many training rows."""
MIN_FILTER_ROWS = 200
FILTER_LANDMARKS = 256
CALIBRATION_STARTS = 512
CALIBRATION_MEMBERS = 8
INTERVAL_LEADS = sorted({round(2 ** (half / 2)) for half in range(51)})
FILTER_FIT_BYTES = 96 * 2**20
"""The most that one trial of a state-space model takes. Three run at once, beside the best."""
AUTO_RIDGES = tuple(10.0**-power for power in range(0, 36, 2))


def block_rows(features: int) -> int:
    """Rows of features to hold at once: enough for BLAS, and at most 64 MiB if that allows."""
    return max(8, min(4000, 8_000_000 // features))


def summary_bytes(features: int, columns: int) -> int:
    """A block of a ridge problem with so many columns in all, and its Gram matrix or QR factor."""
    return 8 * columns * (block_rows(features) + columns)


def extra_bytes(room: int) -> int:
    """The most that further cores may take, for pieces of work that take `room` bytes each."""
    return min(MAX_EXTRA_BYTES, 7 * room)


def forgetting_steps(leak: float) -> int:
    """Steps after which the initial state counts for less than 1e-12."""
    return math.ceil(math.log(1e-12) / math.log1p(-leak)) if leak < 1 else 0


def washout_for(reservoir: Reservoir) -> int:
    """Feedback is taken to keep at most three quarters of what the leak replaces."""
    return forgetting_steps(reservoir.leak / (4 if reservoir.recurrent else 1))


def auto_orbit_steps(spec: StabilitySpec, features: int, inputs: int) -> tuple[int, int]:
    """For `"test_steps": "auto"`: the steps to run first and store, and the most to go on to."""
    first = max(1000, min(10_000, 2**22 // (spec.seeds * inputs**2)))
    # Feedback, shots and noise each make a step some tens of times as costly.
    slow = spec.reservoir.recurrent or not spec.backend.fused
    affordable = 2**32 // (spec.seeds * features * inputs * (32 if slow else 1))
    return first, max(first, min(MAX_AUTO_ORBIT_STEPS, affordable))


def covariant_steps(members: int, exponents: int) -> int:
    """The most steps that covariant vectors are computed over."""
    return min(_MAX_COVARIANT_STEPS, 2**24 // (members * exponents**2))


def chain_runs_by_gates(qubits: int, periods: int) -> bool:
    """Whether a kicked chain's gates cost less than a product with its unitary."""
    return qubits >= 7 and periods * (qubits + 4) <= 3 << qubits
