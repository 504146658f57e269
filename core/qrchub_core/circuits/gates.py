"""The gate table. Qubit k is bit k of an outcome, as in Qiskit."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations
from typing import Literal, NamedTuple

import numpy as np

from qrchub_core.arrays import Floats

GateName = Literal["h", "ry", "cx", "pairs"]


class Gate(NamedTuple):
    name: GateName
    qubits: tuple[int, ...]
    column: int | None = None
    """Where a variable gate finds its angle."""


@dataclass(frozen=True)
class GateType:
    qubits: int
    variable: bool
    matrix: Callable[[float], Floats]
    """From the angle. The gate's first qubit is the lowest bit of the index."""


def _ry(angle: float) -> Floats:
    cos, sin = np.cos(angle / 2), np.sin(angle / 2)
    return np.array([[cos, -sin], [sin, cos]])


GATES: dict[GateName, GateType] = {
    "h": GateType(1, False, lambda _: np.array([[1, 1], [1, -1]]) / np.sqrt(2)),
    "ry": GateType(1, True, _ry),
    "cx": GateType(2, False, lambda _: np.eye(4)[[0, 3, 2, 1]]),
}
"""The elementary gates, by their OpenQASM names. `pairs` is a block of them."""


def expand(gate: Gate, *, ladder: bool) -> list[Gate]:
    """The elementary gates of `gate`.

    `pairs` is CX(i, j) for every i < j. Without noise, that equals a descending ladder.
    """
    if gate.name != "pairs":
        return [gate]
    qubits = gate.qubits
    if ladder:
        return [Gate("cx", qubits[i : i + 2]) for i in reversed(range(len(qubits) - 1))]
    return [Gate("cx", pair) for pair in combinations(qubits, 2)]
