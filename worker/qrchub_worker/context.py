"""The `RunContext` of a job that runs in the service."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

from numpy.typing import NDArray

from qrchub_core.backends.device.requests import Measurement, Request
from qrchub_core.runs.context import Parked, UnitFailure
from qrchub_core.specs import SweepResult, Unit
from qrchub_store import arrays, rounds
from qrchub_store.attempts import Claim
from qrchub_store.catalog import StoredCatalog
from qrchub_store.database import Database
from qrchub_store.endings import FannedOut
from qrchub_worker.hardware.measurer import Measurer

Report = Callable[[float, str], None]


class AwaitsUnits(Parked):
    """Carries a new round out of the run, so that one transaction adds it and parks the job."""

    def __init__(self, ending: FannedOut) -> None:
        super().__init__("waiting for its units")
        self.ending = ending


class StoredContext(StoredCatalog):
    def __init__(
        self, database: Database, claim: Claim, report: Report, measurer: Measurer
    ) -> None:
        super().__init__(database, claim.owner)
        self._claim = claim
        self._report = report
        self._measurer = measurer
        self._rounds = itertools.count()

    def job_array(self, job_id: str, name: str) -> NDArray[Any]:
        return arrays.find(self._database, self._owner, job_id, name).load(self._database)

    def progress(self, fraction: float, stage: str) -> None:
        self._report(fraction, stage)

    def measure(self, requests: Sequence[Request]) -> list[Measurement]:
        return self._measurer.measure(requests)

    def fan_out(self, units: Sequence[Unit]) -> list[SweepResult | UnitFailure]:
        if self._claim.parent_id:
            raise RuntimeError("a unit cannot fan out")
        round_ = next(self._rounds)
        results = rounds.results(self._database, self._claim.job_id, round_)
        if units and not results:
            raise AwaitsUnits(FannedOut(round_, [unit.model_dump_json() for unit in units]))
        return results
