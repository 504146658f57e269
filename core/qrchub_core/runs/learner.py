"""Train one kind of reservoir on a study."""

from dataclasses import dataclass, replace
from itertools import count

import numpy as np

from qrchub_core import cores
from qrchub_core.data.angles import Angles
from qrchub_core.data.encoding import Delays, Scaling
from qrchub_core.planning.layout import feature_count, sized
from qrchub_core.planning.memory import member_bytes
from qrchub_core.planning.sizes import AUTO_RIDGES, MAX_SEARCH_STEPS
from qrchub_core.progress import Progress
from qrchub_core.reservoirs.closed_loop import ClosedLoop
from qrchub_core.reservoirs.design import Design, choose_design
from qrchub_core.reservoirs.driving import Driver, member_constants
from qrchub_core.reservoirs.embedding import Rows, embed
from qrchub_core.reservoirs.model import Model
from qrchub_core.reservoirs.ridge import Readout
from qrchub_core.reservoirs.training import Trainer, TrainingData
from qrchub_core.reservoirs.validation import Choice
from qrchub_core.runs.study import Study
from qrchub_core.runs.workspace import EnginePlan
from qrchub_core.specs.fitting import FittedJob, ModelSummary
from qrchub_core.specs.reservoir import Reservoir
from qrchub_core.streams import Purpose, stream

# On noisy data, losing more rows costs more than their interpolated delays do.
_LEAST_FITTED = 0.8


@dataclass(frozen=True)
class Trained:
    design: Design
    model: Model
    ridges: list[float]
    data: TrainingData
    inputs: Rows
    """What the reservoir reads at each row of the whole series."""
    states: Rows
    """The best estimate of the state at each row, which may rest on later rows."""


class Learner:
    """`spec` gives the reservoir, its backend and its training: the job's, or a baseline's."""

    def __init__(self, study: Study, spec: FittedJob) -> None:
        if study.targets and spec.embedding.jitter == "auto":
            steady = spec.embedding.model_copy(update={"jitter": 0.0})
            spec = spec.model_copy(update={"embedding": steady})
        self.study, self.spec = study, spec
        self.ridges = AUTO_RIDGES if spec.ridge == "auto" else (spec.ridge,)
        self._first_searched = max(0, study.split.train_steps - MAX_SEARCH_STEPS)
        shared = spec.backend.name == "simulator"
        self.room = member_bytes(spec, study.split, study.shape) if shared else cores.IN_TURN
        """For `cores`: of a member's training, with any design."""

    def choose_design(self, progress: Progress) -> Design:
        """Settings on "auto" are judged by the first member, on the last training rows."""
        study, trials = self.study, count(1)

        def validate(design: Design) -> Choice:
            choice = self.validate(design, member=0)
            progress(1 - 0.85 ** next(trials))  # The number of trials is not known ahead.
            return choice

        training = study.signal[study.training_rows][self._first_searched :]
        span = min(study.max_span, MAX_SEARCH_STEPS // 3)
        design = choose_design(self.spec, training, span, study.whole_state, validate, self.room)
        return self.sized(design)

    def sized(self, design: Design) -> Design:
        return replace(design, reservoir=self._reservoir(design))

    def validate(self, design: Design, member: int) -> Choice:
        data = self.training_data(design, self._first_searched)
        trainer = self._trainer(design, data, self.drivers(design, [member])[0])
        return trainer.validate(self.ridges, Progress())

    def train(self, design: Design, progress: Progress) -> Trained:
        data, drivers = self.training_data(design), self.drivers(design, range(self.spec.seeds))
        engine, leak = drivers[0].engine, drivers[0].leak
        alpha, delays = np.array([d.alpha for d in drivers]), Delays(design.delays, design.lag)
        if engine.metered:
            engine.expect(np.asarray(self._inputs(design, slice(None))), alpha, leak)

        def fit(driver: Driver, part: Progress) -> tuple[Readout, float]:
            return self._trainer(design, data, driver).fit(self.ridges, part, self.room)

        fits = progress.each(fit, drivers, self.room)
        loop = ClosedLoop(engine, leak, alpha, Readout.stack([readout for readout, _ in fits]))
        differenced = self.study.differenced
        model = Model(
            self._scaling(design), delays, differenced, loop, Angles.none(len(differenced))
        )
        inputs = model.encode(self.study.series)
        return Trained(design, model, [ridge for _, ridge in fits], data, inputs, inputs)

    def summary(self, design: Design, kept: list[int]) -> ModelSummary:
        study, spec, reservoir = self.study, self.spec, self._reservoir(design)
        return ModelSummary(
            columns=study.series.columns,
            differenced=study.trending,
            targets=study.targets,
            dt=study.series.dt,
            dt_unit=study.shape.dt_unit,
            subsample=getattr(spec.data, "subsample", 1),
            averaged=study.averaged,
            architecture=reservoir.architecture,
            features=feature_count(reservoir, self._input_count(design)),
            feature_map=reservoir.feature_map,
            qubits=None if reservoir.classical else int(reservoir.qubits),
            uploads=None if reservoir.classical else reservoir.upload_count,
            degree=int(reservoir.degree) if reservoir.architecture == "ngrc" else None,
            leak=reservoir.leak,
            input_scale=design.input_scale,
            input_offset=reservoir.offset_at(design.input_scale),
            feedback_gain=reservoir.feedback_gain,
            delays=design.delays,
            lag=design.lag,
            jitter=design.jitter,
            backend=spec.backend,
            seed=spec.seed,
            members=spec.seeds,
            kept=kept,
        )

    def training_data(self, design: Design, first: int = 0) -> TrainingData:
        study, lead = self.study, self.study.lead
        rows = slice(first, study.test_start)
        inputs, room = self._inputs(design, rows), study.room(design.span, rows.stop)[rows]
        room[: study.split.washout_steps + design.span] = 0
        room = study.untainted(room, first, [design], _LEAST_FITTED)
        if study.targets:
            return TrainingData(inputs, study.truth[rows], room, fed_back=0)
        return TrainingData(inputs[:-lead], inputs[lead:], room[lead:], len(study.series.columns))

    def drivers(self, design: Design, members: list[int] | range) -> list[Driver]:
        spec, workspace = self.spec, self.study.workspace
        reservoir = self._reservoir(design)
        plan = EnginePlan(reservoir, spec.backend, spec.seed, len(self.study.truth))
        engine = workspace.engine(plan, self._input_count(design))
        each = ((member_constants(engine, reservoir, spec.seed, m), m) for m in members)
        return [Driver(engine, alpha, reservoir.leak, workspace.memo, m) for alpha, m in each]

    def _input_count(self, design: Design) -> int:
        return design.delays * len(self.study.series.columns)

    def _reservoir(self, design: Design) -> Reservoir:
        return design.reservoir or sized(self.spec, self._input_count(design))

    def _scaling(self, design: Design) -> Scaling:
        scale = design.input_scale
        return Scaling.fit(self.study.extremes, scale, self.spec.reservoir.offset_at(scale))

    def _inputs(self, design: Design, rows: slice) -> Rows:
        delays = Delays(design.delays, design.lag)
        return embed(self.study.signal[rows], self._scaling(design), delays)

    def _trainer(self, design: Design, data: TrainingData, driver: Driver) -> Trainer:
        drive = data.inputs
        if design.jitter:
            # Noisy inputs with clean targets teach the map to fall back onto the data, which
            # fills only a thin sheet of the delay space.
            random = stream(Purpose.JITTER, self.spec.seed, driver.member)
            drive = random.standard_normal(drive.shape)
            drive *= design.jitter * design.input_scale
            for rows in cores.spans(len(drive), MAX_SEARCH_STEPS):
                drive[rows] += data.inputs[rows]
        return Trainer(driver, data, drive)
