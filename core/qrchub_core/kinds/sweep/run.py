"""Run a `sweep` job: distribute its work units, and collect their points."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from qrchub_core.errors import ScienceError
from qrchub_core.kinds.sweep.plan import SweepPlan
from qrchub_core.kinds.sweep.spec import SweepResult
from qrchub_core.quantum.spec import HARDWARE
from qrchub_core.reporting.wording import settings
from qrchub_core.runs.dispatch import run_unit
from qrchub_core.runs.hardware import claims
from qrchub_core.runs.hardware.judging import worst
from qrchub_core.runs.kind import HardwareUse, Provenance, Result, provenance
from qrchub_core.runs.outcome import Outcome, points_of
from qrchub_core.runs.points import Point, Unit, point_key
from qrchub_core.runs.workspace import Workspace
from qrchub_core.schema import Parameters

_MAX_WARNINGS = 8
_NUMBER = re.compile(r"[-+−]?\d[\d.,e+-]*")


class _Notes(NamedTuple):
    """What the sweep's own fields need of a point."""

    parameters: Parameters
    error: str | None
    warnings: list[str]
    hardware: HardwareUse | None
    is_compared: bool


class _Gathering:
    """Takes notes on the points as they pass, so that none has to be kept."""

    def __init__(self, grid: list[Parameters]) -> None:
        self._grid, self._notes = grid, dict[int, _Notes]()
        self._origins: list[Provenance] = []

    def numbered(self, points: Iterable[Point]) -> Iterator[tuple[int, Point]]:
        """Yield each point with its position, or several times if the grid repeats it."""
        positions: dict[str, list[int]] = {}
        for position, parameters in enumerate(self._grid):
            positions.setdefault(point_key(parameters), []).append(position)
        for point in points:
            result = point.result
            if result and len(self._origins) < 2 and result.provenance not in self._origins:
                self._origins.append(result.provenance)
            own = (result.warnings, result.hardware) if result else ([], None)
            is_compared = bool(result and not result.device_failed)
            for position in positions.pop(point_key(point.parameters), ()):
                self._notes[position] = _Notes(self._grid[position], point.error, *own, is_compared)
                yield position, point

    def notes(self) -> list[_Notes]:
        return [self._notes[position] for position in range(len(self._grid))]

    def provenance(self) -> Provenance:
        """Return the points' provenance if they all have the same, or else an empty one."""
        return self._origins[0] if len(self._origins) == 1 else provenance()


def run(
    plan: SweepPlan,
    workspace: Workspace,
    result_type: type[Result] = SweepResult,
    extended: Callable[[Point], Point] = lambda point: point,
) -> Outcome:
    grid = plan.points()
    units = [Unit(points=[grid[index] for index in group]) for group in plan.groups(grid)]
    done: Iterable[Point]
    if any(each.backend.name in HARDWARE for each in plan.hardware_plans()):
        # It stays one job, so that its points share their counts and one budget.
        each = workspace.progress.over(units)
        done = points_of(run_unit(plan, unit, replace(workspace, progress=p)) for unit, p in each)
    else:
        done = workspace.context.run_units(units)
    gathering = _Gathering(grid)
    gathered = workspace.context.gather(gathering.numbered(map(extended, done)))
    points = gathering.notes()
    errors = [point.error for point in points if point.error is not None]
    if len(errors) == len(points):
        causes = _grouped(points, lambda point: [str(point.error)])[:_MAX_WARNINGS]
        raise ScienceError("\n".join(["Every point failed.", *causes]))
    remark = f"{len(errors):,} of {len(points):,} points failed" if errors else ""
    warnings = [f"{remark}. The first: {error}" for error in errors[:1]]
    result = result_type.model_construct(  # Validation would read all the points.
        provenance=gathering.provenance(),
        warnings=warnings + _point_warnings(points),
        hardware=_hardware_use(points),
        points=gathered,
        failed=len(errors),
    )
    return Outcome(result, remark=remark)


def _hardware_use(points: list[_Notes]) -> HardwareUse | None:
    uses = [point.hardware for point in points if point.hardware]
    measured = list({(m.key, m.purpose): m for use in uses for m in use.measured}.values())
    if not measured:
        return None
    devices = sorted({device for use in uses for device in use.devices})
    routes = {use.route for use in uses}
    # The verdict compares only the points whose device has not failed.
    compared = [point for point in points if point.is_compared]
    shown = [point.hardware for point in compared if point.hardware] if compared else uses
    checks = [use.check for use in shown if use.check]
    return HardwareUse(
        summary=claims.summary(measured, devices, routes),
        route="map" if "map" in routes else "live",
        devices=devices,
        remote_jobs=sorted({number for use in uses for number in use.remote_jobs}),
        distance_from_ideal=None,
        measured=measured,
        check=worst(checks) if checks else None,
    )


def _point_warnings(points: list[_Notes]) -> list[str]:
    found = _grouped(points, lambda point: point.warnings)
    return found[:_MAX_WARNINGS] + ["The table `warnings` has more."] * (len(found) > _MAX_WARNINGS)


def _grouped(points: list[_Notes], messages_of: Callable[[_Notes], list[str]]) -> list[str]:
    """Return messages, the most common first. Those that differ only in numbers count as one."""
    alike: dict[str, dict[int, str]] = {}
    for index, point in enumerate(points):
        for message in messages_of(point):
            alike.setdefault(_NUMBER.sub("", message), {}).setdefault(index, message)
    messages = []
    for group in sorted(alike.values(), key=len, reverse=True):
        index, message = next(iter(group.items()))
        where = settings(points[index].parameters)
        if len(group) == len(points) and len(set(group.values())) == 1:
            where = "every point"
        elif len(group) > 1:
            where = f"{len(group):,} of {len(points):,} points, such as {where}"
        messages.append(f"At {where}: {message}")
    return messages
