"""Run a `jacobians` job."""

import numpy as np

from qrchub_core.runs.context import Outcome
from qrchub_core.runs.workspace import Workspace, provenance
from qrchub_core.specs import JacobiansResult, JacobiansSpec, StabilityResult


def run(spec: JacobiansSpec, workspace: Workspace) -> Outcome:
    source = workspace.context.job_result(spec.model)
    assert isinstance(source, StabilityResult)  # Admission has seen to that.
    summary = source.model
    model = workspace.model(spec.model, summary, spec.steps, spec.backend)
    member = summary.kept[0] if spec.member == "auto" else spec.member
    orbit = workspace.context.job_array(spec.model, "orbit")[member, : spec.start + spec.steps]
    points = model.scaling.apply(orbit)
    states = points[spec.start :]
    if model.loop.recurrent:
        # Only the first r is stored. Driving the reservoir with the orbit gives the others.
        driver = model.driver(member, workspace.memo)
        state = np.array(
            workspace.context.job_array(spec.model, "orbit_start")[member, summary.inputs :]
        )
        driver.warm_up(points[: spec.start], state)
        feedback = [state[None].copy(), *(b.copy() for _, b in driver.states(states[:-1], state))]
        states = np.hstack([states, np.concatenate(feedback)])
    closed_loop, conditional = model.loop.reservoir_jacobians(member, states)
    has_stayed = source.ensemble.members[member].status == "ok"
    result = JacobiansResult(
        provenance=provenance(),
        warnings=[] if has_stayed else [f"Member {member}'s orbit is off the attractor."],
        member=member,
        start=spec.start,
        steps=spec.steps,
        size=closed_loop.shape[1],
    )
    return Outcome(result, {"closed_loop": closed_loop, "conditional": conditional})
