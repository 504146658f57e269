"""The model's error and the observations' noise, in units of the data's range.

Noise is added to clean data. The filter then relies on the model over many steps, so the fit learns
the dynamics and not only the smoothness of the curve. The states also leave the attractor slightly,
so the map learns to return to it.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from qrchub_core.arrays import Floats
from qrchub_core.learning.smoothing import Smoothed
from qrchub_core.learning.state_space.observations import Observations

_SEARCH_NOISE = 8e-3
"""The minimum noise while models are compared, as a share of each channel's standard deviation."""
_NOISE_OVER_ERROR = 10.0
_MAX_ADDED_NOISE = 3e-3
_MIN_NOISE = 1e-7
"""After the search, the noise is a multiple of the model's typical error, within these limits."""
_SHARE_OF_RMS = 0.7
"""The noise is also at least this share of the RMS prediction error, which rare events dominate."""
_NEGLIGIBLE_ERROR = 0.02
_EXACT_SQUARES = 1.4


@dataclass(frozen=True)
class Covariances:
    observations: Observations
    error: Floats
    """(D, D): the covariance of the map's error in one step."""
    noise: Floats
    """(C): the variance of the data's own noise."""
    min_noise: Floats
    """(C): noise is added until its standard deviation reaches this value."""

    @classmethod
    def first(cls, observations: Observations, error: Floats, noise: Floats | None) -> Self:
        if noise is None:
            # The guess is far too high for a map, but noise cannot exceed the prediction error.
            low, guess, _ = observations.noise_limits
            noise = np.clip(error.diagonal()[: len(guess)], low**2, guess**2)
        return cls(observations, error, noise, _SEARCH_NOISE * observations.spread)

    @property
    def added(self) -> Floats:
        """(C): the variance of the noise to add."""
        return np.asarray(np.maximum(self.min_noise**2 - self.noise, 0))

    @property
    def total(self) -> Floats:
        return self.noise + self.added

    @property
    def mean_error(self) -> float:
        return float(np.trace(self.error) / len(self.error))

    def updated(self, smoothed: Smoothed, scale: float) -> Self:
        """Take a fixed-point step towards the maximum likelihood. It is much faster than EM.

        Args:
            smoothed: The output of a filter with these covariances, in angles.
            scale: The radians that the data's range spans.
        """
        identity, root = np.eye(len(self.error)), _spectral(self.error, np.sqrt)
        scaled = root * scale
        expected = scaled @ smoothed.model_expected @ scaled + identity
        whitening = _spectral(expected, lambda values: values**-0.5)
        ratio = whitening @ (scaled @ smoothed.model_seen @ scaled + identity) @ whitening
        error = root @ _spectral(ratio, lambda values: np.clip(values**2, 0.2, 5)) @ root
        error = (error + error.T) / 2 + (1e-4 * (np.trace(error) / len(error)) + 1e-22) * identity
        total = self.total * np.clip(smoothed.noise_seen / smoothed.noise_expected, 0.3, 2)
        low, _, high = self.observations.noise_limits
        return replace(self, error=error, noise=np.clip(total - self.added, low**2, high**2))

    def with_less_noise(self, squared_errors: Floats) -> Self:
        """Return a copy that adds only as much noise as the model's error requires."""
        spread, usual = self.observations.spread, _NOISE_OVER_ERROR * math.sqrt(self.mean_error)
        rare = np.minimum(_SHARE_OF_RMS * np.sqrt(squared_errors), _SEARCH_NOISE * spread)
        min_noise = np.maximum(np.clip(usual, _MIN_NOISE, _MAX_ADDED_NOISE * spread), rare)
        return replace(self, min_noise=min_noise)

    def explains(self, squared_errors: Floats) -> bool:
        """Return whether the model's error is negligible beside the noise, even in rare events."""
        noise = np.maximum(self.noise, np.square(_SEARCH_NOISE * self.observations.spread))
        negligible = self.mean_error / noise.mean() < _NEGLIGIBLE_ERROR**2
        return bool(negligible and (squared_errors < _EXACT_SQUARES * noise).all())


def _spectral(matrix: Floats, function: Callable[[Floats], Floats]) -> Floats:
    """Apply a function to the eigenvalues of a positive definite matrix."""
    values, vectors = np.linalg.eigh(matrix)
    return np.asarray((vectors * function(np.maximum(values, 1e-14 * values[-1]))) @ vectors.T)
