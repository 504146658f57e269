"""Fit one member's readout, with a given ridge or one chosen on validation data."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from qrchub_core.arrays import Floats
from qrchub_core.data.embedding import Rows
from qrchub_core.learning.candidates import Candidates, with_candidates
from qrchub_core.learning.denoising import Denoiser, Fit
from qrchub_core.learning.oversampling import largest_stride
from qrchub_core.learning.ridge import Factor
from qrchub_core.learning.scoring import squared_errors
from qrchub_core.learning.settings import Denoising
from qrchub_core.learning.sizes import is_large
from qrchub_core.learning.solving import solve
from qrchub_core.learning.training_data import FeatureRows, TrainingData
from qrchub_core.learning.validation import Choice, choose, lead_errors, validation_starts
from qrchub_core.numerics import cores
from qrchub_core.numerics.progress import Progress
from qrchub_core.reservoirs.closed_loop import ClosedLoop
from qrchub_core.reservoirs.driving import Driver
from qrchub_core.reservoirs.readout import Readout
from qrchub_core.reservoirs.shot_noise import ShotNoise
from qrchub_core.reservoirs.span import Span

_ROWS_PER_FEATURE = 5


class Trainer:
    """Trains one member.

    Args:
        driver: The member's reservoir.
        data: The training set.
        drive: (time, D), the inputs with any jitter added.
        for_exponents: Whether the most accurate map is wanted, even if it passes on more shot
            noise. Validation forecasts then start from the data, and run without shots.
        in_span: Whether the fit may use coordinates in the features' span.
    """

    def __init__(
        self, driver: Driver, data: TrainingData, drive: Rows, for_exponents: bool, in_span: bool
    ) -> None:
        self._driver, self._data, self._drive = driver, data, drive
        self._skips_shots = for_exponents and driver.engine.simulates_shots
        self._span = Span(driver, in_span)
        self.rows = FeatureRows(self._span.driver, data, drive)

    def validate(
        self, ridges: tuple[float, ...], progress: Progress, rough: bool = False, stride: int = 1
    ) -> Choice:
        """Return the best of the ridges, with its score on the validation set.

        At most every `stride`-th row is fitted. If it is `rough`, a large fit skips further rows,
        and has no leave-one-out errors.
        """
        data = self._data
        if len(ridges) == 1:
            readouts = solve(self.rows.every(stride), ridges[0], [data.first_validated], progress)
            loop = self._loops(self._span.lifted(readouts))
            return choose(loop, *self._errors(loop), data.attractor)
        rough = rough and is_large(self._driver.features, len(data.rows))
        # The features' span may be small although the features are many.
        if rough and is_large(features := self.rows.driver.features, len(data.rows)):
            few = len(data.rows) // (_ROWS_PER_FEATURE * features)
            stride = max(stride, few, largest_stride(self.rows))

        def best_of(candidates: Candidates) -> Choice:
            choice = choose(*self._scored(candidates, rough), data.attractor)
            return replace(choice, index=ridges.index(candidates.ridges[choice.index]))

        return with_candidates(best_of, self.rows.every(stride), ridges, progress, rough)

    def fit_given(self, ridge: float, progress: Progress, stride: int = 1) -> Fit:
        """Return the fit to every `stride`-th row of the whole training set."""
        data, driver, stop = self._data, self._driver, len(self._drive)
        # Prediction intervals need the first member's fit without the validation set.
        holds_out = data.fed_back and not driver.member and not driver.engine.uses_qpu_time
        stops = [data.first_validated, stop] if holds_out else [stop]
        readouts = self._span.lifted(solve(self.rows.every(stride), ridge, stops, progress))
        return Fit(readouts[-1], ridge, held_out=readouts[0] if holds_out else None)

    def fit(self, ridges: tuple[float, ...], progress: Progress, task_bytes: int) -> Fit:
        """Return the fit to the whole training set, with the best of the ridges.

        `task_bytes` is the memory of this training, which limits the threads.
        """
        data, stop = self._data, len(self._drive)
        if len(ridges) == 1:
            return self.fit_given(ridges[0], progress)

        def refit(candidates: Candidates, some: tuple[float, ...]) -> list[Readout]:
            rest = candidates.rest.blocks(stop, progress.part(self._earlier_share, 1))
            whole = candidates.summary.extended(rest)
            one = len(some) == 1 and isinstance(whole, Factor)
            return self._span.lifted([whole.solve(some[0])] if one else whole.solve_each(some))

        def best_of(candidates: Candidates) -> Fit:
            # No closed loop is scored, so only the best ridge is fitted again.
            if not data.fed_back:
                ridge = candidates.ridges[choose(*self._scored(candidates), data.attractor).index]
                return Fit(refit(candidates, (ridge,))[0], ridge)
            (earlier, errors, starts), loop = cores.together(
                lambda: self._scored(candidates),
                lambda: self._loops(refit(candidates, candidates.ridges)),
                task_bytes=task_bytes,
            )
            best = choose(loop, errors, starts, data.attractor).index
            held_out = earlier.member_readout(best)
            return Fit(loop.member_readout(best), candidates.ridges[best], held_out=held_out)

        return with_candidates(best_of, self.rows, ridges, progress.part(0, self._earlier_share))

    def leaves(self, readout: Readout) -> bool:
        """Return whether this readout's free run leaves the attractor, by the validation's rule."""
        if not self._data.fed_back:
            return False
        loop = self._loops([readout])
        return choose(loop, *self._errors(loop), self._data.attractor).leaves

    def fit_denoised(
        self, ridge: float, methods: Sequence[Denoising], noise: ShotNoise, progress: Progress
    ) -> Fit:
        """Return the fit to the whole training set whose method and strength validate best."""
        rows = FeatureRows(self._driver, self._data, self._drive)
        blocks = rows.blocks(self._data.first_validated, progress.part(0, self._earlier_share))
        denoiser = Denoiser(methods, noise, self._driver.leak, first := next(blocks))
        denoiser.add(chain([first], blocks))
        earlier = [fit.readout for fit in denoiser.fits(ridge)]
        errors, starts = self._errors(self._loops(earlier))
        denoiser.add(rows.blocks(len(self._drive), progress.part(self._earlier_share, 1)))
        fits = denoiser.fits(ridge)
        loop = self._loops([fit.readout for fit in fits])
        best = choose(loop, errors, starts, self._data.attractor).index
        return fits[best]._replace(held_out=earlier[best])

    @property
    def _earlier_share(self) -> float:
        """The share of the rows before the validation set. Progress must follow the time."""
        return self._data.first_validated / len(self._drive)

    def _scored(
        self, candidates: Candidates, rough: bool = False
    ) -> tuple[ClosedLoop, Floats, Floats]:
        """Return the candidates' closed loops, and the result of `_errors`."""
        errors, starts = self._errors(loop := self._loops(self._span.lifted(candidates.readouts)))
        errors[:, 0] = candidates.with_earlier_rows(errors[:, 0], rough)
        return loop, errors, starts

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
