"""A job's model and its baselines, with their settings chosen and one test for them all."""

from dataclasses import dataclass
from typing import Literal

from qrchub_core.planning.layout import linear_delays
from qrchub_core.progress import Progress
from qrchub_core.reservoirs.design import Design
from qrchub_core.runs.learner import Learner, Trained
from qrchub_core.runs.study import Study
from qrchub_core.runs.workspace import Workspace
from qrchub_core.specs import Baseline, Reservoir
from qrchub_core.specs.fitting import ComparedJob
from qrchub_core.specs.reservoir import Architecture

_LINEAR = Baseline(reservoir=Reservoir(architecture="ngrc", degree=1), ridge=1e-10)


@dataclass(frozen=True)
class Entrant:
    name: Literal["linear"] | Architecture
    learner: Learner
    design: Design

    def train(self, progress: Progress) -> Trained:
        return self.learner.train(self.design, self.learner.spec.seeds, progress)


class Contest:
    def __init__(self, spec: ComparedJob, workspace: Workspace, progress: Progress) -> None:
        self.study = study = Study(spec, workspace)
        learners = [Learner(study, job) for job in [spec, *spec.rivals]]
        self.own, *asked = (
            Entrant(learner.spec.reservoir.architecture, learner, learner.choose_design(part))
            for learner, part in progress.over(learners)
        )
        linear = Learner(study, spec.with_model(_LINEAR))
        self.rivals = [Entrant("linear", linear, linear.sized(self._linear_design())), *asked]
        self.exam = study.exam(max(entrant.design.span for entrant in [self.own, *self.rivals]))

    def _linear_design(self) -> Design:
        study, own, channels = self.study, self.own.design, len(self.study.series.columns)
        delays = linear_delays(own.delays, own.lag, channels, study.whole_state, study.max_span)
        return Design(delays=delays, lag=own.lag)
