"""Find how many rows a fit can skip, because their neighbours determine them."""

import numpy as np

from qrchub_core.learning.scales import change_time, noise_range
from qrchub_core.learning.scoring import readout_errors
from qrchub_core.learning.solving import solve
from qrchub_core.learning.training_data import FeatureRows
from qrchub_core.numerics.progress import Progress

_NOISE_FREE = 1e-12
_SHARE_OF_CHANGE_TIME = 0.75
_EXAMINED_ROWS = 4000
_MIN_KEPT_ROWS = 1500
_SAME_ERROR = 1.2


def largest_stride(rows: FeatureRows) -> int:
    """Return the largest stride that is worth trying. It is 1 unless the rows are smooth.

    Example:
        thinned = rows.every(largest_stride(rows))
    """
    data, engine = rows.data, rows.driver.engine
    # With a state, driving the reservoir through every row costs more than the fit.
    if engine.simulates_shots or engine.uses_qpu_time or engine.state_size:
        return 1
    stride = len(data.rows) // _MIN_KEPT_ROWS
    recent = slice(data.rows[-_EXAMINED_ROWS:][0], data.rows[-1] + 1)
    inside = data.rows_left[recent, None] > 1
    for series in (rows.drive, data.targets):
        if stride < 2 or inside.mean() < 0.5:
            return 1
        values = np.where(inside, np.asarray(series[recent]), np.nan)
        if (noise_range(values)[1] ** 2 > _NOISE_FREE * np.nanvar(values, axis=0)).any():
            return 1
        time = change_time(values, min(2 * stride, int(data.rows_left[recent].max()) // 2))
        stride = min(stride, int(_SHARE_OF_CHANGE_TIME * time))
    return max(1, stride)


def lossless_stride(rows: FeatureRows, ridge: float) -> int:
    """Return a stride at which a fit with this ridge is as accurate on all rows as on its own.

    Example:
        readouts = solve(rows.every(lossless_stride(rows, 1e-20)), 1e-20, [stop], Progress())
    """
    data, stride = rows.data, largest_stride(rows)
    while stride > 1:
        thinned = rows.every(stride)
        stop = int(thinned.indices[thinned.indices < data.first_validated][-1]) + 1
        readouts = solve(thinned, ridge, [stop], Progress())
        own, overall = (
            readout_errors(readouts, each.blocks(stop, Progress()), data.variance)
            for each in (thinned, rows.copy())
        )
        if overall <= _SAME_ERROR * own:
            break
        stride = 2 * stride // 3
    return stride
