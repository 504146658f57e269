"""A circuit, and the encoder that fills its angle columns."""

from dataclasses import dataclass

import numpy as np

from qrchub_core.arrays import Floats
from qrchub_core.circuits.gates import Gate, GateName, expand


@dataclass(frozen=True)
class Circuit:
    """Gates applied to |0…0⟩. Each variable gate has an angle column of its own."""

    qubits: int
    gates: tuple[Gate, ...]

    @property
    def columns(self) -> int:
        return sum(gate.column is not None for gate in self.gates)

    def elementary(self, *, ladder: bool) -> list[Gate]:
        return [part for gate in self.gates for part in expand(gate, ladder=ladder)]


@dataclass(frozen=True)
class Encoder:
    """Column c takes the value at `sources[c]` in the row (inputs, constants)."""

    inputs: int
    constants: int
    sources: tuple[int, ...]

    def angles(self, inputs: Floats, constants: Floats) -> Floats:
        """(rows, columns) from inputs (rows, self.inputs) and constants (self.constants,)."""
        repeated = np.broadcast_to(constants, (len(inputs), self.constants))
        return np.hstack([inputs, repeated])[:, self.sources]


@dataclass(frozen=True)
class FeatureMap:
    """A circuit with its encoder: a function from inputs and constants to probabilities."""

    circuit: Circuit
    encoder: Encoder

    @property
    def features(self) -> int:
        return 1 << self.circuit.qubits


class FeatureMapBuilder:
    def __init__(self, qubits: int, inputs: int, constants: int) -> None:
        self._qubits, self._inputs, self._constants = qubits, inputs, constants
        self._gates: list[Gate] = []
        self._sources: list[int] = []

    def fixed(self, name: GateName, *qubits: int) -> None:
        self._gates.append(Gate(name, qubits))

    def pairs(self) -> None:
        self.fixed("pairs", *range(self._qubits))

    def by_input(self, name: GateName, qubit: int, index: int) -> None:
        self._gates.append(Gate(name, (qubit,), len(self._sources)))
        self._sources.append(index)

    def by_constant(self, name: GateName, qubit: int, index: int) -> None:
        self.by_input(name, qubit, self._inputs + index)

    def build(self) -> FeatureMap:
        encoder = Encoder(self._inputs, self._constants, tuple(self._sources))
        return FeatureMap(Circuit(self._qubits, tuple(self._gates)), encoder)
