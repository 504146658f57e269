"""Refuse a job before it starts, if it does not suit its data or exceeds a limit."""

from dataclasses import dataclass, replace

from qrchub_core.errors import SpecError
from qrchub_core.field_errors import renaming_fields
from qrchub_core.runs.catalog import CachingCatalog, Catalog
from qrchub_core.runs.hardware.estimate import estimate_cost
from qrchub_core.runs.hardware.records import Estimate
from qrchub_core.runs.kind import KindSpec
from qrchub_core.runs.plan import PROCESS_BYTES, MemoryNeed, plan_of
from qrchub_core.runs.timing import Allowance, Timing, estimate_time

_TOO_LARGE_TO_RETURN = "Here all points are held in memory. Use a server, or split the grid."


@dataclass(frozen=True)
class Resources:
    """The resources that a job needs."""

    memory_bytes: int = 0
    """The estimated peak memory."""
    points: int = 1
    qpu_seconds: float = 0
    """The estimated QPU time at IBM."""


def admit(
    spec: KindSpec,
    catalog: Catalog,
    memory_limit_bytes: int,
    allowance: Allowance | None = None,
    *,
    local: bool = False,
) -> Resources:
    """Check a job, and return the resources that it needs. Raises SpecError."""
    cost = estimate_resources(spec, catalog, memory_limit_bytes, allowance, local=local)
    if cost.refusals:
        raise SpecError(*cost.refusals)
    return Resources(cost.memory_bytes, cost.points, cost.ibm_seconds)


def estimate_resources(
    spec: KindSpec,
    catalog: Catalog,
    memory_limit_bytes: int,
    allowance: Allowance | None = None,
    *,
    local: bool = False,
) -> Estimate:
    """Estimate a job's cost. Unlike `admit`, it lists refusals for cost instead of raising them.

    The time is estimated only if there is an `allowance`. A `local` job runs without the service,
    so its whole result must fit into memory.
    """

    def in_spec(field: str) -> str:
        """The plan of a sweep's point names fields without their `base`."""
        is_own = field.partition(".")[0] in type(spec).model_fields
        return field if is_own else (spec.base_prefix + field).rstrip(".")

    with renaming_fields(in_spec):
        plan = plan_of(spec, CachingCatalog(catalog))
        peak = plan.peak_bytes(memory_limit_bytes)
        if local and spec.point_count > 1:
            whole = MemoryNeed(plan.result_bytes(), "grid", _TOO_LARGE_TO_RETURN)
            peak = max(peak, whole.checked(memory_limit_bytes, PROCESS_BYTES))
        needs = {"memory_bytes": peak, "points": spec.point_count}
        cost = estimate_cost(plan)
        timing = estimate_time(plan.effort(), allowance) if allowance else Timing(0, 0, [])
    refusals = [
        replace(each, field=in_spec(each.field)) for each in cost.refusals + timing.refusals
    ]
    return cost.model_copy(update={**needs, **timing._asdict(), "refusals": refusals})
