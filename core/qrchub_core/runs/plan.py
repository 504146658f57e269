"""The interface of a plan, which holds what follows from a spec. Plans load no kernels."""

import json
import math
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from functools import cache, partial
from itertools import accumulate
from typing import Any, Generic, NamedTuple, TypeVar, cast

from qrchub_core.errors import SpecError
from qrchub_core.numerics.work import Work
from qrchub_core.quantum.backends.availability import check_available
from qrchub_core.quantum.spec import Backend
from qrchub_core.runs.catalog import CachingCatalog, Catalog
from qrchub_core.runs.kind import KINDS, KindSpec
from qrchub_core.runs.stages import HardwarePlan
from qrchub_core.schema import Parameters

S = TypeVar("S", bound=KindSpec, covariant=True)
PROCESS_BYTES = 400 * 2**20
"""The memory of Python, the libraries and the compiler."""

WANTED_UNITS = 8
MAX_UNIT_POINTS = 16
_JOB_CALLS = 10_000
_LEAST_PHASE_SECONDS = 0.01


class MemoryNeed(NamedTuple):
    """An upper estimate in bytes, with the field to name and the remedy if it exceeds the limit."""

    size: int
    field: str = ""
    remedy: str = ""

    def checked(self, limit: int, overhead: int) -> int:
        """Return the size with the overhead. Raises SpecError if that is above the limit."""
        if (total := self.size + overhead) > limit:
            needed, allowed = (f"{size / 2**30:,.1f} GiB" for size in (total, limit))
            message = f"The job needs about {needed} of memory, and the limit is {allowed}."
            raise SpecError.at(self.field, f"{message} {self.remedy}")
        return total


class Effort(NamedTuple):
    """The estimated work of a job."""

    total: Work
    longest: Work
    """That of the job's largest work unit, or of the job itself. The time limit applies to it."""


class Plan(Generic[S]):
    """A job's checks, sizes and hardware stages. The run uses them, and derives none of them again.

    A plan is built when a job is submitted, and again when it runs. A kind's subclass checks its
    spec in `__init__` and `memory`, by raising SpecError. A kind that needs no checks and little
    memory can use this class directly.

    Args:
        spec: The job's spec.
        catalog: The datasets and finished jobs that the spec may refer to.

    Example:
        class MyPlan(Plan[MySpec]):
            def memory(self):
                yield MemoryNeed(8 * self.spec.steps, "steps", "Lower the steps.")
    """

    def __init__(self, spec: S, catalog: CachingCatalog) -> None:
        self.spec, self.catalog = spec, catalog

    def memory(self) -> Iterable[MemoryNeed]:
        """Estimate the memory of each phase of the run. The largest is the job's peak."""
        return [MemoryNeed(0)]

    def work(self) -> list[Work]:
        """Estimate the work of each phase of the run, in order."""
        return [Work()]

    def effort(self) -> Effort:
        """Add up the work. Kinds that have work units override this."""
        total = sum(self.work(), Work(calls=_JOB_CALLS))
        return Effort(total, total)

    def phase_ends(self) -> list[float]:
        """Return the progress at the end of each phase but the last, so that it follows time."""
        *ends, total = accumulate(each.seconds() + _LEAST_PHASE_SECONDS for each in self.work())
        return [end / total for end in ends]

    def result_bytes(self) -> int:
        """Estimate the memory to read and write the whole result, without its arrays."""
        return 16 * 2**10

    def measurements(self, backend: Backend) -> HardwarePlan:
        """Plan the measurements on a hardware backend. By default, hardware is refused."""
        raise SpecError.at("backend.name", f"A {self.spec.kind} job cannot run on hardware.")

    def points(self) -> list[Parameters]:
        """Return the points of the job's grid, if it has one, the last field changing fastest."""
        return []

    def point(self, parameters: Parameters) -> "Plan[KindSpec]":
        """Return the plan of one point. Only kinds that have work units define this."""
        raise NotImplementedError

    @classmethod
    def shared_by_points(
        cls, points: Iterable["Plan[Any]"], swept: Collection[str]
    ) -> dict[str, Any]:
        """Return the spec fields that all points of a sweep must share to be comparable.

        Args:
            points: The plans of the points that use the same data.
            swept: The dotted names of the grid's fields.
        """
        return {}

    @classmethod
    def units(cls, base: KindSpec, points: list[Parameters]) -> list[list[int]]:
        """Group the indices of a sweep's points into work units that run the same circuits.

        Large groups are split, so that a small sweep uses several workers and a crash loses little.
        """
        groups: dict[str, list[int]] = {}
        for index, point in enumerate(points):
            key = json.dumps([v for name, v in point.items() if name not in base.shared_fields])
            groups.setdefault(key, []).append(index)
        size = min(math.ceil(len(points) / WANTED_UNITS), MAX_UNIT_POINTS)
        return [each[i : i + size] for each in groups.values() for i in range(0, len(each), size)]

    @property
    def backend(self) -> Backend | None:
        """The backend that the spec names, if any."""
        return cast(Backend | None, getattr(self.spec, "backend", None))

    def hardware(self) -> HardwarePlan | None:
        """Return the planned measurements, or None if the job is simulated."""
        backend = self.backend
        if backend and backend.on_hardware:
            return self.measurements(backend)
        if backend and backend.rehearses:
            with suppress(SpecError):  # Aer can also simulate what no device can run.
                return self.measurements(backend)
        return None

    def hardware_plans(self) -> list[HardwarePlan]:
        """Return the planned measurements of the job, or of each of its points."""
        return [plan] if (plan := self.hardware()) else []

    def peak_bytes(self, limit: int, overhead: int = PROCESS_BYTES) -> int:
        """Run all checks, and return the estimated peak memory. Raises SpecError above `limit`."""
        if self.backend:
            check_available(self.backend)
        return max(self.memory(), key=lambda need: need.size).checked(limit, overhead)

    def origin(self, **groups: Any) -> dict[str, Any]:
        """Return the fields that the circuits' angles depend on, by dotted name.

        They are part of the key of stored counts. `groups` replace the spec's fields of those
        names.
        """
        whole = self.spec.model_dump(exclude={"backend", *groups}, exclude_defaults=True) | groups
        fields: dict[str, Any] = {}
        for name in filter(whole.__contains__, type(self.spec).model_fields):
            parts = whole[name].items() if isinstance(whole[name], dict) else [("", whole[name])]
            fields |= {f"{name}.{part}".rstrip("."): content for part, content in parts}
        return fields


def plan_of(spec: KindSpec, catalog: CachingCatalog) -> Plan[KindSpec]:
    """Build the plan of a spec of any kind. Raises SpecError."""
    return cast(Plan[KindSpec], KINDS[spec.kind].load("plan")(spec, catalog))


SharedPlan = Callable[[], Plan[KindSpec]]


def shared_plan(spec: KindSpec, catalog: Catalog) -> SharedPlan:
    """Return a function that builds the plan at its first call, and then keeps it."""
    return cache(partial(plan_of, spec, CachingCatalog(catalog)))
