"""A chain of qubits under periodic kicks: time crystals, and the Ising chain in Trotter steps."""

from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qrchub_core.arrays import Complexes, Floats, Singles
from qrchub_core.classification import chain_kernel
from qrchub_core.classification.chain_circuit import chain_circuit
from qrchub_core.numerics.lanes import SINGLE_PART, aligned
from qrchub_core.quantum.circuits.circuit import FeatureMap
from qrchub_core.quantum.circuits.qasm import UserCircuit
from qrchub_core.quantum.observables import Observables

_SMALLEST_SCALE = 1e-30
"""An amplitude that is divided by a smaller number could overflow in single precision."""


def diagonal_energies(couplings: Floats, fields: Floats) -> Floats:
    """Σ couplings[l, m] Z_l Z_m + Σ fields[l] Z_l in each basis state. Qubit l is bit l."""
    qubits = np.arange(len(fields))
    spins = 1.0 - 2 * (np.arange(1 << len(fields))[:, None] >> qubits & 1)
    return np.asarray(((spins @ couplings) * spins).sum(axis=1) + spins @ fields)


@dataclass(frozen=True)
class KickedChain:
    """One period is RX(kick) on each qubit, RZZ(couplings[l, m]) for l < m, and RZ(fields[l]).

    The angles follow Qiskit: RX(θ) = exp(−iθX/2), and so on.
    """

    kick: float
    couplings: Floats
    """Zero on and below the diagonal."""
    fields: Floats
    periods: int

    @property
    def qubits(self) -> int:
        return len(self.fields)

    @property
    def nbytes(self) -> int:
        return self.couplings.nbytes + self.fields.nbytes

    def feature_map(
        self,
        uploads: int = 1,
        observables: Observables | None = None,
        own: UserCircuit | None = None,
    ) -> FeatureMap:
        return chain_circuit(
            self.kick, self.couplings, self.fields, self.periods, uploads, observables, own
        )

    def unitary(self) -> Complexes:
        cosine, sine = np.cos(self.kick / 2), np.sin(self.kick / 2)
        rotation = np.array([[cosine, -1j * sine], [-1j * sine, cosine]])
        floquet = reduce(np.kron, [rotation] * self.qubits)
        floquet *= self.diagonal()[:, None]
        return np.linalg.matrix_power(floquet, self.periods)

    def probabilities(self, states: Complexes) -> Singles:
        """Return the outcome probabilities (rows, 2^L) for initial states (rows, 2^L)."""
        return self._evolve(states, np.empty(states.shape, np.float32))

    def evolved(self, states: Complexes) -> Complexes:
        """Return the final states up to a global phase, with the shapes of `probabilities`."""
        return self._evolve(states, np.empty(states.shape, np.complex64))

    def _evolve(self, states: Complexes, out: NDArray[Any]) -> NDArray[Any]:
        down, up, flips, factors = self._for_kernel
        given = np.ascontiguousarray(states, np.complex64).view(np.float32)
        room = aligned(np.float32, SINGLE_PART * given.shape[1])
        chain_kernel.evolve(
            given, self.qubits, self.periods, down, up, factors, room, out.view(np.float32)
        )
        return out[:, ::-1] if flips and self.periods % 2 else out

    @cached_property
    def _for_kernel(self) -> tuple[float, float | None, int, Complexes]:
        # Whole half turns are X on every qubit, which only reverses the order of the amplitudes.
        # Leaving them out keeps the tangent within ±1; the diagonal is reversed instead.
        half_turns = round(self.kick / np.pi)
        angle, flips = (self.kick - half_turns * np.pi) / 2, half_turns % 2
        diagonal, tangent = self.diagonal() * np.cos(angle) ** self.qubits, float(np.tan(angle))
        ones = np.bitwise_count(np.arange(len(diagonal)))
        in_range = abs(tangent) ** self.qubits > _SMALLEST_SCALE
        scale, up = (tangent, None) if in_range else (1.0, tangent)
        scales = (-1j * scale) ** ones
        rows = np.stack([diagonal[::-1] if flips else diagonal, diagonal, 1 / scales, scales])
        return -scale * tangent, up, flips, rows.astype(np.complex64)

    def diagonal(self) -> Complexes:
        return np.asarray(np.exp(-0.5j * diagonal_energies(self.couplings, self.fields)))
