"""Run a `cle_sweep` job: a sweep whose points show their headline figures."""

from qrchub_core.runs.context import Outcome
from qrchub_core.runs.sweep import gather
from qrchub_core.runs.workspace import Workspace
from qrchub_core.specs import CleSweepResult, CleSweepSpec
from qrchub_core.specs.sweep import ClePoint, Point


def run(spec: CleSweepSpec, workspace: Workspace) -> Outcome:
    sweep = gather(spec, workspace)
    headline = ClePoint.model_fields.keys() - Point.model_fields.keys()
    points = [
        ClePoint(**dict(point), **{name: getattr(point.result, name, None) for name in headline})
        for point in sweep.points
    ]
    return Outcome(CleSweepResult(**{**dict(sweep), "points": points}))
