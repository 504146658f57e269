"""What a result says, in one to three plain sentences."""

import math
from collections.abc import Sequence
from functools import singledispatch

from qrchub_core import specs
from qrchub_core.specs.sweep import Point
from qrchub_core.summaries.facts import best_trial, described
from qrchub_core.summaries.measures import measures
from qrchub_core.summaries.wording import (
    TIME_UNITS,
    counted,
    listed,
    rate_unit,
    settings,
    shortened,
    text,
    with_error,
)

_MOST_SENTENCES = 3


def verdict(result: specs.Result) -> str:
    sentences = _sentences(result)
    if use := result.hardware:
        # That a device was used matters more than any third remark.
        measured = f"This rests on counts measured on {listed(use.devices) or 'hardware'}."
        sentences = [*sentences[: _MOST_SENTENCES - 1], measured]
    return " ".join(sentences[:_MOST_SENTENCES])


@singledispatch
def _sentences(result: specs.Result) -> list[str]:
    """The most important first."""
    return ["The job succeeded."]


def _standing(gains: Sequence[tuple[str, float, float]]) -> str:
    """From each baseline's name, and the interval of our gain over it."""
    if ahead := [name for name, _, high in gains if high < 0]:
        return f"behind {_baselines(ahead)}"
    if level := [name for name, low, _ in gains if not low > 0]:
        return f"not clearly ahead of {_baselines(level)}"
    return f"ahead of {_baselines([name for name, _, _ in gains])}"


def _baselines(names: Sequence[str]) -> str:
    *others, last = dict.fromkeys(names)
    return f"the {', '.join(others)} and {last} baselines" if others else f"the {last} baseline"


@_sentences.register
def _of_forecast(result: specs.ForecastResult) -> list[str]:
    vpt, ensemble = result.vpt, result.ensemble
    gains = [(b.name, b.vpt_difference.low, b.vpt_difference.high) for b in result.baselines]
    span = f"{'at least ' * bool(vpt.reached_horizon)}{text(vpt.mean, 3)} {TIME_UNITS[vpt.unit]}"
    sentences = [f"Forecasts stay valid for {span} on average, {_standing(gains)}."]
    if not result.one_step_nmse < 1:
        sentences.append("Even one step ahead, the model does no better than the data's mean.")
    if not ensemble.kept:
        sentences.append("No member stays on the attractor, so trust only short forecasts.")
    elif lost := ensemble.size - ensemble.kept:
        sentences.append(f"{lost} of {ensemble.size} members left the attractor or diverged.")
    return sentences


@_sentences.register
def _(result: specs.StabilityResult) -> list[str]:
    if not result.exponents:
        dynamics = "No member stays on the attractor, so the closed loop gives no spectrum."
        sentences = [dynamics, _of_forecast(result)[0]]
        if along := result.along_data:
            estimate = with_error(along.exponents[0], along.errors[0])
            sentences.insert(1, f"Along the data, λ₁ = {estimate} {rate_unit(result.model)}.")
        return sentences
    leading, error = result.exponents[0], result.exponent_errors[0]
    nature = "is not clearly chaotic"
    if abs(leading) > 3 * error or math.isinf(leading):
        nature = "is chaotic" if leading > 0 else "is not chaotic"
    dynamics = f"The model {nature}: λ₁ = {with_error(leading, error)} {rate_unit(result.model)}"
    if result.reference:
        dynamics += f", against {text(result.reference.exponents[0])} from the equations"
    return [f"{dynamics}.", _of_forecast(result)[0], result.verdict.summary]


@_sentences.register
def _(result: specs.TuneResult) -> list[str]:
    trials = sum(trial.model == 0 for trial in result.trials)
    score = text(best_trial(result).score, 3)
    chosen = f"The best of {counted(trials, 'trial')} scored {score} in validation"
    return [f"{chosen}, and was then tested once.", *_of_forecast(result)]


@_sentences.register
def _(result: specs.RegressionResult) -> list[str]:
    gains = [(b.name, -b.nmse_difference.high, -b.nmse_difference.low) for b in result.baselines]
    sentences = [f"The test error (NMSE) is {text(result.nmse, 3)}, {_standing(gains)}."]
    if not result.nmse < 1:
        sentences.append("The model does no better than the targets' mean.")
    return sentences


@_sentences.register
def _(result: specs.ValidateResult) -> list[str]:
    does = "synchronises" if result.synchronises else "does not synchronise"
    return [
        f"These settings score {text(result.score, 3)} on validation data, where lower is better.",
        f"The reservoir {does} with its input.",
    ]


@_sentences.register
def _(result: specs.FeaturesResult) -> list[str]:
    reservoir = f"A {result.qubits}-qubit" if result.qubits else "A classical"
    steps = counted(result.steps, "step")
    return [f"{reservoir} reservoir was driven for {steps} by {listed(result.columns)}."]


@_sentences.register
def _(result: specs.JacobiansResult) -> list[str]:
    return [
        f"These are member {result.member}'s {result.size:,} × {result.size:,} Jacobians, for "
        f"{counted(result.steps, 'step')} from step {result.start:,} of its orbit."
    ]


@_sentences.register
def _(result: specs.DiagnosticsResult) -> list[str]:
    return [
        f"Of {counted(result.features, 'feature')}, {result.feature_rank:,} are independent on "
        "this data.",
        f"The memory capacity is {result.memory_capacity:.2f} past inputs.",
    ]


@_sentences.register
def _(result: specs.PredictResult) -> list[str]:
    if sorting := result.classification:
        right = "" if sorting.accuracy is None else f", {sorting.accuracy:.1%} of them correctly"
        return [f"The model classified {counted(sorting.samples, 'sample')}{right}."]
    sentences = []
    if result.open_loop_steps:
        error = result.one_step_nmse
        scored = "" if error is None else f", with a one-step NMSE of {text(error, 3)}"
        sentences.append(f"The model followed {counted(result.open_loop_steps, 'row')}{scored}.")
    if steps := result.closed_loop_steps:
        subject = "It then" if sentences else "The model"
        sentences.append(f"{subject} forecast {counted(steps, 'step')} in closed loop.")
    return sentences


@_sentences.register
def _(result: specs.QercResult) -> list[str]:
    samples = counted(result.test_samples, "test sample")
    sentences = [f"The reservoir classifies {result.test_accuracy:.1%} of {samples} correctly."]
    if controls := result.controls:
        sentences.append(
            f"On the same components, a linear model reaches {controls.linear.test_accuracy:.1%}, "
            f"and classical random features {controls.random_features.test_accuracy:.1%}."
        )
    # Two standard errors of a measured share come to no more than this.
    if result.gap > max(0.05, 1 / math.sqrt(result.test_samples)):
        sentences.append(
            f"It overfits: on its training samples it has {result.train_accuracy:.1%}."
        )
    return sentences


@_sentences.register
def _(result: specs.WeightsResult) -> list[str]:
    width = f"The off-diagonal weights have a width of σx = {text(result.sigma.x, 3)}."
    if (ratio := result.tail_ratio) is None:
        return [width, "No Gaussian fits all of their densities, so there is no tail ratio."]
    return [width, f"The tail ratio is {ratio:.2f}: a Gaussian has about 1, and a long tail less."]


@_sentences.register
def _(result: specs.ModelResult) -> list[str]:
    return [f"This imported model ({described(result.model)}) is ready for predict jobs."]


@_sentences.register
def _(result: specs.SweepResult | specs.CleSweepResult) -> list[str]:
    points: Sequence[Point] = result.points
    if result.failed == len(points):
        return ["Every point failed.", f"The first says: {shortened(points[0].error, 300)}"]
    sentences = [*_ranking(points), *_synchronisation(points)]
    if result.failed:
        sentences.append(f"{result.failed:,} of {len(points):,} points failed.")
    return sentences or [f"All {counted(len(points), 'point')} succeeded."]


def _ranking(points: Sequence[Point]) -> list[str]:
    for measure in measures(points):
        values = [(measure.value(p.result), p.parameters) for p in points if p.result]
        known = [(v, at) for v, at in values if v is not None and not math.isnan(v)]
        if not known:
            continue
        low, high = (pick(known, key=lambda pair: pair[0]) for pick in (min, max))
        best, other = (low, high) if measure.best == "lowest" else (high, low)
        unit = f" {measure.unit}" if len(measure.unit) > 1 else measure.unit
        value = f"{text(best[0], 3)}{unit}"
        if low[0] == high[0]:
            return [f"{measure.label} is {value} wherever it is known."]
        return [
            f"{measure.label} is {measure.best or 'highest'} at {settings(best[1])}: {value}, "
            f"against {text(other[0], 3)}{unit} at the other extreme."
        ]
    return []


def _synchronisation(points: Sequence[Point]) -> list[str]:
    results = [p.result for p in points if isinstance(p.result, specs.StabilityResult)]
    if not results:
        return []
    conditions = [result.verdict.condition for result in results]
    return [
        f"The reservoir synchronises at {len(results) - conditions.count('i'):,} of "
        f"{counted(len(results), 'point')}, and is known to do so differentiably at "
        f"{conditions.count('iii'):,}."
    ]
