"""Exact trigonometric interpolation of an engine.

If an input is the whole angle of k gates, the probabilities are a trigonometric polynomial of
degree k in it, under any gate noise. So Π (2k + 1) circuits determine them and their derivatives.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np

from qrchub_core.arrays import Floats, Ints
from qrchub_core.numerics.centred_basis import centred_coefficients
from qrchub_core.numerics.jit import kernel
from qrchub_core.numerics.lanes import WIDTH, fma, load, splat, store
from qrchub_core.numerics.loop_step import advance, read_known, seed_from_points
from qrchub_core.numerics.memo import Memo
from qrchub_core.numerics.reservoir_map import LoopMap, ReservoirMap, member_slices
from qrchub_core.numerics.sizes import MEMO_BYTES
from qrchub_core.numerics.trigonometric import coefficients, nodes, set_basis
from qrchub_core.numerics.trigonometric_map import TrigonometricMap, fold, iterate
from qrchub_core.quantum.backends.engine import Engine
from qrchub_core.quantum.backends.multinomial import draw
from qrchub_core.quantum.backends.shots import Shots, in_whole_vectors
from qrchub_core.quantum.circuits.circuit import FeatureMap
from qrchub_core.quantum.circuits.degrees import degrees, point_count


def is_worth_interpolating(feature_map: FeatureMap, rows: int) -> bool:
    """Whether interpolation is cheaper than running `rows` circuits for each set of constants."""
    return (point_count(feature_map) or math.inf) <= rows


def grid(feature_map: FeatureMap) -> Floats:
    """Return (points, inputs): where the map is evaluated."""
    return nodes(_widths(feature_map))


def _widths(feature_map: FeatureMap) -> Ints:
    return 2 * np.array(degrees(feature_map) or [], np.int64) + 1


class Interpolated(Engine):
    """Runs `source` only on the grid, and interpolates. The tables are cached in `shared`."""

    def __init__(self, source: Engine, shared: Memo) -> None:
        super().__init__(source.feature_map, source.key)
        self._source, self._shared = source, shared
        self._widths = _widths(source.feature_map)
        self._tables = Memo(MEMO_BYTES)
        self.concurrent, self.scratch_bytes = source.concurrent, source.scratch_bytes

    def probabilities(self, inputs: Floats, constants: Floats) -> Floats:
        parts = [
            member.outputs(inputs[rows], constants)
            for rows, member in self._members(len(inputs), constants)
        ]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def tangents(self, inputs: Floats, constants: Floats, directions: Floats) -> Floats:
        out = np.empty((len(inputs), directions.shape[1], self.features))
        for rows, member in self._members(len(inputs), constants):
            along = directions[rows] if len(directions) > 1 else directions
            out[rows] = member.tangents(inputs[rows], constants, along)
        return out

    def readout_slopes(self, inputs: Floats, constants: Floats, weights: Floats) -> Floats:
        return self._member(constants).readout_slopes(inputs, constants, weights)

    def with_readout(self, constants: Floats, weights: Floats) -> ReservoirMap | None:
        fewer = weights.shape[1] < self.features
        return self._member(constants).with_readout(constants, weights) if fewer else None

    def span(self, constants: Floats) -> Floats | None:
        if 2 * self._widths.prod() > self.features:
            return None
        return np.asarray(np.linalg.qr(self._table(constants).T).Q)

    def closed_loop(self, loop: LoopMap, states: Floats, members: Ints, out: Floats) -> None:
        used, owners = np.unique(members, return_inverse=True)
        folded = [self._folded(loop.constants[m], loop.weights[m]) for m in used]
        own = replace(loop, weights=np.array(folded), bias=loop.bias[used])
        iterate(self._widths, own, states, owners, out)

    def sampled_loop(
        self, loop: LoopMap, states: Floats, members: Ints, out: Floats, shots: Shots
    ) -> None:
        """Like `closed_loop`, but with sampled frequencies in place of probabilities."""
        weights, bias = np.array(loop.weights.mT, order="C"), np.array(loop.bias, order="C")
        runs = member_slices(members, slice(0, len(members)))
        for rows, generator in zip(runs, shots.generators(len(runs)), strict=True):
            owners = np.array(members[rows], np.int64)
            table = self._sampling_table(loop.constants[owners[0]])
            readout = weights, bias, loop.leak, owners, loop.known
            sampling = shots.count, shots.by_state, generator
            _iterate_sampled(self._widths, table, *readout, *sampling, states[rows], out[rows])

    def _members(self, rows: int, constants: Floats) -> Iterator[tuple[slice, TrigonometricMap]]:
        """Yield each run of rows that have the same constants, with its map."""
        sets = np.atleast_2d(constants)
        changes = np.flatnonzero((sets[1:] != sets[:-1]).any(axis=1)) + 1
        for start, stop in pairwise([0, *changes, rows]):
            yield slice(start, stop), self._member(sets[start])

    def _member(self, constants: Floats) -> TrigonometricMap:
        return TrigonometricMap(self._widths, self._table(constants))

    def _folded(self, constants: Floats, weights: Floats) -> Floats:
        """Forecasts run in many short calls, and each would multiply the whole table."""
        return self._tables.get(lambda: fold(self._table(constants), weights), constants, weights)

    def _sampling_table(self, constants: Floats) -> Floats:
        """Return the coefficients of cas ku, which `set_basis` computes for one orbit."""

        def converted() -> Floats:
            values = self.probabilities(grid(self.feature_map), constants)
            return in_whole_vectors(coefficients(values, self._widths))

        return self._tables.get(converted, "sampling", constants.tobytes())

    def _table(self, constants: Floats) -> Floats:
        def shared() -> Floats:
            return self._shared.get(lambda: self._fit(constants), self.key, constants)

        return self._tables.get(shared, constants.tobytes())

    def _fit(self, constants: Floats) -> Floats:
        values = self._source.probabilities(grid(self.feature_map), constants)
        return centred_coefficients(values, self._widths)


@kernel
def _iterate_sampled(
    widths: Ints,
    table: Floats,
    weights: Floats,
    bias: Floats,
    leak: float,
    owners: Ints,
    known: Ints,
    shots: int,
    by_state: bool,
    origin: Floats,
    states: Floats,
    out: Floats,
) -> None:
    """Advance the orbits of one member. Its `table` is (points, N), padded to whole vectors."""
    (points, width), wave = table.shape, np.empty(widths.max())
    basis, rows = np.empty(points), np.empty((len(states), width))
    generator = np.empty(len(origin)) if by_state else origin
    for step in range(out.shape[1]):
        for orbit in range(len(states)):
            read_known(states[orbit], known, out[orbit, step])
            set_basis(widths, states[orbit], -1, wave, basis)
            for at in range(0, width, WIDTH):
                sums = splat(0.0)
                for point in range(points):
                    sums = fma(splat(basis[point]), load(table, point * width + at), sums)
                store(rows, orbit * width + at, sums)
        if by_state:
            seed_from_points(origin, states, generator)
        draw(rows, shots, generator)
        advance(states, leak, weights, bias, owners, rows, out, step)
