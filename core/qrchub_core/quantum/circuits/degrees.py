"""The degree of a feature map as a trigonometric polynomial, and the points that determine it."""

import math

from qrchub_core.quantum.circuits.circuit import ONE, FeatureMap, Term

MAX_INTERPOLATION_TABLE = 2**22
_SMALL_TABLE = 2**19
"""A product with a table of this size takes less time than Python needs for one step."""


def degrees(feature_map: FeatureMap) -> list[int] | None:
    """Return each input's degree, or None if the angles are not whole multiples of the inputs."""
    encoder, found = feature_map.encoder, [0] * feature_map.encoder.inputs
    for term in (term for terms in encoder.columns for term in terms):
        if encoder.inputs_of([term]):
            if term.second != ONE or term.coefficient % 1:
                return None
            found[term.first] += abs(int(term.coefficient))
    return found


def angle_groups(feature_map: FeatureMap) -> dict[tuple[Term, ...], list[int]]:
    """Group the columns that depend on the inputs by their terms in the inputs.

    A circuit's channel is a trigonometric polynomial in the sum of each group's terms. Its degree
    is the number of columns.
    """
    encoder, groups = feature_map.encoder, dict[tuple[Term, ...], list[int]]()
    for column in encoder.varying:
        terms = tuple(term for term in encoder.columns[column] if encoder.inputs_of([term]))
        groups.setdefault(terms, []).append(column)
    return groups


def table_floats(feature_map: FeatureMap) -> int:
    """Return the size of the table of a circuit with memory, or 0 if it would not pay."""
    assert feature_map.memory
    points = math.prod(2 * len(columns) + 1 for columns in angle_groups(feature_map).values())
    size, circuit = feature_map.memory.size + 1, feature_map.circuit
    floats = points * size * (size + max(feature_map.features, _outcomes(feature_map)))
    # A step by gates costs about 8 lanes for each gate and Pauli string.
    cheaper = floats <= max(_SMALL_TABLE, 8 * len(circuit.gates) * 4**circuit.qubits)
    return floats * (cheaper and floats <= MAX_INTERPOLATION_TABLE and not feature_map.feedback)


def _outcomes(feature_map: FeatureMap) -> int:
    assert feature_map.memory
    return feature_map.bases << len(feature_map.memory.read)


def is_expanded(feature_map: FeatureMap) -> bool:
    """Whether even the state-vector simulator is slower than a readout of the polynomial."""
    return (point_count(feature_map) or math.inf) <= 2 * feature_map.features


def point_count(feature_map: FeatureMap) -> int | None:
    """Return how many circuits determine the map, or None if it cannot be interpolated in
    memory."""
    found = None if feature_map.feedback else degrees(feature_map)
    points = math.prod(2 * degree + 1 for degree in found) if found else 0
    return points if 0 < points <= MAX_INTERPOLATION_TABLE // feature_map.features else None
