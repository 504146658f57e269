"""The `RunContext` of a job that runs in the service."""

from collections.abc import Callable, Iterable, Sequence
from itertools import chain

from qrchub_core.quantum.backends.device.requests import Measurement, Request
from qrchub_core.runs.context import Parked
from qrchub_core.runs.points import Point, Unit, point_key
from qrchub_store import reruns, rounds
from qrchub_store.attempt_ends import FannedOut
from qrchub_store.attempts import Claim
from qrchub_store.catalog import StoredCatalog
from qrchub_store.database import Database
from qrchub_worker.hardware.measurer import Measurer
from qrchub_worker.hardware.tracker import Tracker
from qrchub_worker.point_writer import PointWriter

ProgressCallback = Callable[[float, str], None]


class AwaitsUnits(Parked):
    """Stops the run. One transaction then adds the new round and suspends the job."""

    def __init__(self, attempt_end: FannedOut) -> None:
        super().__init__("waiting for its units")
        self.attempt_end = attempt_end


class StoredContext(StoredCatalog):
    def __init__(
        self, database: Database, claim: Claim, tracker: Tracker, report: ProgressCallback
    ) -> None:
        super().__init__(database, claim.owner, admitted=claim.root_id)
        self._claim = claim
        self._report = report
        self._measurer = Measurer(database, claim, tracker, self)
        self._round = 0

    def progress(self, fraction: float, stage: str) -> None:
        self._report(fraction, stage)

    def measure(self, requests: Sequence[Request]) -> list[Measurement]:
        return self._measurer.measure(requests)

    def stored_points(self, count: int) -> list[Point] | None:
        found = list(rounds.points(self._database, self._claim.job_id, self._round))
        if len(found) != count:  # The round has not run, or an earlier job holds some points.
            return None
        self._round += 1
        return found

    def run_units(self, units: Sequence[Unit]) -> Iterable[Point]:
        if self._claim.parent_id:
            raise RuntimeError("a unit cannot fan out")
        database, job_id, round_ = self._database, self._claim.job_id, self._round
        self._round += 1
        known = {point_key(point["parameters"]) for point in reruns.kept_points(database, job_id)}
        known.update(map(point_key, rounds.asked(database, job_id, round_)))
        missing = ([p for p in unit.points if point_key(p) not in known] for unit in units)
        if to_do := [Unit(points=points).model_dump_json() for points in missing if points]:
            raise AwaitsUnits(FannedOut(round_, to_do))
        wanted = {point_key(point) for unit in units for point in unit.points}
        kept = (
            Point.model_validate(point)
            for point in reruns.kept_points(database, job_id)
            if point_key(point["parameters"]) in wanted
        )
        return chain(kept, rounds.points(database, job_id, round_))

    def gather(self, numbered: Iterable[tuple[int, Point]]) -> Iterable[Point]:
        return PointWriter(self._database, self._claim).store(numbered)
