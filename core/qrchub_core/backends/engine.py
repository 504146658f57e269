"""What every backend offers, and the loops that follow from it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from qrchub_core import cores
from qrchub_core.arrays import Floats, Ints
from qrchub_core.circuits.circuit import FeatureMap
from qrchub_core.planning.sizes import block_rows


@dataclass(frozen=True)
class LoopMap:
    """Several members' maps s ← (1 − ε) s + ε (Wᵀp(s) + b, p(s)).

    The state s is what the circuit reads: the prediction û, then r if the circuit is recurrent.
    """

    leak: float
    constants: Floats
    """(members, constants)."""
    weights: Floats
    """(members, N, D)."""
    bias: Floats
    """(members, D)."""


def runs_of(members: Ints, rows: slice) -> list[slice]:
    """These rows, cut wherever the member changes."""
    changes = rows.start + 1 + np.flatnonzero(np.diff(members[rows]))
    return [slice(*ends) for ends in pairwise([rows.start, *changes.tolist(), rows.stop])]


def drive_by_loop(
    inputs: Floats, state: Floats, iterate: Callable[[Floats, Floats], None]
) -> Floats:
    """`Expansion.drive`, by a closed-loop kernel that has the inputs forced on it.

    `iterate` advances one point, and records it before each step in an array (1, steps, S).
    """
    size, point = inputs.shape[1], np.concatenate([inputs[0], state])[None]
    before = np.empty((1, len(inputs) + 1, point.shape[1]))
    iterate(point, before[:, :-1])
    before[0, -1, size:] = state[:] = point[0, size:]
    return before[0, 1:, size:]


class Expansion(ABC):
    """A map from inputs to N features. Constants are one set for all rows, or a set for each."""

    metered = False
    """Whether each closed-loop step is paid for, so that none may be run just to try a setting."""
    concurrent = True
    """Whether several threads gain by calling it at once, each through `keyed`."""
    piecewise = False
    """Whether a row gets the same bits in any company, so that work may be cut anywhere."""
    scratch_bytes = 0
    """What a call of `probabilities` takes besides its rows."""

    def __init__(self, features: int, feedback: int, *settings: Hashable) -> None:
        self.features = features
        self.feedback = feedback
        """How many of the inputs, at the end, are the reservoir's own state: none or all N."""
        self.key: Hashable = (type(self), *settings)
        """Equal keys give equal answers."""

    @abstractmethod
    def probabilities(self, inputs: Floats, constants: Floats) -> Floats:
        """(rows, N) for inputs (rows, inputs): a circuit's probabilities, or their analogue."""

    @abstractmethod
    def tangents(self, inputs: Floats, constants: Floats, directions: Floats) -> Floats:
        """(rows, k, N): how the probabilities change along directions (rows or 1, k, inputs)."""

    def room(self, rows: int, besides: int = 0) -> int:
        """For `cores`: of a piece of work that takes so many rows, and some bytes besides."""
        blocks = 3 * 8 * self.features * min(rows, block_rows(self.features))
        return blocks + self.scratch_bytes + besides if self.concurrent else cores.IN_TURN

    def fill(self, inputs: Floats, constants: Floats, out: Floats) -> Iterator[slice]:
        """Write the probabilities into a contiguous `out`, giving its rows as they are done."""
        out[:] = self.probabilities(inputs, constants)
        yield slice(None)

    def readout_slopes(self, inputs: Floats, constants: Floats, weights: Floats) -> Floats:
        """(rows, D, inputs): the derivatives of Wᵀp by each input, for one set of constants."""
        directions = np.eye(inputs.shape[1])[None]
        return (self.tangents(inputs, constants, directions) @ weights).transpose(0, 2, 1)

    def expect(self, inputs: Floats, constants: Floats, leak: float) -> None:  # noqa: B027
        """Be told that each member, a row of `constants`, is about to follow `inputs` from r = 0.

        A device measures all of that at once.
        """

    def keyed(self, *key: Floats) -> "Expansion":
        """This engine, with any randomness drawn from a stream that the arrays determine."""
        return self

    @property
    def exact(self) -> "Expansion":
        """This engine without sampling."""
        return self

    def drive(self, inputs: Floats, constants: Floats, leak: float, state: Floats) -> Floats:
        """(rows, N): a recurrent reservoir's r after each input. Updates `state` in place."""
        states = np.empty((len(inputs), len(state)))
        for step, row in enumerate(inputs):
            probabilities = self.probabilities(np.concatenate([row, state])[None], constants)[0]
            states[step] = state[:] = (1 - leak) * state + leak * probabilities
        return states

    @np.errstate(over="ignore", invalid="ignore")
    def closed_loop(self, loop: LoopMap, states: Floats, members: Ints, out: Floats) -> None:
        """Advance `states`, (orbits, S), in place. Orbit i belongs to `members[i]`.

        Fills `out`, (orbits, steps, at most S), with the leading part of each state *before* its
        step.
        """
        constants, weights, bias = (
            loop.constants[members],
            loop.weights[members],
            loop.bias[members],
        )
        size = bias.shape[1]
        for step in range(out.shape[1]):
            out[:, step] = states[:, : out.shape[2]]
            probabilities = self.probabilities(states, constants)
            states *= 1 - loop.leak
            states[:, :size] += loop.leak * ((probabilities[:, None] @ weights)[:, 0] + bias)
            if self.feedback:
                states[:, size:] += loop.leak * probabilities

    def resumable_loop(self, loop: LoopMap, states: Floats, members: Ints, out: Floats) -> None:
        """`closed_loop`, where several calls give the same bits as one for all of their steps."""
        self.closed_loop(loop, states, members, out)


class Engine(Expansion):
    """A feature map on a backend."""

    def __init__(self, feature_map: FeatureMap, *settings: Hashable) -> None:
        super().__init__(feature_map.features, feature_map.feedback, feature_map, *settings)
        self.feature_map = feature_map

    def keyed(self, *key: Floats) -> "Engine":
        return self

    @property
    def exact(self) -> "Engine":
        return self
