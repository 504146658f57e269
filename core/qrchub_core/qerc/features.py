"""What the network reads: each sample's standardised probabilities, or classical features."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self, TypeAlias

import numpy as np

from qrchub_core.arrays import Complexes, Floats, Shorts, Singles
from qrchub_core.compiled.lanes import aligned
from qrchub_core.progress import Progress
from qrchub_core.qerc.chain import KickedChain
from qrchub_core.qerc.encoding import bloch_angles, product_states
from qrchub_core.qerc.network_kernels import FEATURE_TILE
from qrchub_core.qerc.reservoirs import Evolution, Spectrum
from qrchub_core.planning.qerc_sizes import runs_by_gates
from qrchub_core.specs.qerc import Encoding

Propagator: TypeAlias = KickedChain | Complexes
"""A reservoir in the form that is fastest to apply."""

_CACHED_NUMBERS = 2**16
_MATRIX_PRODUCT_ROWS = 512
_FLAT = 1e-5
"""Probabilities that differ by less than this share of their mean differ only by rounding."""


@dataclass(frozen=True)
class Features:
    """Rows of 16-bit integers, each with its own scale.

    Training reads all rows in every epoch, and memory is its bottleneck. The rounding is at most
    1/65,534 of a row's largest value.
    """

    values: Shorts
    """Padded with zeros for the kernels."""
    scales: Singles
    width: int

    @classmethod
    def collect(
        cls,
        compute: Callable[[slice], Singles | Floats],
        rows: int,
        width: int,
        progress: Progress,
        block_rows: int = 1,
    ) -> Self:
        """`compute` gives the features for a slice of the rows."""
        values = aligned(np.int16, rows, width + -width % FEATURE_TILE)
        scales = np.empty(rows, np.float32)
        block_rows = max(block_rows, _CACHED_NUMBERS // width)
        for first in range(0, rows, block_rows):
            part = slice(first, first + block_rows)
            block = compute(part)
            scales[part] = np.maximum(np.abs(block).max(axis=1), 1e-12) / np.iinfo(np.int16).max
            values[part, :width] = np.rint(block / scales[part, None])
            progress(first / rows)
        return cls(values, scales, width)

    @property
    def nbytes(self) -> int:
        return self.values.nbytes + self.scales.nbytes

    def __len__(self) -> int:
        return len(self.scales)


def propagator(evolution: Evolution) -> Propagator:
    if isinstance(evolution, Spectrum):
        return evolution.unitary(np.complex64)
    if not isinstance(evolution, KickedChain):
        return evolution.astype(np.complex64)
    if runs_by_gates(evolution.qubits, evolution.periods):
        return evolution
    return evolution.unitary().astype(np.complex64)


def probabilities(reservoir: Propagator, states: Complexes) -> Singles:
    if isinstance(reservoir, KickedChain):
        return reservoir.probabilities(states)
    evolved = states @ reservoir.T
    return np.asarray(np.square(evolved.real) + np.square(evolved.imag))


def quantum_features(
    components: Floats,
    encoding: Encoding,
    reservoir: Propagator,
    shots: int | None,
    random: np.random.Generator,
    progress: Progress,
) -> Features:
    by_gates = isinstance(reservoir, KickedChain)
    qubits = reservoir.qubits if isinstance(reservoir, KickedChain) else len(reservoir).bit_length() - 1
    theta, phi = bloch_angles(components, qubits, encoding)

    def compute(rows: slice) -> Singles:
        outcomes = probabilities(reservoir, product_states(theta[rows], phi[rows]))
        if shots:
            exact = outcomes / outcomes.sum(axis=1, keepdims=True, dtype=np.float64)
            outcomes = random.multinomial(shots, exact).astype(np.float32)
        mean = outcomes.mean(axis=1, keepdims=True)
        centred = outcomes - mean
        spread = np.sqrt(np.vecdot(centred, centred)[:, None] / centred.shape[1])
        return np.asarray(centred / np.where(spread > _FLAT * mean, spread, np.inf))

    block_rows = 1 if by_gates else _MATRIX_PRODUCT_ROWS
    return Features.collect(compute, len(components), 1 << qubits, progress, block_rows)
