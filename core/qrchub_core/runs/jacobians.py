"""Run a `jacobians` job."""

import numpy as np

from qrchub_core.runs.context import Outcome
from qrchub_core.runs.workspace import Workspace, provenance
from qrchub_core.specs import JacobiansResult, JacobiansSpec


def run(spec: JacobiansSpec, workspace: Workspace) -> Outcome:
    summary, model = workspace.model(spec.model)
    orbit = workspace.context.job_array(spec.model, "orbit")
    points = orbit[spec.member, spec.start : spec.start + spec.steps]
    closed_loop = model.loop.reservoir_jacobians(spec.member, model.scaling.apply(points))
    size = closed_loop.shape[1]
    conditional = np.zeros_like(closed_loop)
    conditional[:, np.arange(size), np.arange(size)] = 1 - summary.leak
    result = JacobiansResult(
        provenance=provenance(), member=spec.member, start=spec.start, steps=spec.steps, size=size
    )
    return Outcome(result, {"closed_loop": closed_loop, "conditional": conditional})
