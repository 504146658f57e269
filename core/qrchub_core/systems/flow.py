"""Orbits of a built-in system."""

import math
from dataclasses import dataclass

import numpy as np

from qrchub_core.arrays import Floats, Ints
from qrchub_core.compiled.lanes import WIDTH, vectors
from qrchub_core.errors import DataError
from qrchub_core.streams import Purpose, stream
from qrchub_core.systems import kernels
from qrchub_core.systems.equations import Equations

_SETTLING_TIME = 30.0
_MAX_SETTLING_STEPS = 1_000_000
_MAX_STEP_ERROR = 1e-3


@dataclass(frozen=True)
class Flow:
    """The fourth-order Runge-Kutta map of some equations, with time step `step`."""

    equations: Equations
    step: float

    def trajectory(self, rows: int, substeps: int, seed: int) -> Floats:
        """(rows, dimension) on the attractor, `substeps` steps apart."""
        out = np.empty((rows, self.dimension))
        state = self.settled(seed)
        kernels.integrate(*self._table(), state, self.step * substeps, substeps, out)
        self._require(bool(np.isfinite(out).all()), "the integration diverges")
        return out

    def settled(self, seed: int, tangents: bool = False) -> Floats:
        """A kernel state of eight independent points, past their transients."""
        size = self.dimension
        noise = stream(Purpose.INITIAL_CONDITION, seed).standard_normal((WIDTH, size))
        state = self._state(np.add(self.equations.centre, noise), tangents=False)
        steps = min(math.ceil(_SETTLING_TIME / self.step), _MAX_SETTLING_STEPS)
        points = self._advanced(state, self.step * steps, steps)
        self._require(bool(np.isfinite(points).all()), "the integration diverges")
        whole = self._advanced(self._state(points, tangents=False), self.step, 1)
        halved = self._advanced(self._state(points, tangents=False), self.step, 2)
        tolerance = _MAX_STEP_ERROR * max(np.abs(points).max(), 1.0)
        self._require(np.abs(whole - halved).max() <= tolerance, "the integration is inaccurate")
        return self._state(points, tangents)

    def jacobians(self, state: Floats, intervals: int, steps: int) -> Floats:
        """Advance a state with tangents. Gives (lanes, intervals, D, D), each over `steps`."""
        out = np.empty((WIDTH, intervals, self.dimension, self.dimension))
        kernels.propagate(*self._table(), state, self.step * steps, steps, out)
        return out

    @property
    def dimension(self) -> int:
        return len(self.equations.variables)

    def _advanced(self, state: Floats, time: float, steps: int) -> Floats:
        kernels.integrate(*self._table(), state, time, steps, np.empty((1, 0)))
        return state[0, :-1].T

    def _state(self, points: Floats, tangents: bool) -> Floats:
        rows, size = 1 + tangents * self.dimension, self.dimension + 1
        state = vectors(rows * size).reshape(rows, size, WIDTH)
        state[:] = 0
        state[0, :-1], state[0, -1] = points.T, 1
        return state

    def _table(self) -> tuple[Ints, Floats]:
        terms = self.equations.terms
        indices = np.array([(term.target, term.first, term.second) for term in terms], np.int64)
        return indices % (self.dimension + 1) * WIDTH, np.array([t.coefficient for t in terms])

    def _require(self, condition: bool, fault: str) -> None:
        if not condition:
            raise DataError(
                f"With a time step of {self.step:g}, {fault}. Lower data.dt, raise data.substeps, "
                "or check data.parameters."
            )
