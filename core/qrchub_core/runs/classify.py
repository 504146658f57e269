"""Run a `predict` job whose model is a classifier."""

from functools import partial

import numpy as np
from scipy.special import softmax

from qrchub_core.data.formats.samples import sample_table
from qrchub_core.errors import DataError
from qrchub_core.planning.models import on_backend
from qrchub_core.planning.qerc import classifying_layout
from qrchub_core.qerc.model import Classifier
from qrchub_core.qerc.quantum import reservoir_features
from qrchub_core.qerc.samples import feature_values, fingerprint, labelling
from qrchub_core.qerc.scoring import score_classes
from qrchub_core.runs.context import Outcome
from qrchub_core.runs.qerc_hardware import measure_samples
from qrchub_core.runs.samples import sample_source
from qrchub_core.runs.workspace import Workspace, provenance
from qrchub_core.specs import DatasetData, InlineData, PredictResult, PredictSpec
from qrchub_core.specs.qerc import Classification, ClassifierSummary
from qrchub_core.summaries.wording import matched_by_position

_MOSTLY_CLIPPED = 0.2


def run(spec: PredictSpec, summary: ClassifierSummary, workspace: Workspace) -> Outcome:
    context, device = workspace.context, workspace.device
    summary = on_backend(summary, spec)
    if isinstance(spec.data, InlineData):
        table = sample_table(np.array(spec.data.values))
    else:
        assert isinstance(spec.data, DatasetData)
        table = sample_source(spec.data.dataset, context)
    layout = classifying_layout(spec, summary, table.info)
    values = feature_values(table, layout.features)
    model = Classifier.restore(summary, partial(context.job_array, spec.model))
    scaled = model.components.apply(values)
    progress = workspace.progress.part(0, 1, "running the reservoir")
    meter = measure_samples(device, scaled, summary, [model.reservoir])[0] if device else None
    features = reservoir_features(
        scaled, summary, model.reservoir, 0, workspace.memo, progress, meter
    )
    scores = model.network.scores(features, np.arange(len(values)))
    predicted = scores.argmax(axis=1)
    warnings = matched_by_position(summary.columns, layout.features)

    if np.isin(scaled, (0, 1)).mean() > _MOSTLY_CLIPPED and len(scaled) > 2:
        warnings.append("The data lies far outside the range that the model was trained on.")
    truth = np.full(len(values), -1)
    try:
        if layout.label is not None:
            truth = labelling(table, layout.label).within(summary.classes)
    except DataError as error:
        warnings.append(f"The predictions were not scored. {error}")
    known = truth >= 0
    if known.any() and not known.all():
        warnings.append(
            f"{(~known).sum():,} samples, of classes new to the model, were not scored."
        )
    if known.any() and table.info.test_rows:
        warnings.append("The scores cover this dataset's training rows as well as its test rows.")
    classification = Classification(
        samples=len(values),
        classes=summary.classes,
        counts=np.bincount(predicted, minlength=len(summary.classes)).tolist(),
        accuracy=float(np.mean(predicted[known] == truth[known])) if known.any() else None,
        scores=score_classes(truth[known], predicted[known], summary.classes)
        if known.any()
        else None,
    )
    origin = provenance().model_copy(update={"data_sha256": fingerprint(values)})
    result = PredictResult(provenance=origin, warnings=warnings, classification=classification)
    labels = np.array(summary.classes)[predicted]
    return Outcome(result, {"predictions": labels, "probabilities": softmax(scores, axis=1)})
