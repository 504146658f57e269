"""Mark forecasts, and set them beside the baselines'."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from qrchub_core.arrays import Flags, Floats, Ints
from qrchub_core.progress import Progress
from qrchub_core.reservoirs.exam import Forecaster, paired
from qrchub_core.runs.contest import Contest, Entrant
from qrchub_core.runs.following import Tested, scored_members, train_and_follow
from qrchub_core.specs.forecast import (
    EventScore,
    ForecastBaseline,
    MemberStatus,
    TrainedJob,
)

_EVENT_STEPS = 10


@dataclass(frozen=True)
class Marks:
    errors: Floats
    valid: Ints
    kept: list[int]
    events: list[EventScore]


@dataclass(frozen=True)
class Sitting:
    """The part of the test that does not depend on which members are kept."""

    valid: Ints
    paths: Floats
    """Each member's forecast from the first start."""
    rivals: list[Marks]


def sit(spec: TrainedJob, contest: Contest, tested: Tested, progress: Progress) -> Sitting:
    exam, forecaster = contest.exam, tested.forecaster

    def paths(_: Progress) -> Floats:
        members = np.arange(len(forecaster.states))
        return forecaster.advance(forecaster.states[:, 0], exam.horizon, members)[0]

    def baselines(part: Progress) -> list[Marks]:
        each = part.part(0, 1, "baselines").over(contest.rivals)
        return [_rival_marks(spec, contest, rival, share) for rival, share in each]

    forecasts = partial(exam.valid_steps, forecaster)
    return Sitting(*progress.together(forecasts, paths, baselines, room=contest.own.learner.room))


def _rival_marks(spec: TrainedJob, contest: Contest, rival: Entrant, progress: Progress) -> Marks:
    tested = train_and_follow(contest, rival, progress.part(0, 0.7))
    alone: list[MemberStatus] = ["ok"]
    statuses = tested.free_run()[1] if len(tested.last_states) > 1 else alone
    valid = contest.exam.valid_steps(tested.forecaster, progress.part(0.7, 1))
    return mark(spec, contest, tested.forecaster, statuses, valid)


def mark(
    spec: TrainedJob,
    contest: Contest,
    forecaster: Forecaster,
    statuses: list[MemberStatus],
    valid: Ints,
) -> Marks:
    kept = scored_members(statuses)
    exam, clock, scores = contest.exam, contest.study.clock, []
    if events := spec.events:
        position = contest.study.event_channel(events)

        def happens(values: Floats) -> Flags:
            energy = position is None
            size = np.einsum("...c,...c", values, values) / 2 if energy else values[..., position]
            return np.asarray(size < events.threshold if events.below else size > events.threshold)

        window = events.window_steps
        if window == "auto":
            window = math.ceil(1 / clock.per_step) if clock.exponent else _EVENT_STEPS
        scores = list(exam.events(forecaster, kept, happens, window, events.windows))
    return Marks(exam.errors(forecaster.one_step), valid, kept, scores)


def against_baselines(
    spec: TrainedJob, contest: Contest, ours: Marks, rivals: list[Marks]
) -> list[ForecastBaseline]:
    study, per_step = contest.study, contest.study.clock.per_step

    def compared(theirs: Marks, entrant: Entrant | None) -> ForecastBaseline:
        errors = [marks.errors[marks.kept].mean(axis=0) for marks in (ours, theirs)]
        times = [marks.valid[marks.kept].mean(axis=0) * per_step for marks in (ours, theirs)]
        return ForecastBaseline(
            name=entrant.name if entrant else "persistence",
            nmse=errors[1].mean(),
            nmse_difference=paired(*errors),
            vpt=times[1].mean(),
            vpt_difference=paired(*times),
            events=theirs.events,
            model=entrant.learner.summary(entrant.design, theirs.kept) if entrant else None,
        )

    still = Forecaster.persistence(study.truth[study.test_start - 1 : -1], contest.exam.starts)
    persistence = mark(spec, contest, still, ["ok"], contest.exam.valid_steps(still, Progress()))
    return [compared(persistence, None), *map(compared, rivals, contest.rivals)]
