"""Compile a feature map into the tables that the kernels follow.

CX gates cost nothing at run time. They permute outcomes linearly over GF(2), so the compiler
tracks where each amplitude lies instead of moving it: outcome i is stored at the XOR of
`frame[k]` over its set bits k. Between entanglers, the rotations on one qubit add up to one
*rotation*; those of all qubits form a *layer*, applied three qubits to a *pass* over the state.
The first layer acts on |0…0⟩ and is built directly as a product state.
"""

import math
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from qrchub_core.arrays import Floats, Ints
from qrchub_core.circuits.circuit import FeatureMap
from qrchub_core.compiled.lanes import WIDTH

PASS_QUBITS = 3


class Program(NamedTuple):
    """Pass p applies rotations 3p, 3p + 1 and 3p + 2. Places are flat indices into a state."""

    qubits: int
    inputs: int
    layer_starts: Ints
    """The first pass of each layer, and the total."""
    walks: Ints
    """(passes, qubits): the frame of a pass's three qubits, then a basis of the others' span."""
    offsets: Floats
    """The fixed part of each rotation's angle."""
    source_starts: Ints
    sources: Ints
    """Rotation r adds the values at sources[source_starts[r] : source_starts[r + 1]]."""
    varying: Ints
    """The rotations that depend on an input."""
    places: Ints
    """Where each outcome's amplitude ends up."""


@dataclass
class _Rotation:
    offset: float = 0.0
    sources: list[int] = field(default_factory=list)


@dataclass
class _Layer:
    frame: list[int]
    rotations: dict[int, _Rotation] = field(default_factory=dict)


@lru_cache(maxsize=16)
def compile_program(feature_map: FeatureMap) -> Program:
    # Idle qubits pad a tiny circuit up to one whole pass.
    qubits = max(feature_map.circuit.qubits, PASS_QUBITS)
    layers, frame = _layers(feature_map, qubits)
    layer_starts, walks, rotations = [0], [], []
    for layer in layers:
        active = list(range(qubits)) if layer is layers[0] else sorted(layer.rotations)
        for first in range(0, len(active), PASS_QUBITS):
            group = active[first : first + PASS_QUBITS]
            order = group + [qubit for qubit in range(qubits) if qubit not in group]
            masks = [layer.frame[qubit] for qubit in order]
            walks.append(masks[:PASS_QUBITS] + _echelon(masks[PASS_QUBITS:]))
            rotations += [layer.rotations.get(qubit, _Rotation()) for qubit in group]
            rotations += [_Rotation()] * (PASS_QUBITS - len(group))
        layer_starts.append(len(walks))
    places = np.zeros(1, np.int64)
    for mask in frame:
        places = np.concatenate([places, places ^ mask])
    inputs = feature_map.encoder.inputs
    varying = [i for i, r in enumerate(rotations) if any(source < inputs for source in r.sources)]
    return Program(
        qubits=qubits,
        inputs=inputs,
        layer_starts=np.array(layer_starts, np.int64),
        walks=np.array(walks, np.int64),
        offsets=np.array([rotation.offset for rotation in rotations]),
        source_starts=np.cumsum([0] + [len(r.sources) for r in rotations], dtype=np.int64),
        sources=np.array([source for r in rotations for source in r.sources], np.int64),
        varying=np.array(varying, np.int64),
        places=places,
    )


def _layers(feature_map: FeatureMap, qubits: int) -> tuple[list[_Layer], list[int]]:
    """The layers of rotations, and the frame at the end."""
    frame = [WIDTH << qubit for qubit in range(qubits)]
    layers = [_Layer(list(frame))]
    entangled = False
    for gate in feature_map.circuit.elementary(ladder=True):
        if gate.name == "cx":
            control, target = gate.qubits
            frame[control] ^= frame[target]
            entangled = True
            continue
        if entangled:
            layers.append(_Layer(list(frame)))
            entangled = False
        rotations, qubit = layers[-1].rotations, gate.qubits[0]
        if gate.column is not None:
            source = feature_map.encoder.sources[gate.column]
            rotations.setdefault(qubit, _Rotation()).sources.append(source)
        elif len(layers) == 1 and qubit not in rotations:
            rotations[qubit] = _Rotation(offset=math.pi / 2)  # H|0⟩ = RY(π/2)|0⟩
        else:
            raise ValueError("the simulator takes H only as a qubit's first gate")
    return layers, frame


def _echelon(masks: list[int]) -> list[int]:
    """A basis of the same span, chosen so that walking it visits memory nearly in order."""
    basis: list[int] = []
    for mask in masks:
        for vector in basis:
            mask = min(mask, mask ^ vector)
        basis = [min(vector, vector ^ mask) for vector in basis] + [mask]
    return sorted(basis)
