"""Estimate a fitted model's state from noisy observations."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from qrchub_core import cores
from qrchub_core.arrays import Floats, Ints
from qrchub_core.backends.engine import LoopMap
from qrchub_core.backends.kalman_step import FilterInput, FilterRecord, FilterSettings
from qrchub_core.backends.simulator.engine import Simulator
from qrchub_core.compiled.lanes import WIDTH
from qrchub_core.learning.smoothing import smooth

_CHUNK_ROWS = 2**13


@dataclass(frozen=True)
class StateFilter:
    """An extended Kalman filter through one member's map. All is in the circuit's angles."""

    engine: Simulator
    loop: LoopMap
    settings: FilterSettings
    landmarks: Floats
    """(count, D): states spread over the attractor."""
    warmup: int
    """The rows that it takes to find the state."""

    def filtered(self, observations: Floats, joins: Ints) -> Floats:
        """The state at each row, from that row and those before it alone.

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
        """`filtered`, and the states given the later rows as well."""
        parts = [
            (states, smooth(record, np.zeros(len(states), np.bool_)).states)
            for states, record in self._parts(observations, joins)
        ]
        filtered, smoothed = map(np.concatenate, zip(*parts, strict=True))
        return filtered, np.clip(smoothed, self.settings.low, self.settings.high)

    def _parts(self, observations: Floats, joins: Ints) -> Iterator[tuple[Floats, FilterRecord]]:
        for first, stop in pairwise([0, *joins.tolist(), len(observations)]):
            run = observations[first:stop]
            causal, start = self._lock_on(run[: self.warmup])
            state, covariance = start[None].copy(), self.settings.start_error[None].copy()
            for rows in cores.spans(len(run), _CHUNK_ROWS):
                record = self._run(run[rows], state, covariance)
                early = causal[rows]
                yield np.concatenate([early, record.states[len(early) :]]), record
                cores.adjust()

    def _lock_on(self, observations: Floats) -> tuple[Floats, Floats]:
        """Try several starts. Gives the likeliest state so far at each row, and the best start."""
        rows, channels = observations.shape
        distances = np.nansum((self.landmarks[:, :channels] - observations[0]) ** 2, axis=1)
        starts = self.landmarks[np.argsort(distances, kind="stable")[: 4 * WIDTH]]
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
        return self.engine.filter(self.loop, given, self.settings, states, covariances)


def spread_out(states: Floats, count: int) -> Floats:
    """So many of the states, (rows, D), each as far as can be from those before it."""
    picks, distances = [0], np.full(len(states), np.inf)
    while len(picks) < count:
        gaps = states - states[picks[-1]]
        np.minimum(distances, np.einsum("rd,rd->r", gaps, gaps), out=distances)
        picks.append(int(distances.argmax()))
    return states[picks]
