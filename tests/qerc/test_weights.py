"""The weight analysis, against the paper and the definition of the Gell-Mann matrices."""

import io

import numpy as np
import pytest
from scipy import stats
from scipy.linalg import expm, logm

from qrchub_core.classification.unitaries import realise
from qrchub_core.classification.unitary_spec import UnitaryReservoir
from qrchub_core.data.reader import read_table
from qrchub_core.errors import DataError, SpecError
from qrchub_core.kinds.weights.distributions import distribution, generator
from qrchub_core.kinds.weights.spectra import diagonalise
from qrchub_core.runs.local import run


def weights(matrix=None, reservoir=(), **fields):
    datasets = {}
    if matrix is not None:
        np.save(stream := io.BytesIO(), matrix)
        datasets = {"u": read_table(stream.getvalue(), "u.npy")}
        reservoir = {"model": "unitary", "dataset": "u", "qubits": 2} | dict(reservoir)
    return run({"kind": "weights", "reservoir": dict(reservoir), **fields}, datasets=datasets)


def test_the_time_crystal_row_of_table_1():
    sigma = weights().result.sigma
    assert (sigma.x, sigma.y, sigma.z) == pytest.approx((0.0564, 0.0028, 0.0770), abs=5e-5)


def test_haar_weights_have_the_width_of_evenly_spread_phases():
    result = weights(reservoir={"model": "haar", "qubits": 7}, seeds=6).result
    expected = np.pi / np.sqrt(6 * 128)
    assert list(dict(result.sigma).values()) == pytest.approx([expected] * 3, rel=0.06)
    assert 0 < result.sigma_std.x < 0.02 * expected


def test_an_uploaded_unitary_gives_back_the_coefficients_it_was_built_from():
    random = np.random.default_rng(0)
    x, y, z = random.normal(0, 0.3, 6), random.normal(0, 0.3, 6), random.normal(0, 0.3, 3)
    hermitian = 0.2 * np.eye(4, dtype=complex)
    for a, b, low, high in zip(x, y, *np.triu_indices(4, 1), strict=True):
        hermitian[np.ix_([low, high], [low, high])] += [[0, a - 1j * b], [a + 1j * b, 0]]
    for k, c in enumerate(z, 1):
        hermitian += c * np.sqrt(2 / (k * (k + 1))) * np.diag([1] * k + [-k] + [0] * (3 - k))
    arrays = weights(expm(-1j * hermitian)).arrays
    for axis, expected in zip("xyz", (x, y, z), strict=True):
        np.testing.assert_allclose(arrays[axis], expected, atol=1e-12)


@pytest.mark.parametrize("qubits", [2, 5, 6])
@pytest.mark.parametrize("model", ["dtc", "ddtc", "haar"])
def test_the_generator_is_scipys_logarithm(model, qubits):
    spec = UnitaryReservoir(model=model, qubits=qubits, periods=9)
    evolution = realise(spec, np.random.default_rng(0), upload=None)
    unitary = evolution if model == "haar" else evolution.unitary()
    found = generator(diagonalise(evolution), spec.depth)
    np.testing.assert_allclose(found, 1j * logm(unitary), atol=1e-9)


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
def test_repeated_and_awkward_eigenvalues(dtype):
    vectors = stats.unitary_group.rvs(8, random_state=0)
    hermitian = vectors * [1 - np.pi, 1 - np.pi, 0, 0, 0, 1, 2, 3] @ vectors.conj().T
    found = generator(diagonalise(expm(-1j * hermitian).astype(dtype).astype(complex)), 1)
    np.testing.assert_allclose(found, hermitian, atol=1e-6)


def test_more_periods_equal_jobs_of_their_own():
    crystal = {"model": "ddtc", "qubits": 5}
    several = weights(reservoir=crystal, at_periods=[0, 7]).result.by_periods
    assert several[1].weights == weights(reservoir=crystal | {"periods": 7}).result.realisations[0]
    assert (several[0].weights.x.sigma, several[0].weights.tail_ratio) == (0, None)


def test_a_gaussian_has_no_tail_and_outliers_make_one():
    normal = stats.norm(scale=0.1).ppf(np.linspace(0, 1, 100_002)[1:-1])
    plain, tailed = distribution(normal), distribution(np.append(normal, [-2, 2]))
    assert sum(plain.density) * (plain.high - plain.low) / 100 == pytest.approx(1)
    assert (plain.gaussian_height, plain.gaussian_rate) == pytest.approx((3.989, 50), rel=0.01)
    assert 0.9 < plain.tail_ratio < 1
    assert tailed.tail_ratio == pytest.approx(0.22, abs=0.01)


def test_what_cannot_be_analysed_is_refused():
    with pytest.raises(DataError, match="not unitary"):
        weights(np.ones((4, 4), complex))
    with pytest.raises(SpecError, match=r"reservoir\.qubits.*4 × 4.*8 × 8"):
        weights(np.eye(8))
    with pytest.raises(SpecError, match=r"\b12\b"):
        weights(reservoir={"qubits": 13})
