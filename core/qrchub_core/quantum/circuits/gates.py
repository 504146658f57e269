"""The gate table. Qubit k is bit k of an outcome, as in Qiskit."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

GateName = Literal["h", "rx", "ry", "rz", "cx", "rzz", "pairs", "reset", "measure", "record"]


class Gate(NamedTuple):
    name: GateName
    qubits: tuple[int, ...]
    column: int | None = None
    """The column of the angles that a variable gate reads."""


@dataclass(frozen=True)
class GateType:
    qubits: int
    variable: bool
    matrix: Callable[[float], NDArray[Any]]
    """Returns the matrix for an angle. The gate's first qubit is the lowest bit of the index."""


PAULIS = np.array([[[1, 0], [0, 1]], [[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]])
"""I, X, Y and Z."""


def pauli_coefficients(matrix: NDArray[Any]) -> NDArray[np.float64]:
    """Return Tr(P ρ) for every Pauli string P. Digit k of the index, in base 4, is qubit k's."""
    for qubit in reversed(range(len(matrix).bit_length() - 1)):
        split = matrix.reshape(-1, 2, 1 << qubit, 2, 1 << qubit)
        matrix = np.einsum("pba,saibj->spij", PAULIS, split)
    return np.asarray(matrix.real.ravel(), np.float64)


def pauli_matrix(coefficients: NDArray[np.float64]) -> NDArray[Any]:
    """Return the matrix ρ that has these `pauli_coefficients`."""
    blocks: NDArray[Any] = coefficients.reshape(-1, 1, 1)
    while len(blocks) > 1:
        size = blocks.shape[1]
        joined = np.einsum("pab,spij->saibj", PAULIS / 2, blocks.reshape(-1, 4, size, size))
        blocks = joined.reshape(-1, 2 * size, 2 * size)
    return np.asarray(blocks[0])


def _rotation(axis: NDArray[Any]) -> GateType:
    def matrix(angle: float) -> NDArray[Any]:
        return np.asarray(np.cos(angle / 2) * np.eye(len(axis)) - 1j * np.sin(angle / 2) * axis)

    return GateType(len(axis) // 2, True, matrix)


GATES: dict[GateName, GateType] = {
    "h": GateType(1, False, lambda _: np.array([[1, 1], [1, -1]]) / np.sqrt(2)),
    "rx": _rotation(PAULIS[1]),
    "ry": _rotation(PAULIS[2]),
    "rz": _rotation(PAULIS[3]),
    "cx": GateType(2, False, lambda _: np.eye(4)[[0, 3, 2, 1]]),
    "rzz": _rotation(np.kron(PAULIS[3], PAULIS[3])),
}
"""The elementary gates, by their names in Qiskit. `pairs` is a block of them."""

CHANNELS: dict[GateName, NDArray[Any]] = {
    "reset": np.array([[[1, 0], [0, 0]], [[0, 1], [0, 0]]]),
    "measure": np.array([[[1, 0], [0, 0]], [[0, 0], [0, 1]]]),
    "record": GATES["cx"].matrix(0)[None],
}
"""The Kraus operators of the steps that only circuits with memory have. No gate noise follows them.

`measure` averages over the outcomes. `record` keeps the outcome, on a spare qubit in |0⟩.
"""


def expand(gate: Gate, *, ladder: bool) -> list[Gate]:
    """Return the elementary gates of `gate`.

    `pairs` is CX(i, j) for every i < j. Without noise, that equals a descending ladder.
    """
    if gate.name != "pairs":
        return [gate]
    qubits = gate.qubits
    if ladder:
        return [Gate("cx", qubits[i : i + 2]) for i in reversed(range(len(qubits) - 1))]
    return [Gate("cx", pair) for pair in combinations(qubits, 2)]
