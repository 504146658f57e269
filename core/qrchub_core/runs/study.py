"""Load a job's series and train ensembles on it."""

from dataclasses import dataclass
from itertools import count

import numpy as np

from qrchub_core.arrays import Floats
from qrchub_core.data.encoding import Delays, Scaling
from qrchub_core.planning.shape import shape_of
from qrchub_core.planning.sizes import AUTO_RIDGES, MAX_SEARCH_STEPS
from qrchub_core.planning.split import max_span, plan_split
from qrchub_core.progress import Progress
from qrchub_core.reservoirs.closed_loop import ClosedLoop
from qrchub_core.reservoirs.design import Design, choose_design
from qrchub_core.reservoirs.driving import Driver, mixing_angles
from qrchub_core.reservoirs.model import Model
from qrchub_core.reservoirs.ridge import Readout
from qrchub_core.reservoirs.scoring import spread_starts
from qrchub_core.reservoirs.training import Trainer, TrainingData
from qrchub_core.reservoirs.validation import Choice
from qrchub_core.runs.workspace import Workspace
from qrchub_core.specs import ForecastSpec, StabilitySpec
from qrchub_core.stability.attractor import Attractor
from qrchub_core.streams import Purpose, stream


@dataclass(frozen=True)
class Trained:
    """An ensemble, and how it follows the test part."""

    design: Design
    model: Model
    ridges: list[float]
    attractor: Attractor
    one_step: Floats
    """(members, test steps + 1, D): the prediction of each test row and of the next, scaled."""
    orbit_starts: Floats
    """(members, D): training points, all different, since close orbits share their error."""


class Study:
    """A job's series, split into washout, training and test parts."""

    def __init__(self, spec: ForecastSpec | StabilitySpec, workspace: Workspace) -> None:
        self.spec, self._workspace = spec, workspace
        shape = shape_of(spec.data, workspace.context)
        self.split = split = plan_split(spec, shape)
        self.test_start = split.washout_steps + split.train_steps
        self.source = workspace.series(spec.data, shape, self.test_start + split.test_steps)
        self._training_rows = slice(split.washout_steps, self.test_start)
        self.series, constant = self.source.varying(self._training_rows)
        self.warnings = [
            f"Column {name!r} is constant in training and is left out." for name in constant
        ]
        self._whole_state = shape.whole_state
        self.dt = shape.dt or 1.0
        self._ridges = AUTO_RIDGES if spec.ridge == "auto" else (spec.ridge,)

    @property
    def training(self) -> Floats:
        return self.series.values[self._training_rows]

    @property
    def test(self) -> Floats:
        return self.series.values[self.test_start :]

    def choose_design(self, progress: Progress) -> Design:
        """Settings on "auto" are judged by the first member, on the last training rows."""
        first = max(0, self.split.train_steps - MAX_SEARCH_STEPS)
        values, trials = self.series.values[first : self.test_start], count(1)

        def validate(design: Design) -> Choice:
            data = self._training_data(design, values)
            trainer = self._trainer(design, data, self._driver(data, member=0), member=0)
            choice = trainer.validate(self._ridges, Progress())
            progress(1 - 0.85 ** next(trials))  # The number of trials is not known ahead.
            return choice

        span = min(max_span(self.split), MAX_SEARCH_STEPS // 3)
        return choose_design(self.spec, self.training[first:], span, self._whole_state, validate)

    def train(self, design: Design, members: int, progress: Progress) -> Trained:
        data = self._training_data(design, self.series.values[: self.test_start])
        drivers = [self._driver(data, member, design.qubits) for member in range(members)]
        fits = [
            self._trainer(design, data, drivers[member], member).fit(self._ridges, part)
            for member, part in progress.part(0, 0.9).over(range(members))
        ]
        alpha = np.array([driver.alpha for driver in drivers])
        readout = Readout.stack([readout for readout, _ in fits])
        loop = ClosedLoop(drivers[0].engine, drivers[0].leak, alpha, readout)
        model = Model(self._scaling(design), Delays(design.delays, design.lag), loop)
        inputs = model.encode(self.series.values)
        one_step = np.empty((members, self.split.test_steps + 1, inputs.shape[1]))
        for member, _ in progress.part(0.9, 1).over(range(members)):
            one_step[member] = model.follow(member, inputs, self.test_start - 1, drivers[0].memo)
        rows = np.resize(spread_starts(data.first_target, self.test_start - 1, members), members)
        ridges = [ridge for _, ridge in fits]
        return Trained(design, model, ridges, data.attractor, one_step, inputs[rows])

    def _scaling(self, design: Design) -> Scaling:
        return Scaling.fit(self.training, design.input_scale)

    def _training_data(self, design: Design, values: Floats) -> TrainingData:
        delays = Delays(design.delays, design.lag)
        inputs = delays.apply(self._scaling(design).apply(values))
        return TrainingData(inputs, self.split.washout_steps, delays.span, values.shape[1])

    def _driver(self, data: TrainingData, member: int, qubits: int | None = None) -> Driver:
        spec, inputs = self.spec, data.inputs.shape[1]
        qubits = qubits or spec.reservoir.qubits_for(inputs)
        engine = self._workspace.engine(spec.backend, qubits, inputs, spec.reservoir.uploads)
        alpha = mixing_angles(spec.reservoir, qubits, spec.seed, member)
        return Driver(engine, alpha, spec.reservoir.leak, self._workspace.memo)

    def _trainer(self, design: Design, data: TrainingData, driver: Driver, member: int) -> Trainer:
        drive = data.inputs
        if design.jitter:
            # Noisy inputs with clean targets teach the map to fall back onto the data, which
            # fills only a thin sheet of the delay space.
            noise = stream(Purpose.JITTER, self.spec.seed, member).standard_normal(drive.shape)
            drive = drive + design.jitter * design.input_scale * noise
        return Trainer(driver, data, drive)
