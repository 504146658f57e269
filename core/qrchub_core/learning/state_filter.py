"""Estimate a fitted model's state from noisy observations."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from qrchub_core.arrays import Floats, Ints
from qrchub_core.learning.smoothing import smooth
from qrchub_core.numerics import cores
from qrchub_core.numerics.kalman_step import (
    FilterInput,
    FilterPass,
    FilterRecord,
    FilterSettings,
    run_filter,
)
from qrchub_core.numerics.lanes import WIDTH
from qrchub_core.numerics.reservoir_map import LoopMap
from qrchub_core.quantum.backends.simulator.engine import Simulator
from qrchub_core.reservoirs.confinement import Confinement

_CHUNK_ROWS = 2**13
_CHUNK_LIMITS = 8, 512


@dataclass(frozen=True)
class StateFilter:
    """An extended Kalman filter that uses one member's map. All values are scaled to angles."""

    engine: Simulator
    loop: LoopMap
    settings: FilterSettings
    confinement: Confinement
    warmup: int
    """The number of rows that the filter needs to converge."""

    def filtered(self, observations: Floats, joins: Ints) -> Floats:
        """Estimate the state at each row from that row and earlier rows only.

        Args:
            observations: (rows, C), with NaN where one is missing.
            joins: The rows at which a further run begins.

        Returns:
            (rows, D).

        Example:
            next_state = model_step(state_filter.filtered(observations, joins)[-1])
        """
        return np.concatenate([states for states, _ in self._parts(observations, joins)])

    def filtered_and_smoothed(self, observations: Floats, joins: Ints) -> tuple[Floats, Floats]:
        """Return the `filtered` states, and the states estimated from later rows as well."""
        parts = [
            (states, smooth(record, np.zeros(len(states), np.bool_)).states)
            for states, record in self._parts(observations, joins)
        ]
        filtered, smoothed = map(np.concatenate, zip(*parts, strict=True))
        return filtered, np.clip(smoothed, self.settings.low, self.settings.high)

    def _parts(self, observations: Floats, joins: Ints) -> Iterator[tuple[Floats, FilterRecord]]:
        for first, stop in pairwise([0, *joins.tolist(), len(observations)]):
            run = observations[first:stop]
            causal, start = self._initialise(run[: self.warmup])
            done, waiting = 0, []
            for record in self._follow(run, start):
                waiting.append(record)
                count = sum(len(each.states) for each in waiting)
                if count >= _CHUNK_ROWS or done + count == len(run):
                    whole = FilterRecord(*map(np.concatenate, zip(*waiting, strict=True)))
                    early = causal[done : done + count]
                    yield np.concatenate([early, whole.states[len(early) :]]), whole
                    done, waiting = done + count, []
                    cores.adjust()

    def _follow(self, observations: Floats, start: Floats) -> Iterator[FilterRecord]:
        """Run the filter. A state that would be mapped out of bounds is reset to a landmark."""
        confinement, chunk = self.confinement, _CHUNK_LIMITS[1]
        state, covariance = start[None].copy(), self.settings.start_error[None].copy()
        while len(observations):
            record = self._run(observations[:chunk], state, covariance)
            count = len(record.states)
            lost = confinement.outside(self._step(record.states))
            # Where the data itself is out of bounds, no landmark is any nearer to the truth.
            if (lost := lost & ~confinement.outside(observations[:count])).any():
                count = 1 + int(lost.argmax())
                record = FilterRecord(*(each[:count] for each in record))
                record.states[-1], record.jacobians[-1] = confinement.nearest(record.states[-1]), 0
                state, covariance[0] = self._step(record.states[-1:]), self.settings.start_error
            yield record
            observations, chunk = observations[count:], int(np.clip(2 * count, *_CHUNK_LIMITS))

    def _step(self, states: Floats) -> Floats:
        features = self.engine.probabilities(states, self.loop.constants[0])
        # One product for each row, so that results do not depend on batching.
        return np.asarray((features[:, None] @ self.loop.weights[0])[:, 0] + self.loop.bias[0])

    def _initialise(self, observations: Floats) -> tuple[Floats, Floats]:
        """Try several starts.

        Returns the most likely state so far at each row, and the best start.
        """
        (rows, channels), landmarks = observations.shape, self.confinement.landmarks
        distances = np.nansum((landmarks[:, :channels] - observations[0]) ** 2, axis=1)
        starts = landmarks[np.argsort(distances, kind="stable")[: 4 * WIDTH]]
        states = starts.copy()
        covariances = np.tile(self.settings.start_error, (len(starts), 1, 1))
        records = [
            self._run(
                np.tile(observations, (len(states[some]), 1)), states[some], covariances[some]
            )
            for some in cores.spans(len(starts), WIDTH)
        ]
        losses = np.concatenate([record.losses() for record in records]).sum(axis=1)
        best = np.nan_to_num(losses, nan=np.inf).reshape(-1, rows).cumsum(axis=1).argmin(axis=0)
        tried = np.concatenate([record.states for record in records])
        return tried[best * rows + np.arange(rows)], starts[best[-1]]

    def _run(self, observations: Floats, states: Floats, covariances: Floats) -> FilterRecord:
        restarts = np.full(len(observations), -1)
        given = FilterInput(np.array(observations, order="C"), restarts, states[:0])
        return run_filter(self._kernel, given, self.settings, states, covariances)

    @cached_property
    def _kernel(self) -> Callable[[FilterPass], None]:
        return self.engine.filter_kernel(self.loop)


def farthest_points(states: Floats, count: int) -> Floats:
    """Pick `count` of the states (rows, D), each as far as possible from those picked before."""
    picks, distances = [0], np.full(len(states), np.inf)
    while len(picks) < count:
        offsets = states - states[picks[-1]]
        np.minimum(distances, np.einsum("rd,rd->r", offsets, offsets), out=distances)
        picks.append(int(distances.argmax()))
    return states[picks]
