"""A result's headline numbers."""

import math
from functools import singledispatch

from qrchub_core import specs
from qrchub_core.specs.fitting import ModelSummary
from qrchub_core.specs.qerc import ClassifierSummary
from qrchub_core.specs.tune import Trial
from qrchub_core.summaries.wording import (
    SYNCHRONISATION,
    Cell,
    column_name,
    counted,
    listed,
    rate_unit,
    setting,
    text,
    valid_time,
    with_error,
)

Named = dict[str, Cell]


def facts(result: specs.Result) -> dict[str, str]:
    """By label, formatted and with their units."""
    named = _facts(result)
    if use := result.hardware:
        named |= {"Hardware": use.summary, "Distance from ideal": use.distance_from_ideal}
    return {label: text(value) for label, value in named.items() if value is not None}


def described(model: ModelSummary | ClassifierSummary) -> str:
    if isinstance(model, ClassifierSummary):
        return f"{model.reservoir.model}, {model.reservoir.qubits} qubits"
    size = counted(model.qubits, "qubit") if model.qubits else counted(model.features, "feature")
    delays = f", {model.delays} delays at lag {model.lag}" if model.delays > 1 else ""
    delays += f", {counted(model.filter.states, 'filtered state')}" if model.filter else ""
    columns = listed(model.columns)
    return f"{model.architecture}, {size}, leak {text(model.leak)}{delays}, on {columns}"


def best_trial(result: specs.TuneResult) -> Trial:
    own = (trial for trial in result.trials if trial.model == 0 and not trial.rejected)
    return min(own, key=lambda trial: trial.score or 0.0)


def searched_fields(result: specs.TuneResult) -> list[str]:
    """The settings that differ between the reservoir's trials."""
    own = [trial.parameters for trial in result.trials if trial.model == 0]
    names = dict.fromkeys(name for each in own for name in each)
    return [name for name in names if len({str(each[name]) for each in own if name in each}) > 1]


def leading_exponent(result: specs.StabilityResult) -> tuple[float, float] | None:
    """The largest that is not spurious, and its error."""
    spectrum = zip(result.exponents, result.exponent_errors, result.spurious, strict=True)
    return next(((value, error) for value, error, spurious in spectrum if not spurious), None)


def sigmas(result: specs.WeightsResult) -> Named:
    spread = dict(result.sigma_std or {})
    named = {f"σ{axis}": with_error(sigma, spread.get(axis)) for axis, sigma in result.sigma}
    return {**named, "Tail ratio": with_error(result.tail_ratio, result.tail_ratio_std)}


def plain_numbers(result: specs.Result) -> Named:
    return {name: value for name, value in result if isinstance(value, int | float)}


@singledispatch
def _facts(result: specs.Result) -> Named:
    numbers = plain_numbers(result)
    return {name.replace("_", " ").capitalize(): value for name, value in numbers.items()}


_facts.register(specs.WeightsResult, sigmas)


def _noise(model: ModelSummary) -> str | None:
    if not model.filter:
        return None
    levels = zip(model.columns, model.filter.noise, strict=True)
    return ", ".join(f"{text(level, 2)} in {column_name(name)}" for name, level in levels)


@_facts.register
def _of_forecast(result: specs.ForecastResult) -> Named:
    vpt, ensemble = result.vpt, result.ensemble
    error = with_error(result.one_step_nmse, result.one_step_nmse_std)
    return {
        "Valid prediction time": valid_time(result, with_error(vpt.mean, vpt.member_std)),
        "One-step NMSE": f"{error} (persistence: {text(result.persistence_nmse)})",
        "90% intervals": None
        if result.coverage is None
        else f"hold {result.coverage:.0%} of the test part",
        "Noise": _noise(result.model),
        "Ensemble": f"{ensemble.kept} of {ensemble.size} members kept; {ensemble.diverged} "
        f"diverged, {ensemble.left_attractor} left the attractor",
        "Model": described(result.model),
    }


@_facts.register
def _(result: specs.StabilityResult) -> Named:
    unit, reference, echo = rate_unit(result.model), result.reference, result.echo_state
    dimension = with_error(result.kaplan_yorke, result.kaplan_yorke_error) or "undefined"
    if reference and reference.kaplan_yorke is not None:
        dimension += f" (from the equations: {text(reference.kaplan_yorke)})"
    named: Named = {"Dynamics": result.dynamics}
    if leading := leading_exponent(result):
        named["Leading exponent"] = f"{with_error(*leading)} {unit}"
    if result.dynamics != "undetermined" and result.exponents_omitted:
        named["Further exponents"] = f"not stated: {result.exponents_omitted}"
    converge = "converge" if echo.converges else "do not converge"
    pace = "at once" if echo.rate == -math.inf else f"at {text(echo.rate)} {unit}"
    forgetful = " (it forgets its state in one step)" * (result.max_cle == -math.inf)
    return named | {
        "Kaplan-Yorke dimension": dimension,
        **_of_forecast(result),
        "Largest CLE": text(result.max_cle) + (forgetful or f" {unit}"),
        "Synchronisation": SYNCHRONISATION[result.verdict.condition],
        "Echo state": f"two driven states {converge}, {pace}",
    }


@_facts.register
def _(result: specs.TuneResult) -> Named:
    rejected = sum(bool(trial.rejected) for trial in result.trials)
    chosen = best_trial(result).parameters
    best = {
        f"Best {name}": setting(chosen[name]) if name in chosen else "as without tuning"
        for name in searched_fields(result)
    }
    return _of_forecast(result) | {"Trials": f"{len(result.trials)}, {rejected} rejected", **best}


@_facts.register
def _(result: specs.RegressionResult) -> Named:
    return {"NMSE": with_error(result.nmse, result.nmse_std), "Model": described(result.model)}


@_facts.register
def _(result: specs.ValidateResult) -> Named:
    return {
        "Score": f"{text(result.score)} (mean log10 error)",
        "Validation NMSE": result.validation_nmse,
        "Ridge": result.ridge,
        "Largest CLE": f"{text(result.max_cle)} {rate_unit(result.settings)}",
        "Model": described(result.settings),
    }


@_facts.register
def _(result: specs.PredictResult) -> Named:
    if sorting := result.classification:
        accuracy = None if sorting.accuracy is None else f"{sorting.accuracy:.2%}"
        return {"Samples": f"{sorting.samples:,}", "Accuracy": accuracy}
    return {
        "Open loop": counted(result.open_loop_steps, "step"),
        "Closed loop": counted(result.closed_loop_steps, "step"),
        "Warm-up": counted(result.warmup_steps, "step"),
        "One-step NMSE": result.one_step_nmse,
        "90% intervals": None
        if result.coverage is None
        else f"hold {result.coverage:.0%} of the rows",
        "Model": described(result.model) if result.model else None,
    }


@_facts.register
def _(result: specs.QercResult) -> Named:
    spread = "" if result.test_accuracy_std is None else f" ± {result.test_accuracy_std:.2%}"
    return {
        "Test accuracy": f"{result.test_accuracy:.2%}{spread}",
        "Training accuracy": f"{result.train_accuracy:.2%}",
        "Samples": f"{result.train_samples:,} to train on, {result.test_samples:,} to test",
        "Variance encoded": f"{result.explained_variance:.1%}",
        "Epochs": result.realisations[0].epochs,
        "Model": described(result.model),
    }


@_facts.register
def _(result: specs.SweepResult | specs.CleSweepResult) -> Named:
    return {"Sweep": f"{counted(len(result.points), 'point')}, {result.failed:,} failed"}


@_facts.register
def _(result: specs.ModelResult) -> Named:
    return {
        "Model": described(result.model),
        "Columns": len(result.model.columns),
        "Computed by": f"qrchub {result.provenance.version}",
    }
