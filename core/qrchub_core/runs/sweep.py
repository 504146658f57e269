"""Run a `sweep` job: the parent fans units out, and each unit runs its points."""

from collections.abc import Callable
from dataclasses import replace
from itertools import chain

from numpy.linalg import LinAlgError

from qrchub_core.errors import ScienceError
from qrchub_core.memo import Memo
from qrchub_core.planning.grid import grid_points, point_spec, units_of
from qrchub_core.planning.sizes import MEMO_BYTES
from qrchub_core.runs.context import Outcome, RunContext, UnitFailure
from qrchub_core.runs.workspace import Workspace, provenance
from qrchub_core.specs import CleSweepSpec, SweepResult, SweepSpec, Unit
from qrchub_core.specs.base import Provenance
from qrchub_core.specs.sweep import Point, SingleSpec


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
    return Outcome(result_of(points))


def compute(units: list[Unit], context: RunContext) -> list[Point]:
    """The units' points in order, from one round."""
    return list(chain.from_iterable(map(points_of, units, context.fan_out(units))))


def points_of(unit: Unit, answer: SweepResult | UnitFailure) -> list[Point]:
    """Those of a unit that failed get its error."""
    if isinstance(answer, UnitFailure):
        return [Point(parameters=each, error=answer.message) for each in unit.points]
    return answer.points


def gather(spec: SweepSpec | CleSweepSpec, workspace: Workspace) -> SweepResult:
    grid = grid_points(spec)
    groups = units_of(spec.base, grid)
    units = [Unit(points=[grid[index] for index in group]) for group in groups]
    points = dict(zip(chain(*groups), compute(units, workspace.context), strict=True))
    return result_of([points[index] for index in range(len(grid))])


def result_of(points: list[Point]) -> SweepResult:
    failed = sum(point.error is not None for point in points)
    warnings = [f"{failed} of {len(points)} points failed; each gives its error."] if failed else []
    return SweepResult(provenance=_common(points), warnings=warnings, points=points, failed=failed)


def _common(points: list[Point]) -> Provenance:
    """The points' provenance if they share one. Each point has its own in any case."""
    each = [point.result.provenance for point in points if point.result]
    return each[0] if each and each.count(each[0]) == len(each) else provenance()
