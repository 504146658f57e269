"""Choose between plain regression and a state-space model, and the time step."""

import math
from dataclasses import replace

import numpy as np

from qrchub_core.arrays import Floats
from qrchub_core.learning.hyperparameters import Hyperparameters, needs_no_history
from qrchub_core.learning.learner import Learner
from qrchub_core.learning.scales import change_time, is_smooth, noise_share
from qrchub_core.learning.settings import Embedding, ModelSettings
from qrchub_core.learning.sizes import MAX_HIDDEN_SIZE, MAX_SEARCH_STEPS
from qrchub_core.learning.split_series import SplitSeries
from qrchub_core.learning.state_space.learner import StateSpaceLearner
from qrchub_core.numerics.progress import Progress
from qrchub_core.numerics.statistics import variances
from qrchub_core.reservoirs.builder import MapBuilder

_NEARLY_EXACT = 1e-6
_CHECKED = 2
_MAP_INPUTS = 4
_THIN = 0.2
_JITTER_SHARE = 0.02
"""Jitter is a share of the range, so this is about a tenth of an error in standard deviations."""
_OVERSAMPLED = 12
"""Rows are averaged if `change_time` is more than this many rows."""
_CHANGE_STEPS = 3
"""The `change_time` that averaging aims for, in averaged rows."""
_MIN_MEANS = 500


def choose_method(
    data: SplitSeries,
    settings: ModelSettings,
    builder: MapBuilder,
    progress: Progress,
    may_average: bool = False,
) -> tuple[Learner, Hyperparameters]:
    """Choose the learner and its hyperparameters.

    Ridge regression is used if the settings require it, or if it is nearly exact and its free run
    stays on the attractor. Otherwise a state-space model is fitted.

    Args:
        data: The series.
        settings: The settings of the ensemble.
        builder: Builds the reservoir's map.
        progress: Receives the fraction that is done.
        may_average: Whether one step of the model may be the mean of several finely sampled rows.
    """
    training, plain = data.signal[data.training_rows], Learner(data, settings, builder)
    wide_and_clean = _is_wide_and_clean(training)
    if wide_and_clean or not data.may_filter:
        chosen = plain.choose_hyperparameters(progress)
        return plain, _stabilised(plain, chosen) if wide_and_clean and _is_thin(
            training
        ) else chosen
    time = change_time(training, len(training) // 50)
    if not data.angles.wrapping.any():
        if exact := _exact_regression(plain, is_smooth(time), progress.part(0, 0.2)):
            return exact
        count = min(round(time / _CHANGE_STEPS), len(training) // _MIN_MEANS)
        if time > _OVERSAMPLED and count > 1 and may_average:
            data = data.means_of(count)
    learner = StateSpaceLearner(data, settings, builder)
    return learner, learner.choose_hyperparameters(progress.part(0.2, 1))


def _is_wide_and_clean(training: Floats) -> bool:
    """Return whether the data has many channels and no noise, so that a filter is not worth it."""
    wide = training.shape[1] > MAX_HIDDEN_SIZE
    return wide and noise_share(training[-MAX_SEARCH_STEPS:]) < _NEARLY_EXACT


def _is_thin(training: Floats) -> bool:
    """Return whether the data hardly moves in some combination of its channels."""
    rows = training[-MAX_SEARCH_STEPS:]
    standardised = (rows - rows.mean(axis=0)) / np.sqrt(variances(rows))
    return bool(np.linalg.matrix_rank(standardised, rtol=_THIN) < rows.shape[1])


def _stabilised(plain: Learner, chosen: Hyperparameters) -> Hyperparameters:
    """Add a jitter far below the model's own error, which costs little accuracy.

    The many channels of a field fill few dimensions, so they do not show that the others contract.
    """
    settings = plain.settings
    automatic = settings.embedding.jitter == settings.ridge == "auto" and settings.backend.fused
    if chosen.jitter or not automatic:
        return chosen
    error = math.sqrt(plain.validate(chosen, member=0, rough=True).one_step_error)
    return replace(chosen, jitter=float(f"{_JITTER_SHARE * error:.1g}"))


def _exact_regression(
    plain: Learner, smooth: bool, progress: Progress
) -> tuple[Learner, Hyperparameters] | None:
    """Return a nearly exact regression, if there is one. For a map, a few delays are tried."""
    data, channels = plain.data, len(plain.data.series.columns)
    training = data.signal[data.training_rows][-MAX_SEARCH_STEPS:]
    for delays in range(1, 2 if smooth else 1 + max(1, _MAP_INPUTS // channels)):
        embedding = Embedding(delays=delays, lag=1, jitter=0)
        learner = Learner(data, replace(plain.settings, embedding=embedding), plain.builder)
        first = learner.validate(Hyperparameters(delays=delays), member=0)
        if needs_no_history(training, first):
            hyperparameters = learner.choose_hyperparameters(progress)
            checks = (learner.validate(hyperparameters, member) for member in range(_CHECKED))
            is_exact = all(
                each.one_step_error < _NEARLY_EXACT and not each.leaves for each in checks
            )
            return (learner, hyperparameters) if is_exact else None
    return None
