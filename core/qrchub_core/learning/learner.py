"""Train one reservoir's ensemble on a split series."""

from dataclasses import dataclass, field, replace
from functools import partial
from itertools import compress, count

import numpy as np

from qrchub_core.analysis.records import MemberStatus
from qrchub_core.arrays import Floats
from qrchub_core.data.angles import Angles
from qrchub_core.data.embedding import Rows, embed
from qrchub_core.data.encoding import Delays, Scaling
from qrchub_core.learning.denoising import Fit
from qrchub_core.learning.hyperparameters import Hyperparameters, Validator, choose_hyperparameters
from qrchub_core.learning.memory import member_bytes
from qrchub_core.learning.model import Model
from qrchub_core.learning.oversampling import largest_stride, lossless_stride
from qrchub_core.learning.ridge_path import NOISY_ERROR
from qrchub_core.learning.settings import Denoising, ModelSettings
from qrchub_core.learning.sizes import (
    AUTO_RIDGES,
    FREE_RUN_STEPS,
    MAX_SEARCH_STEPS,
    MIN_SPAN_SCALE,
    WIDE_FEATURES,
    fitted_features,
    is_large,
)
from qrchub_core.learning.split_series import SplitSeries
from qrchub_core.learning.summary import ModelSummary, summary_fields
from qrchub_core.learning.training import Trainer
from qrchub_core.learning.training_data import TrainingData
from qrchub_core.learning.validation import Choice
from qrchub_core.numerics import cores
from qrchub_core.numerics.progress import Progress
from qrchub_core.numerics.streams import Purpose, stream
from qrchub_core.reservoirs.builder import MapBuilder
from qrchub_core.reservoirs.closed_loop import ClosedLoop
from qrchub_core.reservoirs.driving import Driver
from qrchub_core.reservoirs.family import Reservoir
from qrchub_core.reservoirs.readout import Readout
from qrchub_core.reservoirs.shot_noise import shot_noise

# On noisy data, dropping more rows than this does more harm than interpolated delays.
_MIN_FITTED = 0.8


@dataclass(frozen=True)
class Trained:
    """A trained ensemble, with the data that it was fitted to."""

    hyperparameters: Hyperparameters
    model: Model
    ridges: list[float]
    training: TrainingData
    inputs: Rows
    """The reservoir's input at each row of the whole series."""
    states: Rows
    """The best estimate of the state at each row. It may depend on later rows."""
    denoising: list[Denoising] = field(default_factory=list)
    """Each member's method. It is empty if none was tried."""
    held_out: Model | None = None
    """The first member, fitted without the validation set."""

    def free_run(self, starts: Floats) -> tuple[Floats, list[MemberStatus]]:
        """Run each member from its loop state in `starts`, and judge the orbits."""
        orbits, _ = self.model.loop.run(starts, FREE_RUN_STEPS)
        return orbits, [self.training.attractor.status(orbit) for orbit in orbits]


class Learner:
    """Fits one ensemble by ridge regression, for a job's model or for a baseline.

    Example:
        learner = Learner(data, settings, MapBuilder())
        model = learner.train(learner.choose_hyperparameters(Progress()), Progress()).model
    """

    def __init__(self, data: SplitSeries, settings: ModelSettings, builder: MapBuilder) -> None:
        if data.targets and settings.embedding.jitter == "auto":
            settings = replace(settings, embedding=settings.embedding.filled(jitter=0.0))
        self.data, self.settings, self.builder = data, settings, builder
        self._choices: dict[tuple[Hyperparameters, int, bool], Choice] = {}
        self._strides: dict[Hyperparameters, int] = {}
        self.ridges = AUTO_RIDGES if settings.ridge == "auto" else (settings.ridge,)
        # The last rows alone would hold only some values of a parameter.
        searched = data.split.train_steps if data.parameters else MAX_SEARCH_STEPS
        self._first_searched = max(0, data.split.train_steps - searched)
        shared = settings.backend.name == "simulator"
        self.task_bytes = member_bytes(settings, data.split, data.shape) if shared else cores.SERIAL
        """The memory to train one member, with any hyperparameters. It limits the threads."""

    def choose_hyperparameters(self, progress: Progress) -> Hyperparameters:
        """Choose the settings on "auto" by validating the first member."""
        data, trials = self.data, count(1)

        def validate(hyperparameters: Hyperparameters) -> Choice:
            choice = self.validate(hyperparameters, member=0, rough=True)
            progress(1 - 0.85 ** next(trials))  # The number of trials is not known ahead.
            return choice

        training = data.signal[data.training_rows][self._first_searched :]
        span = min(data.max_span, MAX_SEARCH_STEPS // 3)
        inputs, validator = data.inputs.shape[1], Validator(validate, self.task_bytes)
        hyperparameters = choose_hyperparameters(
            self.settings, training, inputs, span, data.whole_state, validator
        )
        return self.sized(hyperparameters)

    def sized(self, hyperparameters: Hyperparameters) -> Hyperparameters:
        return replace(hyperparameters, reservoir=self._reservoir(hyperparameters))

    def validate(
        self, hyperparameters: Hyperparameters, member: int, rough: bool = False
    ) -> Choice:
        """Score one member. `rough` allows shortcuts that are good enough for a comparison."""
        features, fitted = self._feature_counts(hyperparameters)
        narrow = fitted < features and hyperparameters.input_scale < MIN_SPAN_SCALE
        rough = rough and (narrow or self._is_large(features))
        if (key := (replace(hyperparameters, reservoir=None), member, rough)) not in self._choices:
            training = self.training_data(hyperparameters, self._first_searched)
            (driver,) = self.drivers(hyperparameters, [member])
            trainer = self._trainer(hyperparameters, training, driver, rough)
            stride = 1 if rough else self._stride(hyperparameters)
            self._choices[key] = trainer.validate(self.ridges, Progress(), rough, stride)
        return self._choices[key]

    def _stride(self, hyperparameters: Hyperparameters) -> int:
        """Return the stride between the rows that a large fit needs, judged by the first member."""
        if (key := replace(hyperparameters, reservoir=None)) not in self._strides:
            stride = 1
            if len(self.ridges) > 1 and self._is_large(self._feature_counts(hyperparameters)[1]):
                (driver,) = self.drivers(hyperparameters, [0])
                training = self.training_data(hyperparameters, self._first_searched)
                rows = self._trainer(hyperparameters, training, driver).rows
                if largest_stride(rows) > 1:
                    first = self.validate(hyperparameters, member=0, rough=True)
                    stride = lossless_stride(rows, self.ridges[first.index])
            self._strides[key] = stride
        return self._strides[key]

    def train(self, hyperparameters: Hyperparameters, progress: Progress) -> Trained:
        training = self.training_data(hyperparameters)
        drivers = self.drivers(hyperparameters, range(self.settings.seeds))
        if (engine := drivers[0].engine).uses_qpu_time:
            angles = np.asarray(self._inputs(hyperparameters, slice(None)))
            engine.prefetch(angles, np.array([d.constants for d in drivers]), drivers[0].leak)

        shared = self._shared_ridge(hyperparameters, drivers[0])
        fit = partial(self._fit, hyperparameters, training, shared)
        fits = progress.each(fit, drivers, self.task_bytes)
        model = self._model(hyperparameters, drivers, [each.readout for each in fits])
        earlier = fits[0].held_out
        held_out = self._model(hyperparameters, drivers[:1], [earlier]) if earlier else None
        inputs, ridges = model.encode(self.data.series), [each.ridge for each in fits]
        denoising = [each.denoising for each in fits if each.denoising]
        return Trained(
            hyperparameters, model, ridges, training, inputs, inputs, denoising, held_out
        )

    def _model(
        self, hyperparameters: Hyperparameters, drivers: list[Driver], readouts: list[Readout]
    ) -> Model:
        data, constants = self.data, np.array([each.constants for each in drivers])
        loop = ClosedLoop(drivers[0].engine, drivers[0].leak, constants, Readout.stack(readouts))
        model = Model(
            self._scaling(hyperparameters),
            Delays(hyperparameters.delays, hyperparameters.lag),
            data.differenced,
            loop,
            Angles.none(len(data.differenced)),
            has_targets=bool(data.targets),
        )
        return model.driven_by(data.known) if data.known else model

    def _shared_ridge(self, hyperparameters: Hyperparameters, driver: Driver) -> float | None:
        """Return the first member's ridge, if a search for each member would be slow."""
        if len(self.ridges) == 1 or self.settings.denoising_choices(driver.features):
            return None
        if self._feature_counts(hyperparameters)[1] <= WIDE_FEATURES:
            return None
        if driver.engine.uses_qpu_time:  # A pass that starts at a later row needs other circuits.
            return None
        first = self.validate(hyperparameters, member=0, rough=True)
        if first.one_step_error < NOISY_ERROR:
            first = self.validate(hyperparameters, member=0)
        return None if first.leaves else self.ridges[first.index]

    def _fit(
        self,
        hyperparameters: Hyperparameters,
        training: TrainingData,
        shared: float | None,
        driver: Driver,
        progress: Progress,
    ) -> Fit:
        trainer = self._trainer(hyperparameters, training, driver)
        settings, ridges = self.settings, self.ridges
        methods, inputs = settings.denoising_choices(driver.features), training.inputs
        noise = None
        if methods:
            recent = inputs[-MAX_SEARCH_STEPS:]
            noise = shot_noise(settings.reservoir, settings.backend.shots, driver, recent)
        if noise is not None:
            best = trainer.validate(ridges, progress.part(0, 0.3)).index if len(ridges) > 1 else 0
            return trainer.fit_denoised(ridges[best], methods, noise, progress.part(0.3, 1))
        if shared is not None:
            fit = trainer.fit_given(shared, progress, self._stride(hyperparameters))
            if not trainer.leaves(fit.readout):
                return fit
        return trainer.fit(ridges, progress, self.task_bytes)

    def summary(self, hyperparameters: Hyperparameters, kept: list[int]) -> ModelSummary:
        data, settings, reservoir = self.data, self.settings, self._reservoir(hyperparameters)
        known = data.known.series.columns if data.known else []
        scale = hyperparameters.input_scale
        scaled = {"input_scale": scale, "input_offset": reservoir.offset_at(scale)}
        return ModelSummary(
            **summary_fields(reservoir) | scaled,
            columns=data.series.columns,
            differenced=data.trending,
            targets=data.targets,
            known=known,
            known_changes=list(compress(known, data.known.changing)) if data.known else [],
            preparation=data.shape.preparation,
            dt=data.series.dt,
            dt_unit=data.shape.dt_unit,
            subsample=data.shape.subsample,
            averaged=data.averaged,
            features=reservoir.feature_count(self._input_count(hyperparameters)),
            delays=hyperparameters.delays,
            lag=hyperparameters.lag,
            jitter=hyperparameters.jitter,
            backend=settings.backend,
            seed=settings.seed,
            members=settings.seeds,
            kept=kept,
        )

    def training_data(self, hyperparameters: Hyperparameters, first: int = 0) -> TrainingData:
        data, lead = self.data, self.data.lead
        rows = slice(first, data.test_start)
        inputs = self._inputs(hyperparameters, rows)
        rows_left = data.rows_left(hyperparameters.span, rows.stop)[rows]
        rows_left[: data.split.washout_steps + hyperparameters.span] = 0
        rows_left = data.without_imputed(rows_left, first, [hyperparameters], _MIN_FITTED)
        if data.targets:
            return TrainingData(inputs, data.truth[rows], rows_left, fed_back=0)
        delays = Delays(hyperparameters.delays, hyperparameters.lag)
        return TrainingData(
            inputs[:-lead],
            inputs[lead:],
            rows_left[lead:],
            len(data.series.columns),
            data.known.forcing(self._scaling(hyperparameters), delays, rows)
            if data.known
            else None,
            None if data.typical is None else data.typical[rows][lead:],
        )

    def drivers(self, hyperparameters: Hyperparameters, members: list[int] | range) -> list[Driver]:
        settings, inputs = self.settings, self._input_count(hyperparameters)
        reservoir, seed = self._reservoir(hyperparameters), settings.seed
        engine = self.builder.build(reservoir, inputs, settings.backend, seed, len(self.data.truth))
        each = ((reservoir.constants(inputs, seed, member), member) for member in members)
        return [Driver(engine, own, reservoir.leak, self.builder.memo, m) for own, m in each]

    def _feature_counts(self, hyperparameters: Hyperparameters) -> tuple[int, int]:
        """Return the number of features, and that of the coordinates in which they are fitted."""
        reservoir, inputs = self._reservoir(hyperparameters), self._input_count(hyperparameters)
        features = reservoir.feature_count(inputs)
        expansion = reservoir.expansion_size(inputs, self.settings.backend)
        return features, fitted_features(features, expansion)

    def _is_large(self, features: int) -> bool:
        return is_large(features, self.data.split.train_steps - self._first_searched)

    def _input_count(self, hyperparameters: Hyperparameters) -> int:
        return hyperparameters.delays * len(self.data.inputs.T)

    def _reservoir(self, hyperparameters: Hyperparameters) -> Reservoir:
        return hyperparameters.reservoir or self.settings.sized(self._input_count(hyperparameters))

    def _scaling(self, hyperparameters: Hyperparameters) -> Scaling:
        scale = hyperparameters.input_scale
        return Scaling.fit(self.data.extremes, scale, self.settings.reservoir.offset_at(scale))

    def _inputs(self, hyperparameters: Hyperparameters, rows: slice) -> Rows:
        delays = Delays(hyperparameters.delays, hyperparameters.lag)
        return embed(self.data.inputs[rows], self._scaling(hyperparameters), delays)

    def _trainer(
        self,
        hyperparameters: Hyperparameters,
        training: TrainingData,
        driver: Driver,
        rough: bool = False,
    ) -> Trainer:
        drive = training.inputs
        if hyperparameters.jitter:
            # Noisy inputs with clean targets make the map contract towards the data, which fills
            # only a thin part of the delay space.
            random = stream(Purpose.JITTER, self.settings.seed, driver.member)
            drive = random.standard_normal(drive.shape)
            drive *= hyperparameters.jitter * hyperparameters.input_scale
            for rows in cores.spans(len(drive), MAX_SEARCH_STEPS):
                drive[rows] += training.inputs[rows]
        in_span = rough or hyperparameters.input_scale >= MIN_SPAN_SCALE
        return Trainer(driver, training, drive, self.settings.exponents is not None, in_span)
