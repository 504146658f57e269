"""The interface of a dynamical system, and the registry of the built-in ones."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from qrchub_core.arrays import Floats
from qrchub_core.field_errors import InvalidField
from qrchub_core.registry import Registry
from qrchub_core.systems.equations.system import EquationSystem


@dataclass(frozen=True, kw_only=True)
class System(ABC):
    """A flow or a map, with its parameters fixed.

    A subclass defines `rule` and `jvp`. It may override `advance` and `jacobians` with compiled
    loops, which must agree with these.

    Example:
        @dataclass(frozen=True)
        class Logistic(System):
            discrete = True
            def rule(self, x): return 4 * x * (1 - x)
            def jvp(self, x, dx): return (4 - 8 * x)[:, None] * dx
    """

    discrete: ClassVar[bool] = False
    """Whether `rule` gives the next state, and not the time derivative."""
    variables: tuple[str, ...]
    centre: tuple[float, ...]
    """Initial conditions are drawn around this point."""
    spread: tuple[float, ...] | float = 1.0
    typical_step: float = 0.01
    """A time step that resolves the motion, which sets the length of every long run."""
    escape_energy: float = math.inf
    """An orbit whose |x|²/2 exceeds this has left the chaotic set permanently, and is discarded."""

    @property
    def transient(self) -> bool:
        return self.escape_energy < math.inf

    @property
    def step_cost(self) -> int:
        """The cost of a step in compiled multiplications. It sets the length of reference
        orbits."""
        return 2000

    @abstractmethod
    def rule(self, points: Floats) -> Floats:
        """Return (orbits, D): the time derivative at points (orbits, D), or their next values."""

    @abstractmethod
    def jvp(self, points: Floats, directions: Floats) -> Floats:
        """Return (orbits, k, D): the changes of `rule` along directions (orbits, k, D)."""

    def advance(self, points: Floats, dt: float, substeps: int, out: Floats) -> None:
        """Advance `points` in place by `len(out)` samples, and record the first orbit in `out`."""
        for sample in out:
            points[:] = self._steps(points[:, None], dt, substeps)[:, 0]
            sample[:] = points[0, : len(sample)]

    def jacobians(self, points: Floats, dt: float, substeps: int, out: Floats) -> None:
        """Advance `points`, and fill `out`, (orbits, intervals, D, D), with each dt's Jacobian."""
        identity = np.broadcast_to(np.eye(points.shape[1]), out[:, 0].shape)
        for interval in range(out.shape[1]):
            out[:, interval] = self.images(points, identity, dt, substeps).mT

    def images(self, points: Floats, directions: Floats, dt: float, substeps: int) -> Floats:
        """Advance `points` by dt, and return the images of tangent vectors (orbits, k, D)."""
        state = self._steps(np.hstack([points[:, None], directions]), dt, substeps)
        points[:] = state[:, 0]
        return state[:, 1:].copy()

    @np.errstate(all="ignore")
    def _steps(self, state: Floats, dt: float, count: int) -> Floats:
        """Iterations or Runge-Kutta steps of (orbits, 1 + k, D): each point, then its tangents."""

        def rule(x: Floats) -> Floats:
            return np.hstack([self.rule(x[:, 0])[:, None], self.jvp(x[:, 0], x[:, 1:])])

        step = dt / count
        for _ in range(count):
            if self.discrete:
                state = rule(state)
                continue
            k2 = rule(state + step / 2 * (k1 := rule(state)))
            k4 = rule(state + step * (k3 := rule(state + step / 2 * k2)))
            state = state + step / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
        return state


@dataclass(frozen=True)
class BuiltInSystem:
    """How to build a named system, and the default durations of the parts of a job's series."""

    build: Callable[..., System | EquationSystem]
    """Takes the parameters as keywords. It raises ValueError if they are invalid."""
    defaults: Mapping[str, float]
    washout_time: float
    train_time: float
    test_time: float

    @property
    def dt(self) -> float:
        system = self.build(**self.defaults)
        return 1.0 if system.discrete else system.typical_step

    def complete(self, parameters: Mapping[str, float]) -> dict[str, float]:
        """Return the parameters with defaults added. Raises ValueError if they are invalid."""
        for name in parameters.keys() - self.defaults.keys():
            known = ", ".join(self.defaults)
            raise InvalidField(f"parameters.{name}", f"unknown parameter {name!r}; use {known}")
        completed = {**self.defaults, **parameters}
        try:
            self.build(**completed)
        except ValueError as error:
            raise InvalidField("parameters", str(error)) from None
        return completed


SYSTEMS: Registry[BuiltInSystem] = Registry("qrchub_core.systems")
