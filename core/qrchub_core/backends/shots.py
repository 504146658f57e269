"""Probabilities estimated from a finite number of shots."""

from copy import copy

import numpy as np

from qrchub_core.arrays import Floats
from qrchub_core.backends.engine import Engine
from qrchub_core.backends.parameter_shift import shifted_tangents
from qrchub_core.memo import digest
from qrchub_core.planning.sizes import block_rows
from qrchub_core.streams import Purpose, stream


class Sampled(Engine):
    """Counts drawn from an exact engine's probabilities.

    Derivatives are exact. With `by_angle`, an engine for `feature_map.by_angle()`, they come from
    the parameter-shift rule under the same shots instead.
    """

    def __init__(self, source: Engine, shots: int, seed: int, by_angle: Engine | None) -> None:
        super().__init__(source.feature_map, source.key, shots, seed, by_angle is None)
        self._source, self._shots, self._seed, self._by_angle = source, shots, seed, by_angle
        self._random = stream(Purpose.SHOTS, seed)
        self.concurrent = source.concurrent and (by_angle is None or by_angle.concurrent)
        self.scratch_bytes = source.scratch_bytes

    @property
    def exact(self) -> Engine:
        return self._source

    def keyed(self, *key: Floats) -> Engine:
        engine = copy(self)
        content = digest(np.concatenate([part.ravel() for part in key]))
        engine._random = stream(Purpose.SHOTS, self._seed, int(content[:32], 16))
        return engine

    def probabilities(self, inputs: Floats, constants: Floats) -> Floats:
        return self._sample(self._source.probabilities(inputs, constants))

    def readout_slopes(self, inputs: Floats, constants: Floats, weights: Floats) -> Floats:
        if self._by_angle is None:
            return self._source.readout_slopes(inputs, constants, weights)
        return super().readout_slopes(inputs, constants, weights)

    def tangents(self, inputs: Floats, constants: Floats, directions: Floats) -> Floats:
        if self._by_angle is None:
            return self._source.tangents(inputs, constants, directions)
        by_angle = self._by_angle

        def measure(angles: Floats, constants: Floats) -> Floats:
            return self._sample(by_angle.probabilities(angles, constants))

        rows = block_rows(self.feature_map.features)
        return shifted_tangents(self.feature_map, measure, inputs, constants, directions, rows)

    def _sample(self, probabilities: Floats) -> Floats:
        return frequencies(probabilities, self._shots, self._random)


def frequencies(probabilities: Floats, shots: int, random: np.random.Generator) -> Floats:
    # Rounding leaves them a hair off, and an orbit that has diverged may give NaN.
    weights = np.fmax(probabilities, 1e-300)
    weights /= weights.sum(axis=1, keepdims=True)
    return random.multinomial(shots, weights) / shots
