"""Run a `predict` job."""

import numpy as np

from qrchub_core.planning.admission import prediction_shape, stored_model
from qrchub_core.planning.qerc import stored_classifier
from qrchub_core.planning.sizes import forgetting_steps
from qrchub_core.reservoirs.scoring import nmse
from qrchub_core.runs import classify
from qrchub_core.runs.context import Outcome
from qrchub_core.runs.workspace import Workspace, provenance
from qrchub_core.specs import PredictResult, PredictSpec

_CHUNK_STEPS = 4096
_RECURRENT_WARMUP = 50


def run(spec: PredictSpec, workspace: Workspace) -> Outcome:
    if classifier := stored_classifier(spec.model, workspace.context):
        return classify.run(spec, classifier, workspace)
    summary, series, rows = stored_model(spec.model, workspace.context), None, 0
    if spec.data is not None:
        shape, rows = prediction_shape(spec.data, summary, workspace.context)
        series = workspace.series(spec.data, shape, rows)
    model, members = workspace.model(spec.model, summary, rows + spec.steps), summary.members
    predictions = np.empty((members, rows + spec.steps, model.channels))
    share = rows / (rows + spec.steps)

    # The state is where each member predicts the first row that has not been given out.
    state = np.array(workspace.context.job_array(spec.model, "model.state"))
    if series is not None:
        inputs = model.encode(series.values)
        for member, _ in workspace.progress.part(0, share, "following").over(range(members)):
            followed = model.follow(member, inputs, 0, [rows - 1], workspace.memo)
            predictions[member, :rows] = model.decode(followed.predictions)
            state[member] = followed.states[0]
        _, state = model.loop.run(state, 1)
    progress = workspace.progress.part(share, 1, "forecasting")
    for first, _ in progress.over(range(rows, rows + spec.steps, _CHUNK_STEPS)):
        steps = min(_CHUNK_STEPS, rows + spec.steps - first)
        path, state = model.loop.run(state, steps)
        predictions[:, first : first + steps] = model.decode(path)

    # A recurrent reservoir starts from r = 0, which it must forget.
    forgetting = max(forgetting_steps(summary.leak), _RECURRENT_WARMUP) * model.loop.recurrent
    mean, warmup = predictions[summary.kept].mean(axis=0), min(model.delays.span + forgetting, rows)
    error, warnings = None, []
    if series is not None:
        truth = series.values[warmup + 1 :]
        if len(truth) and np.ptp(truth, axis=0).all():
            error = nmse(truth, mean[warmup : rows - 1])
        reach = (model.scaling.apply(series.values) - summary.input_offset) / summary.input_scale
        if reach.min() < -0.5 or reach.max() > 1.5:
            warnings.append("The data lies far outside the range that the model was trained on.")
    result = PredictResult(
        provenance=provenance(series),
        warnings=warnings,
        open_loop_steps=rows,
        closed_loop_steps=spec.steps,
        warmup_steps=warmup,
        one_step_nmse=error,
        model=summary,
    )
    arrays = {"predictions": mean, "member_predictions": predictions, **model.arrays(state)}
    return Outcome(result, arrays)
