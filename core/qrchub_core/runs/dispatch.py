"""Pick the run function for a spec."""

from collections.abc import Callable
from typing import Any

from qrchub_core import specs
from qrchub_core.compiled.jit import on_compile
from qrchub_core.memo import Memo
from qrchub_core.progress import Progress
from qrchub_core.runs import (
    diagnostics,
    features,
    forecast,
    hardware,
    jacobians,
    predict,
    qerc,
    regression,
    stability,
    sweep,
    tune,
    validate,
    weights,
)
from qrchub_core.runs.context import Outcome, RunContext
from qrchub_core.runs.workspace import Workspace

_RUNS: dict[type, Callable[[Any, Workspace], Outcome]] = {
    specs.FeaturesSpec: features.run,
    specs.ForecastSpec: forecast.run,
    specs.StabilitySpec: stability.run,
    specs.PredictSpec: predict.run,
    specs.JacobiansSpec: jacobians.run,
    specs.QercSpec: qerc.run,
    specs.WeightsSpec: weights.run,
    specs.RegressionSpec: regression.run,
    specs.DiagnosticsSpec: diagnostics.run,
    specs.ValidateSpec: validate.run,
    specs.TuneSpec: tune.run,
    specs.SweepSpec: sweep.run,
    specs.CleSweepSpec: sweep.run_cle,
}


def execute(spec: specs.AnySpec, context: RunContext, unit: specs.Unit | None = None) -> Outcome:
    """Run an admitted job, or one unit of it. Raises ScienceError or Parked."""
    reached = 0.0

    def report(fraction: float, stage: str) -> None:
        nonlocal reached
        reached = fraction
        context.progress(fraction, stage)

    workspace = Workspace(context, Progress(report, "preparing"), Memo())
    with on_compile(lambda: context.progress(reached, "compiling kernels")):
        if unit is None:
            return _run(spec, workspace)
        assert isinstance(spec, specs.SweepSpec | specs.CleSweepSpec | specs.TuneSpec)
        return sweep.run_unit(spec.base, unit, workspace, _run)


def _run(spec: specs.AnySpec, workspace: Workspace) -> Outcome:
    return hardware.run(spec, workspace, _RUNS[type(spec)], _run)
