"""Fit a reservoir to noisy or partial observations, through an extended Kalman filter.

The model is s[t + 1] = Wᵀp(s[t]) + b + model error, and y[t] = the first C components of s[t] +
noise. Further components are hidden, and the fit may transform them freely. Each iteration updates
the two covariances by their likelihood, takes a damped Gauss-Newton step in the readout, and
updates the ridge by its evidence.

Outside the circuit, observations and states are in units of their range, from 0 to 1.
"""

import math
from collections.abc import Callable, Iterator
from typing import Self

import numpy as np

from qrchub_core.arrays import Floats
from qrchub_core.learning.smoothing import smooth
from qrchub_core.learning.state_space.covariances import Covariances
from qrchub_core.learning.state_space.feature_basis import CircuitSize, FeatureBasis
from qrchub_core.learning.state_space.observations import Observations
from qrchub_core.learning.state_space.sensitivities import normal_equations
from qrchub_core.numerics.kalman_step import (
    MARGIN,
    STUDENT_DEGREES,
    FilterInput,
    FilterRecord,
    FilterSettings,
    run_filter,
)
from qrchub_core.numerics.lapack import lapack
from qrchub_core.numerics.reservoir_map import LoopMap
from qrchub_core.numerics.streams import Purpose, stream

_JITTER = 0.01
_PARAMETER_PENALTY = 2.0
"""The penalty for each effective parameter. It is twice Akaike's, as errors on new data show."""
_CONVERGED_GAIN = 5e-4
"""The fit has converged if its score improves by less than this in three iterations."""
_TRIES = 4
_ROWS_PER_UNKNOWN = 3
_LARGEST_CHANGE = 1e-3


class StateSpaceFit:
    """The fit of one circuit. `improve` iterates it.

    Args:
        observations: What to fit.
        circuit: The reservoir. Its mixing angles are those of the first member.
        states: (rows, D), a first guess at the states, whose first columns are the observed ones.
        seed: The job's seed.
        earlier: A fit to start from, whose states are the first columns of `states`.

    Example:
        fit = StateSpaceFit(observations, CircuitSize(7, 2, 1.0), observations.values, seed=0)
        fit.improve(15)
        denoised = fit.states
    """

    def __init__(
        self,
        observations: Observations,
        circuit: CircuitSize,
        states: Floats,
        seed: int,
        earlier: "StateSpaceFit | None" = None,
    ) -> None:
        self.observations, self.circuit, self.size = observations, circuit, states.shape[1]
        self.freedom = 0.0
        """The effective number of parameters."""
        self._seed, self._damping, self._less_noise = seed, 1e-3, False
        self._posterior = np.empty((0, 0), order="F"), np.empty(0)
        self._history: list[float] = []
        self._draws = stream(Purpose.JITTER, seed, 2).standard_normal(observations.values.shape)
        self._starts = circuit.angles(states[observations.restarts])
        self._restarts = np.full(len(states), -1)
        self._restarts[observations.restarts] = np.arange(len(self._starts))
        inputs, targets = self._first_pairs(states, earlier)
        self.basis = FeatureBasis(circuit, inputs, seed)
        self._readout, self._prior, error = _regression(self.basis, inputs, targets)
        error = 2 * error / circuit.scale**2
        if earlier:
            error[: earlier.size, : earlier.size] += 2 * earlier.covariances.error
        noise = earlier.covariances.noise if earlier else None
        self.covariances: Covariances = Covariances.first(observations, error, noise)
        self._record = self._filter(self._readout)

    @property
    def loop(self) -> LoopMap:
        """The fitted map, in angles."""
        return self.basis.loop(self._readout)

    @property
    def settings(self) -> FilterSettings:
        """The filter's settings, in angles."""
        scale, own = self.circuit.scale, self.covariances
        error, noise = own.error * scale**2, own.total * scale**2
        return FilterSettings.of(error, noise, self.circuit.offset, scale)

    @property
    def ridge(self) -> float:
        """The β that a plain regression with the same errors and prior would have."""
        return self.covariances.mean_error * self.circuit.scale**2 / self._prior

    @property
    def states(self) -> Floats:
        """The smoothed states, (rows, D)."""
        return self._smoothed(self._record)

    @property
    def is_exact(self) -> bool:
        """Whether no model could predict noticeably better."""
        return self.covariances.explains(self._squared_errors())

    @property
    def score(self) -> float:
        """The negative log-likelihood of an observation, with a penalty on the parameters."""
        loss = self._loss(self._record) + _PARAMETER_PENALTY * self.freedom
        loss /= self.observations.scored.sum()
        return float(loss - math.log(self.circuit.scale)) if math.isfinite(loss) else math.inf

    def step(self, states: Floats) -> Floats:
        """Apply the fitted map to states (rows, D)."""
        return self.circuit.states(self.basis.images(self.circuit.angles(states), self._readout))

    def improve(self, iterations: int, after_each: Callable[[], None] = lambda: None) -> Self:
        """Run `iterations` iterations, or fewer if the score converges."""
        history = self._history
        for _ in range(iterations):
            if len(history) > 4 and history[-4] - history[-1] < _CONVERGED_GAIN:
                break
            self._update_covariances()
            self._update_readout()
            history.append(self.score)
            after_each()
        return self

    def reduce_added_noise(self) -> Self:
        """From now on, add only as much noise to clean data as the model's error requires."""
        self._less_noise = True
        if self.covariances.added.any():
            self._history.clear()
        return self

    def perturbed(self, draws: int, size: float) -> Iterator[tuple[LoopMap, Floats]]:
        """Yield maps drawn from the posterior, each with its smoothed states in angles.

        The maps come in pairs on opposite sides of the fit, with deviations scaled by `size`.
        Changes that only transform the hidden variables are unbounded, so all changes are kept
        small.
        """
        curvature, penalty = self._posterior
        factor = _cholesky(curvature, penalty + (_LARGEST_CHANGE * self.circuit.scale) ** -2)
        if factor is None:
            return
        lapack("dtrtri", "L", "N", len(factor), factor)
        for normal in stream(Purpose.POSTERIOR, self._seed).standard_normal((draws, len(factor))):
            for side in (size, -size):
                readout = self._moved(side * (normal @ factor))
                states = self.circuit.angles(self._smoothed(self._filter(readout)))
                yield self.basis.loop(readout), states

    def _first_pairs(
        self, states: Floats, earlier: "StateSpaceFit | None"
    ) -> tuple[Floats, Floats]:
        """Return inputs and targets, in angles.

        Jitter keeps the slopes away from the data small.
        """
        rows = np.flatnonzero(self.observations.counted)
        jitter = stream(Purpose.JITTER, self._seed).standard_normal((len(rows), self.size))
        inputs, targets = states[rows - 1] + _JITTER * jitter, states[rows]
        if earlier:
            targets[:, : earlier.size] = earlier.step(inputs[:, : earlier.size])
        return self.circuit.angles(inputs), self.circuit.angles(targets)

    def _update_covariances(self) -> None:
        smoothed = smooth(self._record, self.observations.counted)
        self.covariances = self.covariances.updated(smoothed, self.circuit.scale)
        if self._less_noise:
            self.covariances = self.covariances.with_less_noise(self._squared_errors())
        self._starts = smoothed.states[self.observations.restarts]
        self._record = self._filter(self._readout)

    def _update_readout(self) -> None:
        """Take a Levenberg-Marquardt step in the features that the ridge does not suppress."""
        record, scored = self._record, self.observations.scored
        resolution = 1e-2 * np.trace(self.settings.model_error) / self.size / len(scored)
        count = int((self.basis.penalty * resolution < self._prior).sum())
        weights = (
            scored
            * (STUDENT_DEGREES + 1)
            / (STUDENT_DEGREES * record.expected + record.innovations**2)
        )
        stride = int(np.clip(scored.sum() // (_ROWS_PER_UNKNOWN * count * self.size), 1, 3))
        features = self.basis.at(record.states, count)
        curvature, descent = normal_equations(record, features, weights, stride)
        if not np.isfinite(descent).all():
            return
        penalty = np.tile(self.basis.penalty[:count], self.size) / self._prior
        descent -= penalty * self._readout[:, :count].ravel()
        usual = curvature.diagonal().reshape(self.size, count)[:, :10].mean(axis=1).repeat(count)
        before = self._objective(record, self._readout)
        for attempt in range(_TRIES):
            if (factor := _cholesky(curvature, penalty + self._damping * usual)) is not None:
                change = descent[:, None].copy(order="F")
                lapack("dpotrs", "L", len(change), 1, factor, change)
                readout = self._moved(change[:, 0])
                if self._objective(trial := self._filter(readout), readout) < before:
                    self._readout, self._record = readout, trial
                    self._damping = max(self._damping / (1 if attempt else 5), 1e-12)
                    break
            self._damping = min(8 * self._damping, 1.0)
        if (root := _cholesky(curvature, penalty + 1e-12 * usual)) is not None:
            lapack("dtrtri", "L", "N", len(root), root)
            self._posterior, variances = (curvature, penalty), np.einsum("ij,ij->j", root, root)
            self.freedom = float(len(root) - (penalty + 1e-12 * usual) @ variances)
            size = penalty @ self._readout[:, :count].ravel() ** 2
            self._prior *= float(np.clip(size / max(self.freedom - self.size, 1), 0.3, 3))

    def _moved(self, change: Floats) -> Floats:
        readout = self._readout.copy()
        readout[:, : len(change) // self.size] += change.reshape(self.size, -1)
        return readout

    def _filter(self, readout: Floats) -> FilterRecord:
        parts, size = self.observations.parts, self.size
        noisy = self.observations.values + np.sqrt(self.covariances.added) * self._draws
        given = FilterInput(self.circuit.angles(noisy), self._restarts, self._starts)
        kernel = self.basis.engine.filter_kernel(self.basis.loop(readout))
        unset = np.empty((parts, size)), np.empty((parts, size, size))
        return run_filter(kernel, given, self.settings, *unset)

    def _squared_errors(self) -> Floats:
        squares, scored = self._record.innovations**2, self.observations.scored
        return np.asarray(np.mean(squares, axis=0, where=scored) / self.circuit.scale**2)

    def _smoothed(self, record: FilterRecord) -> Floats:
        angles = smooth(record, self.observations.counted).states
        return np.clip(self.circuit.states(angles), -MARGIN, 1 + MARGIN)

    def _loss(self, record: FilterRecord) -> float:
        return float(record.losses()[self.observations.counted].sum())

    def _objective(self, record: FilterRecord, readout: Floats) -> float:
        penalty = np.sum(readout**2 @ self.basis.penalty) / (2 * self._prior)
        return self._loss(record) + float(penalty)


def _regression(
    basis: FeatureBasis, inputs: Floats, targets: Floats
) -> tuple[Floats, float, Floats]:
    """Return a readout, its prior variance by maximum evidence, and its residual covariance."""
    features, size = basis.at(inputs), targets.shape[1]
    gram, moments = features.T @ features, features.T @ targets
    variance, prior = 0.1 * float(np.var(targets - inputs)) + 1e-12, 100.0
    for _ in range(6):
        inverse = np.linalg.inv(gram + np.diag(basis.penalty * variance / prior))
        readout = (inverse @ moments).T
        residuals = targets - features @ readout.T
        variance, freedom = float(residuals.var()) + 1e-20, size * np.sum(inverse * gram)
        prior = float(np.sum(readout**2 @ basis.penalty) / freedom) + 1e-12
    return readout, prior, residuals.T @ residuals / len(inputs) + 1e-3 * variance * np.eye(size)


def _cholesky(lower: Floats, diagonal: Floats) -> Floats | None:
    """Return the Cholesky factor of `lower` plus a diagonal, or None if it does not exist."""
    factor = lower.copy(order="F")
    factor[np.diag_indices(len(factor))] += diagonal
    try:
        lapack("dpotrf", "L", len(factor), factor)
    except np.linalg.LinAlgError:
        return None
    return factor
