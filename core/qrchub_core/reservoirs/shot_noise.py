"""The covariance of shot noise in a reservoir's outputs, and the directions that rise above it.

These directions are the eigentasks of Hu et al. (2023), doi:10.1103/PhysRevX.13.041020.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from qrchub_core.arrays import Floats
from qrchub_core.data.embedding import Rows
from qrchub_core.numerics.memo import Memo
from qrchub_core.numerics.statistics import noise_edge
from qrchub_core.reservoirs.driving import Driver
from qrchub_core.reservoirs.family import Reservoir

_DRAWS_PER_FEATURE = 8
_NOISELESS = 1e-12
_FEW_COUNTS = 10
"""The noise of an outcome with fewer counts is far from normal, and would pass for a signal."""


@dataclass(frozen=True)
class ShotNoise:
    """The shot noise of one step's N outputs, averaged over a series.

    Example:
        white = ShotNoise(1000).whitened(frequencies, frequencies.mean(axis=0), len(frequencies))
    """

    shots: int
    whitening: Floats | None = None
    """(N, K), for expectation values. The noise of frequencies follows from their means."""
    draws: float = math.inf
    """The number of rows that `whitening` was estimated from."""
    is_bound: bool = False
    """Whether `whitening` rests on an upper bound of the noise."""

    def whitened(self, rows: Floats, means: Floats, steps: int) -> Floats:
        """Transform (rows, N) to (rows, K), so that the outputs' noise is white and of size 1.

        `means`, (N), holds the mean outputs over `steps` steps. Directions without noise are
        constant, and left out.
        """
        if self.whitening is not None:
            return rows @ self.whitening
        seen = means > _NOISELESS
        variances = np.maximum(means[seen], _FEW_COUNTS / (steps * self.shots)) / self.shots
        return np.asarray(rows[:, seen] / np.sqrt(variances))

    def signal_to_noise(self, factor: Floats, means: Floats, rows: int) -> Floats:
        """Return signal power over noise power, for each direction that noise cannot explain.

        Args:
            factor: (any, N), with the same Gram matrix as the outputs.
            means: (N), the mean outputs.
            rows: The number of outputs.
        """
        whitened = self.whitened(factor, means, rows)
        values, size = np.linalg.svdvals(whitened), whitened.shape[1]
        # A noise level that comes from few draws may be underestimated.
        edge = noise_edge(rows, size) / (1 - math.sqrt(size / self.draws))
        # Noise raises the larger values too: power = (1 + ratio) (1 + size / rows / ratio).
        excess = values[values > edge] ** 2 / rows - 1 - size / rows
        return np.asarray((excess + np.sqrt(excess**2 - 4 * size / rows)) / 2)


def shot_noise(
    reservoir: Reservoir, shots: int | None, driver: Driver, inputs: Rows
) -> ShotNoise | None:
    """Return the shot noise along a series, or None if a step draws no shots of its own.

    Args:
        reservoir: The settings of the driver's reservoir.
        shots: The backend's shots.
        driver: One member.
        inputs: (time, D), scaled.
    """
    engine, size = driver.engine, driver.features
    if shots is None or not (engine.simulates_shots or engine.uses_qpu_time):
        return None
    if reservoir.reads_probabilities:
        return ShotNoise(shots)
    if engine.uses_qpu_time:
        # A device repeats no circuit. One shot gives N values of ±1, whose squares sum to N.
        return ShotNoise(shots, np.eye(size) * math.sqrt(shots / size), is_bound=True)
    passes, gram = math.ceil(_DRAWS_PER_FEATURE * size / len(inputs)), np.zeros((size, size))
    for index in range(passes):
        # A member's number seeds its shots, and no member has a negative one.
        pair = (replace(driver, memo=Memo(), member=-2 * index - side) for side in (1, 2))
        for first, second in zip(*(outputs(each, inputs) for each in pair), strict=True):
            gram += (first - second).T @ (first - second)
    draws = passes * len(inputs)
    variances, directions = np.linalg.eigh(gram / (2 * draws))
    noisy = variances > _NOISELESS * variances[-1]
    return ShotNoise(shots, directions[:, noisy] / np.sqrt(variances[noisy]), draws)


def outputs(driver: Driver, inputs: Rows, washout: int = 0) -> Iterator[Floats]:
    """Yield blocks (rows, N) of the outputs before the leak, whose noise is independent in time."""
    state, kept = driver.engine.initial_state(), 1 - driver.leak
    driver.warm_up(inputs[:washout], state)
    last = state[: driver.features].copy()
    for _, states in driver.states(inputs[washout:], state):
        yield (states - kept * np.vstack([last, states[:-1]])) / driver.leak
        last = states[-1].copy()
