"""Run a job of any kind by its plan."""

import threading
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from numpy.linalg import LinAlgError

from qrchub_core.errors import ScienceError
from qrchub_core.numerics import cores
from qrchub_core.numerics.jit import on_compile
from qrchub_core.numerics.memo import Memo
from qrchub_core.numerics.progress import Progress
from qrchub_core.numerics.sizes import MEMO_BYTES
from qrchub_core.runs.changes import point_spec
from qrchub_core.runs.context import RunContext
from qrchub_core.runs.hardware.rehearsal import rehearse
from qrchub_core.runs.hardware.session import DeviceSession, OtherShots
from qrchub_core.runs.kind import KINDS, KindSpec, provenance
from qrchub_core.runs.outcome import Outcome
from qrchub_core.runs.plan import Plan, SharedPlan, plan_of, shared_plan
from qrchub_core.runs.points import Point, Unit, UnitResult
from qrchub_core.runs.workspace import Workspace


def execute(
    spec: KindSpec,
    context: RunContext,
    unit: Unit | None = None,
    shared: SharedPlan | None = None,
) -> Outcome:
    """Run an admitted job, or one of its work units. Raises ScienceError or Parked.

    Units that are given the same `shared` plan check the spec and load its data only once.
    """
    reached, lock = 0.0, threading.Lock()

    def tell(fraction: float, stage: str) -> None:
        nonlocal reached
        with lock:
            reached = max(reached, fraction)
            context.progress(reached, stage)

    def report(fraction: float, stage: str) -> None:
        tell(fraction, stage)
        cores.adjust()

    workspace = Workspace(context, Progress(report, "preparing"), Memo())
    with cores.running(), on_compile(lambda: tell(0, "compiling kernels")):
        plan = (shared or shared_plan(spec, context))()
        return run_plan(plan, workspace) if unit is None else run_unit(plan, unit, workspace)


def run_plan(plan: Plan[KindSpec], workspace: Workspace, simulated: bool = False) -> Outcome:
    """Run a plan. On hardware, the run uses the settings that its estimate resolved.

    With `simulated`, Aer draws new shots at every step, even if it could rehearse the job.
    """
    run: Callable[[Plan[KindSpec], Workspace], Outcome] = KINDS[plan.spec.kind].load("run")
    if simulated or (hardware := plan.hardware()) is None:
        return run(plan, workspace)
    resolved: Any = point_spec(plan.spec, hardware.resolved | {"backend.route": hardware.route})
    answer = rehearse if hardware.backend.name == "aer" else workspace.context.measure

    def run_with(shots: int) -> Outcome:
        session = DeviceSession(hardware, answer, shots)
        backend = resolved.backend.model_copy(update={"shots": shots})
        spec = resolved.model_copy(update={"backend": backend})
        outcome = run(plan_of(spec, plan.catalog), replace(workspace, device=session))
        return outcome.on_hardware(session.use(), session.map.on_grid if session.map else None)

    try:
        return run_with(hardware.stages[0].shots)
    except OtherShots as found:
        return run_with(found.shots)


def run_unit(plan: Plan[KindSpec], unit: Unit, workspace: Workspace) -> Outcome:
    """Run a work unit. A point that fails records its error, and the others continue."""
    memo, points = Memo(MEMO_BYTES if len(unit.points) > 1 else 0), []
    for parameters, progress in workspace.progress.over(unit.points):
        try:
            shared = replace(workspace, progress=progress, memo=memo)
            result = run_plan(plan.point(parameters), shared).result
            points.append(Point(parameters=parameters, result=result))
        except (ScienceError, LinAlgError) as error:
            points.append(Point(parameters=parameters, error=str(error)))
    return Outcome(UnitResult(provenance=provenance(), points=points))
