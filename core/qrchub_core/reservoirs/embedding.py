"""From a signal to the rows that a reservoir reads."""

import numpy as np

from qrchub_core import cores
from qrchub_core.arrays import Floats
from qrchub_core.data.encoding import Delays, Scaling

_BLOCK_ROWS = 2**14


def embed(signal: Floats, scaling: Scaling, delays: Delays, first: int = 0) -> Floats:
    """Scaled and delayed, from row `first` on. By blocks, so that only the result is that long."""
    inputs = np.empty((len(signal) - first, delays.count * signal.shape[1]))
    for rows in cores.spans(len(inputs), max(_BLOCK_ROWS, 4 * delays.span)):
        start, stop = first + rows.start, first + rows.stop
        history = min(start, delays.span)
        inputs[rows] = delays.apply(scaling.apply(signal[start - history : stop]))[history:]
    return inputs
