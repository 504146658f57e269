"""The services that a run gets from the worker, or from the local process.

Run functions are synchronous. A call that cannot be answered yet raises `Parked`. The service then
frees the worker, and later repeats the run from its start. Calls that were answered before then
return their stored answers.
"""

from collections.abc import Iterable, Sequence
from typing import Any, Protocol

from numpy.typing import NDArray

from qrchub_core.quantum.backends.device.requests import Measurement, Request
from qrchub_core.runs.catalog import Catalog
from qrchub_core.runs.points import Point, Unit


class Parked(BaseException):
    """The run must wait. This is not an `Exception`, so that no handler treats it as a failure."""

    def __init__(self, reason: str, retry_seconds: float | None = None) -> None:
        """Without `retry_seconds`, the job waits until its work units or counts arrive."""
        super().__init__(reason, retry_seconds)
        self.reason = reason
        self.retry_seconds = retry_seconds


class RunContext(Catalog, Protocol):
    def job_array(self, job_id: str, name: str) -> NDArray[Any]:
        """Return an array of a job for which `job_result` gives a result."""

    def progress(self, fraction: float, stage: str) -> None:
        """Report the fraction that is done. It is called often, so it must be fast."""

    def measure(self, requests: Sequence[Request]) -> list[Measurement]:
        """Run each request on hardware, only once even if the run repeats. Raises HardwareError."""

    def run_units(self, units: Sequence[Unit]) -> Iterable[Point]:
        """Run one round of work units by `dispatch.execute`.

        Their points come in any order, for one pass. Equal points may come only once.
        """

    def gather(self, numbered: Iterable[tuple[int, Point]]) -> Iterable[Point]:
        """Take a sweep's points with their positions, and return them in order, for its result.

        The service stores large ones as they come, and returns a `PointStream`.
        """

    def stored_points(self, count: int) -> list[Point] | None:
        """Return the next round's points, in place of `run_units`, if all `count` are stored."""
