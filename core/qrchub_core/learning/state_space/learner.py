"""Train an ensemble on noisy or partial observations, through a Kalman filter."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from qrchub_core.arrays import Floats
from qrchub_core.data.encoding import Delays, Scaling
from qrchub_core.learning.hyperparameters import Hyperparameters
from qrchub_core.learning.learner import Learner, Trained
from qrchub_core.learning.model import Model
from qrchub_core.learning.ridge import Factor
from qrchub_core.learning.sizes import FILTER_LANDMARKS, MAX_FILTER_ROWS
from qrchub_core.learning.state_filter import StateFilter, farthest_points
from qrchub_core.learning.state_space.fit import StateSpaceFit
from qrchub_core.learning.state_space.observations import Observations
from qrchub_core.learning.state_space.search import identify
from qrchub_core.learning.summary import MAX_WARMUP_STEPS, AngleColumn, FilterSummary, ModelSummary
from qrchub_core.learning.training_data import TrainingData
from qrchub_core.numerics.progress import Progress
from qrchub_core.numerics.streams import Purpose, stream
from qrchub_core.reservoirs.closed_loop import ClosedLoop
from qrchub_core.reservoirs.confinement import Confinement
from qrchub_core.reservoirs.readout import Readout

_COPIED_ROWS = 4000
_COPY_JITTER = 0.002
_COPY_RIDGE = 1e-20
_WARMUP_CHANGES = 24
_TRIES = 6
_TRIED_STEPS = 64
_LANDMARK_JITTER = 0.01


class StateSpaceLearner(Learner):
    """Fits the first member through a filter. The other members are fitted to copy its map."""

    fit: StateSpaceFit

    def choose_hyperparameters(self, progress: Progress) -> Hyperparameters:
        data, rows = self.data, self._rows
        joins = data.series.joins
        joins = joins[(rows.start < joins) & (joins < rows.stop)] - rows.start
        observations = Observations.of(self._unit.apply(self._observed[rows]), joins)
        self.fit = identify(observations, data.has_all_variables, self.settings.seed, progress)
        circuit = self.fit.circuit
        # With no delays, the lag only tells the linear baseline the data's time scale.
        return Hyperparameters(
            circuit.scale, lag=max(1, round(observations.change_time)), reservoir=circuit.reservoir
        )

    def train(self, hyperparameters: Hyperparameters, progress: Progress) -> Trained:
        data, fit = self.data, self.fit
        engine, confinement = fit.basis.engine, self._confinement()
        state_filter = StateFilter(engine, fit.loop, fit.settings, confinement, self._warmup)
        reservoir, seed = fit.circuit.reservoir, self.settings.seed
        members = range(self.settings.seeds)
        alpha = np.array([reservoir.constants(fit.size, seed, member) for member in members])
        first = Readout(fit.loop.weights[0], fit.loop.bias[0])
        others = progress.each(self._copy, list(alpha[1:]), self.task_bytes)
        readouts = Readout.stack([first, *others])
        loop = ClosedLoop(engine, 1.0, alpha, readouts, confinement)
        model = Model(self._angles, Delays(), data.differenced, loop, data.angles, state_filter)
        filtered, smoothed = state_filter.filtered_and_smoothed(
            model.observations(data.series), data.series.joins
        )
        stop = data.test_start
        warmup = min(self._warmup, data.series.longest_segment // 4)
        rows_left = data.series.head(stop).rows_left(warmup)
        rows_left[: self._rows.start] = 0
        training = TrainingData(
            smoothed[: stop - 1], smoothed[1:stop], rows_left[1:], model.observed
        )
        ridges = [fit.ridge, *[_COPY_RIDGE] * len(others)]
        return Trained(hyperparameters, model, ridges, training, filtered, smoothed)

    def summary(self, hyperparameters: Hyperparameters, kept: list[int]) -> ModelSummary:
        data, angles = self.data, self.data.angles
        noise = np.sqrt(self.fit.covariances.noise * data.averaged) / self._unit.gain
        own, sines = np.split(noise, [len(angles.periods)])
        own[angles.wrapping] = np.hypot(own[angles.wrapping], sines)
        own *= np.where(angles.wrapping, angles.periods / (2 * np.pi), 1)
        wrapped = zip(data.series.columns, angles.periods, angles.starts, strict=True)
        summary = FilterSummary(
            states=self.fit.size,
            noise=own.tolist(),
            angles=[AngleColumn(column=c, period=p, start=s) for c, p, s in wrapped if p],
            warmup_steps=self._warmup,
        )
        plain = super().summary(hyperparameters, kept)
        return plain.model_copy(update={"filter": summary, "lag": 1})

    def _confinement(self) -> Confinement:
        """Choose the landmarks from which nearby orbits leave the bounds least often."""
        fit, random = self.fit, stream(Purpose.JITTER, self.settings.seed, 3)
        states, spread = self._states
        extremes = np.array([states.min(axis=0), states.max(axis=0)])
        wide = Confinement(fit.circuit.angles(spread), fit.circuit.angles(extremes))
        escapes = np.zeros(len(spread))
        paths = np.empty((len(spread), _TRIED_STEPS, fit.size))
        for jitter in random.standard_normal((_TRIES, *spread.shape)):
            starts = fit.circuit.angles(spread + _LANDMARK_JITTER * jitter)
            fit.basis.engine.closed_loop(fit.loop, starts, np.zeros(len(spread), np.int64), paths)
            escapes += wide.outside(paths).any(axis=1)
        safest = np.argsort(escapes, kind="stable")[:FILTER_LANDMARKS]
        return replace(wide, landmarks=wide.landmarks[safest])

    def _copy(self, alpha: Floats, _: Progress) -> Readout:
        points, images = self._samples
        features = self.fit.basis.engine.probabilities(points, alpha)
        return Factor.of([(features, images)], features.mean(axis=0)).solve(_COPY_RIDGE)

    @cached_property
    def _states(self) -> tuple[Floats, Floats]:
        """The smoothed training states, and a subset of them that covers the attractor evenly."""
        states = self.fit.states[self.fit.observations.counted]
        return states, farthest_points(states, 2 * FILTER_LANDMARKS)

    @cached_property
    def _samples(self) -> tuple[Floats, Floats]:
        """Points on and near the attractor, and their images under the fitted map, in angles."""
        fit, random = self.fit, stream(Purpose.JITTER, self.settings.seed, 1)
        states, spread = self._states
        # The landmarks make sure that rare events are included.
        states = np.vstack([spread[:FILTER_LANDMARKS].repeat(4, axis=0), states])
        rare = 4 * FILTER_LANDMARKS
        picks = np.append(np.arange(rare), random.integers(rare, len(states), _COPIED_ROWS - rare))
        points = states[picks] + _COPY_JITTER * random.standard_normal((len(picks), fit.size))
        return fit.circuit.angles(points), fit.circuit.angles(fit.step(points))

    @property
    def _rows(self) -> slice:
        stop, channels = self.data.test_start, len(self.data.differenced)
        count = MAX_FILTER_ROWS * 4 // max(channels, 4)
        return slice(max(self.data.split.washout_steps, stop - count), stop)

    @cached_property
    def _observed(self) -> Floats:
        data = self.data
        return data.angles.expand(data.series.measured(data.differenced))

    @cached_property
    def _unit(self) -> Scaling:
        """The scaling that maps each observed channel's range to [0, 1]."""
        return Scaling.fit(self.data.angles.expand(self.data.signal[self._rows]), 1.0, 0.0)

    @property
    def _angles(self) -> Scaling:
        """The scaling of states to angles. Hidden variables are in units of their initial range."""
        circuit, hidden = self.fit.circuit, (0, self.fit.size - len(self._unit.gain))
        gain = circuit.scale * np.pad(self._unit.gain, hidden, constant_values=1)
        return Scaling(np.pad(self._unit.offset, hidden) - circuit.offset / gain, gain)

    @property
    def _warmup(self) -> int:
        steps = round(_WARMUP_CHANGES * max(0.5, self.fit.observations.change_time))
        return min(steps, MAX_WARMUP_STEPS)
