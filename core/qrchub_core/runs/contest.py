"""A job's model and its baselines, with their settings chosen and one test for them all."""

from dataclasses import dataclass
from typing import Literal

from qrchub_core.planning.layout import linear_delays
from qrchub_core.progress import Progress
from qrchub_core.reservoirs.design import Design
from qrchub_core.runs.learner import Learner, Trained
from qrchub_core.runs.method import choose_method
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
        return self.learner.train(self.design, progress)


class Contest:
    def __init__(self, spec: ComparedJob, workspace: Workspace, progress: Progress) -> None:
        share = 1 / (1 + len(spec.rivals))
        learner, design = choose_method(spec, workspace, progress.part(0, share))
        self.study = study = learner.study
        self.own = Entrant(spec.reservoir.architecture, learner, design)
        rivals = [Learner(study, job) for job in spec.rivals]
        asked = [
            Entrant(rival.spec.reservoir.architecture, rival, rival.choose_design(part))
            for rival, part in progress.part(share, 1).over(rivals)
        ]
        linear = Learner(study, spec.with_model(_LINEAR))
        self.rivals = [Entrant("linear", linear, self._linear_design(linear)), *asked]
        self.exam = study.exam([entrant.design for entrant in [self.own, *self.rivals]])

    def _linear_design(self, linear: Learner) -> Design:
        study, own, channels = self.study, self.own.design, len(self.study.series.columns)

        def at(lag: int) -> Design:
            delays = linear_delays(own.delays, lag, channels, study.whole_state, study.max_span)
            return linear.sized(Design(delays=delays, lag=lag))

        if own.lag == 1:
            return at(1)
        # On finely sampled data, the lag that suits a reservoir can cripple a linear model.
        return min(at(1), at(own.lag), key=lambda design: linear.validate(design, 0).score)
