"""The PCA and the trainer, against scikit-learn and plain NumPy."""

from functools import partial

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy.special import softmax
from sklearn.datasets import load_digits, load_wine
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import MinMaxScaler, scale

from qrchub_core.classification.components import Components
from qrchub_core.classification.descent import Descent
from qrchub_core.classification.descent_kernel import Optimizer
from qrchub_core.classification.features import Features
from qrchub_core.classification.network import Network
from qrchub_core.numerics import cores
from qrchub_core.numerics.progress import Progress


def held(values):
    return Features.collect(lambda rows: values[rows], *values.shape, Progress())


@pytest.mark.parametrize("dtype", [np.uint8, np.float32, np.float64])
def test_components_are_scikit_learns_scaled_by_the_training_extremes(dtype):
    train, test = np.split(15 * load_digits().data, [1300])
    pca = PCA(28, svd_solver="full").fit(train)
    scaler = MinMaxScaler(clip=True).fit(pca.transform(train))
    components, _ = Components.fit(train.astype(dtype), "auto")
    expected = scaler.transform(pca.transform(test))
    np.testing.assert_allclose(components.apply(test.astype(dtype)), expected, atol=1e-9)
    assert components.explained(20) == pytest.approx(pca.explained_variance_ratio_[:20].sum())


def test_columns_in_different_units_are_standardised():
    wine = load_wine().data
    expected = MinMaxScaler().fit_transform(PCA(svd_solver="full").fit_transform(scale(wine)))
    np.testing.assert_allclose(Components.fit(wine, "auto")[1], expected, atol=1e-9)


@settings(derandomize=True, database=None, deadline=None, max_examples=40)
@given(
    st.integers(1, 70), st.integers(1, 150), st.integers(2, 12), st.integers(1, 80), st.booleans()
)
@example(rows=700, width=1100, classes=7, batch_size=300, adaptive=False)
@example(rows=301, width=600, classes=11, batch_size=128, adaptive=True)
def test_an_epoch_is_plain_mini_batch_descent(rows, width, classes, batch_size, adaptive):
    random = np.random.default_rng(rows)
    features = held(random.normal(size=(rows, width)))
    values = features.values[:, :width] * features.scales[:, None].astype(float)
    labels, order = random.integers(classes, size=rows), random.permutation(rows)
    weights, bias = random.normal(0, 0.1, (classes, width)), random.normal(0, 0.1, classes)
    network = Network.blank(classes, width)
    network.weights[:classes, :width], network.bias[:] = weights, bias
    descent = Descent(features, labels, network, Optimizer(adaptive, 0.05, 0.01, batch_size))
    # From zero, AdaGrad's first step is the gradient's sign, which rounding can change.
    descent._state.squares[:] = descent._state.bias_squares[:] = 0.1
    loss, _ = descent.epoch(order)

    squares, losses = [0.1, 0.1], []
    for batch in np.split(order, range(batch_size, rows, batch_size)):
        chances, truth = (
            softmax(values[batch] @ weights.T + bias, 1),
            np.eye(classes)[labels[batch]],
        )
        losses += list(-np.log(chances[truth > 0]))
        errors = (chances - truth) / len(batch)
        slopes = [errors.T @ values[batch] + 0.01 * weights, errors.sum(axis=0)]
        for index, (own, slope) in enumerate(zip((weights, bias), slopes, strict=True)):
            squares[index] += slope**2
            own -= 0.05 * slope / (np.sqrt(squares[index]) + 1e-7 if adaptive else 1)
    assert loss == pytest.approx(np.mean(losses), rel=1e-3)
    found = descent.network.scores(features, np.arange(rows))
    np.testing.assert_allclose(found, values @ weights.T + bias, atol=2e-3)


@pytest.mark.parametrize("spread", [0, 1])
def test_scores_and_gradients_keep_their_precision_when_all_terms_add_up(spread):
    random = np.random.default_rng(0)
    features, rows = held(3 + spread * random.normal(size=(200, 1100))), np.arange(200)
    values, network = features.dense().astype(float), Network.blank(2, 1100)
    Descent(features, np.zeros(200, int), network, Optimizer(False, 1.0, 0.0, 200)).epoch(rows)
    weights = network.weights[:2, :1100]
    np.testing.assert_allclose(weights, np.outer([0.5, -0.5], values.mean(axis=0)), rtol=2e-3)
    expected = values @ weights.T + network.bias
    np.testing.assert_allclose(network.scores(features, rows), expected, rtol=1e-6)


@pytest.mark.parametrize("batch_size", [50, 300])
def test_an_epoch_has_the_same_bits_if_threads_share_it_or_fail_to(batch_size, monkeypatch):
    random = np.random.default_rng(0)
    features = held(random.normal(size=(1000, 2100)))
    labels, order = random.integers(30, size=1000), random.permutation(1000)

    def trained():
        network = Network.blank(30, features.width)
        descent = Descent(features, labels, network, Optimizer(True, 0.05, 0.01, batch_size))
        chores = []
        curve = [descent.epoch(order, partial(chores.append, epoch)) for epoch in range(5)]
        assert chores == list(range(5))
        return curve, network.weights.tobytes(), network.bias.tobytes()

    alone = trained()
    monkeypatch.setattr("qrchub_core.classification.descent._SHARED_SECONDS", 0)
    monkeypatch.setattr(cores, "_SERIAL_SECONDS", 0)
    for count in (2, 3):
        monkeypatch.setattr(cores, "_thread_limit", lambda count=count: count)
        with cores.running():
            assert trained() == alone
    # Outside a run, tasks take turns. Each then waits for a thread that never comes.
    monkeypatch.setattr(cores, "idle", lambda: 2)
    assert trained() == alone


def test_descent_ends_at_the_optimum_that_scikit_learn_finds():
    values, labels = load_wine(return_X_y=True)
    values, rows = scale(values), np.arange(len(labels))
    features = held(values)
    descent = Descent(features, labels, Network.blank(3, 13), Optimizer(True, 0.3, 0.05, len(rows)))
    for _ in range(1000):
        descent.epoch(rows)
    peer = LogisticRegression(C=1 / (0.05 * len(rows)), tol=1e-9).fit(values, labels)
    found = softmax(descent.network.scores(features, rows), axis=1)
    np.testing.assert_allclose(found, peer.predict_proba(values), atol=1e-3)
