"""Judge candidate readouts in closed loop, on rows that they were not fitted to.

Scores are mean log10 errors: lower is better, and 1 is a factor of ten in squared error.
"""

from dataclasses import dataclass

import numpy as np

from qrchub_core.arrays import Floats
from qrchub_core.planning.sizes import FREE_RUN_STEPS
from qrchub_core.reservoirs.closed_loop import ClosedLoop
from qrchub_core.reservoirs.scoring import spread_starts, squared_errors
from qrchub_core.stability.attractor import Attractor

_STARTS = 16
_HORIZON = 256
_ERROR_CAP = 4.0
_ERROR_FLOOR = 1e-32
_LEAVING_PENALTY = 0.5
_FINALISTS = 8
_TIE = 0.01


@dataclass(frozen=True)
class Choice:
    index: int
    score: float
    one_step_error: float


def lead_errors(loop: ClosedLoop, one_step: Floats, truth: Floats, variance: Floats) -> Floats:
    """(members, leads): normalised squared errors 1, 2, 4, … steps ahead.

    `one_step`, (members, time, inputs), holds each member's predictions of `truth`.
    """
    channels = truth.shape[1]
    horizon = int(np.clip(len(truth) // 2, 2, _HORIZON))
    leads = 2 ** np.arange(1, horizon.bit_length()) - 1
    starts = spread_starts(0, len(truth) - horizon, _STARTS)
    members = np.repeat(np.arange(len(loop)), len(starts))
    first = one_step[:, starts].reshape(len(members), -1)
    forecasts = loop.forecast(first, leads[-1] + 1, members)[:, leads, :channels]
    forecasts = forecasts.reshape(len(loop), len(starts), len(leads), channels)
    ahead = squared_errors(truth[starts[:, None] + leads], forecasts, variance)
    immediate = squared_errors(truth, one_step[..., :channels], variance).mean(axis=1)
    return np.column_stack([immediate, np.minimum(ahead, _ERROR_CAP).mean(axis=1)])


def choose(loop: ClosedLoop, errors: Floats, start: Floats, attractor: Attractor) -> Choice:
    """The best member. Half of a score is the error one step ahead, and half the longer leads.

    A long free run from `start` that leaves the attractor adds a penalty. Ties go to the earlier
    member, so ridges should descend.
    """
    logs = np.log10(np.maximum(errors, _ERROR_FLOOR))
    scores = (logs[:, 0] + logs[:, 1:].mean(axis=1)) / 2
    finalists = np.sort(np.argsort(scores, kind="stable")[:_FINALISTS])
    orbits = loop.run(np.tile(start, (len(finalists), 1)), FREE_RUN_STEPS, finalists)
    leaves = np.array([attractor.status(orbit) != "ok" for orbit in orbits])
    scores = scores[finalists] + _LEAVING_PENALTY * leaves
    best = int(np.argmax(scores <= scores.min() + _TIE))
    return Choice(int(finalists[best]), float(scores[best]), float(errors[finalists[best], 0]))
