import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal

from qrchub_core.exports.model_file import load_model, save_model
from qrchub_core.learning.denoising import Denoiser
from qrchub_core.reservoirs.shot_noise import ShotNoise
from qrchub_core.runs.local import run

LORENZ = np.array([0.9056, 0, -14.572])
SMALL = {"data": {"system": "lorenz63"}, "train_steps": 3000, "seeds": 2, "starts": 16}


def mixtures(random, rows, outcomes=12, sources=4):
    """Return probabilities that are linear in a few shares, and the first two shares."""
    shares = random.dirichlet(np.ones(sources), rows)
    return shares @ random.dirichlet(np.full(outcomes, 3.0), sources), shares[:, :2]


def fits(method, features, targets, shots=1, leak=1.0, ridge=0.0, cut=100):
    blocks = [(features[rows], targets[rows]) for rows in (slice(cut), slice(cut, None))]
    denoiser = Denoiser([method], ShotNoise(shots), leak, blocks[0])
    denoiser.add(blocks)
    return [fit.readout for fit in denoiser.fits(ridge)]


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.integers(1, 199))
def test_the_filter_keeps_an_exact_linear_relation(seed, cut):
    random = np.random.default_rng(seed)
    features, weights = random.random((200, 6)), random.standard_normal((6, 2))
    for readout in fits("filter", features, features @ weights + 3, cut=cut):
        np.testing.assert_allclose(readout.weights, weights, atol=1e-9)
        np.testing.assert_allclose(readout.bias, 3)


def test_the_filter_removes_most_of_the_shrinkage_of_a_slow_signal():
    slow = np.sin(np.arange(20_000) / 50)[:, None]
    noisy = slow + np.sqrt(0.5) * np.random.default_rng(0).standard_normal(slow.shape)
    assert fits("none", noisy, slow)[0].weights.item() == pytest.approx(0.5, abs=0.02)
    assert 0.9 < fits("filter", noisy, slow)[-1].weights.item() < 1


@pytest.mark.parametrize("size", [10, 330])
def test_the_truncated_svd_is_principal_component_regression(size):
    random = np.random.default_rng(0)
    features, targets = random.random((400, size)) * np.arange(1, size + 1), random.random((400, 2))
    centred = features - features.mean(axis=0)
    right = np.linalg.svd(centred, full_matrices=False)[2]
    for readout in fits("svd", features, targets)[::2]:
        rank = int((np.abs(right @ readout.weights).max(axis=1) > 1e-10).sum())
        expected = right[:rank].T @ np.linalg.lstsq(centred @ right[:rank].T, targets)[0]
        assert 0 < rank < size
        np.testing.assert_allclose(readout.weights, expected, atol=1e-10)


@pytest.mark.parametrize("leak", [1.0, 0.3])
def test_eigentasks_undo_the_shrinkage_of_least_squares(leak):
    random, shots = np.random.default_rng(0), 200
    exact, shares = mixtures(random, 40_000)
    measured, exact, shares = (
        signal.lfilter([leak], [1, leak - 1], each, axis=0)[100:]
        for each in (random.multinomial(shots, exact) / shots, exact, shares)
    )

    def error(readout):
        return np.std(exact @ readout.weights + readout.bias - shares) / np.std(shares)

    plain = error(fits("none", measured, shares, ridge=1e-9)[0])
    assert plain > 0.1
    assert error(fits("eigentasks", measured, shares, shots, leak)[-1]) < plain / 5


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.sampled_from([10, 1000, 10**9]), st.sampled_from([0.05, 3.0]))
def test_counts_that_ignore_the_input_have_one_direction(seed, shots, evenness):
    random = np.random.default_rng(seed)
    measured = random.multinomial(shots, random.dirichlet(np.full(64, evenness)), 500) / shots
    assert len(ShotNoise(shots).signal_to_noise(measured, measured.mean(axis=0), 500)) == 1


def diagnose(shots, **reservoir):
    data = {"values": np.random.default_rng(0).random((2000, 1))}
    spec = {"kind": "diagnostics", "data": data, "steps": 2000, "max_delay": 1}
    return run(spec | {"reservoir": reservoir, "backend": {"shots": shots}}).result


@pytest.mark.parametrize("fields", [{}, {"leak": 0.1}, {"observables": ["Z", "ZZ", "X"]}])
def test_diagnostics_counts_only_the_directions_above_shot_noise(fields):
    # Two uploads of one input give the five trigonometric polynomials of degree up to 2.
    wide = diagnose(1000, input_scale=6, **fields)
    assert wide.features > 30 and wide.feature_rank == 5 and 4.5 < wide.expressive_capacity < 5
    assert (
        3 <= diagnose(1000, **fields).feature_rank <= 5 == diagnose(10**10, **fields).feature_rank
    )


def test_the_expressive_capacity_is_that_of_the_exact_probabilities():
    values, reservoir = np.random.default_rng(0).random((2000, 1)), {"qubits": 4, "input_scale": 3}
    p = run({"kind": "features", "data": {"values": values}, "reservoir": reservoir})
    p = p.arrays["states"]
    gram = p.T @ p / len(p)
    noise = (np.diag(p.mean(axis=0)) - gram) / 100
    expected = np.trace(np.linalg.solve(gram + noise, gram))
    assert diagnose(100, **reservoir).expressive_capacity == pytest.approx(expected, abs=0.1)
    assert diagnose(None, **reservoir).expressive_capacity is None


@pytest.mark.parametrize("method", ["svd", "filter", "eigentasks"])
def test_a_denoised_model_predicts_from_its_file(method, lorenz, tmp_path):
    spec = {"kind": "regression", "data": {"values": lorenz[:1500]}, "embedding": {"delays": 1}}
    spec |= {"reservoir": {"qubits": 4, "input_scale": 2}, "ridge": 1e-6, "seeds": 1}
    spec |= {"backend": {"shots": 10_000}}
    plain, trained = run(spec), run(spec | {"denoising": method})
    assert (plain.result.denoising, trained.result.denoising) == ([], [method])
    assert not np.allclose(trained.arrays["model.weights"], plain.arrays["model.weights"])
    save_model(trained, tmp_path / "model.npz")
    job = {"kind": "predict", "model": "m", "data": {"values": lorenz[:1500, :2]}}
    found = run(job, models={"m": load_model(tmp_path / "model.npz")}).arrays["predictions"]
    assert np.corrcoef(found[-300:, 0], trained.arrays["predictions"][:, 0])[0, 1] > 0.95


def test_denoising_changes_nothing_without_shots():
    spec = SMALL | {"kind": "forecast", "reservoir": {"qubits": 4}, "ridge": 1e-9, "test_steps": 99}
    assert run(spec | {"denoising": "svd"}).result == run(spec).result


def stability(shots, leak):
    reservoir = {"qubits": 6, "leak": leak, "input_scale": 2}
    spec = {"kind": "stability", "test_steps": 20_000, "backend": {"shots": shots}}
    return run(SMALL | spec | {"reservoir": reservoir, "covariant_vectors": False}).result


def test_the_errors_cover_the_bias_that_shots_cause():
    result = stability(10**6, 0.5)
    bias = np.abs(result.exponents - LORENZ)
    assert bias[2] > 5
    assert (bias < 2 * np.array(result.exponent_errors)).all()


def test_the_advice_under_shots_helps():
    poor = stability(3000, 0.7)
    assert not poor.exponents and "backend.shots" in poor.evidence.advice
    leak = float(poor.evidence.advice.rstrip(".").split()[-1])
    assert leak < 0.7 and stability(3000, leak).vpt.mean > 1.5 * poor.vpt.mean


def test_more_shots_are_not_advised_where_the_data_is_the_limit():
    data = {"values": np.random.default_rng(0).random(600)}
    spec = {"kind": "stability", "data": data, "embedding": {"delays": 1}, "seeds": 1}
    spec |= {"reservoir": {"qubits": 3, "input_scale": 1}, "test_steps": 500}
    result = run(spec | {"backend": {"shots": 1000}}).result
    assert result.dynamics == "undetermined" and "shots" not in result.evidence.advice
