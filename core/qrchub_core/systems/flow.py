"""Orbits of a built-in system."""

import math
from dataclasses import dataclass

import numpy as np

from qrchub_core.arrays import Flags, Floats, Ints
from qrchub_core.compiled.lanes import WIDTH, vectors
from qrchub_core.errors import DataError
from qrchub_core.streams import Purpose, stream
from qrchub_core.systems import kernels
from qrchub_core.systems.equations import Equations

MAX_ATTEMPTS = 200
_CHECKED_ROWS = 10_000
_SETTLING_STEPS = 3000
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
        for attempt in range(MAX_ATTEMPTS):
            state = self.settled(seed, attempt)
            for part in np.array_split(out, 1 + rows // _CHECKED_ROWS):
                kernels.integrate(*self._table(), state, self.step * substeps, substeps, part)
                self._require(bool(np.isfinite(part).all()), "the integration diverges")
                if self.escaped(part).any():
                    break
            else:
                return out
        raise self.escape_error()

    def escaped(self, points: Floats) -> Flags:
        return np.asarray(np.einsum("pd,pd->p", points, points) / 2 > self.equations.escape_energy)

    def escape_error(self) -> DataError:
        return DataError(
            f"The flow turned laminar in each of {MAX_ATTEMPTS} runs. Ask for fewer steps, or "
            "raise the Reynolds number."
        )

    def settled(self, seed: int, attempt: int, tangents: bool = False) -> Floats:
        """A kernel state of eight independent points, past their transients."""
        equations = self.equations
        random = stream(Purpose.INITIAL_CONDITION, seed, attempt)
        noise = random.standard_normal((WIDTH, self.dimension)) * equations.spread
        state = self._state(np.add(equations.centre, noise), tangents=False)
        steps = math.ceil(_SETTLING_STEPS * equations.typical_step / self.step)
        steps = min(steps, _MAX_SETTLING_STEPS)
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

    @staticmethod
    def points(state: Floats) -> Floats:
        """(lanes, dimension)."""
        return state[0, :-1].T

    @property
    def dimension(self) -> int:
        return len(self.equations.variables)

    def _advanced(self, state: Floats, time: float, steps: int) -> Floats:
        kernels.integrate(*self._table(), state, time, steps, np.empty((1, 0)))
        return self.points(state)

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
