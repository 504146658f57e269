"""The plan of a `sweep` job: its points, and their checks."""

import random
from collections.abc import Iterator
from contextlib import suppress
from itertools import product
from typing import Any

import numpy as np
from pydantic import JsonValue
from pydantic_core import to_json

from qrchub_core.errors import SpecError
from qrchub_core.kinds.sweep.spec import grid_size
from qrchub_core.numerics.sizes import MEMO_BYTES
from qrchub_core.numerics.work import Work
from qrchub_core.runs.catalog import CachingCatalog
from qrchub_core.runs.changes import at_point, point_spec
from qrchub_core.runs.kind import KINDS, KindSpec
from qrchub_core.runs.plan import MAX_UNIT_POINTS, PROCESS_BYTES, Effort, MemoryNeed, Plan, plan_of
from qrchub_core.runs.stages import HardwarePlan
from qrchub_core.schema import Parameters

_CHECKED_POINTS = 256
_TIMED_POINTS = 32
_BRIEF_BYTES = 16 * 2**10
_MAX_PARAMETER_BYTES = 64 * 2**20

MAX_HARDWARE_POINTS = 1000
_BACKEND_CHOICES = {"backend", "backend.name", "backend.device", "backend.route"}


class SweepPlan(Plan[Any]):
    """The plan of any spec that has a `base` and a `grid`."""

    def __init__(self, spec: Any, catalog: CachingCatalog) -> None:
        super().__init__(spec, catalog)
        self.base: KindSpec = spec.base
        self.grid: dict[str, list[JsonValue]] = spec.grid
        plan = KINDS[self.base.kind].load("plan")
        self._plan_type: type[Plan[Any]] = plan if isinstance(plan, type) else Plan
        self._shared: dict[bytes, dict[str, Any]] = {}
        self._point_bytes = 0

    def points(self) -> list[Parameters]:
        return _points(self.grid)

    def groups(self, points: list[Parameters]) -> list[list[int]]:
        return self._plan_type.units(self.base, points)

    def point(self, parameters: Parameters) -> Plan[KindSpec]:
        # Only points on the same data can be compared.
        data = {name: [value] for name, value in parameters.items() if name.startswith("data")}
        if (key := to_json(data)) not in self._shared:
            alike = (self._point(each, {}) for each in _extreme_points(self.grid | data))
            self._shared[key] = self._plan_type.shared_by_points(alike, self.grid)
        return self._point(parameters, self._shared[key])

    def hardware(self) -> None:
        return None

    def hardware_plans(self) -> list[HardwarePlan]:
        backend, plans = getattr(self.base, "backend", None), list[HardwarePlan]()
        may_measure = backend and (backend.on_hardware or backend.device)
        if may_measure or self.grid.keys() & _BACKEND_CHOICES:
            for parameters in self.points():
                point = self.point(parameters)
                with at_point(parameters):
                    plans += point.hardware_plans()
                if len(plans) > MAX_HARDWARE_POINTS:
                    limit = f"At most {MAX_HARDWARE_POINTS} points may use hardware."
                    raise SpecError.at("grid", limit)
        return plans

    def peak_bytes(self, limit: int, overhead: int = PROCESS_BYTES) -> int:
        self._check_size()
        peak, count = 0, grid_size(self.grid)
        in_unit = min(count, MAX_UNIT_POINTS)
        for parameters in _extreme_points(self.grid):
            point = self.point(parameters)
            with at_point(parameters):
                result = point.result_bytes()
                peak = max(peak, point.peak_bytes(limit, overhead + MEMO_BYTES + in_unit * result))
            self._point_bytes = max(self._point_bytes, result)
        # Gathering holds the results of one work unit, and the small values of every point.
        held = in_unit * self._point_bytes + count * _BRIEF_BYTES
        return max(peak, MemoryNeed(held, "grid", "Take fewer points.").checked(limit, overhead))

    def result_bytes(self) -> int:
        """It is known once `peak_bytes` has checked the points."""
        return self._point_bytes * grid_size(self.grid)

    def effort(self) -> Effort:
        """Estimate from a sample of the points. What the points of a unit share is not deducted.

        A unit takes at least as long as one of its points.
        """
        efforts, size = [], grid_size(self.grid)
        for index in random.Random(0).sample(range(size), min(size, _TIMED_POINTS)):
            places = np.unravel_index(index, [len(axis) for axis in self.grid.values()])
            values = (axis[place] for axis, place in zip(self.grid.values(), places, strict=True))
            with suppress(SpecError):  # Such a point fails at once.
                efforts.append(self._point(dict(zip(self.grid, values, strict=True)), {}).effort())
        total = size / min(size, _TIMED_POINTS) * sum((each.total for each in efforts), Work())
        longest = max((each.longest for each in efforts), key=Work.seconds, default=Work())
        return Effort(total, longest)

    def _point(self, parameters: Parameters, shared: dict[str, Any]) -> Plan[KindSpec]:
        spec = point_spec(self.base, parameters)
        with at_point(parameters):
            return plan_of(spec.filled(**shared) if shared else spec, self.catalog)

    def _check_size(self) -> None:
        """Limit the size of the result, in which every point repeats its values."""
        points = grid_size(self.grid)
        sizes = {name: len(to_json(axis)) * points // len(axis) for name, axis in self.grid.items()}
        if (total := sum(sizes.values())) > _MAX_PARAMETER_BYTES:
            raise SpecError.at(
                f"grid.{max(sizes, key=sizes.__getitem__)}",
                f"The points' values come to {total >> 20:,} MiB, and the limit is "
                f"{_MAX_PARAMETER_BYTES >> 20}. Upload series as datasets, or take fewer points.",
            )


def _extreme_points(grid: dict[str, list[JsonValue]]) -> Iterator[Parameters]:
    """Yield the points to check. In a large grid, the longest numeric axes keep only their ends.

    That is enough, because a field's valid numbers form a range, and the memory peaks at one end.
    """
    grid = dict(grid)
    for name in sorted(grid, key=lambda name: -len(grid[name])):
        if grid_size(grid) > _CHECKED_POINTS:
            grid[name] = _ends(grid[name])
    yield from _points(grid)


def _points(grid: dict[str, list[JsonValue]]) -> list[Parameters]:
    return [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]


def _ends(values: list[JsonValue]) -> list[JsonValue]:
    """Keep the extreme numbers, all other values, and one non-integer to test the type."""
    numbers: list[Any] = [value for value in values if type(value) in (int, float)]
    others = [value for value in values if type(value) not in (int, float)]
    if not numbers:
        return others
    fraction = next((number for number in numbers if number % 1), numbers[0])
    return [*sorted({min(numbers), fraction, max(numbers)}), *others]
