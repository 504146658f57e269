"""From a series in its own units to the reservoir's input angles, and back."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from qrchub_core.arrays import Floats


@dataclass(frozen=True)
class Scaling:
    """angle = (value − offset) · gain, for each channel."""

    offset: Floats
    gain: Floats

    @classmethod
    def fit(cls, values: Floats, scale: float, start: float) -> Self:
        """Maps each channel's range to [start, start + scale], and a constant one to `start`."""
        low, span = values.min(axis=0), np.ptp(values, axis=0)
        gain = scale / np.where(span > 0, span, 1.0)
        return cls(low - start / gain, gain)

    def head(self, channels: int) -> Self:
        return type(self)(self.offset[:channels], self.gain[:channels])

    def apply(self, values: Floats) -> Floats:
        """The last axis holds the channels, or any number of delayed copies of them."""
        offset, gain = self._tiled(values)
        angles = values - offset
        angles *= gain
        return angles

    def undo(self, angles: Floats, out: Floats | None = None) -> Floats:
        offset, gain = self._tiled(angles)
        values = np.divide(angles, gain, out=out)
        values += offset
        return values

    def undo_changes(self, changes: Floats) -> Floats:
        return changes / self._tiled(changes)[1]

    def undo_jacobians(self, jacobians: Floats) -> None:
        """In place, since they are a job's largest array."""
        _, gain = self._tiled(jacobians)
        jacobians *= gain / gain[:, None]

    def _tiled(self, array: Floats) -> tuple[Floats, Floats]:
        copies = array.shape[-1] // len(self.gain)
        return np.tile(self.offset, copies), np.tile(self.gain, copies)


@dataclass(frozen=True)
class Delays:
    """Row t becomes (x[t], x[t − lag], ...), with `count` copies of all the channels."""

    count: int = 1
    lag: int = 1

    @property
    def span(self) -> int:
        return (self.count - 1) * self.lag

    def apply(self, values: Floats) -> Floats:
        """Keeps the row count: the first row stands in for those before it."""
        if self.count == 1:
            return np.ascontiguousarray(values)
        rows = np.arange(len(values))[:, None] - self.lag * np.arange(self.count)
        copies: Floats = values.take(np.maximum(rows, 0), axis=0)
        return copies.reshape(len(values), -1)
