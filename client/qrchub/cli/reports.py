"""Each kind's result, for a reader at a terminal."""

import re
from collections.abc import Sequence
from functools import singledispatch
from itertools import zip_longest
from typing import Any

from qrchub.cli.output import Cell, facts, say, table, text, warn
from qrchub.job import Job
from qrchub_core.specs import (
    CleSweepResult,
    ForecastResult,
    PredictResult,
    QercResult,
    Result,
    StabilityResult,
    SweepResult,
    WeightsResult,
)
from qrchub_core.specs.qerc import Scores
from qrchub_core.specs.sweep import Point
from qrchub_store.records import RemoteJob, RemoteState, State

_REMOTE_JOBS_SHOWN = 5
_TIME_UNITS = {"lyapunov_times": "Lyapunov times", "time": "time units", "steps": "steps"}


def report_job(job: Job[Any]) -> None:
    detail = job.detail
    if detail.finished_at:
        status = f"after {(detail.finished_at - detail.created_at).total_seconds():.1f} s"
    else:
        status = f"at {job.progress.fraction:.0%} {job.progress.stage}".strip()
        if job.state == State.WAITING:
            status = f"({job.progress.stage})"
    say(f"Job {job.id} ({detail.kind}): {job.state} {status}")
    if job.state == State.SUCCEEDED:
        _report(job.result)
        if use := job.result.hardware:
            say()
            facts({"Hardware": use.summary, "Distance from ideal": use.distance_from_ideal})
        # A live job has two for each step.
        listed = [a for a in job.arrays if not re.fullmatch(r"(angles|counts)\.[1-9]\d*", a.name)]
        shapes = [f"{array.name} ({'×'.join(map(str, array.shape))})" for array in listed]
        if shapes:
            say()
            facts({"Arrays": ", ".join(shapes)})
    _report_remote_jobs(job.remote_jobs)
    if job.state == State.SUCCEEDED:
        warn(job.result.warnings)


def _report_remote_jobs(remote_jobs: Sequence[RemoteJob]) -> None:
    def state(each: RemoteJob) -> str:
        if each.reused_from:
            return "reused"
        return each.remote_state or "" if each.state == RemoteState.SUBMITTED else each.state

    shown = remote_jobs[-_REMOTE_JOBS_SHOWN:]
    table(
        ["Remote job", "At IBM", "Device", "State", "Circuits", "QPU s"],
        ([r.number, r.remote_id, r.device, state(r), r.circuits, r.charged_seconds] for r in shown),
    )
    if len(shown) < len(remote_jobs):
        charged = sum(each.charged_seconds or 0 for each in remote_jobs)
        say(f"The last {len(shown)} of {len(remote_jobs)} remote jobs. Charged: {charged:.0f} s.")


def _with_error(value: float | None, error: float | None) -> str | None:
    if value is None:
        return None
    return text(value) if error is None else f"{text(value)} ± {error:.2g}"


@singledispatch
def _headline(result: Result) -> dict[str, Cell]:
    """A few figures that stand for a result. By default, its plain numbers."""
    return {name: value for name, value in result if isinstance(value, int | float)}


@_headline.register
def _(result: ForecastResult) -> dict[str, Cell]:
    return {"VPT": result.vpt.mean, "One-step NMSE": result.one_step_nmse}


@_headline.register
def _(result: StabilityResult) -> dict[str, Cell]:
    leading: dict[str, Cell] = {f"λ{n}": value for n, value in enumerate(result.exponents[:3], 1)}
    return leading | {
        "Dimension": result.kaplan_yorke,
        "Max CLE": result.max_cle,
        "VPT": result.vpt.mean,
        "Sync": result.verdict.condition,
    }


@singledispatch
def _report(result: Result) -> None:
    say()
    facts({name.replace("_", " ").capitalize(): cell for name, cell in _headline(result).items()})


def _skill(result: ForecastResult) -> dict[str, Cell]:
    vpt, ensemble, model = result.vpt, result.ensemble, result.model
    error = _with_error(result.one_step_nmse, result.one_step_nmse_std)
    delays = f", {model.delays} delays at lag {model.lag}" if model.delays > 1 else ""
    return {
        "Valid prediction time": f"{_with_error(vpt.mean, vpt.member_std)} {_TIME_UNITS[vpt.unit]}",
        "One-step NMSE": f"{error} (persistence: {text(result.persistence_nmse)})",
        "Ensemble": f"{ensemble.kept} of {ensemble.size} members kept; {ensemble.diverged} "
        f"diverged, {ensemble.left_attractor} left the attractor",
        "Model": f"{model.qubits} qubits, leak {text(model.leak)}{delays}, "
        f"on {', '.join(model.columns)}",
    }


@_report.register
def _(result: ForecastResult) -> None:
    say()
    facts(_skill(result))


@_report.register
def _(result: StabilityResult) -> None:
    reference, verdict = result.reference, result.verdict
    inferred = map(_with_error, result.exponents, result.exponent_errors)
    true = map(_with_error, reference.exponents, reference.errors) if reference else ()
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
    if result.covariant and result.covariant.angles:
        table(
            ["Angle between subspaces", "Mean, °", "From the equations", "Distance, °"],
            ([a.between, a.mean, a.reference_mean, a.distance] for a in result.covariant.angles),
        )
    dimension = _with_error(result.kaplan_yorke, result.kaplan_yorke_error) or "undefined"
    if reference and reference.kaplan_yorke is not None:
        dimension += f" (from the equations: {text(reference.kaplan_yorke)})"
    echo = "converge" if result.echo_state.converges else "do not converge"
    synchronisation: dict[str, Cell] = {
        "Largest CLE": result.max_cle,
        "Echo state": f"two driven states {echo}, at rate {text(result.echo_state.rate)}",
        "Verdict": verdict.summary,
    }
    facts({"Kaplan-Yorke dimension": dimension} | _skill(result) | synchronisation)


@_report.register
def _(result: SweepResult | CleSweepResult) -> None:
    points: Sequence[Point] = result.points
    rows = [
        {name: v if isinstance(v, float) else str(v) for name, v in point.parameters.items()}
        | (_headline(point.result) if point.result else {})
        for point in points
    ]
    headings = list(dict.fromkeys(name for row in rows for name in row))
    table(headings, ([row.get(name) for name in headings] for row in rows))
    say(f"{len(points)} points, {result.failed} failed")
    for point in points:
        if point.error:
            say(f"{point.parameters}: {point.error}")


@_headline.register
def _(result: QercResult) -> dict[str, Cell]:
    return {
        "Validation": result.validation_accuracy,
        "Test": _with_error(result.test_accuracy, result.test_accuracy_std),
        "Train": result.train_accuracy,
        "Gap": result.gap,
    }


@_headline.register
def _(result: WeightsResult) -> dict[str, Cell]:
    spread = dict(result.sigma_std or {})
    sigmas = {f"σ{axis}": _with_error(sigma, spread.get(axis)) for axis, sigma in result.sigma}
    return {**sigmas, "Tail ratio": _with_error(result.tail_ratio, result.tail_ratio_std)}


def _classes(scores: Scores) -> None:
    table(
        ["Class", "Samples", "Precision", "Recall", "F1"],
        ([str(c.label), c.samples, c.precision, c.recall, c.f1] for c in scores.per_class),
    )


@_report.register
def _(result: QercResult) -> None:
    reservoir = result.model.reservoir
    rows: list[list[Cell]] = [[f"{reservoir.model}, {reservoir.qubits} qubits"]]
    rows[0] += _headline(result).values()
    for name, each in result.controls or ():
        accuracies = [each.validation_accuracy, each.test_accuracy, each.train_accuracy]
        gap = each.train_accuracy - each.test_accuracy
        rows.append([f"control: {name.replace('_', ' ')}", *accuracies, gap])
    table(["Accuracy", *_headline(result)], rows)
    _classes(result)
    facts(
        {
            "Samples": f"{result.train_samples:,} to train on, {result.test_samples:,} to test",
            "Variance encoded": f"{result.explained_variance:.1%}",
            "Epochs": result.realisations[0].epochs,
        }
    )


@_report.register
def _(result: WeightsResult) -> None:
    say()
    facts(_headline(result))
    rows = ((each.periods, each.weights) for each in result.by_periods)
    table(
        ["Periods", "σx", "σy", "σz", "Tail ratio"],
        ([n, w.x.sigma, w.y.sigma, w.z.sigma, w.tail_ratio] for n, w in rows),
    )


@_headline.register
def _(result: PredictResult) -> dict[str, Cell]:
    if verdict := result.classification:
        return {"samples": verdict.samples, "accuracy": verdict.accuracy}
    return _headline.dispatch(Result)(result)


@_report.register
def _(result: PredictResult) -> None:
    _report.dispatch(Result)(result)
    if (verdict := result.classification) and verdict.scores:
        _classes(verdict.scores)
    elif verdict:
        table(["Class", "Predicted"], zip(map(str, verdict.classes), verdict.counts, strict=True))
