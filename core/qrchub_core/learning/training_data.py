"""The rows that a readout is fitted to, and one member's features on them."""

from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from qrchub_core.analysis.attractor import Attractor
from qrchub_core.arrays import Flags, Floats, Ints
from qrchub_core.data.embedding import Rows
from qrchub_core.errors import DataError
from qrchub_core.learning.blocks import Block, copied
from qrchub_core.learning.scoring import spread_starts
from qrchub_core.learning.sizes import MAX_SEARCH_STEPS, MAX_VALIDATION_STEPS
from qrchub_core.numerics.progress import Progress
from qrchub_core.numerics.statistics import variances
from qrchub_core.reservoirs.driving import Driver
from qrchub_core.reservoirs.forcing import Forcing

_MIN_ROWS = 5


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


class FeatureRows:
    """One pass of a reservoir through the training set, driven by `drive`, (time, D)."""

    def __init__(self, driver: Driver, data: TrainingData, drive: Rows) -> None:
        self.driver, self.data, self.drive = driver, data, drive
        self.stride, self._offset = 1, 0
        self._state, engine = driver.engine.initial_state(), driver.engine
        self._next_row = int(data.rows[0])
        self._may_skip = engine.batch_invariant and not engine.state_size and driver.leak == 1
        driver.warm_up(drive[: self._next_row], self._state)

    def copy(self) -> Self:
        """Return another pass that continues from the same row."""
        other = copy(self)
        other._state = self._state.copy()
        return other

    def every(self, stride: int, offset: int = 0) -> Self:
        """Return a copy that yields every `stride`-th row of the training set, from `offset` on."""
        other = self.copy()
        other.stride, other._offset = stride, offset
        return other

    @property
    def indices(self) -> Ints:
        """The rows that the pass yields."""
        return self.data.rows[self._offset :: self.stride]

    def sample(self, count: int) -> Block:
        """Return up to `count` evenly spaced rows, from a pass that is still at its start."""
        rows = self.data.rows if self._may_skip else self.data.rows[:MAX_SEARCH_STEPS]
        blocks = self.every(-(-len(rows) // count)).blocks(rows[-1] + 1, Progress())
        features, targets = map(np.concatenate, zip(*copied(blocks), strict=True))
        return features, targets

    def blocks(self, stop: int, progress: Progress) -> Iterator[Block]:
        """Continue to row `stop`, and yield the features to fit with their targets."""
        first, self._next_row = self._next_row, stop
        drive, targets = self.drive[first:stop], self.data.targets[first:stop]
        wanted = np.zeros(stop - first, np.bool_)
        wanted[self.indices[slice(*np.searchsorted(self.indices, [first, stop]))] - first] = True
        if self._may_skip and self.stride > 1:
            picks = np.flatnonzero(wanted)
            drive, targets, wanted = drive[picks], targets[picks], wanted[picks]
        for rows, states in self.driver.states(drive, self._state):
            if wanted[rows].all():
                yield states, np.asarray(targets[rows])
            elif wanted[rows].any():
                yield states[wanted[rows]], np.asarray(targets[rows])[wanted[rows]]
            progress(rows.stop / len(wanted))
