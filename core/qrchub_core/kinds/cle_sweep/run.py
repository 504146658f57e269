"""Run a `cle_sweep` job, which is a sweep whose points repeat their main numbers."""

from qrchub_core.kinds.cle_sweep.spec import ClePoint, CleSweepResult
from qrchub_core.kinds.sweep import run as sweeping
from qrchub_core.kinds.sweep.plan import SweepPlan
from qrchub_core.runs.outcome import Outcome
from qrchub_core.runs.points import Point
from qrchub_core.runs.workspace import Workspace


def run(plan: SweepPlan, workspace: Workspace) -> Outcome:
    return sweeping.run(plan, workspace, CleSweepResult, _with_main_numbers)


def _with_main_numbers(point: Point) -> ClePoint:
    headline = {name: name for name in ClePoint.model_fields.keys() - Point.model_fields.keys()}
    headline["exponents"] = "model_exponents"
    numbers = {name: getattr(point.result, of, None) for name, of in headline.items()}
    return ClePoint(**dict(point), **numbers)
