import numpy as np
import pytest

from qrchub_core.analysis.attractor import Attractor
from qrchub_core.analysis.dimension import kaplan_yorke
from qrchub_core.analysis.lyapunov import TangentRecord, average, history, random_basis
from qrchub_core.analysis.synchronisation import judge_synchronisation


def local_growth(jacobians, basis):
    record = TangentRecord.empty(len(jacobians), 0, *basis.shape)
    record.follow(jacobians, basis)
    return record.growth


def test_the_cat_map_from_any_tangent_seed():
    jacobians = np.tile([[2.0, 1.0], [1.0, 1.0]], (73, 1, 1))
    exponent = np.log((3 + np.sqrt(5)) / 2) / 0.5
    growth = np.array([local_growth(jacobians, random_basis(2, 2, seed, 0)) for seed in (0, 1)])
    assert not np.allclose(growth[0, 0], growth[1, 0])
    spectrum = average(growth[:, 20:], dt=0.5)
    np.testing.assert_allclose(spectrum.members, [[exponent, -exponent]] * 2, atol=1e-12)
    steps, running = history(growth[:, 20:], dt=0.5)
    assert steps[-1] == 53
    np.testing.assert_allclose(running[..., 0], exponent, atol=1e-12)


def test_strong_contraction_keeps_the_small_exponent():
    turn = np.linalg.qr(np.random.default_rng(0).standard_normal((3, 3)))[0]
    jacobians = np.tile(turn * [2, 1, 1e-9] @ turn.T, (200, 1, 1))
    growth = local_growth(jacobians, random_basis(3, 3, 0, 0))[100:]
    np.testing.assert_allclose(growth.mean(axis=0), np.log([2, 1, 1e-9]), atol=1e-5)


def test_error_bars_cover_time_even_when_members_share_an_orbit():
    growth = np.random.default_rng(0).normal(1, 2, (1, 10_000, 50))
    np.testing.assert_allclose(average(growth, 1.0).errors.mean(), 0.02, rtol=0.1)
    twins = average(np.tile(growth, (2, 1, 1)), 1.0)
    assert (twins.spread == 0).all() and twins.errors.mean() > 0.01


@pytest.mark.parametrize(
    "exponents, dimension",
    [([1, 0, -4], 2.25), ([-4, 1, 0], 2.25), ([-1, -2], 0), ([1, -0.5], None), ([], None)],
)
def test_kaplan_yorke(exponents, dimension):
    assert kaplan_yorke(np.array(exponents, float)) == dimension


@pytest.mark.parametrize(
    "cle, star, condition",
    [(0, -5, "i"), (-4, -5, "ii"), (-6, -5, "iii"), (-4, None, None), (-np.inf, None, "iii")],
)
def test_table_one(cle, star, condition):
    assert judge_synchronisation(cle, star and (star, "user")).condition == condition


def test_orbits_off_the_attractor_are_told_from_those_on_it(lorenz):
    attractor, orbit = Attractor(lorenz[:5000]), lorenz[7000:]
    burst, broken = orbit.copy(), orbit.copy()
    burst[4000, 2], broken[-1] = 100, np.nan
    assert attractor.status(orbit) == "ok"
    assert attractor.status(broken) == attractor.status(orbit * 100) == "diverged"
    fixed_point, cycle = np.tile([8.5, 8.5, 27], (8000, 1)), np.tile(orbit[:70], (100, 1))
    for stray in (burst, fixed_point, cycle, orbit * [1, -1, 1]):
        assert attractor.status(stray) == "left_attractor"
