"""A job's estimated time, and whether it can end within the time limit."""

from typing import NamedTuple

from qrchub_core.errors import FieldProblem
from qrchub_core.numerics.durations import duration
from qrchub_core.numerics.speed import measured_speed
from qrchub_core.numerics.work import Speed
from qrchub_core.runs.plan import Effort

CLEAR_EXCESS = 3
"""Estimates are mostly within this factor, so only a larger excess is taken as certain."""
REMEDY = (
    "Use fewer seeds, steps or qubits, or have the administrator raise QRCHUB_TIME_LIMIT_SECONDS."
)


class Allowance(NamedTuple):
    """The time and the cores that a job may use."""

    seconds: float
    """The limit for the job, or for each of its work units."""
    worker_cores: int = 1
    """Those of the fastest worker."""
    all_cores: int = 1
    """Those of all workers, which a job's work units can use."""
    speed: Speed | None = None
    """That of one core of the fastest worker. By default, this machine's."""


class Timing(NamedTuple):
    """The fields of `Estimate` with these names."""

    cpu_seconds: float
    seconds: float
    refusals: list[FieldProblem]


def estimate_time(effort: Effort, allowance: Allowance) -> Timing:
    """Turn a job's work into time, if it has the cores to itself.

    Example:
        estimate_time(plan.effort(), Allowance(86_400, worker_cores=8, all_cores=16)).seconds
    """
    speed = allowance.speed or measured_speed()
    total, longest = (each.seconds(speed) for each in effort)
    unbroken, refusals = longest / allowance.worker_cores, []
    if unbroken > CLEAR_EXCESS * allowance.seconds:
        what = "The job" if longest == total else "One part of the job"
        cores = f"{allowance.worker_cores} core{'s' * (allowance.worker_cores > 1)}"
        needs = f"{what} needs about {duration(unbroken)} on {cores}"
        limit = f"the time limit is {duration(allowance.seconds)}"
        refusals.append(FieldProblem("", f"{needs}, and {limit}. {REMEDY}"))
    return Timing(total, max(unbroken, total / allowance.all_cores), refusals)
