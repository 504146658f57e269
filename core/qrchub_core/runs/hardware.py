"""Run a job under its plan for hardware, and say what ran where."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, cast

from numpy.typing import NDArray

from qrchub_core.planning.grid import point_spec
from qrchub_core.planning.hardware.plans import plan_of
from qrchub_core.runs import live_forecast
from qrchub_core.runs.context import Outcome, RunContext, UnitFailure
from qrchub_core.runs.device_session import MAP_ARRAY, DeviceSession
from qrchub_core.runs.workspace import Workspace
from qrchub_core.specs import (
    AnySpec,
    CleSweepSpec,
    ForecastResult,
    ForecastSpec,
    JacobiansSpec,
    PredictResult,
    PredictSpec,
    SweepResult,
    SweepSpec,
    Unit,
)
from qrchub_core.specs.base import HardwareUse

_ON_THE_MAP = "ran on a classical computer, on the trigonometric interpolant of"


def run(spec: AnySpec, workspace: Workspace, plain: Callable[[Any, Workspace], Outcome]) -> Outcome:
    """`plain` is the kind's run function."""
    if isinstance(spec, SweepSpec | CleSweepSpec):
        return plain(spec, workspace)
    if plan := plan_of(spec, workspace.context):
        session = DeviceSession(plan, workspace.context)
        settled = point_spec(spec, plan.settled | {"backend.route": plan.route})
        if isinstance(spec, ForecastSpec) and plan.route == "live":
            plain = live_forecast.run
        outcome = plain(settled, replace(workspace, device=session))
        outcome = _amended(outcome, _use(session), session.map)
    else:
        outcome = plain(spec, workspace)
    if isinstance(spec, PredictSpec | JacobiansSpec):
        return _with_stored_map(spec, outcome, workspace.context)
    return outcome


def with_units_in_place(
    context: RunContext, execute: Callable[[RunContext, Unit], Outcome]
) -> RunContext:
    """A sweep on hardware stays one job, so that its points share their counts and one budget."""

    class InPlace:
        def __getattr__(self, name: str) -> Any:
            return getattr(context, name)

        def fan_out(self, units: Sequence[Unit]) -> list[SweepResult | UnitFailure]:
            whole = execute(context, Unit(points=[p for unit in units for p in unit.points])).result
            assert isinstance(whole, SweepResult)
            points = iter(whole.points)
            shares = ([next(points) for _ in unit.points] for unit in units)
            return [whole.model_copy(update={"points": share}) for share in shares]

    return cast(RunContext, InPlace())


def _use(session: DeviceSession) -> HardwareUse:
    plan, answers = session.plan, session.measurements
    devices = sorted({answer.device or "external hardware" for answer in answers})
    stages = " and ".join(
        f"{stage.purpose} ({stage.rounds * stage.rows:,} circuits)" for stage in plan.stages
    )
    summary = f"Measured on {', '.join(devices)}, with {plan.backend.shots:,} shots: {stages}."
    if reused := sum(len(answer.counts) for answer in answers if answer.reused):
        summary += f" The counts of {reused:,} circuits are from job {plan.backend.counts_from}."
    if plan.route == "map":
        summary += f" All else, any closed loop included, {_ON_THE_MAP} those counts."
    else:
        summary += " Every probability is a measured one; the readout is classical."
    return HardwareUse(
        summary=summary,
        route=plan.route,
        devices=devices,
        remote_jobs=[answer.number for answer in answers],
        distance_from_ideal=session.distance_from_ideal(),
    )


def _with_stored_map(
    spec: PredictSpec | JacobiansSpec, outcome: Outcome, context: RunContext
) -> Outcome:
    source = context.job_result(spec.model)
    if not isinstance(source, ForecastResult | PredictResult):
        return outcome
    if source.model is None or source.model.backend.route != "map":
        return outcome
    use = outcome.result.hardware
    if spec.backend is None:
        use = HardwareUse(
            summary=f"Nothing was measured. This {_ON_THE_MAP} the model's measured map.",
            route="map",
            devices=source.hardware.devices if source.hardware else [],
            remote_jobs=[],
            distance_from_ideal=None,
        )
    return _amended(outcome, use, context.job_array(spec.model, MAP_ARRAY))


def _amended(outcome: Outcome, use: HardwareUse | None, table: NDArray[Any] | None) -> Outcome:
    """A stored model keeps its map."""
    arrays: Mapping[str, NDArray[Any]] = outcome.arrays
    if table is not None and "model.alpha" in arrays:
        arrays = {**arrays, MAP_ARRAY: table}
    return Outcome(outcome.result.model_copy(update={"hardware": use}), arrays)
