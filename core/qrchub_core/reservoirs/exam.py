"""Score forecasters on the same test rows, and compare them pair by pair."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from qrchub_core import cores
from qrchub_core.arrays import Flags, Floats, Ints
from qrchub_core.data.angles import Angles
from qrchub_core.learning.intervals import Advance
from qrchub_core.progress import Progress
from qrchub_core.reservoirs.scoring import squared_errors, valid_steps
from qrchub_core.specs.fitting import Difference
from qrchub_core.specs.forecast import EventScore

_CHUNK_STEPS = 128
_BLOCKS = 8
_SCORED_ROWS = 2**14


@dataclass(frozen=True)
class Forecaster:
    """An ensemble on the test part, in the data's units."""

    one_step: Floats
    """(members, test steps, channels)."""
    states: Floats
    """(members, starts, S): as each member predicts the exam's starts."""
    advance: Advance

    @classmethod
    def persistence(cls, previous: Floats, starts: Ints) -> Self:
        """It repeats the last value. `previous` holds the row before each test row."""

        def advance(states: Floats, steps: int, _: Ints) -> tuple[Floats, Floats]:
            return states[:, None].repeat(steps, axis=1), states

        return cls(previous[None], previous[None, starts], advance)


@dataclass(frozen=True)
class Exam:
    truth: Floats
    """(test steps, channels)."""
    scored: Flags
    filled: Flags
    """Rows whose truth is interpolated. They neither end a forecast nor hold an event."""
    variance: Floats
    angles: Angles
    starts: Ints
    horizon: int
    threshold: float

    @property
    def arrays(self) -> dict[str, NDArray[Any]]:
        """For a job to keep."""
        return {"truth": self.truth} | ({} if self.scored.all() else {"scored": self.scored})

    def errors(self, predictions: Floats) -> Floats:
        """(members, scored rows): normalised squared errors, whose mean is the NMSE."""
        out = np.empty(predictions.shape[:2])
        for errors, guesses in zip(out, predictions, strict=True):
            for rows in cores.spans(len(guesses), _SCORED_ROWS):
                near = self.angles.near(guesses[rows], self.truth[rows])
                errors[rows] = squared_errors(self.truth[rows], near, self.variance)
        return out if self.scored.all() else out[:, self.scored]

    def valid_steps(self, forecaster: Forecaster, progress: Progress) -> Ints:
        """(members, starts): how long each forecast follows the truth. Failed ones stop early."""
        members, rows, states = self._forecasts(forecaster, range(len(forecaster.states)))
        valid, alive, done = np.zeros(len(members), np.int64), np.arange(len(members)), 0
        while len(alive) and done < self.horizon:
            steps = min(self._chunk(states), self.horizon - done, 16 + done // 2)
            values, states = forecaster.advance(states, steps, members[alive])
            ahead = rows[alive, None] + np.arange(done, done + steps)
            expected = self.truth[ahead]
            values = np.where(
                self.filled[ahead, None], expected, self.angles.near(values, expected)
            )
            lasted = valid_steps(expected, values, self.variance, self.threshold)
            valid[alive] += lasted
            alive, states = alive[lasted == steps], states[lasted == steps]
            done += steps
            progress(max(1 - len(alive) / len(members), done / self.horizon))
        return valid.reshape(-1, len(self.starts))

    def events(
        self,
        forecaster: Forecaster,
        kept: list[int],
        happens: Callable[[Floats], Flags],
        window: int,
        windows: int,
    ) -> Iterator[EventScore]:
        """A window has an event, or an alarm, if `happens` for any row of it."""
        members, rows, states = self._forecasts(forecaster, kept)
        window = min(window, self.horizon)
        for lead in range(0, min(windows, self.horizon // window) * window, window):
            events, alarms = np.zeros((2, len(members)), np.bool_)
            for first in range(lead, lead + window, self._chunk(states)):
                ahead = np.arange(first, min(first + self._chunk(states), lead + window))
                values, states = forecaster.advance(states, len(ahead), members)
                measured = ~self.filled[rows[:, None] + ahead]
                events |= (happens(self.truth[rows[:, None] + ahead]) & measured).any(axis=1)
                alarms |= (happens(values) & measured).any(axis=1)
            hits = (events & alarms).sum()
            yield EventScore(
                lead_steps=lead,
                events=events.sum() // len(kept),
                alarms=alarms.sum() / len(kept),
                precision=hits / alarms.sum() if alarms.any() else None,
                recall=hits / events.sum() if events.any() else None,
            )

    def _forecasts(
        self, forecaster: Forecaster, members: list[int] | range
    ) -> tuple[Ints, Ints, Floats]:
        """Each forecast's member, first row and state."""
        owners, rows = np.repeat(members, len(self.starts)), np.tile(self.starts, len(members))
        return owners, rows, forecaster.states[list(members)].reshape(len(rows), -1)

    def _chunk(self, states: Floats) -> int:
        return int(np.clip(2**20 // (len(states) * self.truth.shape[1]), 1, _CHUNK_STEPS))


def paired(ours: Floats, theirs: Floats) -> Difference:
    """From scores in the order of time. Neighbours are correlated, so it goes by blocks."""
    with np.errstate(invalid="ignore", over="ignore"):
        gaps = ours - theirs
        means = np.array([block.mean() for block in np.array_split(gaps, min(_BLOCKS, len(gaps)))])
        reach = np.inf
        if len(means) > 1:
            reach = stdtrit(len(means) - 1, 0.975) * means.std(ddof=1) / np.sqrt(len(means))
        return Difference(mean=gaps.mean(), low=gaps.mean() - reach, high=gaps.mean() + reach)
