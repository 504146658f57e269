"""Run a `tune` job: rounds of `validate` trials on the workers, then one test."""

import math
from dataclasses import replace
from typing import cast

from qrchub_core.errors import ScienceError
from qrchub_core.kinds.tune.plan import TunePlan
from qrchub_core.kinds.tune.search import Space
from qrchub_core.kinds.tune.spec import RegressionTuneResult, Trial, TuneResult, TuneSpec
from qrchub_core.kinds.validate.spec import ValidateResult
from qrchub_core.learning.settings import Baseline
from qrchub_core.runs.changes import point_spec
from qrchub_core.runs.context import RunContext
from qrchub_core.runs.dispatch import run_plan
from qrchub_core.runs.outcome import Outcome
from qrchub_core.runs.plan import plan_of
from qrchub_core.runs.points import Point, Unit, point_key
from qrchub_core.runs.workspace import Workspace
from qrchub_core.schema import Parameters

# The round size is fixed, so that the result does not depend on the number of workers.
_ROUND = 8
_MAX_ROUNDS = 32
_RANDOM_TRIALS = 16


class _Search:
    """The trials of one model. A guided search uses Optuna's TPE sampler.

    A round's points depend only on the earlier trials, so a repeated run need not draw them again.
    """

    def __init__(self, model: int, space: Space, spec: TuneSpec) -> None:
        self.model, self.space, self.trials, self._seed = model, space, list[Trial](), spec.seed
        self.size = len(space.grid()) if space.exhaustive else spec.trials

    @property
    def due(self) -> int:
        """The size of the next round: 0 once the search is over."""
        left = self.size - len(self.trials)
        most = max(_ROUND, math.ceil(self.size / _MAX_ROUNDS))
        return left if self.space.exhaustive else min(left, most)

    def ask(self) -> list[Parameters]:
        if not self.due:
            return []
        if self.space.exhaustive:
            return [self.space.fixed | point for point in self.space.grid()]
        defaults: list[Parameters] = [{}] if self.space.tries_defaults and not self.trials else []
        drawn = self._draw(self.due - len(defaults))
        return [self.space.fixed | point for point in defaults + drawn]

    def tell(self, points: list[Point]) -> None:
        self.trials += map(self._trial, points)

    def best(self) -> Parameters:
        usable = [trial for trial in self.trials if not trial.rejected]
        if not usable:
            raise ScienceError(f"Every setting was rejected. The last: {self.trials[-1].rejected}")
        return min(usable, key=lambda trial: trial.score or 0.0).parameters

    def _draw(self, count: int) -> list[Parameters]:
        from qrchub_core.kinds.tune.suggesting import suggest  # Optuna is slow to import.

        scored = [
            (trial.parameters, math.inf if trial.rejected or trial.score is None else trial.score)
            for trial in self.trials[self.space.tries_defaults :]
        ]
        key = (self._seed, self.model, len(self.trials))
        return suggest(self.space.axes, scored, count, key, min(_RANDOM_TRIALS, self.size // 3))

    def _trial(self, point: Point) -> Trial:
        fields = {"model": self.model, "parameters": point.parameters}
        if (result := cast(ValidateResult | None, point.result)) is None:
            return Trial.model_validate(fields | {"rejected": point.error})
        scores = result.model_dump(include={"score", "validation_nmse", "ridge", "max_cle"})
        rejected = None
        if not result.synchronises:
            rejected = "The reservoir does not synchronise with its input."
        elif not math.isfinite(result.score):
            rejected = "Its predictions are not finite."
        return Trial.model_validate(fields | scores | {"rejected": rejected})


def _run_round(searches: list[_Search], context: RunContext) -> list[Point]:
    asked = [point for search in searches for point in search.ask()]
    done = context.run_units([Unit(points=[point]) for point in asked])
    found = {point_key(point.parameters): point for point in done}
    return [found[point_key(point)] for point in asked]


def run(plan: TunePlan, workspace: Workspace) -> Outcome:
    spec, context = plan.spec, workspace.context
    searches = [_Search(n, space, spec) for n, space in enumerate(plan.spaces())]
    while due := sum(search.due for search in searches):
        share = sum(len(s.trials) for s in searches) / sum(search.size for search in searches)
        workspace.progress(0.9 * share, "searching")
        points = context.stored_points(due) or _run_round(searches, context)
        for search in searches:
            own, points = points[: search.due], points[search.due :]
            search.tell(own)

    best, *others = (point_spec(spec.final, search.best()) for search in searches)
    baselines = [Baseline(**{f: getattr(r, f) for f in Baseline.model_fields}) for r in others]
    best = best.model_copy(update={"baselines": baselines})
    last = replace(workspace, progress=workspace.progress.part(0.9, 1))
    # The test must see the same kind of noise as the trials, which no device can run.
    outcome = run_plan(plan_of(best, plan.catalog), last, simulated=True)
    trials = [trial for search in searches for trial in search.trials]
    result_type = RegressionTuneResult if spec.targets else TuneResult
    fields = dict(outcome.result) | {"best": best, "trials": trials}
    return Outcome(result_type(**fields), outcome.arrays)
