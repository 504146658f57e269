"""The interface of a running reservoir, with default loops that repeat its single step."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from qrchub_core.arrays import Floats, Ints
from qrchub_core.numerics import cores
from qrchub_core.numerics.sizes import block_rows


@dataclass(frozen=True)
class LoopMap:
    """The closed-loop maps s ← (1 − ε) s + ε (Wᵀp(s) + b, p(s)) of several members.

    The point s is what the reservoir reads: the prediction û, then the reservoir's state, if any.
    """

    leak: float
    constants: Floats
    """(members, constants)."""
    weights: Floats
    """(members, N, D)."""
    bias: Floats
    """(members, D)."""
    known: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    """The inputs that are given and not predicted. A loop reads their values from its `out`."""


def member_slices(members: Ints, rows: slice) -> list[slice]:
    """Split `rows` into slices that each belong to one member."""
    changes = rows.start + 1 + np.flatnonzero(np.diff(members[rows]))
    return [slice(*ends) for ends in pairwise([rows.start, *changes.tolist(), rows.stop])]


def drive_by_loop(
    inputs: Floats, state: Floats, iterate: Callable[[Floats, Floats], None]
) -> Floats:
    """Implement `ReservoirMap.drive` with a closed-loop kernel whose inputs are prescribed.

    `iterate` advances one point, and records it before each step in an array (1, steps, S).
    """
    size, point = inputs.shape[1], np.concatenate([inputs[0], state])[None]
    before = np.empty((1, len(inputs) + 1, point.shape[1]))
    iterate(point, before[:, :-1])
    before[0, -1, size:] = state[:] = point[0, size:]
    return before[0, 1:, size:]


class ReservoirMap(ABC):
    """One step of a reservoir, for many rows at once.

    The reservoir's *state* holds the N leaky features r, then any `memory` of the map's own, such
    as a density matrix. A step reads the last `state_size` components of it: the memory, and r too
    if the map is `recurrent`. A row is a *point*: the D inputs, then these components.

    A family defines `outputs` and `tangents`. It may override `drive`, `points` and `closed_loop`
    with fused loops. `constants` are a member's random parameters: one set for all
    rows, or a set for each.

    Args:
        features: N.
        state_size: The size of the memory, plus N if the map is recurrent.
        settings: Everything else that the outputs depend on.
        memory: The size of the memory.
    """

    uses_qpu_time = False
    """Whether each closed-loop step costs QPU time. If so, run none to compare settings."""
    concurrent = True
    """Whether calls from several threads run in parallel. Each thread must use `keyed`."""

    batch_invariant = False
    """Whether results do not depend on batching, so that the rows may be split anywhere."""
    scratch_bytes = 0
    """The memory that a call of `outputs` needs besides its rows."""

    def __init__(
        self, features: int, state_size: int, *settings: Hashable, memory: int = 0
    ) -> None:
        self.features, self.state_size, self.memory = features, state_size, memory
        self.recurrent = state_size > memory
        self.key: Hashable = (type(self), *settings)
        """Maps with equal keys give equal outputs."""

    @abstractmethod
    def outputs(self, points: Floats, constants: Floats) -> Floats:
        """Compute the features, followed by the next memory.

        Args:
            points: (rows, D + state_size).
            constants: (constants) or (rows, constants).

        Returns:
            (rows, N + memory).
        """

    @abstractmethod
    def tangents(self, points: Floats, constants: Floats, directions: Floats) -> Floats:
        """Compute the directional derivatives of `outputs`.

        Args:
            points: (rows, D + state_size).
            constants: (constants) or (rows, constants).
            directions: (rows or 1, k, D + state_size).

        Returns:
            (rows, k, N + memory).
        """

    def initial_state(self) -> Floats:
        """Return (N + memory): the state before the first input."""
        return np.zeros(self.features + self.memory)

    def random_states(self, random: "np.random.Generator", count: int) -> Floats:
        """Return (count, N + memory): valid states, to test whether the reservoir forgets them."""
        return random.dirichlet(np.ones(self.features + self.memory), count)

    def leak_rates(self, leak: float) -> Floats:
        """Return (N + memory): the share of each component that a step replaces."""
        return np.pad(np.full(self.features, leak), (0, self.memory), constant_values=1)

    def updated(self, states: Floats, outputs: Floats, leak: float) -> Floats:
        """Return (1 − ε) r + ε p and the next memory. The update is linear, so it suits tangents
        too."""
        rates = self.leak_rates(leak) if self.memory else leak
        following = np.multiply(outputs, rates, order="C")
        following += (1 - rates) * states
        return following

    def fed_back(self, states: Floats) -> Floats:
        """Return a view of the part of states (…, N + memory) that the next step reads."""
        return states[..., states.shape[-1] - self.state_size :]

    def task_bytes(self, rows: int, besides: int = 0) -> int:
        """Return the `task_bytes` for `cores` of a task with `rows` rows and `besides` more
        bytes."""
        blocks = 3 * 8 * self.features * min(rows, block_rows(self.features))
        return blocks + self.scratch_bytes + besides if self.concurrent else cores.SERIAL

    def fill(self, inputs: Floats, constants: Floats, out: Floats) -> Iterator[slice]:
        """Write the outputs into a contiguous `out`, and yield each slice of rows when it is
        done."""
        out[:] = self.outputs(inputs, constants)
        yield slice(None)

    def readout_slopes(self, inputs: Floats, constants: Floats, weights: Floats) -> Floats:
        """Return (rows, D, inputs): the derivatives of Wᵀp by each input, for one set of
        constants."""
        directions = np.eye(inputs.shape[1])[None]
        return (self.tangents(inputs, constants, directions) @ weights).transpose(0, 2, 1)

    def with_readout(self, constants: Floats, weights: Floats) -> "ReservoirMap | None":
        """Return a map of one member whose features are Wᵀp, if it is faster than this one."""
        return None

    def span(self, constants: Floats) -> Floats | None:
        """Return (N, M): orthonormal directions that hold all of a member's features.

        It is None unless M is far below N. `with_readout` must give a map for these directions.
        """
        return None

    def prefetch(self, inputs: Floats, constants: Floats, leak: float) -> None:  # noqa: B027
        """Announce that each member (a row of `constants`) will be driven by `inputs` from r = 0.

        A device can then measure all of these circuits in one batch.
        """

    def keyed(self, *key: Floats) -> "ReservoirMap":
        """Return this map with a random stream that depends only on the arrays in `key`."""
        return self

    @property
    def exact(self) -> "ReservoirMap":
        """This map without shot noise."""
        return self

    @property
    def simulates_shots(self) -> bool:
        return self.exact is not self

    def drive(self, inputs: Floats, constants: Floats, leak: float, state: Floats) -> Floats:
        """Drive a map that has a state with a series, in open loop.

        Args:
            inputs: (rows, D).
            constants: The constants of one member.
            leak: The leak rate ε.
            state: (N + memory), which is updated in place.

        Returns:
            (rows, N): the features r after each input.
        """
        features = np.empty((len(inputs), self.features))
        for step, row in enumerate(inputs):
            point = np.concatenate([row, self.fed_back(state)])[None]
            state[:] = self.updated(state, self.outputs(point, constants)[0], leak)
            features[step] = state[: self.features]
        return features

    def points(self, inputs: Floats, constants: Floats, leak: float, state: Floats) -> Floats:
        """Like `drive`, but return the point that each step reads, (rows, D + state_size).

        Only the part of `state` that is fed back is sure to be updated.
        """
        size = inputs.shape[1]
        points = np.empty((len(inputs), size + self.state_size))
        points[:, :size] = inputs
        for rows in cores.spans(len(inputs), 1 if self.memory else len(inputs)):
            points[rows.start, size:] = self.fed_back(state)
            after = self.drive(inputs[rows], constants, leak, state)
            if not self.memory:
                points[1:, size:] = after[:-1]
        return points

    @np.errstate(over="ignore", invalid="ignore")
    def closed_loop(self, loop: LoopMap, points: Floats, members: Ints, out: Floats) -> None:
        """Advance several orbits in closed loop.

        Args:
            loop: The readouts and constants of the members.
            points: (orbits, S) with S = D + state_size, which is updated in place.
            members: (orbits): the member that each orbit belongs to.
            out: (orbits, steps, at most S). It gets the leading part of each point *before* its
                step. On entry it holds the values of the `known` inputs for each step.
        """
        constants, weights = loop.constants[members], loop.weights[members]
        bias, leak = loop.bias[members], loop.leak
        inputs, states = np.hsplit(points, [bias.shape[1]])
        for step in range(out.shape[1]):
            points[:, loop.known] = out[:, step, loop.known]
            out[:, step] = points[:, : out.shape[2]]
            outputs = self.outputs(points, constants)
            inputs *= 1 - leak
            inputs += leak * ((outputs[:, None, : self.features] @ weights)[:, 0] + bias)
            if self.recurrent:
                outputs = self.updated(states, outputs, leak)
            states[:] = self.fed_back(outputs)

    def resumable_loop(self, loop: LoopMap, states: Floats, members: Ints, out: Floats) -> None:
        """Like `closed_loop`, but results do not depend on how the steps are split between
        calls."""
        if not self.simulates_shots:
            self.closed_loop(loop, states, members, out)
            return
        # Only the states pass from call to call, so each step's shots must be seeded by them.
        for step in range(out.shape[1]):
            self.keyed(states).closed_loop(loop, states, members, out[:, step : step + 1])
