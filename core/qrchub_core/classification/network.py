"""The one-layer softmax network."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from qrchub_core.arrays import Ints, Singles
from qrchub_core.classification import network_kernels as kernels
from qrchub_core.classification.features import Features
from qrchub_core.numerics import cores
from qrchub_core.numerics.lanes import SINGLE_WIDTH, aligned

_TASK_PRODUCTS = 2**25
_SPARE_CLASSES = 8
"""Unused rows after each strip, so that a core does not read ahead into what another is writing."""


def in_strips(weights: Singles) -> Singles:
    """Copy weights (classes, width) to (strips, classes, `STRIP`), padded with zeros."""
    spans = cores.spans(weights.shape[1], kernels.STRIP)
    strips = aligned(np.float32, len(spans), len(weights) + _SPARE_CLASSES, kernels.STRIP)
    for strip, span in zip(strips, spans, strict=True):
        strip[: len(weights), : span.stop - span.start] = weights[:, span]
    return strips


def rounded_like(strips: Singles) -> kernels.Rounded:
    """Return zeroed arrays for the rounding of weights `in_strips`."""
    units = aligned(np.float32, *strips.shape[:2], SINGLE_WIDTH)
    return kernels.Rounded(aligned(np.int16, *strips.shape), units)


@dataclass(frozen=True)
class Network:
    weights: Singles
    """(classes, features.width), padded with zeros for the kernels."""
    bias: Singles
    width: int

    @classmethod
    def blank(cls, classes: int, width: int) -> Self:
        """Return a network of zeros. The loss is convex, so no random initialisation is needed."""
        shape = (classes + -classes % kernels.CLASS_TILE, width + -width % kernels.FEATURE_TILE)
        return cls(aligned(np.float32, *shape), np.zeros(classes, np.float32), width)

    def scores(self, features: Features, rows: Ints) -> Singles:
        """Return (rows, classes), before the softmax."""
        return self._in_blocks(features, rows, lambda scores: scores)

    def predictions(self, features: Features, rows: Ints) -> Ints:
        """Return the class with the highest score for each row."""
        return self._in_blocks(features, rows, lambda scores: scores.argmax(axis=1))

    def _in_blocks(
        self, features: Features, rows: Ints, use: Callable[[Singles], NDArray[Any]]
    ) -> NDArray[Any]:
        rounded = self._in_two_parts()

        def block(own: Ints) -> NDArray[Any]:
            out = np.empty((len(own), len(self.bias)), np.float32)
            starts, scales = kernels.row_starts(features.values, own), features.scales.take(own)
            kernels.scores(features.values, starts, scales, rounded, self.bias, out)
            return use(out)

        count = 1 + len(rows) // max(kernels.CHUNK, _TASK_PRODUCTS // self.weights.size)
        return np.concatenate(cores.each(block, np.array_split(rows, count)))

    def _in_two_parts(self) -> kernels.Rounded:
        """Round the weights, and then what is left of them. The sum has float32's precision."""
        classes, parts = len(self.weights), in_strips(np.concatenate([self.weights] * 2))
        rounded = rounded_like(parts)
        kernels.round_weights(parts, 2 * classes, rounded)
        parts[:, classes : 2 * classes] -= (
            rounded.values[:, :classes] * rounded.units[:, :classes, :1]
        )
        kernels.round_weights(parts, 2 * classes, rounded)
        return rounded

    def copy(self) -> Self:
        copied = self.blank(len(self.bias), self.width)
        copied.weights[:], copied.bias[:] = self.weights, self.bias
        return copied

    def move_towards(self, other: Self, share: float) -> None:
        for own, target in ((self.weights, other.weights), (self.bias, other.bias)):
            own += share * (target - own)


def accuracy(scores: Singles, labels: Ints) -> float:
    return float(np.mean(scores.argmax(axis=1) == labels))


def cross_entropy(scores: Singles, labels: Ints) -> float:
    by_class = np.array(scores.T, order="C")  # NumPy is slow along a short last axis.
    by_class -= by_class.max(axis=0)
    true = by_class[labels, np.arange(len(labels))]
    return float(np.mean(np.log(np.exp(by_class).sum(axis=0)) - true))
