"""The next settings of a guided search, from Optuna's tree-structured Parzen estimator."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import optuna
from optuna import distributions
from pydantic import JsonValue

from qrchub_core.specs.sweep import Parameters
from qrchub_core.specs.tune import Span

Axis = Span | list[JsonValue]

optuna.logging.set_verbosity(optuna.logging.ERROR)


def suggest(
    axes: Mapping[str, Axis],
    scored: Sequence[tuple[Parameters, float]],
    count: int,
    key: Sequence[int],
    random_trials: int,
) -> list[Parameters]:
    """`key` seeds the draws. They are blind until `random_trials` settings have a score."""
    seed = int(np.random.SeedSequence(key).generate_state(1)[0])
    sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=random_trials)
    study = optuna.create_study(sampler=sampler)
    ranges = {name: _range(axis) for name, axis in axes.items()}
    for setting, score in scored:
        known = {name: _to_optuna(axis, setting[name]) for name, axis in axes.items()}
        study.add_trial(optuna.trial.create_trial(params=known, distributions=ranges, value=score))
    drawn = [study.ask(ranges).params for _ in range(count)]
    return [{name: _from_optuna(axis, each[name]) for name, axis in axes.items()} for each in drawn]


def _range(axis: Axis) -> distributions.BaseDistribution:
    if not isinstance(axis, Span):  # By position, since Optuna takes no lists or groups as values.
        return distributions.CategoricalDistribution(range(len(axis)))
    if isinstance(axis.low, int) and isinstance(axis.high, int):
        return distributions.IntDistribution(axis.low, axis.high, log=axis.log)
    return distributions.FloatDistribution(axis.low, axis.high, log=axis.log)


def _to_optuna(axis: Axis, value: JsonValue) -> Any:
    return value if isinstance(axis, Span) else axis.index(value)


def _from_optuna(axis: Axis, value: Any) -> JsonValue:
    found: JsonValue = value if isinstance(axis, Span) else axis[value]
    return found
