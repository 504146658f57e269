"""Training of the softmax network by gradient descent, on as many cores as are idle."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise

import numpy as np

from qrchub_core.arrays import Ints
from qrchub_core.classification.descent_kernel import (
    COUNTER_SPACING,
    Epoch,
    Optimizer,
    Scratch,
    State,
    descend,
)
from qrchub_core.classification.features import Features
from qrchub_core.classification.network import Network, in_strips, rounded_like
from qrchub_core.classification.network_kernels import CHUNK, FEATURE_TILE, row_starts
from qrchub_core.errors import ScienceError
from qrchub_core.numerics import cores
from qrchub_core.numerics.lanes import SINGLE_WIDTH, aligned

_SHARED_SECONDS = 1e-3
"""A shorter epoch does not repay starting a thread."""
_LONGEST_PAUSE = 32
_TRIES = 4
"""Linux often wakes a thread on the core of its partner, and takes a few ticks to move it."""


class Descent:
    """Trains a network in place, one epoch at a time.

    Threads that share an epoch wait for each other after every batch. If one falls behind, as on a
    busy machine, a single thread finishes the epoch. Each further time in a row that sharing saves
    no time, twice as many epochs pass until the next try. None of this changes the results.
    """

    def __init__(
        self, features: Features, labels: Ints, network: Network, optimizer: Optimizer
    ) -> None:
        self.network, classes = network, len(network.bias)
        weights = in_strips(self.network.weights)
        self._state = State(
            optimizer=optimizer,
            weights=weights,
            squares=aligned(np.float32, *weights.shape),
            bias=self.network.bias,
            bias_squares=np.zeros(classes, np.float32),
            bias_gradient=np.zeros(classes, np.float32),
            rounded=rounded_like(weights),
            gradient=aligned(np.float32, *weights.shape),
            shares=aligned(np.float32, 2, *weights.shape[:2], CHUNK),
        )
        self._features, self._labels = features, labels.astype(np.float32)
        self._pause, self._next_pause = 2, 0  # The first epoch's time may include compiling.
        self._alone_seconds = 0.0

    def epoch(self, order: Ints, *chores: Callable[[], None]) -> tuple[float, float]:
        """Train on these rows in order, and return the mean loss and accuracy over the batches.

        Each batch is scored before its step. The `chores` are other work, which must not read the
        network. They run after an epoch that threads share, and beside one that they do not.
        """
        rows, strips = len(order), len(self._state.gradient)
        scales, labels, margins, norms = np.zeros((4, rows + SINGLE_WIDTH), np.float32)
        scales[:rows], labels[:rows] = self._features.scales.take(order), self._labels.take(order)
        starts = row_starts(self._features.values, order)
        steps = aligned(np.int64, strips, COUNTER_SPACING)
        epoch = Epoch(self._features.values, rows, starts, scales, labels, margins, norms, steps)
        self._run(epoch, chores)
        joined = np.hstack(list(self._state.weights[:, : len(self.network.weights)]))
        self.network.weights[:] = joined[:, : self.network.weights.shape[1]]
        loss = float(np.mean(margins[:rows] + np.log(norms[:rows])))
        if not np.isfinite(loss + self.network.weights.sum()):
            raise ScienceError("The training diverged. Lower training.learning_rate.")
        return loss, 1 - np.count_nonzero(margins[:rows]) / rows

    def _run(self, epoch: Epoch, chores: Sequence[Callable[[], None]]) -> None:
        strips, start = len(epoch.steps), time.perf_counter()
        threads = min(strips, 1 + cores.idle())
        self._pause -= 1
        if threads < 2 or self._pause >= 0 or self._alone_seconds < _SHARED_SECONDS:
            cores.together(partial(self._take, epoch, (0, strips)), *chores)
            self._alone_seconds = time.perf_counter() - start
            return
        parts = list(pairwise(strips * thread // threads for thread in range(threads + 1)))
        if not all(cores.each(partial(self._take, epoch), parts)):
            self._take(epoch, (0, strips))
        cores.together(*chores)
        if time.perf_counter() - start < self._alone_seconds:
            self._next_pause = 0
        else:
            self._pause = self._next_pause
            self._next_pause = min(_LONGEST_PAUSE, max(1, 2 * self._pause))

    def _take(self, epoch: Epoch, strips: tuple[int, int]) -> bool:
        classes = len(self.network.weights)
        own = Scratch(
            numbers=aligned(np.float32, classes, CHUNK),
            errors=aligned(np.int16, classes, CHUNK),
            units=aligned(np.float32, classes, SINGLE_WIDTH),
            zipped=aligned(np.int16, CHUNK, FEATURE_TILE),
        )
        return any(descend(epoch, self._state, own, strips) for _ in range(_TRIES))
