"""Fit one member's readout, with a given ridge or one chosen on validation data."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain, pairwise, starmap
from typing import NamedTuple, Self, TypeVar

import numpy as np
from numpy.linalg import LinAlgError

from qrchub_core.arrays import Floats
from qrchub_core.data.embedding import Rows, memo_key
from qrchub_core.learning.blocks import Block, thinned
from qrchub_core.learning.denoising import Denoiser, Fit
from qrchub_core.learning.factoring import NARROW
from qrchub_core.learning.gram import Gram, is_precise, sample_rows
from qrchub_core.learning.ridge import Factor
from qrchub_core.learning.ridge_path import NOISY_ERROR, promising_ridges
from qrchub_core.learning.scoring import squared_errors
from qrchub_core.learning.settings import Denoising
from qrchub_core.learning.sizes import MAX_VALIDATION_STEPS, is_large
from qrchub_core.learning.training_data import FeatureRows, TrainingData
from qrchub_core.learning.validation import Choice, choose, lead_errors, validation_starts
from qrchub_core.numerics import cores
from qrchub_core.numerics.progress import Progress
from qrchub_core.reservoirs.closed_loop import ClosedLoop
from qrchub_core.reservoirs.driving import Driver
from qrchub_core.reservoirs.readout import Readout
from qrchub_core.reservoirs.shot_noise import ShotNoise
from qrchub_core.reservoirs.span import Span

T = TypeVar("T")

_NOISE_FREE_ERROR = 1e-8
_ROWS_PER_FEATURE = 5


class _Candidates(NamedTuple):
    """Ridges worth scoring, with their fits to the rows before the validation set."""

    ridges: tuple[float, ...]
    readouts: list[Readout]
    summary: Factor | Gram
    rest: FeatureRows
    """It continues with the validation set."""
    leaves_out: bool
    """Whether their scores may include leave-one-out errors."""


class _Summaries(list[Gram | Factor]):
    """The summaries of the rows up to the end of each of several parts."""

    @classmethod
    def of(cls, summary: Gram | Factor, parts: list[Iterator[Block]]) -> Self:
        return cls([summary := summary.extended(blocks) for blocks in parts])

    @property
    def nbytes(self) -> int:
        return sum(each.nbytes for each in self)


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
        self._rows = FeatureRows(self._span.driver, data, drive)

    def validate(
        self, ridges: tuple[float, ...], progress: Progress, rough: bool = False
    ) -> Choice:
        """Return the best of the ridges, with its score on the validation set.

        If it is `rough`, a large fit takes few rows for each feature, and no leave-one-out errors.
        """

        def best_of(candidates: _Candidates) -> Choice:
            choice = choose(*self._scored(candidates), self._data.attractor)
            return replace(choice, index=ridges.index(candidates.ridges[choice.index]))

        if len(ridges) > 1:
            return self._with_candidates(best_of, ridges, progress, rough)
        loop = self._loops(self._solve(ridges[0], [self._data.first_validated], progress))
        return choose(loop, *self._errors(loop), self._data.attractor)

    def fit(self, ridges: tuple[float, ...], progress: Progress, task_bytes: int) -> Fit:
        """Return the fit to the whole training set, with the best of the ridges.

        `task_bytes` is the memory of this training, which limits the threads.
        """
        data, driver, stop = self._data, self._driver, len(self._drive)
        if len(ridges) == 1:
            # Prediction intervals need the first member's fit without the validation set.
            holds_out = data.fed_back and not driver.member and not driver.engine.uses_qpu_time
            stops = [data.first_validated, stop] if holds_out else [stop]
            *earlier, readout = self._solve(ridges[0], stops, progress)
            return Fit(readout, ridges[0], held_out=earlier[0] if earlier else None)

        def refit(candidates: _Candidates, some: tuple[float, ...]) -> list[Readout]:
            rest = candidates.rest.blocks(stop, progress.part(self._earlier_share, 1))
            whole = candidates.summary.extended(rest)
            one = len(some) == 1 and isinstance(whole, Factor)
            return self._span.lifted([whole.solve(some[0])] if one else whole.solve_each(some))

        def best_of(candidates: _Candidates) -> Fit:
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

        return self._with_candidates(best_of, ridges, progress.part(0, self._earlier_share))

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

    def _solve(self, ridge: float, stops: list[int], progress: Progress) -> list[Readout]:
        """Fit the rows before each stop, by the fastest method that is accurate for this ridge."""
        driver, data = self._span.driver, self._data
        count = int(np.searchsorted(data.rows, stops[0]))
        reservoir = (driver.engine.key, driver.member, driver.constants, driver.leak)
        key = (*reservoir, *memo_key(self._drive), *memo_key(data.targets), data.rows, *stops)

        def parts() -> list[Iterator[Block]]:
            rows, shares = self._rows.copy(), pairwise(np.divide([0, *stops], stops[-1]))
            return list(map(rows.blocks, stops, starmap(progress.part, shares)))

        def by(empty: Gram | Factor, name: Hashable, rows: list[Iterator[Block]]) -> list[Readout]:
            summaries = driver.memo.get(partial(_Summaries.of, empty, rows), name, *key)
            return self._span.lifted([each.solve(ridge) for each in summaries])

        begun = parts()
        features, targets = first = next(begun[0])
        begun[0], origin = chain([first], begun[0]), features.mean(axis=0)
        if is_precise(features, count, ridge):
            with suppress(LinAlgError):  # Later rows may vary far more than the first ones.
                return by(Gram.plain(features, targets.shape[1]), "plain", begun)
            begun = parts()
        if ridge and NARROW < driver.features <= 2 * count:
            with suppress(LinAlgError):
                empty = self._prepared(ridge)
                return by(empty, ("preconditioned", len(empty.leading)), parts())
        return by(Factor.of([], origin), "factor", begun)

    def _prepared(self, ridge: float | None) -> Gram:
        sample = self._rows.sample(sample_rows(self._span.driver.features))
        return Gram.prepared(sample, len(self._data.rows), ridge)

    def _with_candidates(
        self,
        use: Callable[[_Candidates], T],
        ridges: tuple[float, ...],
        progress: Progress,
        rough: bool = False,
    ) -> T:
        """Call `use` with candidates from normal equations, if they suit, or from a QR factor."""
        data, features, rows = self._data, self._span.driver.features, len(self._data.rows)
        hurries = rough and is_large(self._driver.features, rows)
        leaves_out = rows <= 5 * MAX_VALIDATION_STEPS and not hurries
        if is_large(features, rows):
            with suppress(LinAlgError):
                stride = max(1, rough * rows // (_ROWS_PER_FEATURE * features))
                rest = self._rows.copy()
                blocks = rest.blocks(data.first_validated, progress)
                fitted = thinned(blocks, stride) if stride > 1 else blocks
                gram = self._prepared(None).extended(fitted)
                held_out = thinned(rest.copy().blocks(len(self._drive), Progress()), stride)
                fits, error = promising_ridges(gram, ridges, held_out, data.variance)
                if not (leaves_out and _NOISE_FREE_ERROR < error < NOISY_ERROR):
                    return use(_Candidates(tuple(fits), list(fits.values()), gram, rest, False))
        rest = self._rows.copy()
        blocks = rest.blocks(data.first_validated, progress)
        first = next(blocks)
        factor = Factor.of(chain([first], blocks), first[0].mean(axis=0))
        return use(_Candidates(ridges, factor.solve_each(ridges), factor, rest, leaves_out))

    def _scored(self, candidates: _Candidates) -> tuple[ClosedLoop, Floats, Floats]:
        """Return the candidates' closed loops, and the result of `_errors`."""
        data, loop = self._data, self._loops(self._span.lifted(candidates.readouts))
        errors, starts = self._errors(loop)
        # On noisy data a few rare events dominate the error, and a short validation set may have
        # none.
        if candidates.leaves_out and errors[:, 0].min() > _NOISE_FREE_ERROR:
            assert isinstance(candidates.summary, Factor)
            share = np.mean(data.rows >= data.first_validated)
            left_out = self._left_out(candidates.summary, candidates.ridges)
            errors[:, 0] = share * errors[:, 0] + (1 - share) * left_out
        return loop, errors, starts

    def _left_out(self, factor: Factor, ridges: tuple[float, ...]) -> Floats:
        """Return each ridge's leave-one-out error on the rows of the factor."""
        data = self._data
        fitted, clean = (
            FeatureRows(self._span.driver, data, drive).blocks(data.first_validated, Progress())
            for drive in (self._drive, data.inputs)
        )
        blocks = (
            ((x, y[:, : len(data.variance)]), x if self._drive is data.inputs else next(clean)[0])
            for x, y in fitted
        )
        residuals = factor.left_out(ridges, blocks)
        errors = [squared_errors(np.zeros(1), each, data.variance) for each in residuals]
        return np.asarray(np.hstack(errors).mean(axis=1))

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
