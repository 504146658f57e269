"""Choose the settings that a spec leaves on "auto", on the training rows alone."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.linalg import LinAlgError

from qrchub_core import cores
from qrchub_core.arrays import Floats
from qrchub_core.errors import ScienceError
from qrchub_core.planning.layout import delay_choices
from qrchub_core.reservoirs.scoring import variances
from qrchub_core.reservoirs.validation import Choice
from qrchub_core.specs.fitting import FittedJob
from qrchub_core.specs.reservoir import Reservoir

_SCALES = (2.0, 1.0, 0.5, 0.25, 0.125, 0.03, 0.008)
_JITTERS = (3e-2, 1e-2, 1e-3, 1e-4, 1e-5, 1e-6)
_FIRST_JITTER = 1e-3
_FIRST_INPUTS = 9
_LAG_DISTANCE = 0.4
_WORTHWHILE = 0.05
_FULLY_OBSERVED = 1e-4
_ROUNDS = 2


@dataclass(frozen=True)
class Design:
    """How a series enters the reservoir."""

    input_scale: float = 1.0
    delays: int = 1
    lag: int = 1
    jitter: float = 0.0
    reservoir: Reservoir | None = None
    """With its size settled. Default: what the spec gives for this many inputs."""

    @property
    def span(self) -> int:
        return (self.delays - 1) * self.lag


def choose_design(
    spec: FittedJob,
    training: Floats,
    max_span: int,
    whole_state: bool,
    validate: Callable[[Design], Choice],
    room: int,
) -> Design:
    """Climb from a first guess, one setting at a time, while the validation score improves.

    Delays are tried unless the channels are a system's `whole_state`, or predict as if they were.
    `room` is that of a trial, for `cores`.
    """
    search = partial(_search, spec, training, max_span, whole_state)
    return search(_Trials(search, validate, room))


class _Trials:
    """Validates each design once. A spare core meanwhile takes the one that is likely to follow."""

    def __init__(
        self,
        search: Callable[[Callable[[Design], Choice]], Design],
        validate: Callable[[Design], Choice],
        room: int,
    ) -> None:
        self._search, self._validate, self._room = search, validate, room
        self._known: dict[Design, Choice | Exception] = {}
        self._asked: set[Design] = set()
        self._best, self._improving = math.inf, True

    def __call__(self, design: Design) -> Choice:
        if design not in self._known:
            designs = self._likely()[:2] if cores.idle(self._room) else [design]
            outcomes = cores.each(self._try, designs, self._room)
            self._known.update(zip(designs, outcomes, strict=True))
        choice = self._known[design]
        if isinstance(choice, Exception):
            raise choice
        if design not in self._asked:
            self._asked.add(design)
            self._improving = choice.score < self._best - _WORTHWHILE
            self._best = min(self._best, choice.score)
        return choice

    def _try(self, design: Design) -> Choice | Exception:
        """A failure counts only if the search comes to that design."""
        try:
            return self._validate(design)
        except (ScienceError, LinAlgError) as error:
            return error

    def _likely(self) -> list[Design]:
        """The designs that the search would ask for, if each went as the last one did."""
        guessed: dict[Design, Choice] = {}
        best = self._best if math.isfinite(self._best) else 0.0

        def guess(design: Design) -> Choice:
            if (known := self._known.get(design)) is not None:
                return known if isinstance(known, Choice) else Choice(0, math.inf, math.inf)
            steps = (len(guessed) + 1) * (-1 if self._improving else 1)
            return guessed.setdefault(design, Choice(0, best + steps, math.inf))

        self._search(guess)
        return list(guessed)


def _search(
    spec: FittedJob,
    training: Floats,
    max_span: int,
    whole_state: bool,
    validate: Callable[[Design], Choice],
) -> Design:
    scale, embedding = spec.reservoir.input_scale, spec.embedding
    # A given ridge only means something at a known scale, so the paper's stands.
    free = spec.ridge == "auto" and spec.reservoir.architecture != "ngrc"
    scales = (scale,) if scale != "auto" else _SCALES if free else (1.0,)
    jitter = embedding.jitter
    plain = Design(_nearest(scales, 1.0), jitter=0.0 if jitter == "auto" else jitter)
    choices = delay_choices(spec, training.shape[1], whole_state)
    counts = [count for count in choices if count > 1]
    optional = 1 in choices

    def without_delays() -> Design:
        return _climb(plain, {"input_scale": scales}, max_span, validate)

    if not counts or (optional and needs_no_history(training, validate(plain))):
        return without_delays()

    lag = _natural_lag(training, max_span) if embedding.lag == "auto" else embedding.lag
    lags = sorted({max(1, round(lag * 2.0**power)) for power in range(-2, 3)})
    axes: dict[str, Sequence[Any]] = {
        "jitter": _JITTERS if jitter == "auto" else (jitter,),
        "delays": counts,
        "lag": lags if embedding.lag == "auto" else (lag,),
        "input_scale": scales,
    }
    delays = _nearest(counts, min(_FIRST_INPUTS // training.shape[1], 1 + max_span // lag))
    if embedding.lag == "auto":
        lag = min(lag, max_span // (delays - 1)) or 1
    guess = Design(plain.input_scale, delays, lag, _nearest(axes["jitter"], _FIRST_JITTER))
    delayed = _climb(guess, axes, max_span, validate)
    if not optional:
        return delayed
    other = without_delays()
    return delayed if validate(delayed).score < validate(other).score - _WORTHWHILE else other


def _climb(
    best: Design,
    axes: Mapping[str, Sequence[Any]],
    max_span: int,
    validate: Callable[[Design], Choice],
) -> Design:
    for _ in range(_ROUNDS):
        for name, values in axes.items():
            origin = values.index(_nearest(values, getattr(best, name)))
            for path in (values[origin + 1 :], values[:origin][::-1]):
                before = best
                for value in path:
                    trial = replace(best, **{name: value})
                    too_long = trial.span > max_span
                    if too_long or validate(best).score - _WORTHWHILE < validate(trial).score:
                        break
                    best = trial
                if best != before:
                    break
    return best


def _nearest(values: Sequence[Any], target: float) -> Any:
    return min(values, key=lambda value: (value > target, abs(value - target)))


def _change(series: Floats, lag: int) -> float:
    """The normalised mean squared change over `lag` steps."""
    return float(np.mean(np.square(series[lag:] - series[:-lag]) / variances(series)))


def needs_no_history(training: Floats, plain: Choice) -> bool:
    """Whether a model with no delays predicts as if the channels were a clean, whole state."""
    return plain.one_step_error < _FULLY_OBSERVED * _change(training, 1)


def _natural_lag(training: Floats, max_span: int) -> int:
    """The lag over which the series moves, beyond its noise, by a fair share of its spread."""
    if _change(training, 1) >= 1:  # A map, or noise: each step brings something new.
        return 1
    # Smooth change grows with the square of the lag, and white noise not at all.
    noise = max(0.0, (4 * _change(training, 1) - _change(training, 2)) / 3)
    lag = 1
    while 2 * lag <= max_span // 4 and _change(training, lag) - noise < _LAG_DISTANCE**2:
        lag += 1 + lag // 8
    return lag
