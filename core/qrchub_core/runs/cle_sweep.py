"""Run a `cle_sweep` job: a sweep whose points show their headline figures."""

from qrchub_core.runs.context import Outcome
from qrchub_core.runs.sweep import gather
from qrchub_core.runs.workspace import Workspace
from qrchub_core.specs import CleSweepResult, CleSweepSpec
from qrchub_core.specs.sweep import ClePoint, Point


def run(spec: CleSweepSpec, workspace: Workspace) -> Outcome:
    sweep = gather(spec, workspace)
    headline = {name: name for name in ClePoint.model_fields.keys() - Point.model_fields.keys()}
    headline["exponents"] = "model_exponents"
    points = [
        ClePoint(
            **dict(point),
            **{name: getattr(point.result, of, None) for name, of in headline.items()},
        )
        for point in sweep.points
    ]
    return Outcome(CleSweepResult(**{**dict(sweep), "points": points}))
