"""Classical reservoirs, which stand where the circuits do, so that all else is shared."""

from itertools import combinations_with_replacement

import numpy as np

from qrchub_core.arrays import Floats, Ints
from qrchub_core.backends.engine import Expansion
from qrchub_core.compiled.jit import kernel
from qrchub_core.planning.sizes import ESN_LINKS

_POWER_STEPS = 400


@kernel
def _weighted_sums(values: Floats, constants: Floats, sources: Ints, out: Floats) -> None:
    """Fill `out`, (rows, k, N), from values (rows, k, D + N), leaving the bias out."""
    units = out.shape[2]
    inputs = values.shape[2] - units
    for row in range(len(out)):
        weights = constants[min(row, len(constants) - 1)].reshape(-1, units)
        for k in range(out.shape[1]):
            total, value = out[row, k], values[row, k]
            total[:] = 0
            for index in range(inputs):
                for unit in range(units):
                    total[unit] += weights[1 + index, unit] * value[index]
            for link in range(len(sources)):
                for unit in range(units):
                    source = value[inputs + sources[link, unit]]
                    total[unit] += weights[1 + inputs + link, unit] * source


class EchoStateNetwork(Expansion):
    """tanh(b + A u + g W r), for a sparse W of spectral radius 1 (Jaeger, 2001).

    A member's constants are rows of N: b, the columns of A, and the weights of each link.
    """

    def __init__(self, units: int, inputs: int, radius: float) -> None:
        super().__init__(units, units, units, inputs, radius)
        self._inputs, self._radius = inputs, radius
        # A fixed, well-mixed wiring, so that a stored model needs only its weights.
        slopes = np.sqrt([2, 3, 5, 7, 11, 13][:ESN_LINKS])
        self._sources = np.argsort(slopes[:, None] * np.arange(1, units + 1) ** 2 % 1, axis=1)

    def draw(self, random: np.random.Generator) -> Floats:
        weights = random.uniform(-1, 1, (1 + self._inputs + ESN_LINKS, self.features))
        links, vector, growth = weights[-ESN_LINKS:], random.standard_normal(self.features), []
        for _ in range(2 * _POWER_STEPS):
            vector = (links * vector[self._sources]).sum(axis=0)
            growth.append(np.linalg.norm(vector))
            vector /= growth[-1]
        links *= self._radius / np.exp(np.log(growth[_POWER_STEPS:]).mean())
        return weights.ravel()

    def probabilities(self, inputs: Floats, constants: Floats) -> Floats:
        sums = self._sums(inputs[:, None], constants)[:, 0]
        sums += constants[..., : self.features]
        return np.tanh(sums, out=sums)

    def tangents(self, inputs: Floats, constants: Floats, directions: Floats) -> Floats:
        each = np.broadcast_to(directions, (len(inputs), *directions.shape[1:]))
        slopes = 1 - self.probabilities(inputs, constants)[:, None] ** 2
        return slopes * self._sums(each.copy(), constants)

    def _sums(self, values: Floats, constants: Floats) -> Floats:
        out = np.empty((*values.shape[:2], self.features))
        sets = np.ascontiguousarray(np.atleast_2d(constants))
        _weighted_sums(np.ascontiguousarray(values), sets, self._sources, out)
        return out


@kernel
def _monomials(values: Floats, changes: Floats, factors: Ints, out: Floats) -> None:
    """Fill `out`, (rows, 1 + k, 1 + N), with 1 and the monomials, then with their changes."""
    for row in range(len(out)):
        out[row, :, 0] = 0
        out[row, 0, 0] = 1
        for index in range(len(factors)):
            lower, last = factors[index, 0], factors[index, 1]
            out[row, 0, index + 1] = out[row, 0, lower] * values[row, last]
            for k in range(changes.shape[1]):
                moved = out[row, 0, lower] * changes[min(row, len(changes) - 1), k, last]
                out[row, k + 1, index + 1] = out[row, k + 1, lower] * values[row, last] + moved


class Polynomial(Expansion):
    """All monomials up to a degree: with delays, next-generation RC (Gauthier et al., 2021)."""

    def __init__(self, inputs: int, degree: int) -> None:
        places: dict[tuple[int, ...], int] = {(): 0}
        for order in range(1, degree + 1):
            for monomial in combinations_with_replacement(range(inputs), order):
                places[monomial] = len(places)
        super().__init__(len(places) - 1, 0, inputs, degree)
        self._factors = np.array([(places[m[:-1]], m[-1]) for m in places if m], np.int64)

    def draw(self, random: np.random.Generator) -> Floats:
        return np.empty(0)

    def probabilities(self, inputs: Floats, constants: Floats) -> Floats:
        return self._expand(inputs, np.empty((1, 0, 0)))[:, 0]

    def tangents(self, inputs: Floats, constants: Floats, directions: Floats) -> Floats:
        return self._expand(inputs, np.ascontiguousarray(directions))[:, 1:]

    def _expand(self, inputs: Floats, directions: Floats) -> Floats:
        out = np.empty((len(inputs), 1 + directions.shape[1], 1 + self.features))
        # About the middle of the usual range, the powers differ most from each other.
        _monomials(np.subtract(inputs, 0.5, order="C"), directions, self._factors, out)
        return out[..., 1:]
