import numpy as np
import pytest
from scipy.integrate import solve_ivp
from scipy.signal import resample

from qrchub_core.analysis.dimension import kaplan_yorke
from qrchub_core.errors import DataError, SpecError
from qrchub_core.runs.local import run
from qrchub_core.systems.flow import Flow
from qrchub_core.systems.kuramoto_sivashinsky import kuramoto_sivashinsky
from qrchub_core.systems.lorenz import lorenz63, lorenz96
from qrchub_core.systems.reference import true_spectrum
from qrchub_core.systems.rossler import rossler
from qrchub_core.systems.shear_flow import shear_flow


def slope63(_, s):
    return [16 * (s[1] - s[0]), s[0] * (45.92 - s[2]) - s[1], s[0] * s[1] - 4 * s[2]]


def slope96(_, s):
    return (np.roll(s, -1) - np.roll(s, 2)) * np.roll(s, 1) - s + 9


def slope_rossler(_, s):
    return [-s[1] - s[2], s[0] + 0.1 * s[1], 0.3 + s[2] * (s[0] - 9)]


@pytest.mark.parametrize(
    "equations, slope",
    [
        (lorenz63(16, 45.92, 4), slope63),
        (lorenz96(7, 9), slope96),
        (rossler(0.1, 0.3, 9), slope_rossler),
    ],
)
def test_trajectories_match_scipy(equations, slope):
    ours = Flow(equations, 0.001).trajectory(rows=51, substeps=10, seed=4)
    times = 0.01 * np.arange(51)
    exact = solve_ivp(slope, (0, 0.5), ours[0], "DOP853", times, rtol=1e-12, atol=1e-12).y.T
    np.testing.assert_allclose(ours, exact, atol=1e-5)


def test_the_kuramoto_sivashinsky_equation_matches_a_finer_fourier_solution():
    ours = Flow(kuramoto_sivashinsky(22, 32), 0.25).trajectory(rows=9, substeps=1, seed=1)
    k = 2 * np.pi * np.fft.rfftfreq(48, 22 / 48)

    def slope(_, u):
        return np.fft.irfft((k**2 - k**4) * np.fft.rfft(u) - 0.5j * k * np.fft.rfft(u * u))

    start = resample(ours[0], 48)
    exact = solve_ivp(slope, (0, 2), start, "LSODA", rtol=1e-8, atol=1e-10).y[:, -1]
    assert np.ptp(ours[-1] - ours[0]) > 0.1
    np.testing.assert_allclose(ours[-1], resample(exact, 32), atol=2e-3)


@pytest.mark.parametrize("points", [8, 32])
def test_a_short_kuramoto_sivashinsky_ring_decays_at_its_linear_rates(points):
    k = 2 * np.pi / 6
    exponents = true_spectrum(Flow(kuramoto_sivashinsky(6, points), 0.25)).exponents
    # The next waves decay at a rate of 15, too fast to be seen beside these.
    np.testing.assert_allclose(exponents, [k**2 - k**4] * 2, rtol=1e-3)


def test_a_ring_that_the_grid_cannot_resolve_is_refused():
    data = {"system": "kuramoto_sivashinsky", "parameters": {"length": 60}}
    with pytest.raises(SpecError, match=r"parameters\.points"):
        run({"kind": "features", "data": data})


@pytest.mark.parametrize("system, is_thin", [("kuramoto_sivashinsky", True), ("lorenz96", False)])
def test_many_channels_of_few_dimensions_get_a_jitter_below_the_models_error(system, is_thin):
    data = {"system": system}
    spec = {"kind": "forecast", "data": data, "reservoir": {"qubits": 7}, "seeds": 1}
    result = run(spec | {"train_steps": 1500, "test_steps": 200}).result
    assert (result.model.jitter > 0) == is_thin
    assert 10 * result.model.jitter < np.sqrt(result.one_step_nmse)


@pytest.mark.parametrize("combine", [np.add, np.multiply])
def test_a_column_computed_from_others_adds_no_exponent(combine):
    states = Flow(lorenz63(10, 28, 8 / 3), 0.01).trajectory(4000, 2, seed=0)
    values = np.column_stack([states, combine(*states.T[:2])])
    spec = {"kind": "stability", "data": {"values": values, "dt": 0.02}, "seeds": 3}
    result = run(spec | {"covariant_vectors": False, "tolerance": 0.05}).result
    np.testing.assert_allclose(result.exponents, [0.906, 0, -14.57], atol=0.15)


def test_lorenz63_spectrum():
    spectrum = true_spectrum(Flow(lorenz63(10, 28, 8 / 3), 0.01))
    np.testing.assert_allclose(spectrum.exponents, [0.9056, 0, -14.5723], atol=0.006)
    assert spectrum.exponents.sum() == pytest.approx(-(10 + 1 + 8 / 3), abs=1e-3)


@pytest.mark.parametrize("size, leading, dimension", [(10, 1.17, 6.48), (20, 1.50, 13.41)])
def test_lorenz96_spectrum(size, leading, dimension):
    spectrum = true_spectrum(Flow(lorenz96(size, 8), 0.01))
    assert spectrum.exponents[0] == pytest.approx(leading, abs=4 * spectrum.errors[0])
    assert spectrum.exponents.sum() == pytest.approx(-size, abs=1e-3)
    assert kaplan_yorke(spectrum.exponents) == pytest.approx(dimension, rel=0.015)


def test_rossler_spectrum():
    spectrum = true_spectrum(Flow(rossler(0.2, 0.2, 5.7), 0.05))
    np.testing.assert_allclose(spectrum.exponents[:2], [0.0714, 0], atol=0.002)
    assert spectrum.exponents[2] == pytest.approx(-5.394, abs=0.02)


def test_the_shear_flow_conserves_energy_in_its_products_and_contracts_at_its_trace():
    equations, modes = shear_flow(400), np.random.default_rng(0).standard_normal(9)
    products = [term for term in equations.terms if term.second >= 0]
    power = [t.coefficient * modes[t.target] * modes[t.first] * modes[t.second] for t in products]
    assert abs(sum(power)) < 1e-14 < min(map(abs, power))
    spectrum = true_spectrum(Flow(equations, 0.25))
    assert spectrum.exponents.sum() == pytest.approx(-0.12666, abs=1e-5)
    assert spectrum.exponents[0] == pytest.approx(0.0155, abs=0.002)


def test_shear_flow_runs_that_turn_laminar_are_discarded():
    for seed in range(5):
        modes = Flow(shear_flow(400), 0.25).trajectory(40_000, 1, seed)
        assert 0.1 < (modes**2).sum(axis=1).max() / 2 <= 0.48
    with pytest.raises(DataError, match="turned laminar"):
        run({"kind": "features", "data": {"system": "shear_flow", "parameters": {"reynolds": 20}}})


def test_a_stable_origin_has_its_eigenvalues_as_exponents():
    spectrum = true_spectrum(Flow(lorenz63(10, 0.5, 8 / 3), 0.01))
    eigenvalues = np.linalg.eigvals([[-10, 10, 0], [0.5, -1, 0], [0, 0, -8 / 3]])
    np.testing.assert_allclose(spectrum.exponents, np.sort(eigenvalues)[::-1], atol=1e-3)


@pytest.mark.parametrize("dt", [0.1, 0.5])
def test_a_coarse_step_fails_clearly_and_substeps_mend_it(dt):
    data = {"system": "lorenz63", "dt": dt}
    with pytest.raises(DataError, match=r"Lower data\.dt, raise data\.substeps"):
        run({"kind": "features", "data": data})
    assert run({"kind": "features", "data": {**data, "substeps": 50}, "steps": 9}).result.steps == 9


def test_the_shear_flows_spectrum_is_inferred_before_its_orbits_turn_laminar():
    spec = {"kind": "stability", "data": {"system": "shear_flow"}, "seeds": 2, "starts": 2}
    reservoir = {"input_scale": 0.01, "input_offset": 0.5}
    result = run({**spec, "reservoir": reservoir, "ridge": 1e-22}).result
    assert result.orbit_steps <= 10_000
    assert sum(result.exponents) == pytest.approx(-0.12666, abs=0.002)
    assert result.exponents[0] == pytest.approx(0.0163, abs=0.006)


def test_observation_noise_is_a_share_of_each_variables_spread():
    def truth(noise):
        spec = {"kind": "forecast", "data": {"system": "rossler", "noise": noise}, "ridge": 1}
        spec |= {"embedding": {"delays": 1}, "seeds": 1, "train_steps": 50, "test_steps": 9000}
        return run(spec).arrays["truth"]

    clean = truth(0)
    np.testing.assert_allclose(
        (truth(0.02) - clean).std(axis=0), 0.02 * clean.std(axis=0), rtol=0.1
    )
