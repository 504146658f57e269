"""Exact trigonometric interpolation of a costly engine.

If an input is the whole angle of k gates, the probabilities are a trigonometric polynomial of
degree k in it, under any gate noise. So Π (2k + 1) circuits fix them everywhere, with derivatives.
"""

import math
from collections.abc import Callable
from itertools import pairwise

import numpy as np
from cachetools import LRUCache

from qrchub_core.arrays import Floats, Ints
from qrchub_core.backends.engine import Engine
from qrchub_core.circuits.circuit import ONE, FeatureMap
from qrchub_core.memo import Memo
from qrchub_core.planning.sizes import MAX_INTERPOLATION_TABLE, MEMO_BYTES, block_rows


def degrees(feature_map: FeatureMap) -> list[int] | None:
    """Each input's degree, or None if the angles are not whole multiples of the inputs."""
    encoder, found = feature_map.encoder, [0] * feature_map.encoder.inputs
    for term in (term for terms in encoder.columns for term in terms):
        if encoder.inputs_of([term]):
            if term.second != ONE or term.coefficient % 1:
                return None
            found[term.first] += abs(int(term.coefficient))
    return found


def point_count(feature_map: FeatureMap) -> int | None:
    """The circuits that fix the map, or None if there is no such table or it is too large."""
    found = None if feature_map.feedback else degrees(feature_map)
    points = math.prod(2 * degree + 1 for degree in found) if found else 0
    return points if 0 < points <= MAX_INTERPOLATION_TABLE // feature_map.features else None


def pays_off(feature_map: FeatureMap, rows: int) -> bool:
    """Whether it is cheaper than running `rows` circuits for each set of constants."""
    return (point_count(feature_map) or math.inf) <= rows


def grid(feature_map: FeatureMap) -> Floats:
    """(points, inputs): where the map is evaluated."""
    nodes = [_nodes(np.arange(-k, k + 1)) for k in degrees(feature_map) or []]
    return np.stack(np.meshgrid(*nodes, indexing="ij"), axis=-1).reshape(-1, len(nodes))


class Interpolated(Engine):
    def __init__(self, source: Engine, shared: Memo) -> None:
        super().__init__(source.feature_map, source.key)
        self._source, self._shared = source, shared
        self._orders = [np.arange(-k, k + 1) for k in degrees(source.feature_map) or []]
        self._tables: LRUCache[bytes, Floats] = LRUCache(MEMO_BYTES, lambda table: table.nbytes)

    def probabilities(self, inputs: Floats, constants: Floats) -> Floats:
        def waves(rows: slice) -> Floats:
            return _products(self._waves(inputs[rows]))

        return self._expand(waves, (len(inputs),), constants)

    def tangents(self, inputs: Floats, constants: Floats, directions: Floats) -> Floats:
        def slopes(rows: slice) -> Floats:
            waves = self._waves(inputs[rows])
            # The derivative of cas(k u) is k cas(−k u).
            derived = [
                orders * wave[:, ::-1] for orders, wave in zip(self._orders, waves, strict=True)
            ]
            each = [_products([*waves[:i], derived[i], *waves[i + 1 :]]) for i in range(len(waves))]
            return np.stack(each, axis=1)

        return directions @ self._expand(slopes, inputs.shape, constants)

    def _waves(self, inputs: Floats) -> list[Floats]:
        return [_cas(column, orders) for column, orders in zip(inputs.T, self._orders, strict=True)]

    def _expand(
        self, basis: Callable[[slice], Floats], shape: tuple[int, ...], constants: Floats
    ) -> Floats:
        """The basis, (rows, …, points), times the table of each row's constants."""
        out = np.empty((*shape, self.feature_map.features))
        constants = np.broadcast_to(constants, (shape[0], constants.shape[-1]))
        size = block_rows(math.prod(shape[1:]) * math.prod(map(len, self._orders)))
        for first in range(0, shape[0], size):
            rows = slice(first, first + size)
            values, sets, block = basis(rows), constants[rows], out[rows]
            changes = np.flatnonzero((sets[1:] != sets[:-1]).any(axis=1)) + 1
            for start, stop in pairwise([0, *changes, len(sets)]):
                flat = values[start:stop].reshape(-1, values.shape[-1])
                np.matmul(
                    flat, self._table(sets[start]), out=block[start:stop].reshape(len(flat), -1)
                )
        return out

    def _table(self, constants: Floats) -> Floats:
        name = constants.tobytes()
        if name not in self._tables:
            self._tables[name] = self._shared.get(lambda: self._fit(constants), self.key, constants)
        return self._tables[name]

    def _fit(self, constants: Floats) -> Floats:
        """(points, N): a discrete Hartley transform of the probabilities on an even grid."""
        table = self._source.probabilities(grid(self.feature_map), constants)
        table = table.reshape(*map(len, self._orders), -1)
        for axis, orders in enumerate(self._orders):
            transform = _cas(_nodes(orders), orders) / len(orders)
            table = np.moveaxis(np.tensordot(transform, table, (0, axis)), 0, axis)
        return np.ascontiguousarray(table).reshape(-1, self.feature_map.features)


def _nodes(orders: Ints) -> Floats:
    return 2 * np.pi * orders / len(orders)


def _cas(angles: Floats, orders: Ints) -> Floats:
    """cos ku + sin ku: for k from −degree to degree, a real basis."""
    phases = angles[:, None] * orders
    return np.cos(phases) + np.sin(phases)


def _products(waves: list[Floats]) -> Floats:
    """Row by row, the Kronecker product."""
    total = waves[0]
    for wave in waves[1:]:
        total = (total[:, :, None] * wave[:, None]).reshape(len(wave), -1)
    return total
