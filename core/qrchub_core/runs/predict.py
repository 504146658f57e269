"""Run a `predict` job."""

from dataclasses import replace

import numpy as np

from qrchub_core.arrays import Floats, Ints
from qrchub_core.data.series import LEAST_SCORED, Series, varies
from qrchub_core.planning.models import prediction_shape, stored_model
from qrchub_core.planning.qerc import stored_classifier
from qrchub_core.planning.sizes import INTERVAL_LEADS, washout_for
from qrchub_core.reservoirs.model import Model
from qrchub_core.reservoirs.scoring import kept_mean, nmse
from qrchub_core.runs.context import Outcome
from qrchub_core.runs.workspace import Workspace, provenance
from qrchub_core.specs import PredictResult, PredictSpec
from qrchub_core.specs.fitting import ModelSummary
from qrchub_core.specs.reservoir import Backend
from qrchub_core.summaries.wording import matched_by_position

_CHUNK_STEPS = 4096


def run(spec: PredictSpec, workspace: Workspace) -> Outcome:
    if classifier := stored_classifier(spec.model, workspace.context):
        from qrchub_core.runs import classify  # A forecast needs none of its kernels.

        return classify.run(spec, classifier, workspace)
    summary, series, rows = stored_model(spec.model, workspace.context), None, 0
    if spec.data is not None:
        series = workspace.series(
            spec.data, *prediction_shape(spec.data, summary, workspace.context)
        )
        series = series.averaged(summary.averaged) if summary.averaged > 1 else series
        rows = len(series.values)
    model = workspace.model(spec.model, summary, rows + spec.steps, spec.backend)
    notes = []
    if summary.lead and spec.backend and _errors_of(spec.backend) != _errors_of(summary.backend):
        model, summary = replace(model, intervals=None), summary.model_copy(update={"lead": None})
        notes.append(
            "The model was fitted without this backend's shots and noise, and may amplify them, so "
            "it gives no intervals. Train it with that backend."
        )
    if series is not None and model.loop.engine.metered:
        model.loop.engine.expect(
            np.asarray(model.encode(series)), model.loop.alpha, model.loop.leak
        )
    if series is not None and summary.targets:
        predictions, state = model.regress(series, 0, workspace.memo, workspace.progress), None
    else:
        predictions, state = _follow_and_forecast(spec, model, series, workspace)

    mean = (kept_mean if summary.targets else model.mean)(predictions, summary.kept)
    # Without feedback, a forecast can start in step with its input. All else must forget r = 0,
    # or the run before.
    cold = model.loop.recurrent or bool(summary.targets) or bool(series and len(series.joins))
    warmup = (
        summary.memory_steps + bool(summary.differenced) + cold * washout_for(summary.reservoir)
    )
    intervals, coverage = {}, None
    if model.intervals and summary.lead:
        first = 2 if series else summary.lead
        leads = np.append(np.ones(rows, np.int64), first + np.arange(spec.steps))
        for start in [0, *series.joins] if series else []:
            leads[start : min(start + warmup, rows)] = INTERVAL_LEADS[-1]  # It knows nothing yet.
        intervals = {"intervals": model.intervals.around(mean, leads)}
        summary = summary.model_copy(update={"lead": first + spec.steps})
    error = None
    if series and not summary.targets and len(scored := _scored(series, summary, warmup)):
        truth = series.values[scored]
        guesses = model.angles.near(mean[scored - 1], truth)
        error = nmse(truth, guesses) if varies(truth).all() else None
        if model.intervals:
            coverage = float(np.mean(np.abs(guesses - truth) <= model.intervals.table[0]))
    result = PredictResult(
        provenance=provenance(series),
        warnings=notes + (_warnings(spec, model, summary, series, warmup) if series else []),
        open_loop_steps=rows,
        closed_loop_steps=spec.steps,
        warmup_steps=min(warmup, rows),
        one_step_nmse=error,
        coverage=coverage,
        model=summary,
    )
    arrays = {
        "predictions": mean,
        "member_predictions": predictions,
        **intervals,
        **model.arrays(state),
    }
    if series is not None and len(series.joins):
        return Outcome(result, {**arrays, **series.data_rows(), "joins": series.joins})
    return Outcome(result, arrays | (series.data_rows() if series else {}))


def _errors_of(backend: Backend) -> tuple[object, ...]:
    return backend.shots, backend.noise, backend.device, backend.on_hardware


def _follow_and_forecast(
    spec: PredictSpec, model: Model, series: Series | None, workspace: Workspace
) -> tuple[Floats, Floats]:
    """The members' predictions, and their states at the first row that has not been given out."""
    members, rows = np.arange(len(model.loop)), len(series.values) if series else 0
    predictions = np.empty((len(members), rows + spec.steps, model.channels))
    share = rows / (rows + spec.steps)
    state = np.array(workspace.context.job_array(spec.model, "model.state"))
    if series is not None:
        part = workspace.progress.part(0, share, "following")
        followed = model.follow(series, model.encode(series), 0, [rows - 1], workspace.memo, part)
        predictions[:, :rows] = followed.predictions
        _, state = model.forecast(followed.states[:, 0], 1, members, resumable=True)
    progress = workspace.progress.part(share, 1, "forecasting")
    for first, _ in progress.over(range(rows, rows + spec.steps, _CHUNK_STEPS)):
        steps = min(_CHUNK_STEPS, rows + spec.steps - first)
        predictions[:, first : first + steps], state = model.forecast(
            state, steps, members, resumable=True
        )
    return predictions, state


def _scored(series: Series, model: ModelSummary, warmup: int) -> Ints:
    """The rows whose one-step prediction is fair to score."""
    lags, width = model.lag * np.arange(model.delays), 2 + bool(model.differenced)
    return np.flatnonzero(series.untainted(series.room(warmup + 1), 0, lags, width, LEAST_SCORED))


def _warnings(
    spec: PredictSpec, model: Model, summary: ModelSummary, series: Series, warmup: int
) -> list[str]:
    angles = model.observations(series)
    reach = (angles - summary.input_offset) / summary.input_scale
    warnings = list(series.notes)
    if spec.data and spec.data.columns is None:
        warnings += matched_by_position(summary.columns, series.columns)
    if np.any((reach < -0.5) | (reach > 1.5)):
        warnings.append("The data lies far outside the range that the model was trained on.")
    if summary.averaged > 1:
        warnings.append(f"Each row of the predictions is for a mean of {summary.averaged} rows.")
    if summary.subsample > 1 and series.dt is None:
        warnings.append(
            f"The model was trained on one row in {summary.subsample}, and this data is taken row "
            "by row. Unless it is already so thinned, set data.subsample."
        )
    if spec.steps and series.last_run <= warmup:
        warnings.append(
            f"The forecast starts from {series.last_run} unbroken rows, and the model needs "
            f"{warmup + 1} to warm up."
        )
    return warnings
