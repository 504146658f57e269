"""Run a `validate` job."""

import numpy as np

from qrchub_core.progress import Progress
from qrchub_core.reservoirs.closed_loop import ClosedLoop
from qrchub_core.reservoirs.design import Design
from qrchub_core.reservoirs.ridge import Readout
from qrchub_core.runs.context import Outcome
from qrchub_core.runs.learner import Learner
from qrchub_core.runs.study import Study
from qrchub_core.runs.workspace import Workspace, provenance
from qrchub_core.specs import ValidateResult, ValidateSpec
from qrchub_core.stability.conditional import conditional_exponents

_DRIVEN_STEPS = 1500


def run(spec: ValidateSpec, workspace: Workspace) -> Outcome:
    progress, study = workspace.progress, Study(spec, workspace)
    learner, members = Learner(study, spec), list(range(spec.seeds))
    design = learner.choose_design(progress.part(0, 0.5, "choosing settings"))
    choices = progress.part(0.5, 0.9, "validating").each(
        lambda member, _: learner.validate(design, member), members, learner.room
    )
    max_cle = _max_cle(learner, design, progress.part(0.9, 1, "conditional exponents"))
    result = ValidateResult(
        provenance=provenance(study.source.head(study.test_start), spec.seed, spec.seeds),
        warnings=study.warnings,
        score=np.mean([choice.score for choice in choices]),
        validation_nmse=np.mean([choice.one_step_error for choice in choices]),
        ridge=learner.ridges[choices[0].index],
        max_cle=max_cle,
        synchronises=max_cle < 0,
        settings=learner.summary(design, members),
    )
    return Outcome(result)


def _max_cle(learner: Learner, design: Design, progress: Progress) -> float:
    """It does not depend on the readout, so the loop gets an empty one."""
    spec, inputs = learner.spec, learner.training_data(design).inputs[:_DRIVEN_STEPS]
    drivers = learner.drivers(design, range(spec.seeds))
    weights = np.zeros((spec.seeds, drivers[0].features, inputs.shape[1]))
    alpha, readout = np.array([d.alpha for d in drivers]), Readout(weights, weights[:, 0])
    loop = ClosedLoop(drivers[0].engine.exact, drivers[0].leak, alpha, readout)
    return float(
        conditional_exponents(loop, inputs, 1, spec.seed, learner.study.dt, progress)[0][0]
    )
