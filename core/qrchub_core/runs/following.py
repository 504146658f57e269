"""Train an ensemble, and have it follow the test part."""

from dataclasses import dataclass

import numpy as np

from qrchub_core.arrays import Floats
from qrchub_core.planning.sizes import FREE_RUN_STEPS
from qrchub_core.progress import Progress
from qrchub_core.reservoirs.exam import Forecaster
from qrchub_core.reservoirs.scoring import spread_starts
from qrchub_core.runs.contest import Contest, Entrant
from qrchub_core.runs.learner import Trained
from qrchub_core.specs.forecast import MemberStatus


@dataclass(frozen=True)
class Tested:
    """An ensemble that has followed the test part."""

    trained: Trained
    forecaster: Forecaster
    orbit_starts: Floats
    """The loop's states at training rows, all different, since close orbits share their error."""
    last_states: Floats
    """The model's, predicting the row after the test part."""

    def free_run(self) -> tuple[Floats, list[MemberStatus]]:
        orbits, _ = self.trained.model.loop.run(self.orbit_starts, FREE_RUN_STEPS)
        return orbits, [self.trained.data.attractor.status(orbit) for orbit in orbits]


def train_and_follow(contest: Contest, entrant: Entrant, progress: Progress) -> Tested:
    study, trained = contest.study, entrant.train(progress.part(0, 0.9))
    model, first, members = trained.model, study.test_start - 1, np.arange(len(trained.ridges))
    rows = np.resize(spread_starts(trained.data.room, 1, len(members)), len(members))
    picks = [*rows, *(first + contest.exam.starts), len(study.truth) - 1]
    memo, part = study.workspace.memo, progress.part(0.9, 1)
    followed = model.follow(study.series, trained.inputs, first, picks, memo, part)
    early, starts, last = np.split(followed.states, [len(members), -1], axis=1)
    forecaster = Forecaster(followed.predictions[:, :-1], starts, model.forecast)
    return Tested(trained, forecaster, model.loop_states(early[members, members]), last[:, 0])


def kept_members(statuses: list[MemberStatus]) -> list[int]:
    return [member for member, status in enumerate(statuses) if status == "ok"]


def scored_members(statuses: list[MemberStatus]) -> list[int]:
    """Short-term skill is still worth knowing when no member is right in the long run."""
    return kept_members(statuses) or list(range(len(statuses)))
