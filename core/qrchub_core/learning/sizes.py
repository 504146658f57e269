"""Size limits that the fits and their memory estimates share."""

from typing import NamedTuple

from qrchub_core.numerics.sizes import block_rows

MAX_SEARCHED_INPUTS = 12

MAX_SEARCH_STEPS = 20_000
MAX_VALIDATION_STEPS = 5000
FREE_RUN_STEPS = 8000
CALIBRATION_MEMBERS = 8
LOOP_CHUNK_STEPS = 4096
MAX_DENOISED_FEATURES = 1024
"""With more features, denoising takes several times as long as the fit, and must be asked for."""
MAX_FILTER_CHANNELS = 12
MAX_HIDDEN_SIZE = 6
"""The largest size of a state that includes hidden variables."""
FIRST_HIDDEN_SIZE = 4
MAX_FILTER_QUBITS = 9
MAX_FILTER_UNKNOWNS = 1024
MAX_FILTER_ROWS = 16_000
"""A state-space model is fitted to at most this many rows, at the end of the training set."""
MIN_FILTER_ROWS = 200
FILTER_LANDMARKS = 256
INTERVAL_LEADS = sorted({round(2 ** (half / 2)) for half in range(51)})
FILTER_FIT_BYTES = 96 * 2**20
"""The peak memory of one trial fit of a state-space model. Three run at once, beside the best."""
MIN_SPAN_SCALE = 0.1
"""At smaller input scales a fit in the features' span has larger rounding errors."""
WIDE_FEATURES = 640
"""With more features, decompositions and leave-one-out errors take most of a fit's time."""
_LONG_ROWS = 4000
AUTO_RIDGES = tuple(10.0**-power for power in range(0, 36, 2))


def summary_bytes(features: int, columns: int) -> int:
    """Estimate the memory of one block of a ridge problem, and of its Gram matrix or QR factor."""
    return 8 * columns * (block_rows(features) + columns)


def fitted_features(features: int, expansion: int) -> int:
    """Return the number of coordinates that a readout is fitted in."""
    return expansion if 0 < 2 * expansion <= features else features


def is_large(features: int, rows: int) -> bool:
    """Whether ridges are compared through the normal equations, on the validation set alone."""
    return features > WIDE_FEATURES and rows >= max(_LONG_ROWS, features // 2)


def filter_qubits(size: int) -> int:
    """Return the qubits of a first guess at a state-space model, whose state has this size."""
    return 7 if size <= 3 else 8 if size <= MAX_HIDDEN_SIZE else 9


def linear_delays(delays: int, lag: int, channels: int, whole_state: bool, max_span: int) -> int:
    """Return the linear baseline's delays: the model's, or more if they help and fit the data."""
    wanted = 1 if whole_state else MAX_SEARCHED_INPUTS // channels
    return max(delays, min(wanted, 1 + max_span // (4 * lag)))


class Parts(NamedTuple):
    """The rows at which training, validation and testing begin, and at which testing ends."""

    train: int
    validation: int
    test: int
    stop: int
