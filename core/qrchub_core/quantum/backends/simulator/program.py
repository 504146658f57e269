"""Compile a feature map into the tables that the kernels follow.

CX gates cost nothing at run time. They permute outcomes linearly over GF(2), so the compiler
tracks where each amplitude lies instead of moving it. Every other gate is then a *rotation*: it
rotates each pair of *places* (indices into the state) x and x ^ mask. The parity of x & role says
which of the two is first.
A complex circuit keeps its imaginary parts on one more qubit, which makes RX, RZ and RZZ rotations
of the same kind.

Equal rotations add up where those between them commute, and three are applied in one *pass* over
the state. Only the places that the masks so far reach from place 0 have an amplitude. Each mask
that reaches further becomes the next bit of a place, so early passes cover a short prefix of the
state.

A circuit that runs *solo* has neighbouring amplitudes in the lanes, not separate circuits.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache, reduce
from itertools import combinations
from operator import xor
from typing import NamedTuple

import numpy as np

from qrchub_core.arrays import Floats, Ints
from qrchub_core.numerics.lanes import LANE_BITS, PART, WIDTH
from qrchub_core.quantum.circuits.circuit import FeatureMap, Term

PASS_QUBITS = 3


class Program(NamedTuple):
    """Pass p applies rotations 3p to 3p + 2.

    Masks and places are flat indices into a state, and factors into the values.
    """

    qubits: int
    inputs: int
    constants: int
    feedback: int
    sizes: Ints
    """How many places each pass covers."""
    walks: Ints
    """(passes, 2, 4 + qubits), for eight circuits and for a solo one: the number of groups of
    places in a pass, its three masks, then a basis of the places that the groups start from."""
    signs: Floats
    """(rotations, 2): whether each of the other two masks of its pass reverses a rotation."""
    lane_signs: Floats
    """(rotations, lanes): which way each lane of a solo state turns."""
    slots: Ints
    """For tangents: the copy of the state that each pass reads, and last the final copy."""
    term_starts: Ints
    coefficients: Floats
    factors: Ints
    """(terms, 2). Rotation r's angle sums the terms from term_starts[r] to term_starts[r + 1]."""
    varying: Ints
    """The rotations that depend on an input."""
    places: Ints
    """The position of each outcome's amplitude in the final state."""


@dataclass
class _Rotation:
    mask: int
    role: int
    terms: list[Term] = field(default_factory=list)

    def commutes(self, other: "_Rotation") -> bool:
        return _parity(self.role & other.mask) == _parity(other.role & self.mask)


def _parity(bits: int) -> int:
    return bits.bit_count() & 1


@lru_cache(maxsize=16)
def compile_program(feature_map: FeatureMap) -> Program:
    encoder = feature_map.encoder
    qubits, rotations, frame = _rotations(feature_map)
    rotations, frame = _in_order_of_reach(rotations, frame)
    ordered, sizes, walks, signs = list[_Rotation](), [], [], []
    passes, reached = list(_passes(rotations)), PASS_QUBITS
    for group in passes:
        reached = max([reached, *(rotation.mask.bit_length() for rotation in group)])
        bits = qubits if group is passes[-1] else reached
        starts = _starts(group, range(bits))
        group += [_Rotation(starts.pop(), 0) for _ in range(PASS_QUBITS - len(group))]
        masks = [rotation.mask for rotation in group]
        ordered += group
        sizes.append(1 << bits)
        solo = _walk(masks, _solo_starts(group, starts, bits), 1, qubits)
        walks.append([_walk(masks, starts, WIDTH, qubits), solo])
        signs += [_signs(group[stage:] + group[:stage]) for stage in range(PASS_QUBITS)]
    varies = np.array([bool(encoder.inputs_of(rotation.terms)) for rotation in ordered])
    kept = varies.reshape(-1, PASS_QUBITS).max(axis=1)
    places = np.zeros(1, np.int64)
    for mask in frame:
        places = np.concatenate([places, places ^ mask * WIDTH])
    terms = [term for rotation in ordered for term in rotation.terms]
    factors = np.array([term[1:] for term in terms], np.int64).reshape(-1, 2)
    roles = np.array([rotation.role for rotation in ordered], np.int64)
    odd_lanes = np.bitwise_count(roles[:, None] & np.arange(WIDTH)) & 1
    return Program(
        qubits=qubits,
        inputs=encoder.inputs,
        constants=encoder.constants,
        feedback=feature_map.feedback,
        sizes=np.array(sizes, np.int64),
        walks=np.array(walks, np.int64),
        signs=np.array(signs),
        lane_signs=1.0 - 2 * odd_lanes,
        slots=np.cumsum([0, *kept], dtype=np.int64),
        term_starts=np.cumsum([0] + [len(r.terms) for r in ordered], dtype=np.int64),
        coefficients=np.array([term.coefficient for term in terms], np.float64),
        factors=factors % (encoder.inputs + encoder.constants + 1) * WIDTH,
        varying=np.flatnonzero(varies),
        places=places,
    )


def _rotations(feature_map: FeatureMap) -> tuple[int, list[_Rotation], list[int]]:
    """Return the qubits needed, the rotations in order, and each qubit's mask at the end."""
    phase = feature_map.circuit.qubits
    masks = [1 << qubit for qubit in range(max(phase + 1, PASS_QUBITS))]
    roles, touched = list(masks), set[int]()
    rotations: list[_Rotation] = []
    for gate in feature_map.circuit.elementary(ladder=True):
        first, last = gate.qubits[0], gate.qubits[-1]
        angle = [] if gate.column is None else list(feature_map.encoder.columns[gate.column])
        backwards = [term._replace(coefficient=-term.coefficient) for term in angle]
        by_z = reduce(xor, (roles[qubit] for qubit in gate.qubits), roles[phase])
        match gate.name:
            case "cx":
                masks[first] ^= masks[last]
                roles[last] ^= roles[first]
            case "ry":
                _append(rotations, _Rotation(masks[first], roles[first], angle))
            case "rx":
                _append(rotations, _Rotation(masks[first] ^ masks[phase], roles[phase], backwards))
            case "rz" | "rzz":
                _append(rotations, _Rotation(masks[phase], by_z, backwards))
            case "h":  # RY(π/2) Z, where Z does nothing to |0⟩
                if first in touched:
                    _append(rotations, _Rotation(masks[phase], by_z, [Term(math.pi)]))
                _append(rotations, _Rotation(masks[first], roles[first], [Term(math.pi / 2)]))
        touched.update(gate.qubits)
    is_complex = any(rotation.mask & masks[phase] for rotation in rotations)
    # Idle qubits pad a tiny circuit up to one whole pass.
    qubits = max(phase + is_complex, PASS_QUBITS)
    return qubits, rotations, masks[:qubits]


def _append(rotations: list[_Rotation], new: _Rotation) -> None:
    for earlier in reversed(rotations):
        if (earlier.mask, earlier.role) == (new.mask, new.role):
            earlier.terms += new.terms
            return
        if not earlier.commutes(new):
            break
    rotations.append(new)


def _in_order_of_reach(
    rotations: list[_Rotation], frame: list[int]
) -> tuple[list[_Rotation], list[int]]:
    """Renumber the places, so that bit k stands for the k-th mask that is independent."""
    basis: list[int] = []
    known: dict[int, tuple[int, int]] = {}  # By highest bit: a place, before and after.

    def renumbered(mask: int) -> int:
        rest, place = mask, 0
        while rest:
            if rest.bit_length() not in known:
                known[rest.bit_length()] = rest, place ^ 1 << len(basis)
                basis.append(mask)
            before, after = known[rest.bit_length()]
            rest, place = rest ^ before, place ^ after
        return place

    masks = [renumbered(rotation.mask) for rotation in rotations]
    frame = [renumbered(mask) for mask in frame]
    roles = np.array([rotation.role for rotation in rotations], np.int64)
    roles = (np.bitwise_count(roles[:, None] & basis) & 1) @ (1 << np.arange(len(basis)))
    terms = (rotation.terms for rotation in rotations)
    return list(map(_Rotation, masks, roles.tolist(), terms)), frame


def _passes(rotations: list[_Rotation]) -> Iterator[list[_Rotation]]:
    group: list[_Rotation] = []
    for rotation in rotations:
        if len(group) == PASS_QUBITS or not _fit_together([*group, rotation]):
            yield group
            group = []
        group.append(rotation)
    yield group


def _fit_together(group: list[_Rotation]) -> bool:
    """Whether the roles distinguish all places that the masks reach from one place."""
    masks = [rotation.mask for rotation in group]
    steps = (reduce(xor, some) for n in range(len(masks)) for some in combinations(masks, n + 1))
    return all(any(_parity(step & rotation.role) for rotation in group) for step in steps)


def _starts(group: list[_Rotation], bits: range) -> list[int]:
    """Return a basis of the places that come first in every role, nearly in order."""
    basis = [1 << bit for bit in bits]
    for rotation in group:
        pivot = next(place for place in basis if _parity(place & rotation.role))
        basis.remove(pivot)
        basis = [place ^ pivot if _parity(place & rotation.role) else place for place in basis]
    return basis


def _solo_starts(group: list[_Rotation], starts: list[int], bits: int) -> list[int]:
    """Leave out the starts whose places are already in other lanes.

    If the masks lead from a vector back to itself, its group holds it twice, with equal results.
    """
    if not any(rotation.mask % WIDTH for rotation in group):
        # No mask leads to another lane, so the starts need not either.
        starts = _starts([each for each in group if each.role], range(LANE_BITS, bits))
    known: dict[int, int] = {}

    def is_new(place: int) -> bool:
        vector = place // PART
        while vector.bit_length() in known:
            vector ^= known[vector.bit_length()]
        if vector:
            known[vector.bit_length()] = vector
        return vector > 0

    for rotation in group:
        is_new(rotation.mask)
    return list(filter(is_new, starts))


def _walk(masks: list[int], starts: list[int], stride: int, qubits: int) -> list[int]:
    places = [stride * place for place in masks + starts]
    return [1 << len(starts), *places] + [0] * (qubits - len(starts))


def _signs(group: list[_Rotation]) -> list[float]:
    return [(-1.0) ** _parity(group[0].role & other.mask) for other in group[1:]]
