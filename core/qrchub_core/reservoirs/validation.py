"""Judge candidate readouts in closed loop, on rows that they were not fitted to.

Scores are mean log10 errors: lower is better, and 1 is a factor of ten in squared error.
"""

from dataclasses import dataclass

import numpy as np

from qrchub_core.arrays import Floats, Ints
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


def validation_starts(rows: int) -> Ints:
    return spread_starts(0, rows - _horizon(rows), _STARTS)


def _horizon(rows: int) -> int:
    return int(np.clip(rows // 2, 2, _HORIZON))


def lead_errors(
    loop: ClosedLoop, one_step: Floats, states: Floats, truth: Floats, variance: Floats
) -> Floats:
    """(members, leads): normalised squared errors 1, 2, 4, … steps ahead.

    `one_step`, (members, time, inputs), holds each member's predictions of `truth`, and `states`
    its states at the `validation_starts`.
    """
    channels, starts = truth.shape[1], validation_starts(len(truth))
    leads = 2 ** np.arange(1, _horizon(len(truth)).bit_length()) - 1
    members = np.repeat(np.arange(len(loop)), len(starts))
    orbits, _ = loop.run(states.reshape(len(members), -1), leads[-1] + 1, members)
    forecasts = orbits[:, leads, :channels]
    forecasts = forecasts.reshape(len(loop), len(starts), len(leads), channels)
    ahead = squared_errors(truth[starts[:, None] + leads], forecasts, variance)
    immediate = squared_errors(truth, one_step[..., :channels], variance).mean(axis=1)
    return np.column_stack([immediate, np.minimum(ahead, _ERROR_CAP).mean(axis=1)])


def choose(loop: ClosedLoop, errors: Floats, starts: Floats, attractor: Attractor) -> Choice:
    """The best member. Half of a score is the error one step ahead, and half the longer leads.

    A long free run from its start that leaves the attractor adds a penalty. Ties go to the earlier
    member, so ridges should descend.
    """
    logs = np.log10(np.maximum(errors, _ERROR_FLOOR))
    scores = (logs[:, 0] + logs[:, 1:].mean(axis=1)) / 2
    finalists = np.sort(np.argsort(scores, kind="stable")[:_FINALISTS])
    orbits, _ = loop.run(starts[finalists], FREE_RUN_STEPS, finalists)
    leaves = np.array([attractor.status(orbit) != "ok" for orbit in orbits])
    scores = scores[finalists] + _LEAVING_PENALTY * leaves
    best = int(np.argmax(scores <= scores.min() + _TIE))
    return Choice(int(finalists[best]), float(scores[best]), float(errors[finalists[best], 0]))
