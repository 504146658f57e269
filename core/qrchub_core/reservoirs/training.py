"""Fit one member's readout, with a given ridge or one chosen on validation data."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np

from qrchub_core.arrays import Floats
from qrchub_core.planning.sizes import MAX_VALIDATION_STEPS
from qrchub_core.progress import Progress
from qrchub_core.reservoirs.closed_loop import ClosedLoop
from qrchub_core.reservoirs.driving import Driver
from qrchub_core.reservoirs.ridge import Block, Factor, Gram, Readout, gram_error, gram_refinements
from qrchub_core.reservoirs.validation import Choice, choose, lead_errors, validation_starts
from qrchub_core.stability.attractor import Attractor


@dataclass(frozen=True)
class TrainingData:
    inputs: Floats
    """(time, inputs), scaled and embedded. It ends where the test part begins."""
    washout: int
    span: int
    """How far back the delays reach."""
    channels: int
    """The leading inputs, which are the undelayed series."""

    @property
    def first_target(self) -> int:
        return max(self.washout, 1) + self.span

    @property
    def first_validated(self) -> int:
        """The last fifth of the training rows validates what the others fit."""
        rows = len(self.inputs)
        return rows - int(np.clip((rows - self.washout) // 5, 2, MAX_VALIDATION_STEPS))

    @cached_property
    def attractor(self) -> Attractor:
        return Attractor(self.inputs[self.first_target :])


class Trainer:
    """Trains one member, once. The reservoir is fed `drive`: the inputs, with any jitter."""

    def __init__(self, driver: Driver, data: TrainingData, drive: Floats) -> None:
        self._driver, self._data, self._drive = driver, data, drive
        self._state = np.zeros(driver.features)
        self._next_target = 1
        for _ in self._blocks(data.first_target, Progress()):
            pass

    def validate(self, ridges: tuple[float, ...], progress: Progress) -> Choice:
        """The best of the ridges, and how well it does on the validation rows."""
        loop = self._candidates(self._factor_before_validation(progress), ridges)
        return choose(loop, *self._errors(loop), self._data.attractor)

    def fit(self, ridges: tuple[float, ...], progress: Progress) -> tuple[Readout, float]:
        """The readout for all the training rows, and the ridge that it took."""
        if len(ridges) == 1:
            return self._solve(ridges[0], progress), ridges[0]
        factor = self._factor_before_validation(progress.part(0, 0.7))
        errors, starts = self._errors(self._candidates(factor, ridges))
        factor = factor.extended(self._blocks(len(self._drive), progress.part(0.8, 1)))
        loop = self._candidates(factor, ridges)
        best = choose(loop, errors, starts, self._data.attractor).index
        return loop.member_readout(best), ridges[best]

    def _blocks(self, stop: int, progress: Progress) -> Iterator[Block]:
        """Go on to row `stop`: the states that predict the rows on the way, with those rows."""
        first, self._next_target = self._next_target, stop
        for rows, states in self._driver.states(self._drive[first - 1 : stop - 1], self._state):
            yield states, self._data.inputs[first:stop][rows]
            progress(rows.stop / (stop - first))

    def _solve(self, ridge: float, progress: Progress) -> Readout:
        driver, data, stop = self._driver, self._data, len(self._drive)
        blocks = self._blocks(stop, progress)
        first = next(blocks)
        error = gram_error(first[0], stop - data.first_target, ridge)
        refinements = gram_refinements(error, driver.features)
        whole, origin = chain([first], blocks), first[0].mean(axis=0)
        reservoir = (driver.engine.key, driver.member, driver.alpha, driver.leak)
        key = (*reservoir, self._drive, data.inputs, data.first_target)
        if refinements is None:
            return driver.memo.get(lambda: Factor.of(whole, origin), "factor", *key).solve(ridge)
        again = (Trainer(driver, data, self._drive) for _ in range(refinements))
        gram = driver.memo.get(lambda: Gram.of(whole, origin), "gram", *key)
        return gram.solve(ridge, (trainer._blocks(stop, Progress()) for trainer in again))

    def _factor_before_validation(self, progress: Progress) -> Factor:
        blocks = self._blocks(self._data.first_validated, progress)
        first = next(blocks)
        return Factor.of(chain([first], blocks), first[0].mean(axis=0))

    def _candidates(self, factor: Factor, ridges: tuple[float, ...]) -> ClosedLoop:
        """This reservoir with each ridge's readout. Sampling their loops would cost the most."""
        driver = self._driver
        readouts = factor.solve_each(ridges) if len(ridges) > 1 else [factor.solve(ridges[0])]
        alpha = np.tile(driver.alpha, (len(ridges), 1))
        return ClosedLoop(driver.engine.exact, driver.leak, alpha, Readout.stack(readouts))

    def _errors(self, loop: ClosedLoop) -> tuple[Floats, Floats]:
        """Each candidate's errors on the validation rows, and a state to run it freely from."""
        data, first = self._data, self._data.first_validated - 1
        series = data.inputs[:, : data.channels]
        truth = series[first + 1 :]
        picks = [*(first + validation_starts(len(truth))), first - 1]
        followed = self._driver.follow(data.inputs[:-1], first, loop.readout, picks)
        states = followed.states
        errors = lead_errors(loop, followed.predictions, states[:, :-1], truth, series.var(axis=0))
        return errors, states[:, -1]
