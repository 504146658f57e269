"""Probabilities or expectation values from encoded angles. This is QERC's only quantum step."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from qrchub_core.arrays import Complexes, Floats, Singles
from qrchub_core.classification.chain import KickedChain
from qrchub_core.classification.chain_circuit import encoding_circuit
from qrchub_core.classification.encoding import product_states
from qrchub_core.classification.memory import block_samples, chain_runs_by_gates
from qrchub_core.classification.own_encoding import encoded_states
from qrchub_core.classification.rotations import basis_gates, rotated, upload_gates
from qrchub_core.classification.sectors import SectorMatrices
from qrchub_core.numerics.lanes import SINGLE_WIDTH
from qrchub_core.numerics.memo import Memo
from qrchub_core.quantum.backends.choice import engine_for
from qrchub_core.quantum.backends.engine import Engine
from qrchub_core.quantum.backends.shots import Shots
from qrchub_core.quantum.circuits.circuit import FeatureMap
from qrchub_core.quantum.circuits.qasm import UserCircuit
from qrchub_core.quantum.observables import Observables
from qrchub_core.quantum.spec import Backend

_BLAS_TILE = 16

Unitary = KickedChain | Complexes
"""A circuit, or a unitary matrix in single precision."""


class ProbabilitySource(Protocol):
    """A source of the measured values: a simulator, or measurements from hardware."""

    @property
    def block_rows(self) -> int:
        """The least number of rows to pass in one call."""

    def probabilities(self, angles: Floats) -> Singles | Floats:
        """Return (rows, N) for `bloch_angles`: the probabilities, or the observables' values."""


def source_for(
    reservoir: Unitary,
    backend: Backend,
    observables: Observables,
    *,
    uploads: int,
    seed: int,
    member: int,
    rows: int,
    memo: Memo,
    own: UserCircuit | None = None,
) -> ProbabilitySource:
    """Choose the simulator for a reservoir. `rows` is the total number of samples to measure."""
    if backend.name == "aer" or (backend.noise is not None and backend.noise.p > 0):
        assert isinstance(reservoir, KickedChain), "the plan allows these only with a circuit"
        circuit = reservoir.feature_map(uploads, observables, own)
        engine = engine_for(backend, circuit, seed=seed, rows=rows, memo=memo)
        keyed = engine.keyed(np.array([member], np.float64))
        return OnEngine(keyed, reservoir.fields, block_samples(observables))
    applied: Unitary | SectorMatrices = reservoir
    if isinstance(reservoir, KickedChain) and not chain_runs_by_gates(
        reservoir.qubits, reservoir.periods, symmetric=not reservoir.fields.any()
    ):
        applied = SectorMatrices.of(reservoir)
    shots = Shots(backend.shots, seed, member) if backend.shots else None
    return _Ideal(applied, observables, shots, encoding_circuit(own) if own else None)


@dataclass(frozen=True)
class OnEngine:
    """The reservoir's circuit on any backend."""

    engine: Engine
    fields: Floats
    block_rows: int

    def probabilities(self, angles: Floats) -> Floats:
        return self.engine.probabilities(angles, self.fields)


@dataclass(frozen=True)
class Measured:
    """The values that hardware measured for all samples."""

    values: Floats

    @property
    def block_rows(self) -> int:
        return len(self.values)

    def probabilities(self, angles: Floats) -> Floats:
        assert len(angles) == len(self.values)
        return self.values


@dataclass(frozen=True)
class _Ideal:
    """Noiseless state vectors in single precision, whose rounding is too small to affect the
    network."""

    reservoir: Unitary | SectorMatrices
    observables: Observables
    shots: Shots | None
    own: FeatureMap | None

    @property
    def block_rows(self) -> int:
        rows = block_samples(self.observables)
        return min(rows, SINGLE_WIDTH) if isinstance(self.reservoir, KickedChain) else rows

    def probabilities(self, angles: Floats) -> Singles | Floats:
        exact = self._exact(angles)
        if self.shots is None and not self.observables.strings:
            return exact
        frequencies = exact.astype(np.float64)
        if self.shots is not None:
            self.shots.sample(frequencies)
        return self.observables.values(frequencies.reshape(len(angles), -1, exact.shape[1]))

    def _exact(self, angles: Floats) -> Singles:
        """Return the probabilities (rows · bases, 2^L). The bases of a row are adjacent."""
        states = encoded_states(self.own, angles) if self.own else self._uploaded(angles)
        if isinstance(self.reservoir, KickedChain) and self._bases is None:
            return self.reservoir.probabilities(states)
        states = self._evolved(states)
        if self._bases is not None:
            gates = np.tile(self._bases, (len(states), 1, 1, 1))
            states = rotated(states.repeat(len(self._bases), axis=0), gates)
        return np.asarray(np.square(states.real) + np.square(states.imag))

    def _uploaded(self, angles: Floats) -> Complexes:
        first, *later = np.hsplit(angles, angles.shape[1] // (2 * self.observables.qubits))
        states = product_states(first)
        for upload in later:
            states = rotated(self._evolved(states), upload_gates(upload))
        return states

    def _evolved(self, states: Complexes) -> Complexes:
        if isinstance(self.reservoir, KickedChain):
            return self.reservoir.evolved(states)
        # BLAS rounds the rows of a partial tile differently, so a sample would depend on its place.
        spare = -len(states) % _BLAS_TILE
        tiles = np.pad(states, [(0, spare), (0, 0)]) if spare else states
        if isinstance(self.reservoir, SectorMatrices):
            return self.reservoir.evolved(tiles)[: len(states)]
        return (tiles @ self.reservoir.T)[: len(states)]

    @cached_property
    def _bases(self) -> Complexes | None:
        """The gates of each measurement basis, or None if all is measured along Z."""
        return basis_gates(self.observables) if self.observables.rotations() else None
