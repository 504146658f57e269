"""Reports of the kinds that learn a series."""

from itertools import zip_longest

from qrchub.cli.output import Cell, facts, say, table, text
from qrchub.cli.reports.common import headline, report, with_error
from qrchub_core.specs import (
    ForecastResult,
    RegressionResult,
    StabilityResult,
    TuneResult,
)
from qrchub_core.specs.fitting import Difference, ModelSummary

_TIME_UNITS = {"lyapunov_times": "Lyapunov times", "time": "time units", "steps": "steps"}


@headline.register
def _(result: ForecastResult) -> dict[str, Cell]:
    return {"VPT": result.vpt.mean, "One-step NMSE": result.one_step_nmse}


@headline.register
def _(result: StabilityResult) -> dict[str, Cell]:
    leading: dict[str, Cell] = {f"λ{n}": value for n, value in enumerate(result.exponents[:3], 1)}
    return leading | {
        "Dimension": result.kaplan_yorke,
        "Max CLE": result.max_cle,
        "VPT": result.vpt.mean,
        "Sync": result.verdict.condition,
    }


def _skill(result: ForecastResult) -> dict[str, Cell]:
    vpt, ensemble = result.vpt, result.ensemble
    error = with_error(result.one_step_nmse, result.one_step_nmse_std)
    return {
        "Valid prediction time": f"{with_error(vpt.mean, vpt.member_std)} {_TIME_UNITS[vpt.unit]}",
        "One-step NMSE": f"{error} (persistence: {text(result.persistence_nmse)})",
        "Ensemble": f"{ensemble.kept} of {ensemble.size} members kept; {ensemble.diverged} "
        f"diverged, {ensemble.left_attractor} left the attractor",
        "Model": _settings(result.model),
    }


def _settings(model: ModelSummary) -> str:
    size = f"{model.qubits} qubits" if model.qubits else f"{model.features} features"
    delays = f", {model.delays} delays at lag {model.lag}" if model.delays > 1 else ""
    columns = ", ".join(model.columns)
    return f"{model.architecture}, {size}, leak {text(model.leak)}{delays}, on {columns}"


def _interval(difference: Difference) -> str:
    return f"{difference.mean:+.3g} ({difference.low:+.3g} to {difference.high:+.3g})"


@report.register
def _(result: ForecastResult) -> None:
    say()
    facts(_skill(result))
    table(
        ["Baseline", "VPT", "Ours − its (95%)", "One-step NMSE"],
        ([b.name, b.vpt, _interval(b.vpt_difference), b.nmse] for b in result.baselines),
    )
    table(
        ["Lead, steps", "Events", "Alarms", "Precision", "Recall"],
        ([e.lead_steps, e.events, e.alarms, e.precision, e.recall] for e in result.events),
    )
    if isinstance(result, TuneResult):
        own = [trial for trial in result.trials if trial.model == 0 and not trial.rejected]
        rejected = sum(bool(trial.rejected) for trial in result.trials)
        best = min(own, key=lambda trial: trial.score or 0.0)
        say(f"The best of {len(result.trials)} trials, {rejected} of them rejected:")
        facts({name: v if isinstance(v, float) else str(v) for name, v in best.parameters.items()})


@report.register
def _(result: RegressionResult) -> None:
    say()
    facts({"NMSE": with_error(result.nmse, result.nmse_std), "Model": _settings(result.model)})
    table(
        ["Baseline", "NMSE", "Ours − its (95%)"],
        ([b.name, b.nmse, _interval(b.nmse_difference)] for b in result.baselines),
    )


@report.register
def _(result: StabilityResult) -> None:
    reference, verdict = result.reference, result.verdict
    inferred = map(with_error, result.exponents, result.exponent_errors)
    true = map(with_error, reference.exponents, reference.errors) if reference else ()
    notes = ["spurious" if spurious else None for spurious in result.spurious]
    in_reservoir = [
        f"{text(value)} (conditional?)" if doubtful else value
        for value, doubtful in zip(result.reservoir_exponents, result.like_conditional, strict=True)
    ]
    rows = zip_longest(inferred, true, in_reservoir, notes)
    table(
        ["Exponent", "Inferred", "From the equations", "In reservoir space", "Note"],
        ([f"λ{n}", *row] for n, row in enumerate(rows, 1)),
    )
    if along := result.along_data:
        each = map(with_error, along.exponents, along.errors)
        table(["Exponent", "Along the data"], ([f"λ{n}", cell] for n, cell in enumerate(each, 1)))
    if result.covariant and result.covariant.angles:
        table(
            ["Angle between subspaces", "Mean, °", "From the equations", "Distance, °"],
            ([a.between, a.mean, a.reference_mean, a.distance] for a in result.covariant.angles),
        )
    dimension = with_error(result.kaplan_yorke, result.kaplan_yorke_error) or "undefined"
    if reference and reference.kaplan_yorke is not None:
        dimension += f" (from the equations: {text(reference.kaplan_yorke)})"
    echo = "converge" if result.echo_state.converges else "do not converge"
    synchronisation: dict[str, Cell] = {
        "Largest CLE": result.max_cle,
        "Echo state": f"two driven states {echo}, at rate {text(result.echo_state.rate)}",
        "Verdict": verdict.summary,
    }
    facts({"Kaplan-Yorke dimension": dimension} | _skill(result) | synchronisation)
