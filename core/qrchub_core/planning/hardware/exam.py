"""The test rows that forecasts can start from, known before anything is paid for."""

import numpy as np

from qrchub_core.arrays import Ints
from qrchub_core.data.series import Series
from qrchub_core.errors import SpecError
from qrchub_core.planning.layout import linear_delays
from qrchub_core.planning.shape import Shape
from qrchub_core.planning.split import max_span
from qrchub_core.specs.fitting import Split
from qrchub_core.specs.forecast import TrainedJob


def room_in_test(spec: TrainedJob, series: Series | None, split: Split, warmup: int) -> Ints:
    """`Series.room` for the test rows. A system has no series. Raises SpecError."""
    if series is None:
        return np.arange(split.test_steps, 0, -1)
    first = split.washout_steps + split.train_steps
    room = series.head(first + split.test_steps).room(warmup)[first:]
    if not room.any():
        remedy = "Raise test_steps, or lower washout_steps or the delays."
        raise SpecError.at("data", f"No test row is left after each run's warm-up. {remedy}")
    if spec.horizon_steps != "auto" and spec.horizon_steps > room.max():
        message = f"The test part's longest unbroken stretch has {room.max()} rows. Lower it."
        raise SpecError.at("horizon_steps", message)
    return room


def longest_warmup(spec: TrainedJob, shape: Shape, split: Split, delays: int) -> int:
    """Of each run in a live job, whatever its baselines' searches come to."""
    searched = min(max_span(split), (shape.longest_run or 0) // 3)
    lag = spec.embedding.lag if delays > 1 and spec.embedding.lag != "auto" else 1
    spans = [
        (linear_delays(delays, each, shape.channels, shape.whole_state, searched) - 1) * each
        for each in (1, lag)
    ]
    for embedding in (baseline.embedding for baseline in spec.baselines):
        copies = 2 if embedding.delays == "auto" else embedding.delays
        spans.append((copies - 1) * (1 if embedding.lag == "auto" else embedding.lag))
        if copies > 1 and "auto" in (embedding.delays, embedding.lag):
            spans.append(searched)
    # A run's first target is its third row, if the series is differenced.
    return max(split.washout_steps, 2) + max(spans)
