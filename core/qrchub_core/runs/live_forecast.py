"""Run a `forecast` job with every step measured on hardware."""

from dataclasses import dataclass, replace

import numpy as np

from qrchub_core.arrays import Floats, Ints
from qrchub_core.progress import Progress
from qrchub_core.reservoirs.closed_loop import ClosedLoop
from qrchub_core.reservoirs.scoring import valid_steps
from qrchub_core.runs.context import Outcome
from qrchub_core.runs.forecast import score
from qrchub_core.runs.study import Study
from qrchub_core.runs.workspace import Workspace
from qrchub_core.specs import ForecastSpec

_UNTESTED = "No long free run was paid for, so the members' long-term behaviour is unknown."


@dataclass(frozen=True)
class _Played(ClosedLoop):
    """A loop whose forecasts have all been run, and are only looked up to be scored."""

    paths: Floats
    """(members, starts, horizon, D)."""

    def run(
        self, states: Floats, steps: int, members: Ints | None = None, *, whole: bool = False
    ) -> tuple[Floats, Floats]:
        first = self.paths[:, 0]
        assert np.array_equal(states[:, : self.size], first[:, 0]) and steps == first.shape[1]
        return first, np.full_like(states, np.nan)

    def valid_steps(
        self,
        first: Floats,
        truth: Floats,
        starts: Ints,
        horizon: int,
        variance: Floats,
        threshold: float,
        progress: Progress,
    ) -> Ints:
        expected = truth[starts[:, None] + np.arange(horizon)]
        return valid_steps(expected, self.paths[..., : truth.shape[1]], variance, threshold)


def run(spec: ForecastSpec, workspace: Workspace) -> Outcome:
    progress, study = workspace.progress, Study(spec, workspace)
    design = study.choose_design(Progress())
    trained = study.train(design, spec.seeds, progress.part(0, 0.5, "training"))
    loop, (members, starts, _) = trained.model.loop, trained.forecast_starts.shape
    # All forecasts share each round trip, and none stops early: the estimate said how many.
    states, owners = trained.forecast_starts.reshape(members * starts, -1), np.arange(members)
    paths = np.empty((len(states), study.horizon, loop.size))
    paths[:, 0] = states[:, : loop.size]
    for step, _ in progress.part(0.5, 1, "forecasting").over(range(1, study.horizon)):
        _, states = loop.run(states, 1, owners.repeat(starts))
        paths[:, step] = states[:, : loop.size]
    played = _Played(**vars(loop), paths=paths.reshape(members, starts, *paths.shape[1:]))
    trained = replace(trained, model=replace(trained.model, loop=played))
    result, arrays = score(study, trained, played.paths[:, 0], ["ok"] * members, Progress())
    update = {"climate": [], "warnings": [*result.warnings, _UNTESTED]}
    return Outcome(result.model_copy(update=update), arrays)
