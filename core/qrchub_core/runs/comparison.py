"""Mark forecasts, and set them beside the baselines'."""

import math
from dataclasses import dataclass

import numpy as np

from qrchub_core.arrays import Flags, Floats, Ints
from qrchub_core.progress import Progress
from qrchub_core.reservoirs.exam import Forecaster, paired
from qrchub_core.runs.contest import Contest, Entrant
from qrchub_core.runs.following import kept_members, train_and_follow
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


def mark(
    spec: TrainedJob,
    contest: Contest,
    forecaster: Forecaster,
    statuses: list[MemberStatus],
    progress: Progress,
) -> Marks:
    # Short-term skill is still worth knowing when no member is right in the long run.
    kept = kept_members(statuses) or list(range(len(statuses)))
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
    return Marks(
        exam.errors(forecaster.one_step), exam.valid_steps(forecaster, progress), kept, scores
    )


def against_baselines(
    spec: TrainedJob, contest: Contest, ours: Marks, progress: Progress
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
    scores = [compared(mark(spec, contest, still, ["ok"], Progress()), None)]
    for rival, part in progress.over(contest.rivals):
        tested = train_and_follow(contest, rival, part.part(0, 0.7))
        alone: list[MemberStatus] = ["ok"]
        statuses = tested.free_run()[1] if len(tested.last_states) > 1 else alone
        marks = mark(spec, contest, tested.forecaster, statuses, part.part(0.7, 1))
        scores.append(compared(marks, rival))
    return scores
