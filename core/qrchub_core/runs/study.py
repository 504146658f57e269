"""Load a job's series and train ensembles on it."""

import math
from dataclasses import dataclass
from itertools import count

import numpy as np

from qrchub_core.arrays import Floats
from qrchub_core.data.encoding import Delays, Scaling
from qrchub_core.planning.layout import qubits_for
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
from qrchub_core.runs.clock import clock_of
from qrchub_core.runs.workspace import EnginePlan, Workspace
from qrchub_core.specs import ForecastSpec, StabilitySpec
from qrchub_core.stability.attractor import Attractor
from qrchub_core.streams import Purpose, stream

_HORIZON_LYAPUNOV_TIMES = 50


@dataclass(frozen=True)
class Trained:
    """An ensemble, and how it follows the test part."""

    design: Design
    model: Model
    ridges: list[float]
    attractor: Attractor
    training: Floats
    """(time, D): the encoded inputs that it was trained on, washout included."""
    one_step: Floats
    """(members, test steps, D): the prediction of each test row, scaled."""
    forecast_starts: Floats
    """(members, starts, S): the closed loop's states, like those below."""
    orbit_starts: Floats
    """(members, S): at training rows, all different, since close orbits share their error."""
    last_states: Floats
    """(members, S): predicting the row after the test part."""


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
        self.whole_state = shape.whole_state
        self.dt, self.clock = shape.dt or 1.0, clock_of(spec.data, shape.dt)
        self.horizon = self._horizon()
        self.starts = spread_starts(0, split.test_steps - self.horizon, spec.starts)
        self._plan = EnginePlan(spec.reservoir, spec.backend, spec.seed, len(self.source.values))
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
            trainer = self._trainer(design, data, self._drivers(design, data, members=1)[0])
            choice = trainer.validate(self._ridges, Progress())
            progress(1 - 0.85 ** next(trials))  # The number of trials is not known ahead.
            return choice

        span = min(max_span(self.split), MAX_SEARCH_STEPS // 3)
        return choose_design(self.spec, self.training[first:], span, self.whole_state, validate)

    def train(self, design: Design, members: int, progress: Progress) -> Trained:
        data = self._training_data(design, self.series.values[: self.test_start])
        drivers = self._drivers(design, data, members)
        fits = [
            self._trainer(design, data, driver).fit(self._ridges, part)
            for driver, part in progress.part(0, 0.9).over(drivers)
        ]
        alpha = np.array([driver.alpha for driver in drivers])
        readout = Readout.stack([readout for readout, _ in fits])
        loop = ClosedLoop(drivers[0].engine, drivers[0].leak, alpha, readout)
        model = Model(self._scaling(design), Delays(design.delays, design.lag), loop)
        inputs, first = model.encode(self.series.values), self.test_start - 1
        rows = np.resize(spread_starts(data.first_target - 1, first - 1, members), members)
        one_step, states = np.empty((members, self.split.test_steps, inputs.shape[1])), []
        for member, _ in progress.part(0.9, 1).over(range(members)):
            picks = [*(first + self.starts), rows[member], len(inputs) - 1]
            followed = model.follow(member, inputs, first, picks, self._workspace.memo)
            one_step[member] = followed.predictions[:-1]
            states.append(followed.states)
        picked = np.array(states)
        return Trained(
            design=design,
            model=model,
            ridges=[ridge for _, ridge in fits],
            attractor=data.attractor,
            training=data.inputs,
            one_step=one_step,
            forecast_starts=picked[:, :-2],
            orbit_starts=picked[:, -2],
            last_states=picked[:, -1],
        )

    def _horizon(self) -> int:
        if self.spec.horizon_steps != "auto":
            return self.spec.horizon_steps
        half, longest = self.split.test_steps // 2, _HORIZON_LYAPUNOV_TIMES / self.clock.per_step
        return min(half, math.ceil(longest)) if self.clock.exponent else half

    def _scaling(self, design: Design) -> Scaling:
        scale = design.input_scale
        return Scaling.fit(self.training, scale, self.spec.reservoir.offset_at(scale))

    def _training_data(self, design: Design, values: Floats) -> TrainingData:
        delays = Delays(design.delays, design.lag)
        inputs = delays.apply(self._scaling(design).apply(values))
        return TrainingData(inputs, self.split.washout_steps, delays.span, values.shape[1])

    def _drivers(self, design: Design, data: TrainingData, members: int) -> list[Driver]:
        spec, inputs, memo = self.spec, data.inputs.shape[1], self._workspace.memo
        qubits = design.qubits or qubits_for(spec, inputs)
        engine = self._workspace.engine(self._plan, qubits, inputs)
        alphas = (mixing_angles(spec.reservoir, qubits, spec.seed, m) for m in range(members))
        return [Driver(engine, a, spec.reservoir.leak, memo, m) for m, a in enumerate(alphas)]

    def _trainer(self, design: Design, data: TrainingData, driver: Driver) -> Trainer:
        drive = data.inputs
        if design.jitter:
            # Noisy inputs with clean targets teach the map to fall back onto the data, which
            # fills only a thin sheet of the delay space.
            random = stream(Purpose.JITTER, self.spec.seed, driver.member)
            noise = random.standard_normal(drive.shape)
            drive = drive + design.jitter * design.input_scale * noise
        return Trainer(driver, data, drive)
