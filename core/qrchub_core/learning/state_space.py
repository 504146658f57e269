"""Fit a reservoir to noisy or partial observations, through an extended Kalman filter.

The model is s[t + 1] = Wᵀp(s[t]) + b + model error, and y[t] = the first C components of s[t] +
noise. Further components are hidden, and the fit is free to reshape them. Each iteration updates
the two covariances by their likelihood, takes a damped Gauss-Newton step in the readout, and
updates the ridge by its evidence.

Outside the circuit, observations and states are in units of their range, from 0 to 1.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from qrchub_core import cores
from qrchub_core.arrays import Floats
from qrchub_core.backends.engine import LoopMap
from qrchub_core.backends.kalman_step import (
    MARGIN,
    TAILS,
    FilterInput,
    FilterRecord,
    FilterSettings,
)
from qrchub_core.backends.simulator.engine import Simulator
from qrchub_core.circuits.reservoirs import reservoir_circuit
from qrchub_core.compiled.lapack import lapack, svd
from qrchub_core.learning.observations import Observations
from qrchub_core.learning.sensitivities import normal_equations
from qrchub_core.learning.smoothing import Smoothed, smooth
from qrchub_core.planning.sizes import MAX_FILTER_UNKNOWNS
from qrchub_core.reservoirs.driving import mixing_angles
from qrchub_core.specs.reservoir import Reservoir
from qrchub_core.streams import Purpose, stream

_JITTER = 0.01
_BASIS_ROWS = 2000
_USUAL_NOISE = 3e-3
_SEARCH_NOISE = 8e-3
_ASSUMED_SHARE = 0.7
_NEGLIGIBLE = 0.02
_EXACT = 1.4
_LEAST_NOISE = 1e-7
_NOISE_OVER_ERROR = 10.0
_LARGEST_CHANGE = 1e-3
_BLOCK_ROWS = 256
_FREEDOM_PENALTY = 2.0
"""For each effective parameter. New data costs that much, twice what Akaike's rule says."""
_SETTLED = 5e-4
_TRIES = 4
_ROWS_PER_UNKNOWN = 3


@dataclass(frozen=True)
class Circuit:
    """The size of a recurrence-free circuit, and the radians that a state's range spans."""

    qubits: int
    uploads: int
    scale: float
    features: int = MAX_FILTER_UNKNOWNS
    """The most principal components of its outcomes that the readout uses."""

    @property
    def reservoir(self) -> Reservoir:
        return Reservoir(qubits=self.qubits, uploads=self.uploads)

    def angles(self, states: Floats) -> Floats:
        return self.reservoir.offset_at(self.scale) + self.scale * states

    def states(self, angles: Floats) -> Floats:
        return (angles - self.reservoir.offset_at(self.scale)) / self.scale

    def engine(self, size: int) -> Simulator:
        return Simulator(reservoir_circuit(self.qubits, size, self.uploads))


class StateSpaceFit:
    """One circuit's fit, which `improve` takes further.

    Args:
        observations: What to fit.
        circuit: The reservoir. Its mixing angles are those of the first member.
        states: (rows, D), a first guess at the states, whose first columns are the observed ones.
        seed: The job's.
        earlier: A fit to start from, whose states are the first columns of `states`.

    Example:
        fit = StateSpaceFit(observations, Circuit(7, 2, 1.0), observations.values, seed=0)
        fit.improve(15)
        denoised = fit.states
    """

    def __init__(
        self,
        observations: Observations,
        circuit: Circuit,
        states: Floats,
        seed: int,
        earlier: "StateSpaceFit | None" = None,
    ) -> None:
        self.observations, self.circuit, self.size = observations, circuit, states.shape[1]
        self.engine = circuit.engine(self.size)
        self.alpha = mixing_angles(circuit.reservoir, circuit.qubits, seed, 0)
        self.iterations, self.freedom = 0, 0.0
        self._seed, self._damping = seed, 1e-3
        self._posterior = np.empty((0, 0), order="F"), np.empty(0)
        self._sharp = False
        self._history: list[float] = []
        self._draws = stream(Purpose.JITTER, seed, 2).standard_normal(observations.values.shape)
        self._starts = circuit.angles(states[observations.restarts])
        self._restarts = np.full(len(states), -1)
        self._restarts[observations.restarts] = np.arange(len(self._starts))
        self._regress(states, earlier)
        self._record = self._filter(self._readout)

    @property
    def loop(self) -> LoopMap:
        """The fitted map, in angles."""
        return self._loop(self._readout)

    @property
    def settings(self) -> FilterSettings:
        """The filter's, in angles."""
        scale, offset = self.circuit.scale, self.circuit.reservoir.offset_at(self.circuit.scale)
        return FilterSettings.of(
            self._error * scale**2, (self._noise + self._added) * scale**2, offset, scale
        )

    @property
    def ridge(self) -> float:
        """The β that a plain regression with the same errors and prior would have."""
        return float(np.trace(self.settings.model_error) / self.size / self._prior)

    @property
    def states(self) -> Floats:
        """(rows, D): smoothed."""
        return self._smoothed(self._record)

    @property
    def noise(self) -> Floats:
        """The standard deviation of each channel's."""
        return np.sqrt(self._noise)

    @property
    def is_exact(self) -> bool:
        """Whether the model's error is negligible beside the noise, also in the rare events."""
        noise = np.maximum(self._noise, np.square(_SEARCH_NOISE * self.observations.spread))
        usual = np.trace(self._error) / self.size / noise.mean()
        return bool(usual < _NEGLIGIBLE**2 and (self._squared_errors < _EXACT * noise).all())

    @property
    def _squared_errors(self) -> Floats:
        squares, scored = self._record.innovations**2, self.observations.scored
        return np.asarray(np.mean(squares, axis=0, where=scored) / self.circuit.scale**2)

    @property
    def score(self) -> float:
        """The negative log-likelihood of an observation, with a penalty on the parameters."""
        loss = (
            self._loss(self._record) + _FREEDOM_PENALTY * self.freedom
        ) / self.observations.scored.sum()
        return float(loss - math.log(self.circuit.scale)) if math.isfinite(loss) else math.inf

    @property
    def converged(self) -> bool:
        history = self._history
        return len(history) > 4 and history[-4] - history[-1] < _SETTLED

    def step(self, states: Floats) -> Floats:
        """(rows, D): where the map takes these states."""
        features = self._features(self.circuit.angles(states), self._readout.shape[1])
        return self.circuit.states(features @ self._readout.T)

    def improve(self, iterations: int, after_each: Callable[[], None] = lambda: None) -> Self:
        """Iterate so many times, or until the score settles."""
        for _ in range(iterations):
            if self.converged:
                break
            self._update_covariances(smooth(self._record, self.observations.counted))
            self._update_readout()
            self.iterations += 1
            self._history.append(self.score)
            after_each()
        return self

    def sharpen(self) -> Self:
        """From now on, add no more noise to clean data than the model's own error calls for."""
        self._sharp = True
        if self._added.any():
            self._history.clear()
        return self

    def perturbed(self, draws: int, size: float) -> Iterator[tuple[LoopMap, Floats]]:
        """Maps from the posterior, each with its smoothed states in angles.

        They come in pairs on either side of the fit, with their deviations scaled by `size`. The
        changes that merely reshape hidden states are unbounded, so all are held to small ones.
        """
        curvature, penalty = self._posterior
        factor = _cholesky(curvature, penalty + (_LARGEST_CHANGE * self.circuit.scale) ** -2)
        if factor is None:
            return
        lapack("dtrtri", "L", "N", len(factor), factor)
        for normal in stream(Purpose.POSTERIOR, self._seed).standard_normal((draws, len(factor))):
            for side in (size, -size):
                readout = self._moved(side * (normal @ factor))
                yield (
                    self._loop(readout),
                    self.circuit.angles(self._smoothed(self._filter(readout))),
                )

    def _regress(self, states: Floats, earlier: "StateSpaceFit | None") -> None:
        """The first readout, by ridge regression. Jitter keeps its slopes off the data small."""
        rows = np.flatnonzero(self.observations.counted)
        jitter = stream(Purpose.JITTER, self._seed).standard_normal((len(rows), self.size))
        inputs, targets = states[rows - 1] + _JITTER * jitter, states[rows]
        if earlier:
            targets[:, : earlier.size] = earlier.step(inputs[:, : earlier.size])
        inputs, targets = self.circuit.angles(inputs), self.circuit.angles(targets)
        sample = self.engine.probabilities(inputs[:: -(-len(rows) // _BASIS_ROWS)], self.alpha)
        self._mean = sample.mean(axis=0)
        factor = np.asarray(np.linalg.qr(sample - self._mean, mode="r"))
        _, sizes, axes = svd(factor / math.sqrt(len(sample)))
        rank = min(
            int((sizes > 1e-9 * sizes[0]).sum()),
            min(self.circuit.features, MAX_FILTER_UNKNOWNS // self.size) - 1,
        )
        # In these orthonormal features, a ridge on W is a penalty that rises from one to the next.
        self._basis, self._penalty = axes[:rank].T / sizes[:rank], np.append(0, sizes[:rank] ** -2)
        features = self._features(inputs, rank + 1)
        gram, moments = features.T @ features, features.T @ targets
        variance, self._prior = 0.1 * float(np.var(targets - inputs)) + 1e-12, 100.0
        for _ in range(6):
            inverse = np.linalg.inv(gram + np.diag(self._penalty * variance / self._prior))
            self._readout = (inverse @ moments).T
            residuals = targets - features @ self._readout.T
            variance, freedom = float(residuals.var()) + 1e-20, self.size * np.sum(inverse * gram)
            self._prior = float(np.sum(self._readout**2 @ self._penalty) / freedom) + 1e-12
        error = residuals.T @ residuals / len(rows) + 1e-3 * variance * np.eye(self.size)
        self._error = 2 * error / self.circuit.scale**2
        guess, spread = self.observations.noise_limits[1], self.observations.spread
        self._noise: Floats = earlier._noise if earlier else guess**2
        self._add_noise(_SEARCH_NOISE * spread)
        if earlier:
            self._error[: earlier.size, : earlier.size] += 2 * earlier._error

    def _add_noise(self, least: Floats) -> None:
        """Clean data gets some. The filter then trusts the model over many steps, so that the fit
        attends to the dynamics, and it strays off the attractor, so that the map learns to return.
        """
        self._added = variance = np.maximum(least**2 - self._noise, 0)
        self._angles = self.circuit.angles(
            self.observations.values + np.sqrt(variance) * self._draws
        )

    def _update_covariances(self, smoothed: Smoothed) -> None:
        """Fixed-point steps, which converge far faster than expectation-maximisation."""
        identity, root = np.eye(self.size), _spectral(self._error, np.sqrt)
        scaled = root * self.circuit.scale
        whitening = _spectral(
            scaled @ smoothed.model_expected @ scaled + identity, lambda v: v**-0.5
        )
        ratio = whitening @ (scaled @ smoothed.model_seen @ scaled + identity) @ whitening
        error = root @ _spectral(ratio, lambda values: np.clip(values**2, 0.2, 5)) @ root
        size = np.trace(error) / self.size
        self._error = (error + error.T) / 2 + (1e-4 * size + 1e-22) * identity
        total = (self._noise + self._added) * np.clip(
            smoothed.noise_seen / smoothed.noise_expected, 0.3, 2
        )
        (least, _, most), spread = self.observations.noise_limits, self.observations.spread
        self._noise = np.clip(total - self._added, least**2, most**2)
        wanted = np.maximum(
            np.clip(_NOISE_OVER_ERROR * math.sqrt(size), _LEAST_NOISE, _USUAL_NOISE * spread),
            np.minimum(_ASSUMED_SHARE * np.sqrt(self._squared_errors), _SEARCH_NOISE * spread),
        )
        self._add_noise(wanted if self._sharp else _SEARCH_NOISE * spread)
        self._starts = smoothed.states[self.observations.restarts]
        self._record = self._filter(self._readout)

    def _update_readout(self) -> None:
        """A Levenberg-Marquardt step, in the features that the ridge leaves any say."""
        record, scored = self._record, self.observations.scored
        resolution = 1e-2 * np.trace(self.settings.model_error) / self.size / len(scored)
        count = int((self._penalty * resolution < self._prior).sum())
        weights = scored * (TAILS + 1) / (TAILS * record.expected + record.innovations**2)
        stride = int(np.clip(scored.sum() // (_ROWS_PER_UNKNOWN * count * self.size), 1, 3))
        features = self._features(record.states, count)
        curvature, descent = normal_equations(record, features, weights, stride)
        if not np.isfinite(descent).all():
            return
        penalty = np.tile(self._penalty[:count], self.size) / self._prior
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

    def _features(self, angles: Floats, count: int) -> Floats:
        features, basis = np.ones((len(angles), count)), self._basis[:, : count - 1].copy()
        for rows in cores.spans(len(angles), _BLOCK_ROWS):
            centred = self.engine.probabilities(angles[rows], self.alpha)
            centred -= self._mean
            features[rows, 1:] = centred @ basis
        return features

    def _loop(self, readout: Floats) -> LoopMap:
        weights = self._basis @ readout[:, 1:].T
        return LoopMap(
            1.0, self.alpha[None], weights[None], readout[None, :, 0] - self._mean @ weights
        )

    def _filter(self, readout: Floats) -> FilterRecord:
        parts, size = self.observations.parts, self.size
        given = FilterInput(self._angles, self._restarts, self._starts)
        unset = np.empty((parts, size)), np.empty((parts, size, size))
        return self.engine.filter(self._loop(readout), given, self.settings, *unset)

    def _smoothed(self, record: FilterRecord) -> Floats:
        angles = smooth(record, self.observations.counted).states
        return np.clip(self.circuit.states(angles), -MARGIN, 1 + MARGIN)

    def _loss(self, record: FilterRecord) -> float:
        return float(record.losses()[self.observations.counted].sum())

    def _objective(self, record: FilterRecord, readout: Floats) -> float:
        return self._loss(record) + float(np.sum(readout**2 @ self._penalty) / (2 * self._prior))


def _spectral(matrix: Floats, function: Callable[[Floats], Floats]) -> Floats:
    """A function of a positive definite matrix."""
    values, vectors = np.linalg.eigh(matrix)
    return np.asarray((vectors * function(np.maximum(values, 1e-14 * values[-1]))) @ vectors.T)


def _cholesky(lower: Floats, diagonal: Floats) -> Floats | None:
    """The factor of a matrix, given by its lower triangle, plus a diagonal. None if it has none."""
    factor = lower.copy(order="F")
    factor[np.diag_indices(len(factor))] += diagonal
    try:
        lapack("dpotrf", "L", len(factor), factor)
    except np.linalg.LinAlgError:
        return None
    return factor
