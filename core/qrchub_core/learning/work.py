"""Estimates of the work of a fit. Counts that depend on the data are typical ones."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from qrchub_core.data.shape import Shape
from qrchub_core.learning.settings import ModelSettings, Split
from qrchub_core.learning.sizes import (
    AUTO_RIDGES,
    FIRST_HIDDEN_SIZE,
    FREE_RUN_STEPS,
    MAX_FILTER_ROWS,
    MAX_SEARCH_STEPS,
    MAX_VALIDATION_STEPS,
    WIDE_FEATURES,
    filter_qubits,
    fitted_features,
    is_large,
)
from qrchub_core.learning.summary import ModelSummary
from qrchub_core.numerics.work import Work
from qrchub_core.quantum.spec import Backend
from qrchub_core.reservoirs.family import Reservoir

_LANES = 8
_TYPICAL_INPUTS = 9
"""Where the search for delays begins."""
_SCALE_TRIALS, _DELAY_TRIALS = 4, 10
_VALIDATED_STEPS = 16 * 256
_TYPICAL_STRIDE = 4
_FILTER_ITERATIONS = 40
"""Twice as many are typical if variables are hidden."""
_FILTER_FEATURES = 128


@dataclass(frozen=True)
class Member:
    """The work of one member of an ensemble, whose reservoir is sized.

    Example:
        driving = 5000 * Member(reservoir, Backend(), inputs=3, outputs=3, rows=5000).step
    """

    reservoir: Reservoir
    backend: Backend
    inputs: int
    outputs: int
    rows: int
    """The length of the series, which decides whether a slow circuit is tabulated."""

    @classmethod
    def of_model(cls, model: ModelSummary, rows: int) -> Self:
        return cls(model.reservoir, model.backend, model.inputs, model.inputs, rows)

    @cached_property
    def features(self) -> int:
        return self.reservoir.feature_count(self.inputs)

    @cached_property
    def expansion(self) -> int:
        return self.reservoir.expansion_size(self.inputs, self.backend)

    @cached_property
    def fitted(self) -> int:
        return fitted_features(self.features, self.expansion)

    @cached_property
    def setup(self) -> Work:
        return self.reservoir.setup_work(self.inputs, self.backend, self.rows)

    @cached_property
    def step(self) -> Work:
        """One step that is driven by data, with its readout."""
        return self._step(closed=False)

    @cached_property
    def feature_step(self) -> Work:
        """One step that gives all features, and not only a readout of them."""
        return self.reservoir.step_work(self.inputs, self.backend, self.rows, closed=False)

    def without_shots(self) -> Self:
        return replace(self, backend=self.backend.model_copy(update={"shots": None}))

    def _step(self, closed: bool) -> Work:
        if self.expansion:
            basis = (0 if closed else 4) * self.expansion
            return Work(flops=4 * self.expansion * self.outputs, elements=basis + 20 * self.inputs)
        own = self.reservoir.step_work(self.inputs, self.backend, self.rows, closed)
        return own + Work(flops=3 * self.features * self.outputs, elements=40 * self.inputs)

    def closed_loop(self, steps: float, together: float) -> Work:
        """Run `together` orbits for this many steps each."""
        python = Work(calls=0 if self.backend.fused else 20)
        step = self._step(closed=True)
        return steps * (max(together, _LANES / 2) * (step + Work(elements=200)) + python)

    def tangent_step(self, tangents: int) -> Work:
        """One step with tangent vectors, which are then made orthogonal."""
        size = self.inputs + self.reservoir.state_size(self.inputs)
        orthogonal = Work(flops=40 * size * tangents**2, elements=2000)
        return (2 + tangents) * self.step + orthogonal

    def conditional(self, steps: int, count: int) -> Work:
        """Compute conditional exponents. Without a state that is fed back, they are known."""
        return steps * bool(self.reservoir.state_size(self.inputs)) * self.tangent_step(count)

    def regression(self, rows: int, searches_ridge: bool) -> Work:
        """Drive the reservoir, and solve for the readout."""
        features, step = self.fitted, self.step
        if self.expansion:
            step += Work(flops=2 * self.expansion * features)
        rank = min(rows, self.reservoir.rank_bound(self.inputs, self.backend)) + self.outputs
        # A QR factorisation runs at half the rate of a matrix product. The normal equations often
        # replace it.
        by_qr = searches_ridge and not is_large(features, rows)
        flops = (4 if by_qr else 1.5) * rank * max(2 * features - rank, rank)
        work = self.setup + rows * (step + Work(flops=flops, elements=10 * features))
        work += Work(calls=2000)
        if not searches_ridge:
            return work + Work(flops=features * rank**2)
        # Each ridge predicts the validation rows.
        predicted = min(rows, MAX_VALIDATION_STEPS) * len(AUTO_RIDGES) * self.outputs
        solving = Work(
            flops=(16 if by_qr else 4) * features * rank**2, elements=400 * by_qr * rank**2
        )
        return work + solving + predicted * Work(flops=4 * features, elements=20)


@dataclass(frozen=True)
class Fit:
    """The work of fitting an ensemble to a series.

    Example:
        fit = Fit(settings, split, shape, may_filter=True)
        seconds = (fit.choosing() + fit.training()).seconds()
    """

    settings: ModelSettings
    split: Split
    shape: Shape
    may_filter: bool

    @cached_property
    def filters(self) -> bool:
        """Only the data shows whether a state-space model is needed. A recording usually does."""
        allowed = self.may_filter and self.settings.may_filter(self.shape, self.split)
        return allowed and not self.shape.whole_state

    @cached_property
    def member(self) -> Member:
        settings, shape = self.settings, self.shape
        inputs = min(self._input_counts, key=lambda count: abs(count - _TYPICAL_INPUTS))
        reservoir = settings.sized(inputs)
        if self.filters:
            inputs = FIRST_HIDDEN_SIZE if self._hides and shape.channels < 3 else shape.channels
            reservoir = reservoir.model_copy(update={"qubits": filter_qubits(inputs)})
        outputs = shape.targets or inputs
        return Member(reservoir, settings.backend, inputs, outputs, self.split.rows)

    def choosing(self) -> Work:
        """Choose the settings that are on "auto"."""
        if self.filters:
            return self._filtering()
        settings, reservoir = self.settings, self.settings.reservoir
        trials = _SCALE_TRIALS * (settings.ridge == reservoir.input_scale == "auto")
        trials *= "input_scale" in reservoir.tuned
        hidden = reservoir.has_memory and not self.shape.whole_state
        if "auto" in dict(settings.embedding).values() and (
            hidden or max(self._input_counts) > self.shape.inputs
        ):
            trials += _DELAY_TRIALS
        return trials * self.validation()

    def validation(self) -> Work:
        """Score one member with one choice of settings."""
        return self._scored(min(self.split.train_steps, MAX_SEARCH_STEPS))

    def training(self) -> Work:
        """Train all members, and follow the test set with them."""
        member, split, rows = self.member, self.split, self.split.train_steps
        if self.filters:
            one = member.regression(min(rows, MAX_VALIDATION_STEPS), False)
        elif self._ridges > 1 and member.fitted <= WIDE_FEATURES:
            one = self._scored(rows)
        else:
            one = member.regression(self._fitted_rows(rows), False)
        following = (split.washout_steps + split.test_steps) * member.step
        shares_ridge = self._ridges > 1 and member.fitted > WIDE_FEATURES
        return shares_ridge * self.validation() + self.settings.seeds * (one + following)

    @property
    def _hides(self) -> bool:
        """Whether the columns may leave out some of the system's variables."""
        return not replace(self.shape, noisy=False).whole_state

    @property
    def _ridges(self) -> int:
        return len(AUTO_RIDGES) if self.settings.ridge == "auto" else 1

    @cached_property
    def _input_counts(self) -> list[int]:
        channels = self.shape.channels
        return [channels * n for n in self.settings.delay_choices(channels, self.shape.whole_state)]

    def _fitted_rows(self, rows: int) -> int:
        """A large fit skips rows of a smooth series, as a built-in system's usually is."""
        member, smooth = self.member, self.shape.whole_state and not self.settings.backend.shots
        skips = smooth and self._ridges > 1 and not member.reservoir.state_size(member.inputs)
        return rows // _TYPICAL_STRIDE if skips and is_large(member.fitted, rows) else rows

    def _scored(self, rows: int) -> Work:
        member = self.member
        work = member.regression(self._fitted_rows(rows), self._ridges > 1)
        if self.shape.targets:
            return work
        steps = min(_VALIDATED_STEPS, 16 * rows // 10)
        exact = member.without_shots()
        forecasts = exact.closed_loop(steps / 16, 16 * self._ridges)
        return work + forecasts + exact.closed_loop(FREE_RUN_STEPS, 1)

    def _filtering(self) -> Work:
        """Each iteration filters the rows a few times, and forms normal equations."""
        member, channels = self.member, self.shape.channels
        rows = min(self.split.train_steps, MAX_FILTER_ROWS * 4 // max(channels, 4))
        unknowns = _FILTER_FEATURES * member.inputs
        as_polynomial = Work(flops=8 * member.inputs * 5**member.inputs, elements=200)
        filtering = min(member.tangent_step(member.inputs), as_polynomial, key=Work.seconds)
        row = 2 * filtering + Work(flops=2 * member.features * _FILTER_FEATURES)
        # The equations take only a few rows for each unknown.
        iteration = rows * row + Work(flops=5 * unknowns**3)
        return _FILTER_ITERATIONS * (1 + self._hides) * iteration
