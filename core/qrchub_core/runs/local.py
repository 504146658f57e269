"""Run jobs in this process, with no service."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qrchub_core.arrays import Ints
from qrchub_core.data.table import Table, TableInfo
from qrchub_core.errors import HardwareError
from qrchub_core.numerics.cgroups import usable_memory
from qrchub_core.numerics.progress import Progress
from qrchub_core.quantum.backends.device.requests import Measurement, Request
from qrchub_core.runs.admission import admit, estimate_resources
from qrchub_core.runs.dispatch import execute
from qrchub_core.runs.hardware.records import Estimate
from qrchub_core.runs.kind import KindSpec, Result
from qrchub_core.runs.outcome import Outcome, points_of
from qrchub_core.runs.parsing import parse_spec
from qrchub_core.runs.plan import shared_plan
from qrchub_core.runs.points import Point, Unit, in_position_order
from qrchub_core.runs.timing import Allowance


def run(
    spec: KindSpec | Mapping[str, Any],
    *,
    datasets: Mapping[str, Table] | None = None,
    models: Mapping[str, Outcome] | None = None,
    progress: Callable[[float, str], None] = lambda _fraction, _stage: None,
    device: Callable[[Request], Ints] | None = None,
) -> Outcome:
    """Run a job in this process.

    Args:
        spec: A spec object or a dict, in the form that the service accepts.
        datasets: The tables that the spec refers to, by dataset id.
        models: The outcomes that the spec refers to, by model id.
        progress: Gets the fraction done, and the stage.
        device: For a hardware backend: answers each request with counts, (rows, 2^qubits).

    Returns:
        The result and the arrays. Raises SpecError or DataError.

    Example:
        run({"kind": "stability", "data": {"system": "lorenz63"}}).result.exponents
    """
    parsed = parse_spec(spec)
    context = _LocalContext(parsed, datasets or {}, models or {}, progress, device)
    admit(parsed, context, usable_memory(), local=True)
    return execute(parsed, context)


def estimate(
    spec: KindSpec | Mapping[str, Any],
    *,
    datasets: Mapping[str, Table] | None = None,
    models: Mapping[str, Outcome] | None = None,
) -> Estimate:
    """Estimate the time, memory and hardware cost of a job. The arguments are those of `run`."""
    parsed = parse_spec(spec)
    context = _LocalContext(parsed, datasets or {}, models or {}, Progress().report, None)
    return estimate_resources(parsed, context, usable_memory(), Allowance(math.inf), local=True)


@dataclass(frozen=True)
class _LocalContext:
    spec: KindSpec
    datasets: Mapping[str, Table]
    models: Mapping[str, Outcome]
    report: Callable[[float, str], None]
    device: Callable[[Request], Ints] | None
    measurements: dict[str, Measurement] = field(default_factory=dict)

    def dataset_info(self, dataset_id: str) -> TableInfo | None:
        return self.datasets[dataset_id].info if dataset_id in self.datasets else None

    def dataset(self, dataset_id: str) -> Table:
        return self.datasets[dataset_id]

    def job_result(self, job_id: str) -> Result | None:
        return self.models[job_id].result if job_id in self.models else None

    def job_array(self, job_id: str, name: str) -> NDArray[Any]:
        # C order, as in the store and in model files, because BLAS rounding depends on the layout.
        return np.asarray(self.models[job_id].arrays[name], order="C")

    def progress(self, fraction: float, stage: str) -> None:
        self.report(fraction, stage)

    def measured(self, job_id: str) -> Mapping[str, int]:
        return {}

    def measure(self, requests: Sequence[Request]) -> list[Measurement]:
        if self.device is None:
            raise HardwareError("Hardware jobs need the service, which stores their counts.")
        for request in requests:
            if request.key not in self.measurements:
                number, counts = len(self.measurements), self.device(request)
                self.measurements[request.key] = Measurement(number, counts, request.backend.device)
        return [self.measurements[request.key] for request in requests]

    def stored_points(self, count: int) -> None:
        return None

    def gather(self, numbered: Iterable[tuple[int, Point]]) -> list[Point]:
        return in_position_order(numbered)

    def run_units(self, units: Sequence[Unit]) -> Iterable[Point]:
        plan = shared_plan(self.spec, self)
        return points_of(
            execute(self.spec, replace(self, report=part), unit, plan)
            for unit, part in Progress(self.report).over(units)
        )
