"""Test whether a device's counts carry the signal of their circuits."""

from typing import NamedTuple

import numpy as np

from qrchub_core.arrays import Flags, Floats, Ints
from qrchub_core.numerics.statistics import noise_edge
from qrchub_core.numerics.streams import Purpose, stream
from qrchub_core.quantum.backends.device.requests import MIN_FRESH_CIRCUITS
from qrchub_core.quantum.backends.simulator.engine import Simulator
from qrchub_core.quantum.circuits.circuit import Circuit, Encoder, FeatureMap, Term

_PERMUTATIONS = 2000


class Signal(NamedTuple):
    """How the counts of some circuits vary with the circuits' inputs."""

    directions: int
    """The number of singular values of the counts that rise above shot noise."""
    strength: float
    """The largest singular value, divided by the largest that shot noise can give."""
    error: float | None
    """The NMSE of a readout on the fresh circuits. None if there are too few of them."""
    beats_chance: bool
    """Whether the readout's outputs suit their circuits better than in any of 2000 other orders."""


def ideal_probabilities(circuit: Circuit, angles: Floats) -> Floats:
    """Return the noiseless probabilities (rows, N) for angles (rows, columns)."""
    own_columns = tuple((Term(1.0, column),) for column in range(circuit.columns))
    ideal = Simulator(FeatureMap(circuit, Encoder(circuit.columns, 0, own_columns)))
    return ideal.probabilities(angles, np.empty(0))


def draw_counts(probabilities: Floats, shots: int | Ints, seed: int) -> Ints:
    """Draw counts (rows, N), with the same shots for all rows or with each row's own."""
    exact = np.maximum(probabilities, 0)
    exact /= exact.sum(axis=1, keepdims=True)
    return stream(Purpose.DEVICE_CHECK, seed).multinomial(shots, exact)


def signal_of(counts: Ints, ideal: Floats, fresh: Flags) -> Signal:
    """Count the directions above shot noise, and test a linear readout of them on fresh circuits.

    Each count's deviation from the mean over the circuits is divided by its standard deviation. If
    the counts ignore the input, that gives a matrix of unit noise, whose singular values end at
    √rows + √columns. Counts that are random beyond shot noise rise above that too, but a readout
    of them fails on other circuits.

    Args:
        counts: (rows, N), for circuits that differ only in their inputs.
        ideal: (rows, N), their noiseless probabilities, which the readout must recover.
        fresh: (rows), the circuits that are left out of the training.

    Example:
        signal_of(counts, ideal_probabilities(circuit, angles), np.arange(100) >= 75).directions
    """
    trained, shots = ~fresh, counts.sum(axis=1, keepdims=True, dtype=np.float64)
    mean = counts[trained].sum(axis=0, dtype=np.float64) / shots[trained].sum()
    seen = mean > 0
    deviations = (counts / shots - mean)[:, seen] / np.sqrt(mean[seen])
    weights = np.sqrt(shots[trained])
    left, values, right = np.linalg.svd(weights * deviations[trained], full_matrices=False)
    noise = noise_edge(len(weights) - 1, int(seen.sum()) - 1)
    kept, strength = int((values > noise).sum()), float(values[0] / noise)
    targets = ideal - np.average(ideal[trained], axis=0, weights=shots[trained, 0])
    if fresh.sum() < MIN_FRESH_CIRCUITS or not targets[fresh].any():
        return Signal(kept, strength, None, beats_chance=False)
    readout = (left[:, :kept] / values[:kept]).T @ (weights * targets[trained])
    outputs, wanted = deviations[fresh] @ right[:kept].T @ readout, targets[fresh]
    error = float(np.square(outputs - wanted).sum() / np.square(wanted).sum())
    return Signal(kept, strength, error, error < 1 and _beats_other_orders(outputs @ wanted.T))


def _beats_other_orders(overlaps: Floats) -> bool:
    rows = np.arange(len(overlaps))
    orders = stream(Purpose.DEVICE_CHECK, 0).permuted(np.tile(rows, (_PERMUTATIONS, 1)), axis=1)
    return bool(np.trace(overlaps) > overlaps[rows, orders].sum(axis=1).max())
