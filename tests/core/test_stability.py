import json

import numpy as np
import pytest

from qrchub_core.analysis.attractor import Attractor
from qrchub_core.errors import SpecError
from qrchub_core.kinds.stability.spec import StabilityResult
from qrchub_core.learning.training import Trainer
from qrchub_core.quantum.backends.simulator.engine import Simulator
from qrchub_core.reservoirs.circuit.circuits import reservoir_circuit
from qrchub_core.runs.local import run
from tests.core.oracles import differences


def test_the_papers_lorenz63_result(paper_spec):
    result = run({**paper_spec, "seeds": 10, "test_steps": 40_000}).result
    assert (np.abs(np.subtract(result.exponents, [0.906, 0, -14.57])) < [0.03, 0.02, 0.3]).all()
    assert result.kaplan_yorke == pytest.approx(2.06, abs=0.01)
    assert result.vpt.mean >= 7 and result.vpt.unit == "lyapunov_times"
    assert abs(result.exponents[0] - 0.9056) < 3 * result.exponent_errors[0] < 0.03
    assert result.max_cle == pytest.approx(np.log(0.79) / 0.01)
    assert (result.verdict.condition, result.verdict.lambda_star_source) == ("iii", "equations")


def test_stored_jacobians_are_those_of_the_true_flow_in_its_units(paper):
    def step(point):
        def slope(s):
            return np.array(
                [10 * (s[1] - s[0]), s[0] * (28 - s[2]) - s[1], s[0] * s[1] - 8 / 3 * s[2]]
            )

        return point + 0.01 * slope(point + 0.005 * slope(point))

    orbit, jacobians = paper.arrays["orbit"], paper.arrays["jacobians"]
    assert (orbit.shape, jacobians.shape) == ((3, 5500, 3), (3, 5500, 3, 3))
    errors = [
        np.abs(
            np.array([step(x + h) - step(x - h) for h in 1e-5 * np.eye(3)]).T / 2e-5 - ours
        ).max()
        for x, ours in zip(orbit[1, ::100], jacobians[1, ::100], strict=True)
    ]
    assert np.median(errors) < 0.01


def test_both_kinds_of_jacobian_match_finite_differences_of_the_model(paper):
    model = {name.removeprefix("model."): array for name, array in paper.arrays.items()}
    weights, bias, engine = (
        model["weights"][2],
        model["bias"][2],
        Simulator(reservoir_circuit(7, 3)),
    )

    def measure(angles):
        return engine.probabilities(angles[None], model["alpha"][2])[0]

    def map_step(x):
        angles = (x - model["offset"]) * model["gain"]
        stepped = 0.79 * angles + 0.21 * (measure(angles) @ weights + bias)
        return stepped / model["gain"] + model["offset"]

    def reservoir_step(r):
        return 0.79 * r + 0.21 * measure(r @ weights + bias)

    point = model["orbit"][2, 41]
    np.testing.assert_allclose(map_step(point), model["orbit"][2, 42], atol=1e-9)
    np.testing.assert_allclose(
        differences(map_step, point, 1e-3), model["jacobians"][2, 41], atol=1e-6
    )

    spec = {"kind": "jacobians", "model": "m", "member": 2, "start": 40, "steps": 2}
    arrays = run(spec, models={"m": paper}).arrays
    state = np.linalg.lstsq(weights.T, (point - model["offset"]) * model["gain"] - bias)[0]
    expected = differences(reservoir_step, state, 1e-7)
    np.testing.assert_allclose(arrays["closed_loop"][1], expected, atol=1e-6)
    np.testing.assert_allclose(arrays["conditional"], [0.79 * np.eye(128)] * 2)


def test_the_reservoir_spectrum_is_what_the_papers_algorithm_gives(paper_spec):
    spec = {**paper_spec, "reservoir": {"qubits": 6, "leak": 0.05}, "seeds": 1}
    outcome = run(spec)
    request = {"kind": "jacobians", "model": "m", "steps": 5500}
    basis, growth = np.random.default_rng(0).standard_normal((64, 3)), []
    for jacobian in run(request, models={"m": outcome}).arrays["closed_loop"]:
        basis, triangle = np.linalg.qr(jacobian @ basis)
        growth.append(np.log(np.abs(np.diag(triangle))) / 0.01)
    result = outcome.result
    np.testing.assert_allclose(result.reservoir_exponents, np.mean(growth[500:], axis=0), atol=0.12)
    assert result.reservoir_exponents[2] == pytest.approx(np.log(0.95) / 0.01)
    assert result.exponents[2] < -13 and result.verdict.condition == "ii"


def test_leak_one_gives_minus_infinity_in_valid_json(paper_spec):
    result = run({**paper_spec, "reservoir": {"leak": 1}, "seeds": 1}).result
    text = result.model_dump_json()
    document = json.loads(text, parse_constant=pytest.fail)
    assert document["max_cle"] == "-Infinity"
    assert StabilityResult.model_validate_json(text) == result


def test_by_default_it_averages_until_the_error_is_small():
    result = run({"kind": "stability", "data": {"system": "lorenz63"}, "tolerance": 0.004}).result
    assert result.orbit_steps > 20_000 > result.stored_steps
    assert result.exponent_errors[0] < 0.006
    np.testing.assert_allclose(result.exponents, result.reference.exponents, atol=0.02)


def test_lambda_star_comes_from_the_user_or_else_the_map(paper_spec, lorenz):
    spec = {**paper_spec, "data": {"values": lorenz, "dt": 0.01}}
    own = run(spec).result
    assert (own.verdict.lambda_star, own.verdict.lambda_star_source) == (own.exponents[2], "model")
    assert own.reference is None and own.exponents[2] == pytest.approx(-14.57, abs=0.4)
    given = run({**spec, "lambda_star": -30}).result.verdict
    assert (given.condition, given.lambda_star_source) == ("ii", "user")
    assert run({**spec, "exponent_count": 2}).result.verdict.condition is None


def test_lorenz96_leading_exponents_do_not_depend_on_how_many_are_asked_for():
    spec = {"kind": "stability", "data": {"system": "lorenz96"}, "seeds": 1, "test_steps": 8000}
    spec |= {"reservoir": {"input_scale": 0.25}, "ridge": 1e-14}
    one, three, ten = (run({**spec, "exponent_count": count}).result for count in (1, 3, 10))
    np.testing.assert_allclose(one.exponents, ten.exponents[:1], atol=1e-9)
    np.testing.assert_allclose(three.exponents, ten.exponents[:3], atol=1e-9)
    assert one.kaplan_yorke is three.kaplan_yorke is None
    assert ten.kaplan_yorke == pytest.approx(6.48, abs=4 * ten.kaplan_yorke_error + 0.1)


def test_the_henon_map_needs_two_delays_and_has_no_spurious_leading_pair():
    series = [0.1, 0.1]
    for _ in range(3100):
        series.append(1 - 1.4 * series[-1] ** 2 + 0.3 * series[-2])
    spec = {"kind": "stability", "data": {"values": series[100:]}, "seeds": 2}
    result = run({**spec, "embedding": {"delays": 2, "lag": 1, "jitter": 0}}).result
    np.testing.assert_allclose(result.exponents, [0.419, np.log(0.3) - 0.419], atol=0.015)
    assert not result.spurious[0]
    assert run({**spec, "seeds": 1}).result.exponents[0] == pytest.approx(0.419, abs=0.015)


@pytest.mark.parametrize("architecture", ["recurrence-free", "recurrent"])
def test_with_no_member_left_the_spectrum_is_taken_along_the_data(
    paper_spec, monkeypatch, architecture
):
    monkeypatch.setattr(Attractor, "status", lambda *_: "diverged")
    reservoir = {**paper_spec["reservoir"], "architecture": architecture}
    spec = {**paper_spec, "reservoir": reservoir, "train_steps": 8000, "test_steps": 100}
    result = run({**spec, "seeds": 1}).result
    assert result.model_exponents == []
    np.testing.assert_allclose(result.along_data.exponents, [0.906, 0, -14.57], rtol=0.02, atol=0.1)
    assert result.exponents[0] == result.along_data.exponents[0]
    # The test set is too short to confirm it.
    assert result.dynamics == "undetermined" and not result.evidence.attractor_matches


@pytest.mark.parametrize("seed", [0, 3, 7])
def test_a_map_whose_data_fills_only_a_curve_gives_its_exponent_and_no_other(seed):
    series = [0.3]
    for _ in range(100_000):
        series.append(3.9 * series[-1] * (1 - series[-1]))
    data = {"values": np.column_stack([series[1:2001], series[:2000]]).tolist()}
    spec = {"kind": "stability", "data": data, "seeds": 2, "test_steps": 5000, "seed": seed}
    expected = np.log(np.abs(3.9 * (1 - 2 * np.array(series)))).mean()
    assert run(spec).result.exponents == pytest.approx([expected], abs=0.04)


@pytest.mark.parametrize(("c", "leading"), [(5.7, 0.071), (3.5, 0)])
def test_coarse_samples_of_a_thin_attractor_give_its_leading_exponent(c, leading):
    """Rössler's system at 15 samples a turn, chaotic and periodic."""
    data = {"system": "rossler", "dt": 0.4, "substeps": 20, "parameters": {"c": c}}
    result = run({"kind": "stability", "data": data, "seeds": 2, "test_steps": 10_000}).result
    assert result.dynamics == ("chaotic" if leading else "regular") and result.ensemble.kept == 2
    assert result.exponents[0] == pytest.approx(leading, abs=0.015)
    assert len(result.exponents) == 1 + bool(leading)


def test_a_member_that_strays_is_counted_and_never_averaged_in(paper_spec, paper, monkeypatch):
    fit, members = Trainer.fit, iter(range(3))

    def spoil_the_second(*arguments):
        fitted = fit(*arguments)
        fitted.readout.bias[:] += 0.5 * (next(members, None) == 1)
        return fitted

    monkeypatch.setattr(Trainer, "fit", spoil_the_second)
    result = run(paper_spec).result
    assert result.ensemble.kept == 2 and result.model.kept == [0, 2]
    assert result.ensemble.diverged + result.ensemble.left_attractor == 1
    kept = paper.arrays["member_exponents"][[0, 2]]
    np.testing.assert_allclose(result.model_exponents, kept.mean(axis=0))
    assert result.vpt.mean == pytest.approx(paper.arrays["vpt"][[0, 2]].mean())
    assert "1 of 3 members" in result.warnings[0]


@pytest.mark.parametrize("leak", [0.21, 1.0])
def test_with_no_member_left_there_is_no_spectrum(paper_spec, leak):
    result = run({**paper_spec, "ridge": 1e9, "reservoir": {"leak": leak}}).result
    assert (result.ensemble.kept, result.exponents, result.kaplan_yorke) == (0, [], None)
    assert result.dynamics == "undetermined" and result.exponents_omitted


@pytest.mark.parametrize("change", [{"member": 3}, {"start": 5499, "steps": 2}, {"model": "none"}])
def test_jacobians_outside_the_stored_orbit_are_refused(paper, change):
    with pytest.raises(SpecError, match=next(reversed(change))):
        run({"kind": "jacobians", "model": "m", **change}, models={"m": paper})


def test_a_member_at_rest_is_left_out_of_a_short_run_too(paper_spec):
    result = run({**paper_spec, "ridge": 1e9, "test_steps": 1000}).result
    assert (result.ensemble.left_attractor, result.exponents) == (3, [])


def test_a_member_may_rest_where_the_data_does():
    steps = np.arange(600)
    values = 0.95 ** steps[:, None] * np.column_stack([np.cos(steps), np.sin(steps)])
    spec = {"kind": "stability", "data": {"values": values}, "seeds": 1, "test_steps": 600}
    result = run({**spec, "embedding": {"delays": 1}}).result
    np.testing.assert_allclose(result.exponents, np.log(0.95), atol=1e-3)
    assert result.kaplan_yorke == 0


def test_a_limit_cycle_has_dimension_one_whichever_side_of_zero_its_exponent_falls():
    data = {"system": "rossler", "parameters": {"c": 2.5}}
    spec = {"kind": "stability", "data": data, "seeds": 1, "train_steps": 2000}
    results = [run({**spec, "test_steps": steps}).result for steps in (3000, 3030, 3060, 3090)]
    assert {np.sign(result.model_exponents[0]) for result in results} == {-1, 1}
    for result in results:
        assert result.kaplan_yorke == pytest.approx(1, abs=0.1)
        assert result.reference.kaplan_yorke == pytest.approx(1, abs=0.1)
        assert result.kaplan_yorke_error < 0.5
