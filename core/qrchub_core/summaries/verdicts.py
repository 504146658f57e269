"""What a result says, in one to three plain sentences."""

import math
from collections.abc import Sequence
from functools import singledispatch
from itertools import islice

from qrchub_core import specs
from qrchub_core.specs.qerc import Scores
from qrchub_core.specs.sweep import Point
from qrchub_core.summaries.facts import best_trial, described
from qrchub_core.summaries.measures import Measure, measures
from qrchub_core.summaries.wording import (
    counted,
    listed,
    rate_unit,
    settings,
    shortened,
    text,
    valid_time,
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


def _learned_nothing(nmse: float | None) -> list[str]:
    useless = nmse is not None and not nmse < 1
    return ["Even one step ahead, the model does no better than the data's mean."] * useless


def _skill(result: specs.ForecastResult) -> str:
    gains = [(b.name, b.vpt_difference.low, b.vpt_difference.high) for b in result.baselines]
    if result.vpt.mean_steps < 1:
        return f"Forecasts stay valid for less than one step on average, {_standing(gains)}."
    span = valid_time(result, text(result.vpt.mean, 3))
    return f"Forecasts stay valid for {span} on average, {_standing(gains)}."


def _doubts(result: specs.ForecastResult) -> list[str]:
    """The gravest first."""
    doubts, ensemble = _learned_nothing(result.one_step_nmse), result.ensemble
    if not ensemble.kept:
        doubts.append("No member stays on the attractor, so trust only short forecasts.")
    elif lost := ensemble.size - ensemble.kept:
        doubts.append(
            f"That leaves out {lost} of {ensemble.size} members, which left the attractor or "
            "diverged."
        )
    return doubts


@_sentences.register
def _(result: specs.ForecastResult) -> list[str]:
    return [_skill(result), *_doubts(result)[:1]]


@_sentences.register
def _(result: specs.StabilityResult) -> list[str]:
    evidence = result.evidence
    if evidence and evidence.advice:
        unknown = f"It is undetermined whether the system is chaotic: {evidence.reason}."
        return [unknown, evidence.advice, *_learned_nothing(result.one_step_nmse), _skill(result)]
    return [_dynamics(result), _skill(result), result.verdict.summary]


def _dynamics(result: specs.StabilityResult) -> str:
    unit, evidence = rate_unit(result.model), result.evidence
    if not evidence:
        own = map(with_error, result.model_exponents, result.model_exponent_errors)
        leading = "".join(f", whose model has λ₁ = {each} {unit}" for each in islice(own, 1))
        return (
            f"This result{leading}{',' * bool(leading)} has no verdict on the system: run it again."
        )
    if not evidence.interval:
        return "The system is regular, not chaotic: the recording repeats itself or comes to rest."
    if result.dynamics == "regular":
        most = max(0.0, evidence.interval[1])
        bound = f"at most {text(most, 2)} {unit}" if most else "negative"
        return (
            f"The system is regular, not chaotic: λ₁ is {bound}, and forecasts stay accurate far "
            "ahead, which they could not for noise."
        )
    low, high = (text(end, 3) for end in evidence.interval)
    true = result.reference.exponents[0] if result.reference else None
    beside = "" if true is None else f"; {text(true)} from the equations"
    ensemble, attractor = result.ensemble, "matches the data's"
    if not evidence.attractor_matches:
        attractor = "does not match the data's"
    elif ensemble.kept < ensemble.size:
        attractor += f" in {ensemble.kept} of {ensemble.size} members"
    return (
        f"The system is chaotic: λ₁ = {with_error(result.exponents[0], result.exponent_errors[0])} "
        f"{unit} (95% interval {low} to {high}{beside}), linear noise is ruled out, forecast "
        f"errors grow as λ₁ says, and the model's own attractor {attractor}."
    )


@_sentences.register
def _(result: specs.TuneResult) -> list[str]:
    trials = counted(sum(trial.model == 0 for trial in result.trials), "trial")
    score = text(best_trial(result).score, 3)
    chosen = f"The settings were the best of {trials} in validation, with a score of {score}."
    return [_skill(result), *_doubts(result)[:1], chosen]


@_sentences.register
def _(result: specs.RegressionResult) -> list[str]:
    gains = [(b.name, -b.nmse_difference.high, -b.nmse_difference.low) for b in result.baselines]
    sentences = [
        f"The test error (NMSE) for {listed(result.model.targets)} is {text(result.nmse, 3)}, "
        f"{_standing(gains)}."
    ]
    if not result.nmse < 1:
        sentences.append("The model does no better than the targets' mean.")
    return sentences


@_sentences.register
def _(result: specs.ValidateResult) -> list[str]:
    does = "synchronises" if result.synchronises else "does not synchronise"
    return [
        f"These settings score {text(result.score, 3)} on validation data, where lower is better.",
        *_learned_nothing(result.validation_nmse),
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
        sentence = f"The model classified {counted(sorting.samples, 'sample')}{right}."
        return [sentence, *_guesswork(sorting.accuracy, sorting.scores)]
    sentences = []
    if result.open_loop_steps:
        error = result.one_step_nmse
        scored = "" if error is None else f", with a one-step NMSE of {text(error, 3)}"
        sentences.append(f"The model followed {counted(result.open_loop_steps, 'row')}{scored}.")
    if steps := result.closed_loop_steps:
        subject = "It then" if sentences else "The model"
        sentences.append(f"{subject} forecast {counted(steps, 'step')} in closed loop.")
    return [*sentences, *_learned_nothing(result.one_step_nmse)]


def _guesswork(accuracy: float | None, scores: Scores | None) -> list[str]:
    """With unequal classes, a high accuracy may need no skill."""
    sizes = [each.samples for each in scores.per_class] if scores else []
    if accuracy is None or sum(map(bool, sizes)) < 2:
        return []
    share = max(sizes) / sum(sizes)
    if accuracy > share + 2 * math.sqrt(share * (1 - share) / sum(sizes)):
        return []
    return [f"That is not clearly better than always naming the commonest class, with {share:.1%}."]


@_sentences.register
def _(result: specs.QercResult) -> list[str]:
    samples = counted(result.test_samples, "test sample")
    sentences = [
        f"The model classifies {result.test_accuracy:.1%} of {samples} correctly.",
        *_guesswork(result.test_accuracy, result),
    ]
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
    width = f"The off-diagonal weights have a width of σx = {text(result.sigma.x, 3)} rad."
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
        values = [(measure.value(point.result), point) for point in points if point.result]
        if known := [(v, point) for v, point in values if v is not None and not math.isnan(v)]:
            return [_extremes(measure, known)]
    return []


def _extremes(measure: Measure, known: Sequence[tuple[float, Point]]) -> str:
    low, high = (pick(known, key=lambda pair: pair[0]) for pick in (min, max))
    (best, point), (other, worst) = (low, high) if measure.best == "lowest" else (high, low)
    unit = f" {measure.unit}" if len(measure.unit) > 1 else measure.unit

    def amount(value: float, of: Point) -> str:
        return f"{'at least ' * measure.is_cut_off(of.result)}{text(value, 3)}{unit}"

    if best == other:
        return f"{measure.label} is {amount(best, point)} wherever it is known."
    opposite = "highest" if measure.best == "lowest" else "lowest"
    sentence = (
        f"{measure.label} is {measure.best or 'highest'} at {settings(point.parameters)}: "
        f"{amount(best, point)}, against {amount(other, worst)} at its {opposite}"
    )
    spread = measure.spread(point.result) or 0.0
    if isinstance(point.result, specs.ForecastResult) and not point.result.ensemble.kept:
        sentence += ", but no member stays on the attractor there"
    elif (cut_off := sum(measure.is_cut_off(each.result) for _, each in known)) > 1:
        sentence += f"; the horizon cut {cut_off:,} points short, so their order is uncertain"
    elif close := sum(value == best or abs(value - best) <= spread for value, _ in known) - 1:
        rivals = counted(close, "other point is", "other points are")
        sentence += f"; {rivals} {'within its spread' if spread else 'level with it'}"
    return f"{sentence}."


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
