"""Tell from an attempt's progress that it cannot end within the time limit."""

from collections import deque
from collections.abc import Callable, Sequence
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from qrchub_core.runs.timing import CLEAR_EXCESS

_INTERVALS = 3
_STEADY = 1.3
"""The largest ratio between the paces of those intervals."""
_SHORT_SECONDS, _SHORT_MARGIN = 60, 1.5
_LONG_SHARE, _LONG_MARGIN = 0.02, 1.25
"""A long interval is this share of the limit."""


class Reading(NamedTuple):
    seconds: float
    """Since the attempt began."""
    busy_seconds: float
    """The processor time of its process, divided by the worker's cores."""
    cores_share: float
    """The share of the worker's cores that the attempt may use now."""
    fraction: float


class Pace:
    """Projects the end of an attempt, in its favour: at its best pace, with all of the cores.

    Over minutes, only processor time counts, since other programs may be slowing the machine. Over
    long intervals the clock counts, which also finds attempts that cannot use all of the cores.

    `phase_ends` is called at most once, and only for an attempt that has run for long.
    """

    def __init__(self, limit: float, phase_ends: Callable[[], Sequence[float]]) -> None:
        self._limit, self._phase_ends = limit, cache(phase_ends)
        long = _LONG_SHARE * limit
        self._gauges = (
            _Gauge(min(_SHORT_SECONDS, long), _SHORT_MARGIN, _processor_time),
            _Gauge(long, _LONG_MARGIN, _clock_time),
        )

    def overrun(self, now: Reading) -> float | None:
        """Return the least seconds that the attempt takes in all, if that exceeds the limit."""
        for gauge in self._gauges:
            if (pace := gauge.steady_pace(now)) is None:
                continue
            # The pace is even only within a phase of the plan, so later phases are not counted.
            ends = self._phase_ends()
            end = min((each for each in ends if each > now.fraction), default=1.0)
            least = now.seconds + (end - now.fraction) * pace
            least /= 1 if ends else CLEAR_EXCESS
            if least > gauge.margin * self._limit:
                return least
        return None


class _Gauge:
    """Reads the progress at one interval. `cost` gives the seconds between two readings."""

    def __init__(
        self, interval: float, margin: float, cost: Callable[[Reading, Reading], float]
    ) -> None:
        self._interval, self.margin, self._cost = interval, margin, cost
        self._readings: deque[Reading] = deque(maxlen=_INTERVALS + 1)
        self._spent = 0.0

    def steady_pace(self, now: Reading) -> float | None:
        """Return the seconds for all of the progress, if an interval ends and they are steady."""
        readings = self._readings
        if readings:
            if now.seconds - readings[-1].seconds < self._interval:
                return None
            self._spent += self._cost(readings[-1], now)
        readings.append(now)
        paces = [
            self._cost(before, after) / (after.fraction - before.fraction)
            for before, after in pairwise(readings)
            if after.fraction > before.fraction
        ]
        if len(paces) < _INTERVALS or max(paces) > _STEADY * min(paces):
            return None
        # A slow step that each member takes is not the pace of the whole phase.
        return min(*paces, self._spent / now.fraction)


def _processor_time(before: Reading, after: Reading) -> float:
    return after.busy_seconds - before.busy_seconds


def _clock_time(before: Reading, after: Reading) -> float:
    return min(before.cores_share, after.cores_share) * (after.seconds - before.seconds)
