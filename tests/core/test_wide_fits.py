"""Fits with many features: in their span, and by the normal equations."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qrchub_core.learning.fit import fit
from qrchub_core.learning.intervals import CalibrationForecasts
from qrchub_core.learning.oversampling import lossless_stride
from qrchub_core.learning.settings import Embedding
from qrchub_core.learning.training import Trainer
from qrchub_core.learning.training_data import FeatureRows, TrainingData
from qrchub_core.numerics.memo import Memo
from qrchub_core.numerics.reservoir_map import LoopMap
from qrchub_core.quantum.backends.expanded import ExpandedSimulator
from qrchub_core.quantum.backends.simulator.engine import Simulator
from qrchub_core.reservoirs.circuit.circuits import reservoir_circuit
from qrchub_core.reservoirs.circuit.spec import RecurrenceFreeCircuit
from qrchub_core.reservoirs.driving import Driver
from qrchub_core.reservoirs.readout import Readout
from qrchub_core.runs.local import run

NO_DELAYS = Embedding(delays=1, lag=1, jitter=0)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    qubits=st.integers(3, 7),
    inputs=st.integers(1, 3),
    uploads=st.integers(1, 3),
    orbits=st.integers(1, 27),
    known=st.booleans(),
)
def test_readouts_of_the_expansion_equal_those_of_the_circuits(
    qubits, inputs, uploads, orbits, known
):
    circuit, random = reservoir_circuit(qubits, inputs, uploads), np.random.default_rng(orbits)
    ours, gates = ExpandedSimulator(circuit, Memo()), Simulator(circuit)
    alpha, weights = random.uniform(0, 12, (3, qubits)), random.random((3, 2**qubits, inputs))
    loop = LoopMap(0.7, alpha, weights, random.random((3, inputs)), np.arange(int(known)))
    starts, members = random.uniform(-20, 20, (orbits, inputs)), random.integers(3, size=orbits)
    given_inputs = random.random((orbits, 4, inputs))

    def results(engine, rows=slice(None)):
        ends, path = starts[rows].copy(), given_inputs[rows].copy()
        engine.closed_loop(loop, ends, members[rows], path)
        read = Driver(engine, alpha[0], 0.7).read(starts, 0, Readout(weights, loop.bias))
        return ends, path, engine.readout_slopes(starts, alpha[0], weights[0]), read

    for found, expected in zip(results(ours), results(gates), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-11)
    np.testing.assert_array_equal(results(ours, slice(-1, None))[1], results(ours)[1][-1:])


@pytest.mark.parametrize("qubits, channels, ridge", [(9, 3, 1e-12), (9, 6, 1e-13), (10, 6, 1e-4)])
def test_the_readout_is_the_ridge_solution_for_the_circuits(qubits, channels, ridge, lorenz):
    series = np.hstack([lorenz[20:1620], lorenz[:1600]])[:, :channels]
    reservoir = RecurrenceFreeCircuit(qubits=qubits, input_scale=1)
    model = fit(reservoir, series, washout=0, ridge=ridge, seeds=1, embedding=NO_DELAYS)
    assert error_of_weights(model, series, qubits, ridge) < 1e-6


def error_of_weights(model, series, qubits, ridge):
    angles = model.scaling.apply(series)
    gates = Simulator(reservoir_circuit(qubits, series.shape[1]))
    x, y = gates.probabilities(angles[:-1], model.loop.constants[0]), angles[1:]
    left, values, right = np.linalg.svd(x - x.mean(axis=0), full_matrices=False)
    expected = right.T * (values / (values**2 + ridge)) @ left.T @ (y - y.mean(axis=0))
    weights = model.loop.readout.weights[0]
    return np.linalg.norm(weights - expected) / np.linalg.norm(expected)


def test_weights_from_the_span_predict_as_well_on_the_circuits_themselves(lorenz):
    model = fit(RecurrenceFreeCircuit(qubits=10), lorenz[:4000], seeds=1, embedding=NO_DELAYS)
    model = pickle.loads(pickle.dumps(model))
    angles, readout = model.scaling.apply(lorenz[4000:5000]), model.loop.member_readout(0)
    gates = Simulator(reservoir_circuit(10, 3)).probabilities(angles[:-1], model.loop.constants[0])
    by_gates = np.std(model.decode(gates @ readout.weights + readout.bias) - lorenz[4001:5000])
    assert by_gates < 1.2 * np.std(model.predict(lorenz[4000:4999]) - lorenz[4001:5000]) < 1e-6


WIDE = {
    "kind": "forecast",
    "data": {"system": "lorenz96", "parameters": {"dimension": 6}},
    "reservoir": {"architecture": "esn", "units": 650, "input_scale": 1},
    "train_steps": 4100,
    "test_steps": 300,
    "seeds": 2,
}


@pytest.mark.parametrize("scale", [0.03, 0.003])
def test_a_tiny_input_scale_loses_little_accuracy_in_the_expansion(scale, monkeypatch):
    spec = {"kind": "forecast", "data": {"system": "lorenz63"}, "seeds": 2, "test_steps": 500}
    spec |= {"train_steps": 3000, "reservoir": {"qubits": 8, "input_scale": scale}}
    ours = run(spec).result.one_step_nmse
    monkeypatch.setattr("qrchub_core.quantum.backends.choice.is_expanded", lambda _: False)
    assert ours < 5 * run(spec).result.one_step_nmse


def test_a_large_fit_is_as_accurate_as_with_a_qr_factor_for_each_member(monkeypatch):
    ours = run(WIDE).result
    monkeypatch.setattr("qrchub_core.learning.sizes.WIDE_FEATURES", 10**6)
    monkeypatch.setattr("qrchub_core.learning.learner.WIDE_FEATURES", 10**6)
    assert ours.one_step_nmse < 1.5 * run(WIDE).result.one_step_nmse


def test_a_large_reservoirs_memory_equals_that_from_a_qr_factor(monkeypatch):
    reservoir = {"qubits": 10, "input_scale": 2, "leak": 0.5}
    spec = {"kind": "diagnostics", "data": {"system": "lorenz96"}, "steps": 8200, "max_delay": 3}
    ours = run(spec := spec | {"reservoir": reservoir})
    monkeypatch.setattr("qrchub_core.learning.sizes.WIDE_FEATURES", 10**6)
    theirs = run(spec)
    assert ours.result.memory == pytest.approx(theirs.result.memory, abs=1e-4)


def test_a_member_that_leaves_the_attractor_with_the_shared_ridge_chooses_its_own(monkeypatch):
    fit_member, tried = Trainer.fit, []

    def recorded(trainer, ridges, *rest):
        tried.append(len(ridges))
        return fit_member(trainer, ridges, *rest)

    monkeypatch.setattr(Trainer, "fit", recorded)
    monkeypatch.setattr(Trainer, "leaves", lambda trainer, _: trainer._driver.member == 1)
    run(WIDE)
    assert sum(count > 1 for count in tried) == 1


def test_a_fit_that_skips_rows_of_a_smooth_series_is_as_accurate(monkeypatch):
    spec, strides = WIDE | {"train_steps": 8000, "seeds": 1}, []
    spec["reservoir"] = {"qubits": 10, "input_scale": 1}
    fit_given = Trainer.fit_given

    def recorded(trainer, ridge, progress, stride=1):
        strides.append(stride)
        return fit_given(trainer, ridge, progress, stride)

    monkeypatch.setattr(Trainer, "fit_given", recorded)
    ours = run(spec).result
    assert strides[0] > 1
    given = run(spec | {"ridge": ours.ensemble.members[0].ridge}).result
    assert ours.one_step_nmse == pytest.approx(given.one_step_nmse, rel=0.05)


def stride_for(inputs, targets, rows_left=None):
    rows_left = np.arange(len(inputs), 0, -1) if rows_left is None else rows_left
    data = TrainingData(inputs, targets, rows_left, fed_back=0)
    driver = Driver(Simulator(reservoir_circuit(6, inputs.shape[1])), np.arange(6.0), 1.0)
    return lossless_stride(FeatureRows(driver, data, inputs), 1e-14)


@pytest.mark.parametrize("flaw", ["none", "joins", "noise", "steps", "early noise"])
def test_rows_are_skipped_only_if_their_neighbours_determine_them(flaw):
    time = np.arange(9000)[:, None]
    time = time + 333 * (flaw == "joins") * (time // 3000)
    inputs = np.sin(time * [0.04, 0.0271])
    targets, random = np.exp(inputs[:, :1]), np.random.default_rng(0)
    if flaw == "noise":
        targets += 1e-4 * random.standard_normal(targets.shape)
    elif flaw == "steps":
        targets += 0.01 * (time // 500 % 2)
    elif flaw == "early noise":  # It is in rows that the strides 6, 4 and 2 all skip.
        targets[1:3000:12] += 0.1 * random.standard_normal((250, 1))
    stride = stride_for(inputs, targets, 3000 - np.arange(9000) % 3000)
    assert stride == (6 if flaw in ("none", "joins") else 1)


@pytest.mark.parametrize("leak", [1, 0.6])
def test_states_at_a_few_rows_equal_those_of_a_whole_pass(leak):
    random = np.random.default_rng(0)
    driver = Driver(Simulator(reservoir_circuit(3, 2)), random.random(3), leak)
    inputs, picks = random.random((900, 2)), np.array([60, 61, 300, 899])
    readout = Readout(random.random((8, 2)), random.random(2))
    expected = driver.read(inputs, 0, readout)[picks]
    np.testing.assert_allclose(driver.states_after(inputs, readout, picks), expected, atol=1e-11)


@pytest.mark.parametrize("apart, stops", [(1e-9, True), (0, False)])
def test_calibration_stops_running_only_members_that_have_become_independent(apart, stops):
    def orbit(x, steps):
        return np.concatenate([x := 4 * x * (1 - x) for _ in range(steps)], axis=-1)

    def advance(states, steps, _):
        done.append(steps)
        values = orbit(states, steps)[..., None]
        return values, values[:, -1]

    def quantile(variance):
        trials = CalibrationForecasts(truth, starts, 9000 - starts, states, [*range(8)], variance)
        errors = trials.errors(advance, lambda values, t: abs(values.mean(axis=0) - t), 256)
        return np.mean([each.quantile() for each in errors[-4:]])

    truth, starts, done = orbit(np.array([0.3]), 9000)[:, None], np.arange(1, 8000, 16), []
    states = truth[starts - 1] * (1 - 1e-6 - apart * np.random.default_rng(0).random((8, 500, 1)))
    ours = quantile(truth.var(axis=0))
    assert (sum(done) < 100) == stops
    assert ours == pytest.approx(quantile(np.array([np.inf])), rel=0.1)


@pytest.mark.parametrize("ridge", [1e-15, 1e-18])
def test_a_series_that_begins_quietly_is_fitted_as_precisely_as_any(ridge, lorenz):
    quiet = lorenz[0] + 1e-9 * np.random.default_rng(0).standard_normal((4100, 3))
    series = np.vstack([quiet, lorenz[:2000]])
    reservoir = RecurrenceFreeCircuit(qubits=6, input_scale=1)
    model = fit(reservoir, series, washout=0, ridge=ridge, seeds=1, embedding=NO_DELAYS)
    assert error_of_weights(model, series, 6, ridge) < 1e-5


def test_an_expansion_may_have_more_unused_inputs_than_an_array_has_axes():
    inputs = "".join(f"input float a{index}; " for index in range(70))
    qasm = f'include "stdgates.inc"; {inputs} qubit[4] q; ry(a1) q[0]; rx(2 * a68) q[1];'
    reservoir = RecurrenceFreeCircuit(qubits=4, feature_map={"qasm": qasm})
    circuit, constants = reservoir.circuit(70), reservoir.constants(70, 0, 0)
    random = np.random.default_rng(0)
    points, weights = random.random((5, 70)), random.random((16, 2))
    folded = ExpandedSimulator(circuit, Memo()).with_readout(constants, weights)
    expected = Simulator(circuit).probabilities(points, constants) @ weights
    np.testing.assert_allclose(folded.outputs(points, constants), expected, atol=1e-13)
