"""A circuit's outcome probabilities, as a few orthonormal features."""

import math
from dataclasses import dataclass

import numpy as np

from qrchub_core.arrays import Floats
from qrchub_core.learning.sizes import MAX_FILTER_UNKNOWNS
from qrchub_core.learning.state_space.simulator import StateSpaceSimulator
from qrchub_core.numerics import cores
from qrchub_core.numerics.lapack import svd
from qrchub_core.numerics.reservoir_map import LoopMap
from qrchub_core.numerics.small_products import multiplier
from qrchub_core.reservoirs.circuit.circuits import reservoir_circuit
from qrchub_core.reservoirs.circuit.spec import RecurrenceFreeCircuit
from qrchub_core.reservoirs.family import Reservoir

_SAMPLE_ROWS = 2000
_BLOCK_ROWS = 256
_SMALLEST_COMPONENT = 1e-9


@dataclass(frozen=True)
class CircuitSize:
    """The size of a recurrence-free circuit, and the radians that a state's range spans."""

    qubits: int
    uploads: int
    scale: float
    features: int = MAX_FILTER_UNKNOWNS
    """The largest number of principal components of the outcomes that the readout uses."""

    @property
    def reservoir(self) -> Reservoir:
        return RecurrenceFreeCircuit(qubits=self.qubits, uploads=self.uploads)

    @property
    def offset(self) -> float:
        return self.reservoir.offset_at(self.scale)

    def angles(self, states: Floats) -> Floats:
        """Convert states, in units of their range, to angles."""
        return self.offset + self.scale * states

    def states(self, angles: Floats) -> Floats:
        return (angles - self.offset) / self.scale


class FeatureBasis:
    """The constant 1, and the principal components of the first member's probabilities.

    Args:
        circuit: The reservoir.
        angles: (rows, D), the points over which the features are orthonormal.
        seed: The job's seed.

    Example:
        images = FeatureBasis(circuit, angles, 0).at(angles, 50) @ readout[:, :50].T
    """

    def __init__(self, circuit: CircuitSize, angles: Floats, seed: int) -> None:
        rows, size = angles.shape
        self.engine = StateSpaceSimulator(reservoir_circuit(circuit.qubits, size, circuit.uploads))
        self.alpha = circuit.reservoir.constants(size, seed, 0)
        sample = self.engine.probabilities(angles[:: -(-rows // _SAMPLE_ROWS)], self.alpha)
        self._mean = sample.mean(axis=0)
        factor = np.asarray(np.linalg.qr(sample - self._mean, mode="r"))
        _, sizes, axes = svd(factor / math.sqrt(len(sample)))
        limit = min(circuit.features, MAX_FILTER_UNKNOWNS // size) - 1
        rank = min(int((sizes > _SMALLEST_COMPONENT * sizes[0]).sum()), limit)
        self._axes = axes[:rank].T / sizes[:rank]
        self.penalty: Floats = np.append(0, sizes[:rank] ** -2)
        """Each feature's ridge penalty, in ascending order. Together they are a ridge of 1 on W."""

    def at(self, angles: Floats, count: int | None = None) -> Floats:
        """Return the first `count` features, (rows, count), or by default all of them."""
        count = count or len(self.penalty)
        features, project = np.ones((len(angles), count)), multiplier(self._axes[:, : count - 1])
        for rows in cores.spans(len(angles), _BLOCK_ROWS):
            centred = self.engine.probabilities(angles[rows], self.alpha)
            centred -= self._mean
            features[rows, 1:] = project(centred)
        return features

    def images(self, angles: Floats, readout: Floats) -> Floats:
        """Return `at(angles) @ readout.T`, without forming the features."""
        loop = self.loop(readout)
        parts = cores.spans(len(angles), _BLOCK_ROWS)
        blocks = (self.engine.probabilities(angles[rows], self.alpha) for rows in parts)
        return np.concatenate([block @ loop.weights[0] + loop.bias for block in blocks])

    def loop(self, readout: Floats) -> LoopMap:
        """Return the map whose weights on the features are `readout`, (D, features)."""
        weights = self._axes @ readout[:, 1:].T
        bias = readout[None, :, 0] - self._mean @ weights
        return LoopMap(1.0, self.alpha[None], weights[None], bias)
