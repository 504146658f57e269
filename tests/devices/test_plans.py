"""Estimates, refusals and routes, with a device that is a function in this process."""

import json
import re
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qrchub_core.data.reader import read_table
from qrchub_core.errors import HardwareError, SpecError
from qrchub_core.quantum.backends.device.check import ideal_probabilities
from qrchub_core.runs import local
from qrchub_core.runs.changes import point_spec
from qrchub_core.runs.parsing import parse_spec

LORENZ = {"data": {"system": "lorenz63"}, "backend": {"name": "ibm"}}
SHORT = {"washout_steps": 10, "train_steps": 60, "test_steps": 12}
RICH = {"name": "ibm", "budget_seconds": 1e6, "shots": 100}
WAVE = np.round(np.sin(0.3 * np.arange(90)), 1).tolist()
"""With exact repeats."""


class Device:
    """With `exact`, counts are all but free of shot noise."""

    def __init__(self, exact=False):
        self.requests, self._exact, self._random = [], exact, np.random.default_rng(0)

    def __call__(self, request):
        self.requests.append(request)
        probabilities = ideal_probabilities(request.circuit, request.angles)
        if self._exact:
            return np.rint(probabilities * 2**52).astype(np.int64)
        return self._random.multinomial(request.backend.shots, probabilities * (1 - 1e-12))


def run_as_estimated(spec, exact=False, **given):
    device, expected = Device(exact), local.estimate(spec, **given)
    outcome = local.run(spec, device=device, **given)
    sent = device.requests
    assert len(sent) == expected.remote_jobs
    assert sum(len(r.angles) for r in sent) == expected.circuits
    assert sum(len(r.angles) * r.backend.shots for r in sent) == expected.shots
    assert sum(r.qpu_seconds for r in sent) == pytest.approx(expected.qpu_seconds)
    assert all(len(r.angles) * r.backend.shots <= 10**7 for r in sent)
    return outcome, sent


@settings(max_examples=30, deadline=None, derandomize=True)
@given(
    data=st.sampled_from([LORENZ["data"], {"values": WAVE}]),
    architecture=st.sampled_from(["recurrence-free", "recurrent"]),
    route=st.sampled_from(["auto", "live"]),
    leak=st.sampled_from([1.0, 0.3]),
    shots=st.sampled_from([1, 100, 200_000]),
    ridge=st.sampled_from(["auto", 1e-3, 1e-12, 0]),
    seeds=st.integers(1, 3),
    starts=st.sampled_from([1, 3, 32]),
    horizon_steps=st.sampled_from(["auto", 1, 4, 12]),
)
def test_a_forecast_sends_just_what_was_estimated(data, architecture, route, leak, shots, **rest):
    reservoir = {"qubits": 2, "architecture": architecture, "leak": leak}
    backend = RICH | {"route": route, "shots": shots}
    spec = {"kind": "forecast", "data": data, "reservoir": reservoir, "backend": backend}
    outcome, _ = run_as_estimated(spec | SHORT | rest)
    assert np.isfinite(outcome.arrays["forecast"]).all()


def test_a_long_and_wide_fit_with_delays_needs_no_circuit_beyond_the_plan(monkeypatch):
    monkeypatch.setattr("qrchub_core.learning.learner.MAX_SEARCH_STEPS", 30)
    monkeypatch.setattr("qrchub_core.learning.learner.WIDE_FEATURES", 2)
    spec = {"kind": "forecast", "data": {"values": WAVE}, "reservoir": {"qubits": 2}, "seeds": 2}
    delayed = {"embedding": {"delays": 2, "lag": 3}, "backend": RICH | {"route": "live"}}
    run_as_estimated(spec | SHORT | delayed)


def with_gaps(*gaps):
    values = np.sin(0.3 * np.arange(200)) + 0.05 * np.arange(200)
    for gap in gaps:
        values[gap] = np.nan
    return {"datasets": {"x": read_table("\n".join(map(str, values)).encode(), "x.csv")}}


RECORDED = {"kind": "forecast", "data": {"dataset": "x"}, "reservoir": {"qubits": 2}, "seeds": 2}
RECORDED |= {"backend": RICH | {"route": "live"}, "washout_steps": 3}


@pytest.mark.parametrize(
    ("gaps", "change"),
    [
        ([np.s_[170:172]], {"events": {"threshold": 9}}),
        ([np.s_[165:172], np.s_[185:192]], {"difference": False}),
        ([np.s_[180:190]], {"baselines": ["ngrc"], "embedding": {"delays": 2, "lag": 3}}),
        ([], {"data": {"dataset": "x", "run_lengths": [20] * 10}, "washout_steps": 0}),
        ([], {"data": {"dataset": "x", "run_lengths": [90, 30, 80], "subsample": 2}}),
    ],
)
def test_gaps_and_runs_in_the_test_part_are_in_the_estimate(gaps, change):
    outcome, sent = run_as_estimated(RECORDED | change, **with_gaps(*gaps))
    assert len(sent[-1].angles) == 2 * outcome.result.vpt.starts


@pytest.mark.parametrize("route", ["map", "live"])
def test_a_horizon_that_a_gap_cuts_short_is_refused_before_it_is_paid_for(route):
    spec = RECORDED | {"horizon_steps": 30, "backend": RICH | {"route": route}}
    with pytest.raises(SpecError, match=r"^horizon_steps:"):
        local.estimate(spec, **with_gaps(np.s_[175:185]))


def test_other_scores_and_baselines_need_no_second_series():
    grid = {"baselines": [[], ["ngrc"]], "events": [None, {"threshold": 1, "below": True}]}
    spec = {"kind": "sweep", "base": RECORDED | {"horizon_steps": 2, "starts": 1}, "grid": grid}
    _, sent = run_as_estimated(spec, **with_gaps())
    assert [len(request.angles) for request in sent] == [2 * 200, 2, 2]


def test_a_regression_model_predicts_on_hardware_with_no_closed_loop():
    spec = {"kind": "regression", "data": LORENZ["data"], "reservoir": {"qubits": 2}, "seeds": 2}
    models = {"m": local.run(spec | SHORT | {"embedding": {"delays": 1}, "ridge": 1e-6})}
    spec = {"kind": "predict", "model": "m", "data": {"values": [[1, 2]] * 5}, "backend": RICH}
    _, (sent,) = run_as_estimated(spec, models=models)
    assert len(sent.angles) == 2 * 5


@pytest.mark.parametrize("data", [LORENZ["data"], {"values": np.sin(0.3 * np.arange(400))}])
def test_a_stability_job_on_auto_measures_one_map_for_each_member(data):
    spec = {"kind": "stability", "data": data, "reservoir": {"qubits": 4}, "tolerance": 0.5}
    outcome, (sent,) = run_as_estimated(spec | {"backend": RICH, "seeds": 2})
    assert len(sent.angles) == 2 * (125 + 25)
    assert "classical computer" in outcome.result.hardware.summary


@pytest.mark.parametrize(
    ("architecture", "route"),
    [("recurrence-free", "map"), ("recurrence-free", "live"), ("recurrent", "live")],
)
def test_a_perfect_device_gives_the_simulators_forecast(architecture, route):
    reservoir = {"qubits": 3, "leak": 0.5, "architecture": architecture}
    spec = LORENZ | SHORT | {"kind": "forecast", "reservoir": reservoir, "ridge": 1e-6}
    spec |= {"seeds": 2, "starts": 3, "horizon_steps": 6, "threshold": 0.05}
    simulated = local.run(spec | {"backend": {}})
    measured, _ = run_as_estimated(spec | {"backend": RICH | {"route": route}}, exact=True)
    for name in ("forecast", "one_step", "vpt", "model.state"):
        np.testing.assert_allclose(measured.arrays[name], simulated.arrays[name], atol=1e-6)
    assert measured.result.hardware.route == route
    assert measured.result.hardware.distance_from_ideal < 1e-9
    assert simulated.result.hardware is None


SMALL = {"reservoir": {"qubits": 2, "leak": 0.5, "input_scale": 1}}
KNOWN_INPUTS = {
    "regression": SHORT
    | {"data": LORENZ["data"], "embedding": {"delays": 2, "lag": 2}, "seeds": 2},
    "diagnostics": {"data": {"values": WAVE}, "steps": 500, "max_delay": 5},
    "benchmark": {"train_steps": 200, "test_steps": 100, "capacity_steps": 1000, "max_delay": 5},
}


@pytest.mark.parametrize(
    ("kind", "change", "score"),
    [
        ("regression", {"ridge": 1e-6}, lambda result: result.nmse),
        ("diagnostics", {}, lambda result: result.memory),
        (
            "benchmark",
            {"seeds": 1, "ridge": 1e-6, "horizons": [1, 5]},
            lambda result: [each.value for each in result.scores if each.task != "capacity"],
        ),
    ],
)
def test_known_inputs_take_one_batch_and_give_the_simulators_scores(kind, change, score):
    spec = {"kind": kind} | SMALL | KNOWN_INPUTS[kind] | change
    backend = {"name": "external", "shots": 100}
    measured, (_,) = run_as_estimated(spec | {"backend": backend}, exact=True)
    np.testing.assert_allclose(score(measured.result), score(local.run(spec).result), 1e-2, 1e-3)
    assert measured.result.hardware.route == "live" and measured.result.hardware.check.passed


def test_rows_that_repeat_get_shots_of_their_own():
    spec = {"kind": "features", "data": {"values": [0.5] * 5}, "scale": False, "backend": RICH}
    outcome, _ = run_as_estimated(spec)
    assert len(np.unique(outcome.arrays["states"], axis=0)) == 5


@pytest.fixture(scope="module")
def models():
    spec = LORENZ | {"kind": "stability", "reservoir": {"qubits": 3}, "seeds": 2, "ridge": 1e-6}
    spec |= {"test_steps": 300, "backend": RICH}
    live = spec | SHORT | {"kind": "forecast", "backend": RICH | {"route": "live"}}
    return {"map": run_as_estimated(spec, exact=True)[0], "live": run_as_estimated(live)[0]}


@pytest.mark.parametrize(
    ("spec", "array", "circuits"),
    [
        ({"kind": "jacobians", "member": 1, "start": 5, "steps": 4}, "closed_loop", [4 * 12]),
        ({"kind": "predict", "steps": 3}, "predictions", [2, 2, 2]),
        ({"kind": "predict", "data": {"values": [[1, 2, 20]] * 5}}, "predictions", [10, 2]),
    ],
)
def test_a_stored_map_is_free_and_hardware_is_used_only_by_name(models, spec, array, circuits):
    spec = spec | {"model": "map"}
    free, nothing = run_as_estimated(spec, models=models)
    paid, sent = run_as_estimated(spec | {"backend": RICH}, exact=True, models=models)
    assert nothing == [] and "Nothing was measured" in free.result.hardware.summary
    assert [len(request.angles) for request in sent] == circuits
    np.testing.assert_allclose(paid.arrays[array], free.arrays[array], atol=1e-6)


def test_a_map_is_handed_on_from_one_prediction_to_the_next(models):
    def predict(model, steps):
        return local.run({"kind": "predict", "model": "m", "steps": steps}, models={"m": model})

    whole, second = predict(models["map"], 20), predict(predict(models["map"], 10), 10)
    np.testing.assert_allclose(second.arrays["predictions"], whole.arrays["predictions"][10:])


def test_a_live_model_spends_nothing_unasked(models):
    with pytest.raises(SpecError, match=r"^backend:.*live"):
        local.run({"kind": "predict", "model": "live", "steps": 3}, models=models, device=Device())


def test_the_points_of_a_sweep_share_their_counts():
    base = LORENZ | SHORT | {"kind": "forecast", "reservoir": {"qubits": 2}, "seeds": 1}
    grid = {"reservoir.leak": [0.2, 0.5, 1], "seed": [0, 1], "backend.route": ["map", "live"]}
    base |= {"backend": RICH, "horizon_steps": 2, "starts": 1}
    outcome, sent = run_as_estimated({"kind": "sweep", "base": base, "grid": grid})
    # For each seed: a map, the series, and one step of each leak's own loop.
    assert sorted(len(request.angles) for request in sent) == [1] * 6 + [82] * 2 + [150] * 2
    assert outcome.result.hardware.remote_jobs == list(range(10))
    for point in outcome.result.points:
        assert point.result.model.leak == point.parameters["reservoir.leak"]
        assert point.result.hardware.route == point.parameters["backend.route"]


def test_one_budget_covers_a_sweep_also_where_only_the_grid_names_hardware():
    base = {"kind": "stability", "data": LORENZ["data"], "seeds": 1}
    grid = {"backend.name": ["simulator", "ibm"], "seed": [0, 1]}
    with pytest.raises(SpecError, match=" 83 s"):
        local.run({"kind": "sweep", "base": base, "grid": grid}, device=Device())


def test_qerc_measures_the_samples_that_it_keeps_in_one_batch():
    data = {"dataset": "digits", "classes": [0, 1], "train_samples": 40}
    reservoir = {"model": "ddtc", "qubits": 3, "periods": 2}
    spec = {"kind": "qerc", "data": data, "reservoir": reservoir, "seeds": 2, "controls": False}
    simulated = local.run(spec).result
    measured, (sent,) = run_as_estimated(spec | {"backend": RICH}, exact=True)
    assert len(sent.angles) == 2 * (40 + simulated.test_samples)
    assert measured.result.realisations == simulated.realisations

    predict = {"kind": "predict", "model": "m", "data": {"values": np.eye(64)[:3]}}
    with pytest.raises(SpecError, match=r"^backend:.*live"):
        local.run(predict, models={"m": measured})
    _, (sent,) = run_as_estimated(predict | {"backend": RICH}, models={"m": measured})
    assert len(sent.angles) == 3


def test_qerc_measures_each_basis_and_voter_of_a_circuit_with_uploads_in_one_batch():
    spec = {
        "kind": "qerc",
        "data": {"dataset": "digits", "classes": [3, 8], "train_samples": 40},
        "encoding": {"components": 9},
        "reservoir": {"model": "ddtc", "qubits": 3, "periods": 1, "observables": ["Z", "ZZ", "Y"]},
        "training": {"epochs": 5},
        "seeds": 2,
        "controls": False,
    }
    simulated = local.run(spec | {"vote": True})
    measured, (sent,) = run_as_estimated(spec | {"vote": True, "backend": RICH}, exact=True)
    assert len(sent.angles) == 2 * 2 * (40 + simulated.result.test_samples)
    # The counts do not depend on the vote, so a job without it can lend them.
    assert run_as_estimated(spec | {"backend": RICH})[1][0].key == sent.key

    predict = {"kind": "predict", "model": "m", "data": {"values": 16 * np.eye(64)[20:23]}}
    found, (sent,) = run_as_estimated(predict | {"backend": RICH}, True, models={"m": measured})
    expected = local.run(predict, models={"m": simulated}).arrays["probabilities"]
    assert len(sent.angles) == 2 * 2 * 3
    np.testing.assert_allclose(found.arrays["probabilities"], expected, atol=1e-3)


@pytest.mark.parametrize(
    "spec",
    [
        LORENZ | {"kind": "stability"},
        LORENZ | {"kind": "cle_sweep"},
        LORENZ | {"kind": "features"},
        LORENZ | {"kind": "forecast", "backend": {"name": "ibm", "route": "live"}},
        LORENZ | {"kind": "forecast", "data": {"system": "lorenz96"}},
        LORENZ | {"kind": "forecast", "reservoir": {"architecture": "recurrent", "qubits": 4}},
        LORENZ | {"kind": "qerc", "data": {"dataset": "digits"}, "reservoir": {"periods": 1}},
    ],
)
def test_defaults_are_refused_and_each_remedy_fits(spec):
    device = Device()
    with pytest.raises(SpecError, match=r"\{.*\}") as refusal:
        local.run(spec, device=device)
    assert device.requests == []
    for remedy in re.findall(r"\{.*?\}", str(refusal.value)):
        assert local.estimate(point_spec(parse_spec(spec), json.loads(remedy))).refusals == []


def test_the_first_job_of_the_manual_fits_the_default_budget():
    found = local.estimate(LORENZ | {"kind": "stability", "seeds": 1})
    assert (found.circuits, found.shots, found.remote_jobs) == (150, 153_600, 1)
    assert 2 + 153_600 * 250e-6 < found.qpu_seconds < 2 + 153_600 * 260e-6
    assert found.refusals == [] and found.two_qubit_gates <= 20


QERC = {"kind": "qerc", "data": {"dataset": "digits"}}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (QERC | {"reservoir": {"periods": 10}}, "two-qubit gates"),
        (QERC, "two-qubit gates"),
        (QERC | {"reservoir": {"periods": 100_000}}, "^reservoir:.* gates"),
        (QERC | {"reservoir": {"model": "haar"}}, "haar"),
        (QERC | {"reservoir": {"model": "ising"}}, "trotter_steps"),
        (
            {"reservoir": {"architecture": "recurrent", "qubits": 12}, "ridge": 1},
            "two-qubit gates",
        ),
        ({"reservoir": {"architecture": "recurrent"}, "train_steps": 10**6}, r"\b500\b"),
        ({"kind": "stability", "data": {"system": "lorenz96"}}, r"\bmap\b"),
        ({"kind": "stability", "backend": RICH | {"route": "live"}}, '"map"'),
        ({"kind": "validate"}, "validate.*hardware"),
        ({"kind": "diagnostics", "backend": RICH | {"route": "map"}}, "^backend.route"),
        ({"kind": "diagnostics", "reservoir": {"architecture": "recurrent"}}, "recurrent"),
        ({"kind": "tune"}, "simulator"),
        ({"kind": "tune", "backend": {}, "search": {"backend.name": ["ibm"]}}, "simulator"),
        ({"kind": "tune", "backend": {}, "search": {"backend": [RICH]}}, "simulator"),
        ({"reservoir": {"alpha": [1, 2, 3]}}, "seeds"),
        ({"embedding": {"jitter": 0.1}, "backend": RICH | {"route": "live"}}, "embedding.jitter"),
        ({"backend": RICH | {"counts_from": "nobody"}}, "counts_from.*'nobody'"),
        ({"backend": RICH | {"noise": {"channel": "depolarizing", "p": 0.1}}}, "noise"),
        ({"backend": RICH | {"shots": 10**8}}, "10,000,000"),
        ({"backend": {"device": "ibm_fez"}}, 'device.*"ibm"'),
        ({"backend": {"route": "map"}}, '(?i)route.*"ibm"'),
        ({"backend": RICH | {"key": "secret"}}, "backend.key:"),
    ],
)
def test_what_cannot_run_is_refused_with_the_reason(change, message):
    with pytest.raises(SpecError, match=message):
        local.run(LORENZ | {"kind": "forecast", "backend": RICH} | change, device=Device())


def test_a_constant_column_stops_the_job_before_anything_is_sent():
    device, values = Device(), np.column_stack([WAVE, np.ones(90), WAVE[::-1]])
    with pytest.raises(HardwareError, match="constant"):
        local.run({"kind": "forecast", "data": {"values": values}, "backend": RICH}, device=device)
    assert device.requests == []


def test_the_points_of_a_sweep_share_their_inline_series():
    values = np.random.default_rng(0).random(5000).tolist()
    base = {"kind": "features", "data": {"values": values}, "reservoir": {"qubits": 2}}
    base |= {"backend": {"name": "external"}}

    def peak(points):
        tracemalloc.start()
        local.estimate({"kind": "sweep", "base": base, "grid": {"seed": list(range(points))}})
        try:
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(1)  # Imports take memory too.
    assert peak(40) < 2 * peak(2)
