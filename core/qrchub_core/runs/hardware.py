"""Run a job under its plan for hardware, and say what ran where."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, cast

from numpy.typing import NDArray

from qrchub_core.planning.grid import point_spec
from qrchub_core.planning.hardware.plans import hardware_plans, plan_of
from qrchub_core.runs.context import Outcome, RunContext, points_of
from qrchub_core.runs.device_session import MAP_ARRAY, DeviceSession
from qrchub_core.runs.sweep import run_unit
from qrchub_core.runs.workspace import Workspace
from qrchub_core.specs import (
    AnySpec,
    CleSweepResult,
    CleSweepSpec,
    ForecastResult,
    ForecastSpec,
    JacobiansSpec,
    ModelResult,
    PredictResult,
    PredictSpec,
    SweepResult,
    SweepSpec,
    TuneSpec,
    Unit,
)
from qrchub_core.specs.base import HardwareUse
from qrchub_core.specs.sweep import Point

_ON_THE_MAP = "ran on a classical computer, on the trigonometric interpolant of"


Run = Callable[[Any, Workspace], Outcome]


def run(spec: AnySpec, workspace: Workspace, plain: Run, run_point: Run) -> Outcome:
    """`plain` is the kind's run function, and `run_point` runs a spec of any kind."""
    if isinstance(spec, SweepSpec | CleSweepSpec) and hardware_plans(spec, workspace.context):
        return _sweep(spec, workspace, plain, run_point)
    if isinstance(spec, SweepSpec | CleSweepSpec | TuneSpec):
        return plain(spec, workspace)
    if plan := plan_of(spec, workspace.context):
        session = DeviceSession(plan, workspace.context)
        settled = point_spec(spec, plan.settled | {"backend.route": plan.route})
        if isinstance(spec, ForecastSpec) and plan.route == "live":
            from qrchub_core.runs import live_forecast  # It loads all that a forecast needs.

            plain = live_forecast.run
        outcome = plain(settled, replace(workspace, device=session))
        outcome = _amended(outcome, _use(session), session.map)
    else:
        outcome = plain(spec, workspace)
    if isinstance(spec, PredictSpec | JacobiansSpec):
        return _with_stored_map(spec, outcome, workspace.context)
    return outcome


def _sweep(
    spec: SweepSpec | CleSweepSpec, workspace: Workspace, plain: Run, run_point: Run
) -> Outcome:
    """It stays one job, so that its points share their counts and one budget."""

    class UnitsInPlace:
        def __getattr__(self, name: str) -> Any:
            return getattr(workspace.context, name)

        def fan_out(self, units: Sequence[Unit]) -> list[Point]:
            return points_of(
                run_unit(spec.base, unit, replace(workspace, progress=part), run_point)
                for unit, part in workspace.progress.over(units)
            )

    outcome = plain(spec, replace(workspace, context=cast(RunContext, UnitsInPlace())))
    assert isinstance(outcome.result, SweepResult | CleSweepResult)
    uses = [p.result.hardware for p in outcome.result.points if p.result and p.result.hardware]
    summaries = dict.fromkeys(use.summary for use in uses)
    whole = HardwareUse(
        summary=next(iter(summaries)) if len(summaries) == 1 else "Each point says what ran where.",
        route="live" if any(use.route == "live" for use in uses) else "map",
        devices=sorted({device for use in uses for device in use.devices}),
        remote_jobs=sorted({number for use in uses for number in use.remote_jobs}),
        distance_from_ideal=None,
    )
    return _amended(outcome, whole, None)


def _use(session: DeviceSession) -> HardwareUse:
    plan, answers = session.plan, session.measurements
    devices = sorted({answer.device or "external hardware" for answer in answers})
    stages = " and ".join(
        f"{stage.purpose} ({stage.rounds * stage.rows:,} circuits)" for stage in plan.stages
    )
    summary = f"Measured on {', '.join(devices)}, with {plan.backend.shots:,} shots: {stages}."
    if reused := sum(len(answer.counts) for answer in answers if answer.reused):
        source = f"job {plan.backend.counts_from}, or from those that it drew on"
        summary += f" The counts of {reused:,} circuits are from {source}."
    if plan.route == "map":
        summary += f" All else, any closed loop included, {_ON_THE_MAP} those counts."
        summary += " A good score on it does not show that the device was accurate."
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
    if not isinstance(source, ForecastResult | PredictResult | ModelResult):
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
