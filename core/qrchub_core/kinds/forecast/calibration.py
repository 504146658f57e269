"""Calibrate a model's prediction intervals on the training set, and check them on the test set."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from qrchub_core.analysis.records import MemberStatus
from qrchub_core.arrays import Ints
from qrchub_core.kinds.forecast.following import scored_members
from qrchub_core.kinds.forecast.testing import ForecastTest
from qrchub_core.learning.intervals import LEADS, LEVEL, CalibrationForecasts, Intervals, LeadErrors
from qrchub_core.learning.learner import Trained
from qrchub_core.learning.model import Model
from qrchub_core.learning.sizes import CALIBRATION_MEMBERS, MAX_SEARCH_STEPS
from qrchub_core.numerics.progress import Progress
from qrchub_core.numerics.statistics import quasirandom_rows

CALIBRATION_STARTS = 512
_COMPARED_STEPS = 128


@dataclass(frozen=True)
class Calibration:
    first: Intervals
    """The intervals from the training set alone, for the first forecast of the test set."""
    last: Intervals
    """The intervals of the stored model, which also hold the errors of the test set."""
    test_errors: list[LeadErrors]


def calibrate(
    test: ForecastTest, trained: Trained, statuses: list[MemberStatus], progress: Progress
) -> Calibration | None:
    """Calibrate the intervals. Returns None if the forecasts would have to run on hardware."""
    data, model = test.data, trained.model
    members = scored_members(statuses)[:CALIBRATION_MEMBERS]
    if model.loop.engine.uses_qpu_time:
        return None
    stop, horizon = data.test_start, test.horizon
    fitted = np.append(np.zeros(1, np.int64), trained.training.rows_left)
    fitted[: max(1, stop - max(MAX_SEARCH_STEPS, 4 * horizon))] = 0
    tested = data.rows_left(trained.hyperparameters.span, len(data.truth))
    tested[:stop], tested[stop:] = 0, tested[stop:] * test.test_set.scored
    truth = data.series.measured(np.zeros(model.channels, np.bool_))
    values = data.truth[data.training_rows]
    variance = np.where(data.differenced | data.angles.wrapping, np.inf, values.var(axis=0))

    def errors(
        model: Model, members: list[int], rows_left: Ints, horizon: int, _: Progress
    ) -> list[LeadErrors]:
        usable = np.flatnonzero(rows_left)
        starts = np.unique(usable[quasirandom_rows(len(usable), CALIBRATION_STARTS)])
        states = model.states(data.series, trained.inputs, starts - 1, members, test.memo)
        trials = CalibrationForecasts(truth, starts, rows_left[starts], states, members, variance)
        return trials.errors(model.forecast, model.mean_error, horizon)

    runs = [partial(errors, model, members, rows, horizon) for rows in (fitted, tested)]
    if trained.held_out:
        validated = fitted * (np.arange(len(fitted)) > trained.training.first_validated)
        steps = min(horizon, _COMPARED_STEPS)
        runs += [partial(errors, each, [0], validated, steps) for each in (trained.held_out, model)]
    earlier, later, *compared = progress.together(*runs, task_bytes=test.own.learner.task_bytes)
    if not earlier or not later:
        return None
    # A forecast without skill is the mean of one independent draw for each member.
    widest = np.quantile(np.abs(values - values.mean(axis=0)), LEVEL, axis=0)
    widest = np.maximum(widest * np.sqrt(1 + 1 / len(members)), 1e-300)
    first, last = (Intervals.calibrated(e, widest, data.differenced) for e in (earlier, later))
    stored = first.at_least(last)
    if compared:
        # Without skill, a drifting column is at worst wrong by a large change in every step.
        change = np.quantile(np.abs(data.signal[data.training_rows]), LEVEL, axis=0)
        new, seen = compared
        widest = np.where(data.differenced, LEADS[:, None] * change.clip(min=1e-300), widest)
        first = first.for_new_data(new, seen, widest)
    return Calibration(first, stored, later)
