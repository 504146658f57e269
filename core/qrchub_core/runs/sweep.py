"""Run a `sweep` job: the parent fans units out, and each unit runs its points."""

import re
from collections.abc import Callable
from dataclasses import replace
from itertools import chain

from numpy.linalg import LinAlgError

from qrchub_core.errors import ScienceError
from qrchub_core.memo import Memo
from qrchub_core.planning.grid import grid_points, point_spec, units_of
from qrchub_core.planning.sizes import MEMO_BYTES
from qrchub_core.runs.context import Outcome
from qrchub_core.runs.workspace import Workspace, provenance
from qrchub_core.specs import CleSweepSpec, SweepResult, SweepSpec, Unit
from qrchub_core.specs.base import Provenance
from qrchub_core.specs.sweep import Point, SingleSpec
from qrchub_core.summaries.wording import settings

_MOST_LIFTED = 8
_NUMBER = re.compile(r"[-+−]?\d[\d.,e+-]*")


def run(spec: SweepSpec, workspace: Workspace) -> Outcome:
    return Outcome(gather(spec, workspace))


def run_unit(
    base: SingleSpec,
    unit: Unit,
    workspace: Workspace,
    run_point: Callable[[SingleSpec, Workspace], Outcome],
) -> Outcome:
    """A point that fails gets its error, and the others go on."""
    memo, points = Memo(MEMO_BYTES if len(unit.points) > 1 else 0), []
    for parameters, progress in workspace.progress.over(unit.points):
        try:
            shared = replace(workspace, progress=progress, memo=memo)
            result = run_point(point_spec(base, parameters), shared).result
            points.append(Point.model_validate({"parameters": parameters, "result": result}))
        except (ScienceError, LinAlgError) as error:
            points.append(Point(parameters=parameters, error=str(error)))
    return Outcome(_result(points))


def gather(spec: SweepSpec | CleSweepSpec, workspace: Workspace) -> SweepResult:
    grid = grid_points(spec)
    groups = units_of(spec.base, grid)
    units = [Unit(points=[grid[index] for index in group]) for group in groups]
    points = dict(zip(chain(*groups), workspace.context.fan_out(units), strict=True))
    result = _result([points[index] for index in range(len(grid))])
    return result.model_copy(update={"warnings": result.warnings + _lifted(result.points)})


def _result(points: list[Point]) -> SweepResult:
    errors = [point.error for point in points if point.error is not None]
    warnings = [f"{len(errors)} of {len(points)} points failed. The first: {e}" for e in errors[:1]]
    return SweepResult(
        provenance=_common(points), warnings=warnings, points=points, failed=len(errors)
    )


def _lifted(points: list[Point]) -> list[str]:
    """The points' warnings, commonest first. Those that differ only in numbers count as one."""
    alike: dict[str, dict[int, str]] = {}
    for index, point in enumerate(points):
        for warning in point.result.warnings if point.result else ():
            alike.setdefault(_NUMBER.sub("", warning), {}).setdefault(index, warning)
    lifted = []
    for group in sorted(alike.values(), key=len, reverse=True)[:_MOST_LIFTED]:
        index, warning = next(iter(group.items()))
        where = settings(points[index].parameters)
        if len(group) == len(points) and len(set(group.values())) == 1:
            where = "every point"
        elif len(group) > 1:
            where = f"{len(group):,} of {len(points):,} points, such as {where}"
        lifted.append(f"At {where}: {warning}")
    return lifted + ["The table `warnings` has more."] * (len(alike) > _MOST_LIFTED)


def _common(points: list[Point]) -> Provenance:
    """The points' provenance if they share one. Each point has its own in any case."""
    each = [point.result.provenance for point in points if point.result]
    return each[0] if each and each.count(each[0]) == len(each) else provenance()
