"""Run a `regression` job."""

import numpy as np

from qrchub_core.arrays import Floats
from qrchub_core.progress import Progress
from qrchub_core.reservoirs.exam import paired
from qrchub_core.reservoirs.model import Model
from qrchub_core.reservoirs.scoring import spread
from qrchub_core.runs.contest import Contest, Entrant
from qrchub_core.runs.context import Outcome
from qrchub_core.runs.workspace import Workspace, provenance
from qrchub_core.specs import RegressionResult, RegressionSpec
from qrchub_core.specs.fitting import BaselineScore, ModelSummary

_LEARNED_LITTLE = 0.8


def run(spec: RegressionSpec, workspace: Workspace) -> Outcome:
    progress = workspace.progress
    contest = Contest(spec, workspace, progress.part(0, 0.4, "choosing settings"))
    study, exam = contest.study, contest.exam

    def sit(entrant: Entrant, part: Progress) -> tuple[Model, list[float], ModelSummary, Floats]:
        trained = entrant.train(part.part(0, 0.8))
        model, ridges = trained.model, trained.ridges
        del trained  # It holds a copy of the training rows.
        summary = entrant.learner.summary(entrant.design, list(range(len(ridges))))
        guesses = model.regress(study.series, study.test_start, workspace.memo, part.part(0.8, 1))
        return model, ridges, summary, guesses

    model, ridges, summary, predictions = sit(contest.own, progress.part(0.4, 0.8, "training"))
    errors, mean, baselines = exam.errors(predictions), predictions.mean(axis=0), []
    for rival, part in progress.part(0.8, 1, "baselines").over(contest.rivals):
        _, _, settings, guesses = sit(rival, part)
        theirs = exam.errors(guesses).mean(axis=0)
        gap = paired(errors.mean(axis=0), theirs)
        baselines.append(
            BaselineScore(name=rival.name, nmse=theirs.mean(), nmse_difference=gap, model=settings)
        )
    beaten = [baseline.name for baseline in baselines if baseline.nmse_difference.low > 0]
    warnings = study.warnings + [f"The {name} baseline has a smaller error." for name in beaten]
    if not errors.mean() < _LEARNED_LITTLE:
        warnings.append(
            f"The model's delays reach back {contest.own.design.span} steps. If the targets depend "
            "on older inputs, give embedding.delays and embedding.lag."
        )
    result = RegressionResult(
        provenance=provenance(study.source, spec.seed, spec.seeds),
        warnings=warnings,
        nmse=errors.mean(),
        nmse_std=spread(errors.mean(axis=1)),
        target_nmse=(np.square(mean - exam.truth)[exam.scored].mean(0) / exam.variance).tolist(),
        ridges=ridges,
        baselines=baselines,
        split=study.split,
        model=summary,
    )
    arrays = {"predictions": mean, **exam.arrays, **study.series.data_rows(study.test_start)}
    return Outcome(result, arrays | model.arrays(state=None))
