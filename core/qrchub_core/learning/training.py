"""Fit one member's readout, with a given ridge or one chosen on validation data."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np

from qrchub_core.analysis.attractor import Attractor
from qrchub_core.arrays import Flags, Floats, Ints
from qrchub_core.data.embedding import Rows, memo_key
from qrchub_core.errors import DataError
from qrchub_core.learning.denoising import Denoiser, Fit
from qrchub_core.learning.ridge import Block, Factor, Gram, gram_error, gram_refinements
from qrchub_core.learning.scoring import spread_starts, squared_errors
from qrchub_core.learning.settings import Denoising
from qrchub_core.learning.sizes import MAX_VALIDATION_STEPS
from qrchub_core.learning.validation import Choice, choose, lead_errors, validation_starts
from qrchub_core.numerics import cores
from qrchub_core.numerics.progress import Progress
from qrchub_core.numerics.statistics import variances
from qrchub_core.reservoirs.closed_loop import ClosedLoop
from qrchub_core.reservoirs.driving import Driver
from qrchub_core.reservoirs.forcing import Forcing
from qrchub_core.reservoirs.readout import Readout
from qrchub_core.reservoirs.shot_noise import ShotNoise

_MIN_ROWS = 5
_NOISE_FREE_ERROR = 1e-8


@dataclass(frozen=True)
class TrainingData:
    """The rows before the test set."""

    inputs: Rows
    """(time, D), scaled and embedded."""
    targets: Rows
    """(time, outputs): the desired output after each input."""
    rows_left: Ints
    """For each target, the rows left in its segment, or 0 if the target is not fitted."""
    fed_back: int
    """The number of leading outputs that are the undelayed series. It is 0 in a regression."""
    forcing: Forcing | None = None
    """The known inputs, for each row of `inputs` and the row after them."""
    typical: Flags | None = None
    """The targets at the known parameters' most common values, if there are such parameters."""

    def __post_init__(self) -> None:
        if len(self.rows) < _MIN_ROWS:
            raise DataError(
                f"Too few rows are left to train on after each run's washout and delays: "
                f"{len(self.rows)}. Lower washout_steps or the delays, or raise data.max_gap."
            )

    @cached_property
    def rows(self) -> Ints:
        return np.flatnonzero(self.rows_left)

    @property
    def first_validated(self) -> int:
        """The first row of the validation set, which is the last fifth of the training set."""
        return int(self.rows[-np.clip(len(self.rows) // 5, 2, MAX_VALIDATION_STEPS)])

    @cached_property
    def variance(self) -> Floats:
        """The variance of the outputs that are scored."""
        return variances(self._fitted)[: self.fed_back or None]

    @cached_property
    def attractor(self) -> Attractor:
        """The attractor of the predicted inputs, which free runs must stay on."""
        if not self.forcing:
            return Attractor(self._fitted)
        return Attractor(np.asarray(self.targets[self.typical_rows])[:, self.forcing.predicted])

    @cached_property
    def typical_rows(self) -> Ints:
        """The fitted rows that make up the `attractor`, and at which free runs may start."""
        if self.typical is None or not self.typical[self.rows].any():
            return self.rows
        return self.rows[self.typical[self.rows]]

    def free_run_rows(self, count: int) -> Ints:
        """Return rows far apart, since free runs from nearby rows have correlated errors."""
        typical = self.typical_rows
        return np.resize(typical[spread_starts(np.ones_like(typical), 1, count)], count)

    @property
    def _fitted(self) -> Rows:
        first, stop = self.rows[0], self.rows[-1] + 1
        unbroken = stop - first == len(self.rows)  # A view then avoids a copy.
        return self.targets[first:stop] if unbroken else self.targets[self.rows]


class Trainer:
    """Trains one member. An instance can be used only once.

    Args:
        driver: The member's reservoir.
        data: The training set.
        drive: (time, D), the inputs with any jitter added.
        for_exponents: Whether the most accurate map is wanted, even if it passes on more shot
            noise. Validation forecasts then start from the data, and run without shots.
    """

    def __init__(
        self, driver: Driver, data: TrainingData, drive: Rows, for_exponents: bool = False
    ) -> None:
        self._driver, self._data, self._drive = driver, data, drive
        self._skips_shots = for_exponents and driver.engine.simulates_shots
        self._state = driver.engine.initial_state()
        self._next_row = int(data.rows[0])
        driver.warm_up(drive[: self._next_row], self._state)

    def validate(self, ridges: tuple[float, ...], progress: Progress) -> Choice:
        """Return the best of the ridges, with its score on the validation set."""
        loop, errors, starts = self._score_ridges(self._earlier_factor(progress), ridges)
        return choose(loop, errors, starts, self._data.attractor)

    def fit(
        self, ridges: tuple[float, ...], progress: Progress, task_bytes: int
    ) -> tuple[Readout, float]:
        """Return the readout for the whole training set, and the chosen ridge.

        `task_bytes` is the memory of this training, which limits the threads.
        """
        if len(ridges) == 1:
            return self._solve(ridges[0], progress), ridges[0]
        factor = self._earlier_factor(progress.part(0, self._earlier_share))

        def whole() -> Factor:
            rest = progress.part(self._earlier_share, 1)
            return factor.extended(self._blocks(len(self._drive), rest))

        # No closed loop is scored, so only the best ridge is fitted again.
        if not self._data.fed_back:
            ridge = ridges[choose(*self._score_ridges(factor, ridges), self._data.attractor).index]
            return whole().solve(ridge), ridge
        (_, errors, starts), loop = cores.together(
            lambda: self._score_ridges(factor, ridges),
            lambda: self._candidates(whole(), ridges),
            task_bytes=task_bytes,
        )
        best = choose(loop, errors, starts, self._data.attractor).index
        return loop.member_readout(best), ridges[best]

    def fit_denoised(
        self, ridge: float, methods: Sequence[Denoising], noise: ShotNoise, progress: Progress
    ) -> Fit:
        """Return the fit to the whole training set whose method and strength validate best."""
        blocks = self._blocks(self._data.first_validated, progress.part(0, self._earlier_share))
        denoiser = Denoiser(methods, noise, self._driver.leak, first := next(blocks))
        denoiser.add(chain([first], blocks))
        errors, starts = self._errors(self._loops([fit.readout for fit in denoiser.fits(ridge)]))
        denoiser.add(self._blocks(len(self._drive), progress.part(self._earlier_share, 1)))
        fits = denoiser.fits(ridge)
        loop = self._loops([fit.readout for fit in fits])
        return fits[choose(loop, errors, starts, self._data.attractor).index]

    @property
    def _earlier_share(self) -> float:
        """The share of the rows before the validation set. Progress must follow the time."""
        return self._data.first_validated / len(self._drive)

    def _blocks(self, stop: int, progress: Progress) -> Iterator[Block]:
        """Continue to row `stop`, and yield the features to fit with their targets."""
        first, self._next_row = self._next_row, stop
        targets, rows_left = self._data.targets[first:stop], self._data.rows_left[first:stop]
        for rows, states in self._driver.states(self._drive[first:stop], self._state):
            if (fitted_rows := rows_left[rows] > 0).all():
                yield states, np.asarray(targets[rows])
            elif fitted_rows.any():
                yield states[fitted_rows], np.asarray(targets[rows])[fitted_rows]
            progress(rows.stop / (stop - first))

    def _solve(self, ridge: float, progress: Progress) -> Readout:
        driver, data, stop = self._driver, self._data, len(self._drive)
        blocks = self._blocks(stop, progress)
        first = next(blocks)
        error = gram_error(first[0], len(data.rows), ridge)
        refinements = gram_refinements(error, driver.features)
        whole, origin = chain([first], blocks), first[0].mean(axis=0)
        reservoir = (driver.engine.key, driver.member, driver.constants, driver.leak)
        key = (*reservoir, *memo_key(self._drive), *memo_key(data.targets), data.rows)
        if refinements is None:
            return driver.memo.get(lambda: Factor.of(whole, origin), "factor", *key).solve(ridge)
        again = (Trainer(driver, data, self._drive) for _ in range(refinements))
        gram = driver.memo.get(lambda: Gram.of(whole, origin), "gram", *key)
        return gram.solve(ridge, (trainer._blocks(stop, Progress()) for trainer in again))

    def _earlier_factor(self, progress: Progress) -> Factor:
        """Return the QR factor of the rows before the validation set."""
        blocks = self._blocks(self._data.first_validated, progress)
        first = next(blocks)
        return Factor.of(chain([first], blocks), first[0].mean(axis=0))

    def _score_ridges(
        self, factor: Factor, ridges: tuple[float, ...]
    ) -> tuple[ClosedLoop, Floats, Floats]:
        """Solve `factor` for each ridge. Returns the closed loops and the result of `_errors`."""
        data, loop = self._data, self._candidates(factor, ridges)
        errors, starts = self._errors(loop)
        # On noisy data a few rare events dominate the error, and a short validation set may have
        # none.
        noisy = len(ridges) > 1 and errors[:, 0].min() > _NOISE_FREE_ERROR
        if noisy and len(data.rows) <= 5 * MAX_VALIDATION_STEPS:
            share = np.mean(data.rows >= data.first_validated)
            errors[:, 0] = share * errors[:, 0] + (1 - share) * self._left_out(factor, ridges)
        return loop, errors, starts

    def _left_out(self, factor: Factor, ridges: tuple[float, ...]) -> Floats:
        """Return each ridge's leave-one-out error on the rows of the factor."""
        data = self._data
        fitted, clean = (
            Trainer(self._driver, data, drive)._blocks(data.first_validated, Progress())
            for drive in (self._drive, data.inputs)
        )
        blocks = (
            ((x, y[:, : len(data.variance)]), x if self._drive is data.inputs else next(clean)[0])
            for x, y in fitted
        )
        residuals = factor.left_out(ridges, blocks)
        errors = [squared_errors(np.zeros(1), each, data.variance) for each in residuals]
        return np.asarray(np.hstack(errors).mean(axis=1))

    def _candidates(self, factor: Factor, ridges: tuple[float, ...]) -> ClosedLoop:
        single = len(ridges) == 1
        return self._loops([factor.solve(ridges[0])] if single else factor.solve_each(ridges))

    def _loops(self, readouts: list[Readout]) -> ClosedLoop:
        driver = self._driver
        engine = driver.engine.exact if self._skips_shots else driver.engine
        constants = np.tile(driver.constants, (len(readouts), 1))
        readout, forcing = Readout.stack(readouts), self._data.forcing
        return ClosedLoop(engine, driver.leak, constants, readout, forcing=forcing)

    def _errors(self, loop: ClosedLoop) -> tuple[Floats, Floats]:
        """Return each candidate's validation errors, and the first state of its free run."""
        data, first = self._data, self._data.first_validated
        rows_left, variance = data.rows_left[first:], data.variance
        truth = np.asarray(data.targets[first:])[:, : len(variance)]
        if data.fed_back:
            typical = data.typical_rows
            free = first - 1 if data.typical is None else typical[len(typical) // 2]
            picks = [*(first + validation_starts(rows_left)), free]
            outputs = np.empty((len(loop), *truth.shape))
            states = self._driver.follow(data.inputs, loop.readout, picks, outputs)
            if self._skips_shots and not loop.has_state:
                states[:] = np.asarray(data.targets[np.array(picks)])
            states = loop.at_rows(states, np.add(picks, 1))
            ahead = lead_errors(loop, states[:, :-1], truth, rows_left, variance)
        else:
            outputs = self._driver.read(data.inputs, first, loop.readout)
            states, ahead = np.empty((len(loop), 1, 0)), np.empty((len(loop), 0))
        immediate = squared_errors(truth, outputs, variance)[:, rows_left > 0].mean(axis=1)
        return np.column_stack([immediate, ahead]), states[:, -1]
