import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qrchub_core.learning import ridge as solvers
from qrchub_core.learning.gram import Gram, is_precise
from qrchub_core.learning.ridge import Factor
from qrchub_core.learning.ridge_path import promising_ridges
from qrchub_core.learning.sizes import AUTO_RIDGES


@pytest.fixture(autouse=True, scope="module")
def _small_bands():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(solvers, "WIDE_FEATURES", 300)
        yield


def problem(rows, columns, smallest, rank=None):
    """Features with a known SVD, and the ridge solution in closed form."""
    random, rank = np.random.default_rng(0), rank or min(rows - 1, columns)
    draws = random.standard_normal((rows, rank))
    left = np.linalg.qr(draws - draws.mean(axis=0))[0]
    right = np.linalg.qr(random.standard_normal((columns, rank)))[0]
    values, means = np.geomspace(1, smallest, rank), random.random(columns) / columns
    loadings, offsets = random.standard_normal((rank, 2)) * values[:, None], np.array([3.0, -1.0])

    def exact(ridge):
        weights = right @ ((values / (values**2 + ridge))[:, None] * loadings)
        return weights, offsets - means @ weights

    return left * values @ right.T + means, left @ loadings + offsets, exact


def blocks(features, targets, size):
    return [(features[i : i + size], targets[i : i + size]) for i in range(0, len(features), size)]


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    rows=st.integers(3, 120),
    columns=st.integers(1, 50),
    size=st.integers(1, 130),
    ridge=st.sampled_from([1e-6, 1e-2, 10.0]),
)
def test_every_solver_gives_the_closed_form_for_any_shape_and_blocking(rows, columns, size, ridge):
    features, targets, exact = problem(rows, columns, 1e-2)
    parts, origin = blocks(features, targets, size), features[0].copy()
    factor = Factor.of(parts[:1], origin).extended(parts[1:])
    gram = Gram.plain(features[:1], 2).extended(parts[:1]).extended(parts[1:])
    for readout in (factor.solve(ridge), factor.solve_each([1.0, ridge])[1], gram.solve(ridge)):
        np.testing.assert_allclose(readout.weights, exact(ridge)[0], atol=1e-7)
        np.testing.assert_allclose(readout.bias, exact(ridge)[1], atol=1e-7)


@pytest.mark.parametrize("rows, columns", [(900, 400), (350, 750), (20, 400)])
def test_strips_of_columns_give_the_closed_form(rows, columns):
    features, targets, exact = problem(rows, columns, 1e-2)
    parts, origin = blocks(features, targets, 300), features[0].copy()
    factor, gram = Factor.of(parts, origin), Gram.plain(features, 2).extended(parts)
    for readout in (factor.solve(1e-4), factor.solve_each([1e-4])[0], gram.solve(1e-4)):
        np.testing.assert_allclose(readout.weights, exact(1e-4)[0], atol=1e-9)


def test_a_low_rank_keeps_the_factor_short_until_other_rows_come():
    features, targets, exact = problem(900, 600, 1e-11, rank=50)
    factor = Factor.of(blocks(features, targets, 300), features[0].copy())
    assert len(factor.matrix) < 200
    np.testing.assert_allclose(factor.solve(1e-24).weights, exact(1e-24)[0], atol=1e-3)
    # A single faint feature that is new must not pass for rounding.
    more, answers = features[:300].copy(), targets[:300] + 1
    more[:, 77] += 1e-11
    fit = factor.extended([(more, answers)]).solve(1e-26)
    np.testing.assert_allclose(more @ fit.weights + fit.bias, answers, atol=1e-3)
    x, y, _ = problem(400, 600, 1e-2)
    fit, x, y = factor.extended([(x, y)]).solve(1e-4), np.r_[features, x], np.r_[targets, y]
    x -= x.mean(axis=0)
    expected = np.linalg.solve(x.T @ x + 1e-4 * np.eye(600), x.T @ y)
    np.testing.assert_allclose(fit.weights, expected, atol=1e-8)


@pytest.mark.parametrize("columns", [40, 330])
@pytest.mark.parametrize("ridge", [0.0, 1e-24, 1e-18])
def test_tiny_ridges_resolve_what_the_normal_equations_cannot(ridge, columns):
    features, targets, exact = problem(500, columns, 1e-11)
    factor = Factor.of(blocks(features, targets, 128), features.mean(axis=0))
    assert not is_precise(features, 500, ridge)
    for readout in (factor.solve(ridge), factor.solve_each([ridge])[0]):
        np.testing.assert_allclose(readout.weights, exact(ridge)[0], atol=1e-3)


def test_the_cheap_solver_is_taken_only_where_it_is_accurate():
    features, targets, exact = problem(500, 40, 1e-11)
    parts = blocks(features, targets, 128)
    ridges = [ridge for ridge in 10.0 ** -np.arange(20) if is_precise(features, 500, ridge)]
    assert 1e-6 in ridges
    for ridge in ridges:
        readout = Gram.plain(features[:1], 2).extended(parts).solve(ridge)
        np.testing.assert_allclose(readout.weights, exact(ridge)[0], atol=1e-6)


def preconditioned(features, targets, ridge):
    empty = Gram.prepared((features[::2], targets[::2]), len(features), ridge)
    return empty.extended(blocks(features, targets, 700))


@pytest.mark.parametrize("ridge, error", [(1e-10, 1e-6), (1e-14, 1e-6), (1e-20, 1e-3)])
def test_a_preconditioner_resolves_what_the_plain_equations_cannot(ridge, error):
    features, targets, exact = problem(1600, 500, 1e-13)
    assert not is_precise(features, 1600, ridge)
    readout = preconditioned(features, targets, ridge).solve(ridge)
    np.testing.assert_allclose(readout.weights, exact(ridge)[0], atol=error)
    np.testing.assert_allclose(readout.bias, exact(ridge)[1], atol=error)


def test_a_sample_that_misleads_gives_an_error_and_never_wrong_weights():
    features, targets, _ = problem(1600, 500, 1e-13)
    empty = Gram.prepared((features[::2], targets[::2]), 1600, 1e-20)
    others = np.roll(features, 1, axis=1)
    with pytest.raises(np.linalg.LinAlgError):
        empty.extended([(others, targets)]).solve(1e-20)


@pytest.mark.parametrize("smallest, noise", [(1e-2, 1e-2), (1e-8, 1e-4), (1e-8, 1e-7), (1e-3, 0)])
def test_the_promising_ridges_hold_one_as_good_as_the_best_of_all(smallest, noise):
    features, targets, _ = problem(2000, 400, smallest)
    targets += noise * np.random.default_rng(1).standard_normal(targets.shape)
    (x, later), (y, truth) = np.split(features, [1600]), np.split(targets, [1600])

    def least(readouts):
        return min(np.mean((later @ r.weights + r.bias - truth) ** 2) for r in readouts)

    fits, _ = promising_ridges(
        preconditioned(x, y, None), AUTO_RIDGES, [(later, truth)], np.ones(2)
    )
    assert 1.0 not in fits
    assert (
        least(fits.values())
        < 1.03 * least(Factor.of([(x, y)], x[0]).solve_each(AUTO_RIDGES)) + 1e-20
    )


@pytest.mark.parametrize("rows, columns, least", [(30, 6, 0.0), (400, 330, 1e-30), (70, 330, 1e-2)])
def test_left_out_residuals_equal_those_of_fits_without_the_row(rows, columns, least):
    random = np.random.default_rng(0)
    x, y = random.random((rows, columns)), random.random((rows, 3))
    probes, ridges = x + 0.1 * random.random(x.shape), [1.0, 0.1, least]
    [ours] = Factor.of([(x, y)], x[0]).left_out(ridges, [((x[:40], y[:40, :2]), probes[:40])])
    for row in (0, min(rows, 40) - 1):
        rest = Factor.of([(np.delete(x, row, 0), np.delete(y, row, 0))], x[0])
        for index, ridge in enumerate(ridges):
            fit = rest.solve(ridge)
            expected = y[row] - probes[row] @ fit.weights - fit.bias
            np.testing.assert_allclose(ours[index, row], expected[:2], atol=1e-10)
