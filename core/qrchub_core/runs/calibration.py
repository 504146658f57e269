"""Calibrate a model's prediction intervals on the training part, and check them on the rest."""

from dataclasses import dataclass

import numpy as np

from qrchub_core.arrays import Ints
from qrchub_core.learning.intervals import LEVEL, Intervals, LeadErrors, Trials
from qrchub_core.planning.sizes import CALIBRATION_MEMBERS, CALIBRATION_STARTS, MAX_SEARCH_STEPS
from qrchub_core.progress import Progress
from qrchub_core.reservoirs.scoring import golden_rows
from qrchub_core.runs.contest import Contest
from qrchub_core.runs.following import scored_members
from qrchub_core.runs.learner import Trained
from qrchub_core.specs.forecast import MemberStatus


@dataclass(frozen=True)
class Calibration:
    first: Intervals
    """From the training part alone, for the first forecast of the test part."""
    last: Intervals
    """Widened where the test part calls for it, for the stored model."""
    test_errors: list[LeadErrors]


def calibrate(
    contest: Contest, trained: Trained, statuses: list[MemberStatus], progress: Progress
) -> Calibration | None:
    """None if the forecasts that it takes would have to be paid for."""
    study, model = contest.study, trained.model
    members = scored_members(statuses)[:CALIBRATION_MEMBERS]
    if model.loop.engine.metered:
        return None
    stop, horizon = study.test_start, contest.exam.horizon
    fitted = np.append(np.zeros(1, np.int64), trained.data.room)
    fitted[: max(1, stop - max(MAX_SEARCH_STEPS, 4 * horizon))] = 0
    tested = study.room(trained.design.span, len(study.truth))
    tested[:stop], tested[stop:] = 0, tested[stop:] * contest.exam.scored
    truth = study.series.measured(np.zeros(model.channels, np.bool_))

    def errors(room: Ints, _: Progress) -> list[LeadErrors]:
        able = np.flatnonzero(room)
        starts = np.unique(able[golden_rows(len(able), CALIBRATION_STARTS)])
        states = model.states(
            study.series, trained.inputs, starts - 1, members, study.workspace.memo
        )
        trials = Trials(truth, starts, room[starts], states, members)
        return trials.errors(model.forecast, model.mean_error, horizon)

    earlier, later = progress.each(errors, [fitted, tested], contest.own.learner.room)
    if not earlier or not later:
        return None
    values = study.truth[study.training_rows]
    # A forecast that knows nothing is a mean of so many independent draws.
    widest = np.quantile(np.abs(values - values.mean(axis=0)), LEVEL, axis=0)
    widest = np.maximum(widest * np.sqrt(1 + 1 / len(members)), 1e-300)
    first, last = (Intervals.calibrated(e, widest, study.differenced) for e in (earlier, later))
    return Calibration(first, first.at_least(last), later)
