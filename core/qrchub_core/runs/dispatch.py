"""Pick the run function for a spec."""

import threading
from importlib import import_module

from qrchub_core import cores, specs
from qrchub_core.compiled.jit import on_compile
from qrchub_core.memo import Memo
from qrchub_core.progress import Progress
from qrchub_core.runs import hardware, sweep
from qrchub_core.runs.context import Outcome, RunContext
from qrchub_core.runs.workspace import Workspace


def execute(spec: specs.AnySpec, context: RunContext, unit: specs.Unit | None = None) -> Outcome:
    """Run an admitted job, or one unit of it. Raises ScienceError or Parked."""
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
        if unit is None:
            return _run(spec, workspace)
        assert isinstance(spec, specs.SweepSpec | specs.CleSweepSpec | specs.TuneSpec)
        return sweep.run_unit(spec.base, unit, workspace, _run)


def _run(spec: specs.AnySpec, workspace: Workspace) -> Outcome:
    """Each kind has a module of its name, which is loaded only when a job needs it."""
    return hardware.run(spec, workspace, import_module(f"qrchub_core.runs.{spec.kind}").run, _run)
