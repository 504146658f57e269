"""Classical reservoirs, which stand where the circuits do, so that all else is shared."""

from abc import abstractmethod
from collections.abc import Hashable
from itertools import combinations_with_replacement

import numpy as np

from qrchub_core import cores
from qrchub_core.arrays import Floats, Ints
from qrchub_core.backends import classical_kernels as kernels
from qrchub_core.backends.engine import Expansion, LoopMap, drive_by_loop, runs_of
from qrchub_core.planning.sizes import ESN_LINKS

_POWER_STEPS = 400
_PIECE_WORK = 2**21
_NO_ROWS = np.empty((1, 0))


class Classical(Expansion):
    def __init__(self, links: Ints, features: int, feedback: int, *settings: Hashable) -> None:
        super().__init__(features, feedback, *settings)
        self._links = np.array(links, np.uint32, order="C")

    @abstractmethod
    def draw(self, random: np.random.Generator) -> Floats:
        """A member's constants."""

    def probabilities(self, inputs: Floats, constants: Floats) -> Floats:
        out = np.empty((len(inputs), self.features))
        kernels.features(_plain(inputs), _plain(np.atleast_2d(constants)), self._links, out)
        return out

    def tangents(self, inputs: Floats, constants: Floats, directions: Floats) -> Floats:
        out = np.empty((len(inputs), directions.shape[1], self.features))
        sets = _plain(np.atleast_2d(constants))
        kernels.tangents(_plain(inputs), sets, self._links, _plain(directions), out)
        return out

    def drive(self, inputs: Floats, constants: Floats, leak: float, state: Floats) -> Floats:
        def iterate(point: Floats, before: Floats) -> None:
            rest = np.empty((0, self.features)), np.empty(0), _plain(inputs), before
            kernels.iterate(point, _plain(constants), self._links, leak, *rest)

        return drive_by_loop(inputs, state, iterate)

    def closed_loop(self, loop: LoopMap, states: Floats, members: Ints, out: Floats) -> None:
        def run(rows: slice) -> None:
            for own in runs_of(members, rows):
                member, points = members[own.start], _plain(states[own])
                readout = _plain(loop.weights[member].T), _plain(loop.bias[member])
                constants = _plain(loop.constants[member])
                kernels.iterate(
                    points, constants, self._links, loop.leak, *readout, _NO_ROWS, out[own]
                )
                states[own] = points

        work = loop.weights[0].size * max(1, out.shape[1])
        cores.each(run, cores.spans(len(states), max(1, _PIECE_WORK // work)))


def _plain(values: Floats) -> Floats:
    """A copy in the one layout that the kernels are compiled for."""
    return np.array(values, np.float64, order="C")


class EchoStateNetwork(Classical):
    """tanh(b + A u + g W r), for a sparse W of spectral radius 1 (Jaeger, 2001).

    A member's constants are rows of N: b, the columns of A, and the weights of each link.
    """

    def __init__(self, units: int, inputs: int, radius: float) -> None:
        self._inputs, self._radius = inputs, radius
        # A fixed, well-mixed wiring, so that a stored model needs only its weights.
        slopes = np.sqrt([2, 3, 5, 7, 11, 13][:ESN_LINKS])
        self._sources = np.argsort(slopes[:, None] * np.arange(1, units + 1) ** 2 % 1, axis=1)
        super().__init__(self._sources, units, units, units, inputs, radius)

    def draw(self, random: np.random.Generator) -> Floats:
        weights = random.uniform(-1, 1, (1 + self._inputs + ESN_LINKS, self.features))
        links, vector, growth = weights[-ESN_LINKS:], random.standard_normal(self.features), []
        for _ in range(2 * _POWER_STEPS):
            vector = (links * vector[self._sources]).sum(axis=0)
            growth.append(np.linalg.norm(vector))
            vector /= growth[-1]
        links *= self._radius / np.exp(np.log(growth[_POWER_STEPS:]).mean())
        return weights.ravel()


class Polynomial(Classical):
    """All monomials up to a degree: with delays, next-generation RC (Gauthier et al., 2021)."""

    def __init__(self, inputs: int, degree: int) -> None:
        places: dict[tuple[int, ...], int] = {(): 0}
        for order in range(1, degree + 1):
            for monomial in combinations_with_replacement(range(inputs), order):
                places[monomial] = len(places)
        factors = np.array([(places[m[:-1]], m[-1]) for m in places if m])
        super().__init__(factors, len(factors), 0, inputs, degree)

    def draw(self, random: np.random.Generator) -> Floats:
        return np.empty(0)
