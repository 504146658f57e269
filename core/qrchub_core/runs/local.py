"""Run jobs in this process, with no service."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any, cast

import psutil
from numpy.typing import NDArray

from qrchub_core.data.table import Table, TableInfo
from qrchub_core.planning.admission import admit
from qrchub_core.progress import Progress
from qrchub_core.runs.context import Outcome, Parked, UnitFailure
from qrchub_core.runs.dispatch import execute
from qrchub_core.specs import AnySpec, Result, SweepResult, Unit, parse_spec


def run(
    spec: AnySpec | Mapping[str, Any],
    *,
    datasets: Mapping[str, Table] | None = None,
    models: Mapping[str, Outcome] | None = None,
    progress: Callable[[float, str], None] = lambda _fraction, _stage: None,
) -> Outcome:
    """Run a spec. Its `dataset` and `model` ids are keys of `datasets` and `models`."""
    parsed = parse_spec(spec)
    context = _LocalContext(parsed, datasets or {}, models or {}, progress)
    admit(parsed, context, psutil.virtual_memory().total)
    return execute(parsed, context)


@dataclass(frozen=True)
class _LocalContext:
    spec: AnySpec
    datasets: Mapping[str, Table]
    models: Mapping[str, Outcome]
    report: Callable[[float, str], None]
    calls: Iterator[int] = field(default_factory=count)

    def dataset_info(self, dataset_id: str) -> TableInfo | None:
        return self.datasets[dataset_id].info if dataset_id in self.datasets else None

    def dataset(self, dataset_id: str) -> Table:
        return self.datasets[dataset_id]

    def job_result(self, job_id: str) -> Result | None:
        return self.models[job_id].result if job_id in self.models else None

    def job_array(self, job_id: str, name: str) -> NDArray[Any]:
        return self.models[job_id].arrays[name]

    def progress(self, fraction: float, stage: str) -> None:
        self.report(fraction, stage)

    def remote(self, fetch: Callable[[int], NDArray[Any]]) -> NDArray[Any]:
        number = next(self.calls)
        while True:
            try:
                return fetch(number)
            except Parked as parked:
                time.sleep(parked.retry_seconds or 0)

    def fan_out(self, units: Sequence[Unit]) -> list[SweepResult | UnitFailure]:
        return [
            cast(SweepResult, execute(self.spec, replace(self, report=part), unit).result)
            for unit, part in Progress(self.report).over(units)
        ]
