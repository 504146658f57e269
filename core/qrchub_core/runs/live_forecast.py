"""Run a `forecast` job with every step measured on hardware."""

from dataclasses import replace

import numpy as np

from qrchub_core.arrays import Floats, Ints
from qrchub_core.progress import Progress
from qrchub_core.runs.comparison import sit
from qrchub_core.runs.contest import Contest
from qrchub_core.runs.context import Outcome
from qrchub_core.runs.following import train_and_follow
from qrchub_core.runs.forecast import score
from qrchub_core.runs.workspace import Workspace
from qrchub_core.specs import ForecastSpec

_UNTESTED = "No long free run was paid for, so the members' long-term behaviour is unknown."


def run(spec: ForecastSpec, workspace: Workspace) -> Outcome:
    progress, contest = workspace.progress, Contest(spec, workspace, Progress())
    tested = train_and_follow(contest, contest.own, progress.part(0, 0.5, "training"))
    model, (members, starts, _) = tested.trained.model, tested.forecaster.states.shape
    # All forecasts share each round trip, and none stops early: the estimate said how many.
    first = tested.forecaster.states.reshape(members * starts, -1)
    states, owners = model.loop_states(first), np.arange(members).repeat(starts)
    orbits = np.empty((len(states), contest.exam.horizon, model.loop.size))
    orbits[:, 0] = states[:, : model.loop.size]
    for step, _ in progress.part(0.5, 1, "forecasting").over(range(1, contest.exam.horizon)):
        _, states = model.loop.run(states, 1, owners)
        orbits[:, step] = states[:, : model.loop.size]
    paths = model.levelled(model.decode(orbits), first)

    def look_up(places: Floats, steps: int, _: Ints) -> tuple[Floats, Floats]:
        """A state is now a forecast's number, and the step that it has reached."""
        numbers, reached = np.hsplit(places.astype(np.int64), 2)
        return paths[numbers, reached + np.arange(steps)], places + np.array([0, steps])

    places = np.arange(len(paths)).reshape(members, starts, 1) * np.array([1.0, 0.0])
    played = replace(tested, forecaster=replace(tested.forecaster, states=places, advance=look_up))
    sitting = sit(spec, contest, played, Progress())
    result, arrays = score(spec, contest, played, orbits[::starts], ["ok"] * members, sitting, None)
    update = {"climate": [], "warnings": [*result.warnings, _UNTESTED]}
    return Outcome(result.model_copy(update=update), arrays)
