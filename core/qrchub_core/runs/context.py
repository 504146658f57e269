"""What a run may ask of the place that it runs in.

Run functions are plain and synchronous. A call that cannot be answered yet raises `Parked`. The
service then frees the worker, and later replays the run from its start: calls that have been
answered return what was stored.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, cast

from numpy.typing import NDArray

from qrchub_core.backends.device.requests import Measurement, Request
from qrchub_core.exports.source import Arrays
from qrchub_core.exports.tabular import Tabular
from qrchub_core.figures.plottable import Plottable
from qrchub_core.figures.source import LazyArrays, in_memory
from qrchub_core.planning.catalog import Catalog
from qrchub_core.specs import Result, SweepResult, Unit
from qrchub_core.specs.sweep import Point


@dataclass(frozen=True)
class Outcome(Tabular, Plottable):
    result: Result
    arrays: Mapping[str, NDArray[Any]] = field(default_factory=dict)

    def _table_source(self) -> tuple[Result, Arrays]:
        return self.result, Arrays(self.arrays, self.arrays.__getitem__)

    def _figure_source(self) -> tuple[Result, LazyArrays]:
        return self.result, in_memory(self.arrays)


def points_of(units: Iterable[Outcome]) -> list[Point]:
    """Of the outcomes of units, in order."""
    return [point for unit in units for point in cast(SweepResult, unit.result).points]


class Parked(BaseException):
    """The run must wait. Not an `Exception`, so that no handler mistakes it for a failure."""

    def __init__(self, reason: str, retry_seconds: float | None = None) -> None:
        """Without `retry_seconds`, it waits until something wakes it."""
        super().__init__(reason, retry_seconds)
        self.reason = reason
        self.retry_seconds = retry_seconds


class RunContext(Catalog, Protocol):
    def job_array(self, job_id: str, name: str) -> NDArray[Any]:
        """An array of a job that `job_result` knows."""

    def progress(self, fraction: float, stage: str) -> None:
        """Report how far the run is. Called often, so it must be cheap."""

    def measure(self, requests: Sequence[Request]) -> list[Measurement]:
        """Run each request on hardware, once in the job's life. Raises HardwareError."""

    def fan_out(self, units: Sequence[Unit]) -> list[Point]:
        """The points of one round of this job's units, in order, each from `dispatch.execute`."""

    def recall(self, count: int) -> list[Point] | None:
        """In a replay, the next round's points if all `count` are stored. It replaces `fan_out`."""
