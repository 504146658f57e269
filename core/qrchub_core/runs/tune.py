"""Run a `tune` job: rounds of `validate` trials on the workers, then one forecast."""

import math
from dataclasses import replace
from typing import Any

from qrchub_core.errors import ScienceError
from qrchub_core.planning.grid import point_spec
from qrchub_core.planning.recordings import as_prepared
from qrchub_core.planning.search import Space, search_spaces
from qrchub_core.planning.shape import shape_of
from qrchub_core.runs import forecast
from qrchub_core.runs.context import Outcome
from qrchub_core.runs.workspace import Workspace
from qrchub_core.specs import Baseline, ForecastSpec, TuneResult, TuneSpec, Unit, ValidateResult
from qrchub_core.specs.sweep import Parameters, Point
from qrchub_core.specs.tune import Span, Trial

# Fixed, so that the search goes the same way on any number of workers.
_ROUND = 8
_MAX_ROUNDS = 32
_RANDOM_TRIALS = 16


class _Search:
    """One model's trials. A guided search is Optuna's TPE."""

    def __init__(self, model: int, space: Space, spec: TuneSpec) -> None:
        import optuna  # Only this kind needs it, and it is slow to import.

        self.model, self.space, self.trials = model, space, list[Trial]()
        self.size = len(space.grid()) if space.exhaustive else spec.trials
        self._waiting: list[optuna.Trial | None] = []
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        sampler = optuna.samplers.TPESampler(
            seed=(spec.seed + model) % 2**32, n_startup_trials=min(_RANDOM_TRIALS, self.size // 3)
        )
        self._study = optuna.create_study(sampler=sampler)

    def ask(self) -> list[Parameters]:
        """The next round's points: none once the search is over."""
        done = len(self.trials)
        if self.space.exhaustive:
            return [self.space.fixed | point for point in self.space.grid()[done:]]
        count = min(self.size - done, max(_ROUND, math.ceil(self.size / _MAX_ROUNDS)))
        plain = self.space.tries_defaults and not done
        self._waiting = [None if plain and not n else self._study.ask() for n in range(count)]
        return [self.space.fixed | (self._draw(trial) if trial else {}) for trial in self._waiting]

    def tell(self, points: list[Point]) -> None:
        trials = [self._trial(point) for point in points]
        for waiting, trial in zip(self._waiting, trials, strict=False):
            if waiting:
                self._study.tell(waiting, math.inf if trial.rejected else trial.score)
        self.trials += trials

    def best(self) -> Parameters:
        usable = [trial for trial in self.trials if not trial.rejected]
        if not usable:
            raise ScienceError(f"Every setting was rejected. The last: {self.trials[-1].rejected}")
        return min(usable, key=lambda trial: trial.score or 0.0).parameters

    def _draw(self, trial: Any) -> Parameters:
        point: Parameters = {}
        for name, axis in self.space.axes.items():
            if not isinstance(axis, Span):
                point[name] = axis[trial.suggest_categorical(name, range(len(axis)))]
            elif isinstance(axis.low, int) and isinstance(axis.high, int):
                point[name] = trial.suggest_int(name, axis.low, axis.high, log=axis.log)
            else:
                point[name] = trial.suggest_float(name, axis.low, axis.high, log=axis.log)
        return point

    def _trial(self, point: Point) -> Trial:
        result, fields = point.result, {"model": self.model, "parameters": point.parameters}
        if not isinstance(result, ValidateResult):
            return Trial.model_validate(fields | {"rejected": point.error})
        scores = result.model_dump(include={"score", "validation_nmse", "ridge", "max_cle"})
        rejected = None
        if not result.synchronises:
            rejected = "The reservoir does not synchronise with its input."
        elif not math.isfinite(result.score):
            rejected = "Its predictions are not finite."
        return Trial.model_validate(fields | scores | {"rejected": rejected})


def run(spec: TuneSpec, workspace: Workspace) -> Outcome:
    context = workspace.context
    shape = as_prepared(spec.data, shape_of(spec.data, context), context)
    searches = [_Search(n, space, spec) for n, space in enumerate(search_spaces(spec, shape))]
    while any(rounds := [search.ask() for search in searches]):
        share = sum(len(s.trials) for s in searches) / sum(search.size for search in searches)
        workspace.progress(0.9 * share, "searching")
        units = [Unit(points=[point]) for points in rounds for point in points]
        points = context.fan_out(units)
        for search, asked in zip(searches, rounds, strict=True):
            search.tell(points[: len(asked)])
            del points[: len(asked)]

    best, *rivals = (point_spec(spec.forecast, search.best()) for search in searches)
    baselines = [Baseline(**{f: getattr(r, f) for f in Baseline.model_fields}) for r in rivals]
    best = best.model_copy(update={"baselines": baselines})
    assert isinstance(best, ForecastSpec)
    outcome = forecast.run(best, replace(workspace, progress=workspace.progress.part(0.9, 1)))
    trials = [trial for search in searches for trial in search.trials]
    return Outcome(TuneResult(**dict(outcome.result), best=best, trials=trials), outcome.arrays)
