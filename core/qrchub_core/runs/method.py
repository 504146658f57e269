"""Choose between plain regression and a state-space model, and the time step."""

from qrchub_core.arrays import Floats
from qrchub_core.learning.scales import change_time, is_smooth, noise_share
from qrchub_core.planning.layout import may_filter
from qrchub_core.planning.sizes import MAX_HIDDEN_SIZE, MAX_SEARCH_STEPS
from qrchub_core.progress import Progress
from qrchub_core.reservoirs.design import Design, needs_no_history
from qrchub_core.runs.learner import Learner
from qrchub_core.runs.state_space_learner import StateSpaceLearner
from qrchub_core.runs.study import Study
from qrchub_core.runs.workspace import Workspace
from qrchub_core.specs import StabilitySpec
from qrchub_core.specs.fitting import ComparedJob, Embedding

_NEARLY_EXACT = 1e-6
_CHECKED = 2
_MAP_INPUTS = 4
_OVERSAMPLED = 12
_CHANGE_STEPS = 3
"""Both in rows for the series to change, by `change_time`: the most as it is, and after means."""
_LEAST_MEANS = 500


def choose_method(
    spec: ComparedJob, workspace: Workspace, progress: Progress
) -> tuple[Learner, Design]:
    """Regression where the spec asks for it, or where it is nearly exact and stays on the data."""
    study = Study(spec, workspace)
    training = study.signal[study.training_rows]
    if not may_filter(spec, study.shape, study.split) or _is_wide_and_clean(training):
        plain = Learner(study, spec)
        return plain, plain.choose_design(progress)
    time = change_time(training, len(training) // 50)
    if not study.angles.wrapping.any():
        if exact := _exact_regression(study, is_smooth(time), progress.part(0, 0.2)):
            return exact
        count = min(round(time / _CHANGE_STEPS), len(training) // _LEAST_MEANS)
        if time > _OVERSAMPLED and count > 1 and _may_average(spec):
            study = Study(spec, workspace, count)
    learner = StateSpaceLearner(study, spec)
    return learner, learner.choose_design(progress.part(0.2, 1))


def _is_wide_and_clean(training: Floats) -> bool:
    """With many channels, only their noise is worth the cost of a filter."""
    wide = training.shape[1] > MAX_HIDDEN_SIZE
    return wide and noise_share(training[-MAX_SEARCH_STEPS:]) < _NEARLY_EXACT


def _exact_regression(
    study: Study, smooth: bool, progress: Progress
) -> tuple[Learner, Design] | None:
    """For clean data that is a whole state, or that a map's last few values make one."""
    spec, channels = study.spec, len(study.series.columns)
    training = study.signal[study.training_rows][-MAX_SEARCH_STEPS:]
    for delays in range(1, 2 if smooth else 1 + max(1, _MAP_INPUTS // channels)):
        embedding = Embedding(delays=delays, lag=1, jitter=0)
        learner = Learner(study, spec.model_copy(update={"embedding": embedding}))
        first = learner.validate(Design(delays=delays), member=0)
        if needs_no_history(training, first):
            design = learner.choose_design(progress)
            checks = (learner.validate(design, member) for member in range(_CHECKED))
            holds = all(each.one_step_error < _NEARLY_EXACT and not each.leaves for each in checks)
            return (learner, design) if holds else None
    return None


def _may_average(spec: ComparedJob) -> bool:
    """A forecast is of the user's own rows, and so are any steps that a spec gives."""
    if not isinstance(spec, StabilitySpec) or spec.events or spec.baselines:
        return False
    return {spec.washout_steps, spec.train_steps, spec.test_steps, spec.horizon_steps} == {"auto"}
