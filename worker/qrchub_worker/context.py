"""The `RunContext` of a job that runs in the service."""

import itertools
import json
from collections.abc import Callable, Sequence

from qrchub_core.backends.device.requests import Measurement, Request
from qrchub_core.runs.context import Parked, UnitFailure
from qrchub_core.specs import SweepResult, Unit
from qrchub_core.specs.sweep import Parameters
from qrchub_store import reruns, rounds
from qrchub_store.attempts import Claim
from qrchub_store.catalog import StoredCatalog
from qrchub_store.database import Database
from qrchub_store.endings import FannedOut
from qrchub_worker.hardware.measurer import Measurer
from qrchub_worker.hardware.tracker import Tracker

Report = Callable[[float, str], None]


class AwaitsUnits(Parked):
    """Carries a new round out of the run, so that one transaction adds it and parks the job."""

    def __init__(self, ending: FannedOut) -> None:
        super().__init__("waiting for its units")
        self.ending = ending


class StoredContext(StoredCatalog):
    def __init__(self, database: Database, claim: Claim, report: Report, tracker: Tracker) -> None:
        super().__init__(database, claim.owner, admitted=claim.owners_id)
        self._claim = claim
        self._report = report
        self._measurer = Measurer(database, claim, tracker, self)
        self._rounds = itertools.count()

    def progress(self, fraction: float, stage: str) -> None:
        self._report(fraction, stage)

    def measure(self, requests: Sequence[Request]) -> list[Measurement]:
        return self._measurer.measure(requests)

    def fan_out(self, units: Sequence[Unit]) -> list[SweepResult | UnitFailure]:
        if self._claim.parent_id:
            raise RuntimeError("a unit cannot fan out")
        kept = {
            _key(p.parameters): p for p in reruns.kept_points(self._database, self._claim.job_id)
        }
        if not kept:
            return self._compute(units)
        from qrchub_core.runs.sweep import points_of, result_of  # The worker loads no kernels.

        missing = [Unit(points=[p for p in unit.points if _key(p) not in kept]) for unit in units]
        asked = [unit for unit in missing if unit.points]
        for unit, answer in zip(asked, self._compute(asked), strict=True):
            kept |= {_key(point.parameters): point for point in points_of(unit, answer)}
        return [result_of([kept[_key(point)] for point in unit.points]) for unit in units]

    def _compute(self, units: Sequence[Unit]) -> list[SweepResult | UnitFailure]:
        round_ = next(self._rounds)
        results = rounds.results(self._database, self._claim.job_id, round_)
        if units and not results:
            raise AwaitsUnits(FannedOut(round_, [unit.model_dump_json() for unit in units]))
        return results


def _key(parameters: Parameters) -> str:
    return json.dumps(parameters, sort_keys=True)
