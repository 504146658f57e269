"""The Kalman filter and its fit, the models that come of them, and their intervals."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter

from benchmarks import known_series as known
from qrchub_core.data.angles import Angles
from qrchub_core.data.reader import read_table
from qrchub_core.exports.model_file import load_model, save_model
from qrchub_core.learning.smoothing import smooth
from qrchub_core.learning.state_space import sensitivities
from qrchub_core.learning.state_space.simulator import StateSpaceSimulator
from qrchub_core.numerics import small_products
from qrchub_core.numerics.kalman_step import FilterInput, FilterSettings, run_filter
from qrchub_core.numerics.reservoir_map import LoopMap
from qrchub_core.quantum.backends.simulator.engine import Simulator
from qrchub_core.reservoirs.circuit.circuits import reservoir_circuit
from qrchub_core.reservoirs.confinement import Confinement
from qrchub_core.runs.local import run
from tests.core.oracles import differences

ROWS, NOISE = 3000, 0.03


class Small:
    """A random map of three states, two of them observed, with one observation missing.

    With two uploads it is filtered as a polynomial, and with five as a circuit.
    """

    def __init__(self, qubits=4, uploads=2):
        random = np.random.default_rng(0)
        self.engine, self.alpha = (
            Simulator(reservoir_circuit(qubits, 3, uploads)),
            random.uniform(0, 6, qubits),
        )
        self.weights, self.start = 0.3 * random.standard_normal((2**qubits, 3)), np.full(3, 0.5)
        self.observations = 0.5 + 0.05 * random.standard_normal((12, 2))
        self.observations[5, 1] = np.nan
        self.settings = FilterSettings(
            0.01 * np.eye(3), np.array([0.02, 0.03]), 0.02 * np.eye(3), -9.0, 9.0
        )
        self.loop = loop = LoopMap(1.0, self.alpha[None], self.weights[None], self.start[None])
        given = FilterInput(self.observations, np.array([0] + [-1] * 11), self.start[None])
        kernel, unset = self.engine.filter_kernel(loop), (np.empty((1, 3)), np.empty((1, 3, 3)))
        self.record = run_filter(kernel, given, self.settings, *unset)

    def features(self, states):
        return self.engine.probabilities(np.atleast_2d(states), self.alpha)

    def step(self, state):
        return self.features(state)[0] @ self.weights + self.start


@pytest.mark.parametrize("uploads", [2, 5])
def test_the_filter_and_smoother_are_the_textbooks(uploads):
    small = Small(uploads=uploads)
    state, covariance, steps = small.start, small.settings.start_error, []
    for row in small.observations:
        seen = np.isfinite(row)
        pick, noise = np.eye(3)[:2][seen], np.diag(small.settings.noise[seen])
        gain = covariance @ pick.T @ np.linalg.inv(pick @ covariance @ pick.T + noise)
        filtered, spread = (
            state + gain @ (row[seen] - pick @ state),
            covariance - gain @ pick @ covariance,
        )
        jacobian = differences(small.step, filtered, 1e-6)
        state = small.step(filtered)
        covariance = jacobian @ spread @ jacobian.T + small.settings.model_error
        steps.append((filtered, spread @ jacobian.T @ np.linalg.inv(covariance), state))
    np.testing.assert_allclose(small.record.states, [step[0] for step in steps], atol=1e-8)
    smoothed = [steps[-1][0]]
    for filtered, gain, predicted in steps[-2::-1]:
        smoothed.insert(0, filtered + gain @ (smoothed[0] - predicted))
    np.testing.assert_allclose(smooth(small.record, np.ones(12, bool)).states, smoothed, atol=1e-8)


@pytest.mark.parametrize(("inputs", "uploads"), [(1, 2), (2, 4), (3, 3), (5, 2), (6, 2)])
def test_the_jacobians_of_a_fitted_model_are_the_circuits(inputs, uploads):
    circuit, random = reservoir_circuit(8, inputs, uploads), np.random.default_rng(0)
    engine, points = StateSpaceSimulator(circuit), random.uniform(-7, 7, (11, inputs))
    for alpha in random.uniform(0, 6, (2, 8)):
        given = points, alpha, random.standard_normal((256, inputs))
        expected = Simulator(circuit).readout_slopes(*given)
        np.testing.assert_allclose(engine.readout_slopes(*given), expected, atol=1e-12)


def test_parts_are_filtered_together_as_they_are_alone():
    small, random = Small(), np.random.default_rng(1)
    kernel = small.engine.filter_kernel(small.loop)
    observations = 0.5 + 0.05 * random.standard_normal((3, 12, 2))
    # One part loses the state, one has a gap, and one starts with too large a spread.
    observations[0, 4], observations[1, 7, 0] = 8.0, np.nan
    starts, spreads = random.uniform(0, 1, (3, 3)), np.multiply.outer([0.1, 0.2, 1e5], np.eye(3))

    def filtered(parts):
        rows = observations[parts].reshape(-1, 2)
        given = FilterInput(rows, np.full(len(rows), -1), starts[:0])
        return run_filter(kernel, given, small.settings, starts[parts], spreads[parts])

    alone, together = [filtered([part]) for part in range(3)], filtered([0, 1, 2])
    assert (together.variances > together.expected).any()
    for whole, *parts in zip(together, *alone, strict=True):
        np.testing.assert_array_equal(whole, np.concatenate(parts))


@pytest.mark.parametrize("wide", [False, True])
def test_products_in_strips_are_numpys(wide, monkeypatch):
    monkeypatch.setattr(small_products, "_WIDE", wide)
    random = np.random.default_rng(0)
    left, right = random.standard_normal((7, 50)), random.standard_normal((50, 64))
    found = small_products.multiplier(right[:, :45])(left)
    np.testing.assert_allclose(found, left @ right[:, :45], atol=1e-12)
    strips, gram = right.reshape(50, 2, 32).transpose(1, 0, 2).copy(), np.tri(64).T.copy()
    small_products.add_gram(strips, 41, gram)
    np.testing.assert_allclose(gram, np.triu(1 + right[:41].T @ right[:41]), atol=1e-12)


@pytest.mark.parametrize(("qubits", "count", "stride"), [(4, 16, 1), (6, 45, 3)])
def test_the_normal_equations_are_those_of_finite_differences_at_fixed_gains(
    qubits, count, stride, monkeypatch
):
    monkeypatch.setattr(sensitivities, "_BLOCK_ROWS", 6)
    small = Small(qubits)
    record, weights = small.record, 1 / small.record.expected

    def predictions(readout):
        state, found = small.start, []
        for row, gains in zip(np.nan_to_num(small.observations), record.gains, strict=True):
            for channel, gain in enumerate(gains):
                found.append(state[channel])
                state = state + gain * (row[channel] - state[channel])
            state = readout.reshape(3, -1) @ small.features(state)[0] + small.start
        return np.array(found)

    slopes = differences(predictions, small.weights.T.ravel(), 1e-6)
    slopes = slopes.reshape(24, 3, -1)[..., :count].reshape(24, -1)
    features = small.features(record.states)[:, :count]
    curvature, descent = sensitivities.normal_equations(record, features, weights, stride)
    weighted, kept = slopes.T * weights.ravel(), np.arange(24) // 2 % stride == 0
    expected = stride * weighted[:, kept] @ slopes[kept]
    np.testing.assert_allclose(curvature, np.tril(expected), atol=1e-7)
    np.testing.assert_allclose(descent, weighted @ record.innovations.ravel(), atol=1e-7)


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.integers(0, 99), st.integers(1, 299))
def test_a_confined_orbit_stays_bounded_and_does_not_depend_on_where_it_is_cut(seed, cut):
    def iterate(states, _, out):
        for step in range(out.shape[1]):
            out[:, step] = states
            states[:] = np.clip(1.03 * states[:, ::-1] * [1, -1], -1e6, 1e6)

    random = np.random.default_rng(seed)
    confinement, starts = (
        Confinement(random.uniform(-1, 1, (50, 2)), np.array([[-1, -1], [1, 1]])),
        random.uniform(-1, 1, (3, 2)),
    )
    whole, parts, states = np.empty((3, 300, 2)), np.empty((3, 300, 2)), starts.copy()
    confinement.run(iterate, starts, np.arange(3), whole)
    for part in np.split(parts, [cut], axis=1):
        confinement.run(iterate, states, np.arange(3), part)
    np.testing.assert_array_equal(parts, whole)
    assert np.abs(whole).max() < 1.5


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.floats(0.011, 0.09), st.floats(0.5, 400), st.integers(0, 99))
def test_angles_are_found_and_other_waves_are_not(speed, period, seed):
    noise = 0.003 * np.random.default_rng(seed).standard_normal(2000)
    turns = speed * np.arange(2000) + noise
    sine = np.sin(2 * np.pi * turns)
    values = period * np.column_stack([turns % 1, sine, np.sign(sine) + noise, noise])
    angles = Angles.detect(values)
    np.testing.assert_allclose(angles.periods, [period, 0, 0, 0], rtol=0.025)
    back = angles.near(angles.fold(angles.expand(values)), values)
    np.testing.assert_allclose(back, values, atol=1e-9 * period)


@pytest.fixture(scope="module")
def series():
    return known.lorenz(3 * ROWS, 0.03)


@pytest.fixture(scope="module")
def values(series):
    return series.observed(1, NOISE)


def forecast(values, **data):
    return run({"kind": "forecast", "data": {"values": values, **data}, "seeds": 3})


@pytest.fixture(scope="module")
def trained(values):
    return forecast(values[: 2 * ROWS])


def predict(model, **fields):
    return run({"kind": "predict", "model": "m", **fields}, models={"m": model})


def test_the_noise_is_measured_and_mostly_removed(series, trained):
    clean = series.values[: 2 * ROWS, :1]
    noise = NOISE * clean.std()
    assert trained.result.model.filter.noise[0] == pytest.approx(noise, rel=0.05)
    assert (trained.arrays["denoised"] - clean).std() < 0.4 * noise
    assert trained.result.one_step_nmse < 1.4 * NOISE**2


def test_a_prediction_rests_on_earlier_rows_alone(trained, values):
    for rows in (10, 400):
        changed = np.vstack([values[:rows], -values[rows:500]])
        first, second = (
            predict(trained, data={"values": v}).arrays for v in (values[:500], changed)
        )
        np.testing.assert_array_equal(first["predictions"][:rows], second["predictions"][:rows])
        assert (first["predictions"][rows] != second["predictions"][rows]).all()


def test_intervals_hold_nine_tenths_of_new_data(trained, values):
    new = values[2 * ROWS :]
    followed = predict(trained, data={"values": new})
    warmup, (low, high) = followed.result.warmup_steps, followed.arrays["intervals"]
    inside = ((low[:-1] <= new[1:]) & (new[1:] <= high[:-1]))[warmup:].mean()
    assert inside == pytest.approx(0.9, abs=0.04) == followed.result.coverage
    assert trained.result.coverage == pytest.approx(0.9, abs=0.05)


def test_intervals_of_a_random_series_hold_far_ahead_too():
    draws = np.random.default_rng(5).standard_normal(9000)
    values = lfilter([1], [1, -1.6, 0.8], draws) + 0.5 * np.random.default_rng(6).standard_normal(
        9000
    )
    trained, inside = forecast(values[:3000]), []
    for origin in range(3100, 8900, 100):
        recent = {"values": values[origin - 100 : origin]}
        low, high = predict(trained, data=recent, steps=23).arrays["intervals"][:, -24:, 0]
        inside.append(
            (low <= values[origin : origin + 24]) & (values[origin : origin + 24] <= high)
        )
    assert np.mean(inside) == pytest.approx(0.9, abs=0.05)


def test_a_saved_model_forecasts_in_parts_as_in_one(trained, tmp_path):
    whole = predict(trained, steps=600).arrays
    save_model(trained, tmp_path / "model.npz")
    first = predict(load_model(tmp_path / "model.npz"), steps=50)
    second = predict(first, steps=550)
    for name in ("predictions", "intervals"):
        parts = np.concatenate([first.arrays[name], second.arrays[name]], axis=-2)
        np.testing.assert_array_equal(parts, whole[name])
    widths = np.diff(whole["intervals"], axis=0).ravel()
    assert widths[-1] > 10 * widths[0]


def test_gaps_and_separate_runs_do_not_spoil_the_fit(series):
    values = series.observed(noise=NOISE)[:4000]
    runs = np.vstack([values[3000:], values[:3000]])
    runs[np.random.default_rng(0).choice(4000, 100)] = np.nan
    text = "x,y,z\n" + "\n".join(",".join(map(str, row)) for row in runs)
    spec = {"kind": "forecast", "data": {"dataset": "d", "run_lengths": [1000, 3000]}, "seeds": 1}
    result = run(spec, datasets={"d": read_table(text.encode(), "runs.csv")}).result
    np.testing.assert_allclose(result.model.filter.noise, NOISE * values.std(axis=0), rtol=0.1)
    assert result.one_step_nmse < 1.4 * NOISE**2


def test_a_spec_with_a_setting_of_its_own_is_fitted_by_regression(values):
    spec = {"kind": "forecast", "data": {"values": values[:1000]}, "seeds": 1, "ridge": 1e-8}
    outcome = run(spec)
    assert outcome.result.model.filter is None and "denoised" not in outcome.arrays


def test_intervals_are_not_given_for_shots_that_they_were_not_calibrated_with(trained):
    sampled = predict(trained, steps=5, backend={"shots": 1000})
    assert "intervals" not in sampled.arrays and sampled.result.warnings
    assert "intervals" in predict(trained, steps=5, backend={}).arrays
