"""Fit readouts to features with shot noise.

Least squares shrinks the weights of noisy features, which biases the learned map. The methods here
change only how the weights are fitted, so each gives an ordinary readout of the measured features.
The truncated SVD and the low-pass filter follow Ahmed, Tennie and Magri (2025), arXiv:2409.01394.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from qrchub_core.arrays import Floats
from qrchub_core.learning.blocks import Block
from qrchub_core.learning.ridge import Factor
from qrchub_core.learning.settings import Denoising
from qrchub_core.numerics.lapack import svd
from qrchub_core.reservoirs.driving import apply_leak
from qrchub_core.reservoirs.readout import Readout
from qrchub_core.reservoirs.shot_noise import ShotNoise

_RANK_SHARES = (0.7, 0.5, 0.35, 0.25, 0.18)
_FILTER_RATES = (0.5, 0.25)
_EIGENTASKS = ((2.0, 0.0), (1.3, 0.5), (2.0, 1.0), (1.5, 1.0), (1.25, 1.0))
"""The least power of an eigentask in units of the noise, and the share of noise to subtract."""


class Fit(NamedTuple):
    readout: Readout
    ridge: float
    denoising: Denoising | None = None
    held_out: Readout | None = None
    """The same fit without the validation set, if one was made."""


class _LowPass:
    """Two exponential means in a row, and the QR factor of the rows that have passed them.

    The targets are filtered too. A linear readout then still holds, whatever the filter's delay.
    """

    def __init__(self, rate: float, first: Block, origin: Floats) -> None:
        self._rate, self.factor = rate, Factor.empty(origin)
        self._states = np.tile(np.concatenate([part[0] for part in first]), (2, 1))

    def add(self, block: Block) -> None:
        rows = np.ascontiguousarray(np.hstack(block))
        for state in self._states:
            apply_leak(rows, self._rate, state, rows)
        features, targets = np.hsplit(rows, [len(self.factor.origin)])
        self.factor = self.factor.extended([(features, targets)])


class Denoiser:
    """Collects training rows, and fits each method to them at several strengths.

    Args:
        methods: The methods to fit.
        noise: The shot noise before the leak.
        leak: The leak rate ε, which reduces the noise's variance by ε / (2 − ε).
        first: The first rows of features and targets.

    Example:
        denoiser = Denoiser(["svd", "eigentasks"], ShotNoise(1000), 0.1, blocks[0])
        denoiser.add(blocks)
        readouts = [fit.readout for fit in denoiser.fits(ridge=1e-8)]
    """

    def __init__(
        self, methods: Sequence[Denoising], noise: ShotNoise, leak: float, first: Block
    ) -> None:
        self._methods, self._noise, self._leak = methods, noise, leak
        origin, self._rows = first[0].mean(axis=0), 0
        self._factor = Factor.empty(origin)
        rates = _FILTER_RATES if "filter" in methods else ()
        self._filters = [_LowPass(rate, first, origin) for rate in rates]

    def add(self, blocks: Iterable[Block]) -> None:
        """Add rows, in the order of time."""
        for block in blocks:
            self._factor, self._rows = self._factor.extended([block]), self._rows + len(block[0])
            for low_pass in self._filters:
                low_pass.add(block)

    def fits(self, ridge: float) -> list[Fit]:
        """Return the fits to all rows so far. Their number and order do not depend on the rows."""
        readouts: dict[Denoising, Callable[[], Iterable[Readout]]] = {
            "none": lambda: [self._factor.solve(ridge)],
            "svd": lambda: self._truncated(ridge),
            "filter": lambda: [each.factor.solve(ridge) for each in self._filters],
            "eigentasks": lambda: self._eigentasks(ridge),
        }
        return [Fit(each, ridge, method) for method in self._methods for each in readouts[method]()]

    def _truncated(self, ridge: float) -> Iterator[Readout]:
        """Regress on the features' leading singular vectors."""
        features, targets = self._factor.centred
        left, values, right = svd(features)
        gains = np.divide(values, values**2 + ridge, out=0 * values, where=values > 0)
        solution = gains[:, None] * (left.T @ targets)
        for share in _RANK_SHARES:
            rank = math.ceil(share * features.shape[1])
            yield self._factor.readout(right[:rank].T @ solution[:rank])

    def _eigentasks(self, ridge: float) -> Iterator[Readout]:
        """Regress on the eigentasks above the noise, with the noise's power subtracted."""
        (features, targets), means = self._factor.centred, self._factor.feature_means
        left, values, right = svd(self._noise.whitened(features, means, self._rows))
        tasks = self._noise.whitened(np.eye(len(means)), means, self._rows) @ right.T
        moments = values[:, None] * (left.T @ targets)
        noise = self._rows * self._leak / (2 - self._leak)
        for least, share in _EIGENTASKS:
            count = int((values**2 > least * noise).sum())
            kept = tasks[:, :count]
            gram = np.diag(values[:count] ** 2 - share * noise) + ridge * kept.T @ kept
            yield self._factor.readout(kept @ np.linalg.solve(gram, moments[:count]))
