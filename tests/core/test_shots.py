import numba
import numpy as np
import pytest
from scipy import stats

from qrchub_core.numerics.lane_math import fill_uniform
from qrchub_core.numerics.lanes import WIDTH, load, splat, store
from qrchub_core.numerics.memo import Memo
from qrchub_core.quantum.backends import multinomial
from qrchub_core.quantum.backends.choice import engine_for
from qrchub_core.quantum.backends.multinomial import FEW_SHOTS, LARGE_MEAN, SQUEEZE_MARGIN
from qrchub_core.quantum.backends.shots import Shots
from qrchub_core.quantum.backends.simulator import engine as simulator
from qrchub_core.quantum.spec import Backend
from qrchub_core.reservoirs.circuit.circuits import reservoir_circuit
from qrchub_core.reservoirs.closed_loop import ClosedLoop
from qrchub_core.reservoirs.readout import Readout
from qrchub_core.runs.local import run

MOST_SHOTS = 10**12
RARE = 1e-6
"""A right sampler fails a check so seldom, whatever its stream."""
NOISE = {"channel": "amplitude_damping", "p": 0.05}


def counts_of(probabilities, shots, rows, seed=0):
    table = np.tile(np.asarray(probabilities, float), (rows, 1))
    Shots(shots, seed).sample(table)
    counts = np.rint(table * shots)
    np.testing.assert_array_equal(table, counts / shots)
    assert counts.min() >= 0 and (counts.sum(axis=1) == shots).all()
    return counts


def binomial_misfit(counts, shots, p, cells=40):
    """Pearson's statistic and its degrees of freedom, over cells that each expect enough."""
    law, least = stats.binom(shots, p), 30 / len(counts)
    tail = np.geomspace(least, 1 / cells, 4)
    edges = np.unique(np.rint(law.mean() + law.std() * stats.norm.ppf(
        [*tail, *np.arange(1, cells) / cells, *(1 - tail)]
    )))  # fmt: skip
    below = law.cdf(edges)
    kept = (least <= below) & (below <= 1 - least)
    expected = len(counts) * np.diff([0, *below[kept], 1])
    seen = np.bincount(np.searchsorted(edges[kept], counts), minlength=len(expected))
    return ((seen - expected) ** 2 / expected).sum(), len(expected) - 1


def uneven(outcomes):
    weights = np.random.default_rng(outcomes).standard_normal(outcomes) ** 2
    weights[2::5] = 0
    return weights / weights.sum()


LAST_SINGLY = FEW_SHOTS + 16 // 2
CASES = {
    "one shot": (uneven(16), 1),
    "the most that go one by one": (uneven(16), LAST_SINGLY),
    "the fewest that take a round": (uneven(16), LAST_SINGLY + 1),
    "means just below the large ones": (np.full(16, 1 / 16), int(16 * LARGE_MEAN) + 23),
    "means just above": (np.full(16, 1 / 16), int(16 * LARGE_MEAN) + 24),
    "small and large means together": (uneven(64), 1000),
    "several rounds": (uneven(16), 10**6),
    "the most shots": (uneven(8), MOST_SHOTS),
    "one outcome takes nearly all": ([1e-12, 1 - 3.1e-11, 3e-11, 0], MOST_SHOTS),
    "one qubit": ([0.3, 0.7], 500),
    "three steps of search": (uneven(128), 100),
    "a row to a tile": (uneven(2048), 5000),
}


@pytest.mark.parametrize("name", CASES)
def test_counts_have_the_binomial_marginals_and_the_multinomial_covariances(name):
    p, shots = np.array(CASES[name][0]), CASES[name][1]
    rows = min(50_000, 2**21 // len(p))
    counts = counts_of(p, shots, rows)
    assert not counts[:, p == 0].any()
    some = np.flatnonzero(shots * p * rows > 500)
    some = some[:: max(1, len(some) // 8)]
    # Sums of outcomes are binomial too, and show what the outcomes have in common.
    for group in [*some[:, None], np.arange(len(p) // 2), np.arange(0, len(p), 2)]:
        statistic, freedom = binomial_misfit(counts[:, group].sum(axis=1), shots, p[group].sum())
        assert stats.chi2.sf(statistic, max(1, freedom)) > RARE, group

    errors, p = counts[:, some] - shots * p[some], p[some]
    covariance = shots * (np.diag(p) - np.outer(p, p))
    for other, expected in ((errors, covariance), (np.roll(errors, 1, axis=0), 0)):
        fourth = (errors**2).T @ other**2 / rows
        scale = np.maximum(fourth, np.outer(np.diag(covariance), np.diag(covariance)))
        assert (np.abs(errors.T @ other / rows - expected) < 6 * np.sqrt(scale / rows)).all()


@pytest.mark.parametrize("shots", [1, 1000, MOST_SHOTS])
def test_any_row_gives_whole_counts_of_all_the_shots(shots):
    for row in ([np.nan] * 4, [0, 0], [np.inf, 1e308, -np.inf], [5e-324] * 8, [1e-190, 0]):
        counts_of(row, shots, 3)
    assert (counts_of([-1e-17, np.nan, 0.999, 0], shots, 100)[:, 2] == shots).all()
    Shots(shots, 0).sample(np.empty((0, 8)))


def test_the_lanes_hold_numpys_generator_and_every_probability_lies_between_squeeze_and_hat():
    @numba.njit
    def probe(generator, uniforms, means):
        fill_uniform(generator, uniforms, len(uniforms) // WIDTH)
        for mean in means:
            squeeze = (0.9277 - 3.6224 / (0.931 + 2.53 * mean**0.5 - 2)) / SQUEEZE_MARGIN
            for at in range(0, len(uniforms), WIDTH):
                given = splat(mean), load(uniforms, at)
                store(generator, 0, multinomial._tested(*given, splat(1.0)))
                store(generator, WIDTH, multinomial._squeezed(*given, splat(squeeze + 1e-9)))
                store(generator, 2 * WIDTH, multinomial._squeezed(*given, splat(squeeze - 1e-9)))
                store(generator, 3 * WIDTH, multinomial._tested(*given, splat(squeeze)))
                for lane in range(WIDTH):
                    at_hat, above, sure, tested = generator[lane::WIDTH]
                    central = 0.07 < uniforms[at + lane] < 0.93
                    if max(at_hat, above) >= 0 or sure != (tested if central else -1):
                        return mean
        return 0.0

    peers = [np.random.SFC64(lane) for lane in range(WIDTH)]
    generator = np.array([peer.state["state"]["state"] for peer in peers]).T.ravel().view(float)
    uniforms = np.empty(1000 * WIDTH)
    assert not probe(generator, uniforms, np.geomspace(LARGE_MEAN, MOST_SHOTS, 1000))
    words = np.array([peer.random_raw(1000) for peer in peers]).T.ravel()
    np.testing.assert_array_equal(uniforms, ((words >> 12) + 0.5) / 2**52)


def loop_of(circuit, members, leak=0.4, **backend):
    random = np.random.default_rng(0)
    size = circuit.encoder.inputs - circuit.feedback
    engine = engine_for(Backend(**backend), circuit, seed=0, rows=10**6, memo=Memo())
    alpha = random.uniform(0, 6, (members, circuit.encoder.constants))
    weights, bias = random.random((members, circuit.features, size)), random.random((members, size))
    return ClosedLoop(engine, leak, alpha, Readout(weights, bias))


CIRCUITS = [
    (reservoir_circuit(1, 1), None),
    (reservoir_circuit(5, 3), None),
    (reservoir_circuit(2, 2, 1, "zz", 1.0), None),
    (reservoir_circuit(4, 2, 1, "zz"), None),
    (reservoir_circuit(4, 3, 1, feedback_gain=1.0), None),
    (reservoir_circuit(2, 2), NOISE),
    (reservoir_circuit(4, 2), NOISE),
    (reservoir_circuit(2, 1, 1, feedback_gain=1.0), NOISE),
]


@pytest.mark.parametrize("circuit, noise", CIRCUITS)
def test_loops_with_the_most_shots_follow_the_exact_ones(circuit, noise):
    random, members = np.random.default_rng(1), np.array([2, 2, 0, 1, 1, 1, 0, 2, 1])
    starts = random.random((len(members), circuit.encoder.inputs))

    def results(shots):
        loop = loop_of(circuit, 3, shots=shots, noise=noise)
        yield from loop.run(starts, 4, members, whole=True)
        if circuit.feedback:
            state = starts[0, loop.size :].copy()
            yield loop.engine.drive(starts[:, : loop.size], loop.constants[1], loop.leak, state)
            yield state

    for sampled, exact in zip(results(MOST_SHOTS), results(None), strict=True):
        assert 0 < np.abs(sampled - exact).max() < 1e-4


@pytest.mark.parametrize("resumable", [False, True])
@pytest.mark.parametrize("noise", [None, NOISE])
def test_every_orbit_and_step_has_shots_of_its_own(noise, resumable):
    leak = 0.4321  # A simple fraction could bring back an earlier state, and so its shots.
    # The readout hands on one outcome's frequency, too faintly to move the probabilities.
    loop, shots, faint = (
        loop_of(reservoir_circuit(3, 1), 3, leak, shots=400, noise=noise),
        400,
        1e-9,
    )
    loop.constants[:], loop.readout.bias[:] = loop.constants[0], 0
    p = loop.engine.exact.probabilities(np.zeros((1, 1)), loop.constants[0])[0]
    loop.readout.weights[:] = faint * np.eye(8)[p.argmax(), :, None]
    orbits, _ = loop.run(np.zeros((17, 1)), 2001, np.arange(17) % 3, resumable=resumable)
    counts = np.rint((orbits[:, 1:, 0] - (1 - leak) * orbits[:, :-1, 0]) / leak / faint * shots)
    assert stats.chi2.sf(*binomial_misfit(counts.ravel(), shots, p.max())) > RARE
    correlations = np.corrcoef(np.vstack([counts[:, 1:], counts[:, :-1]]))
    assert np.abs(correlations - np.eye(34)).max() < 6 / np.sqrt(2000)


@pytest.mark.parametrize("circuit, noise", CIRCUITS)
def test_a_resumable_loop_gets_the_same_shots_in_one_call_or_two(circuit, noise):
    loop = loop_of(circuit, 9, shots=300, noise=noise)
    starts = np.full((9, circuit.encoder.inputs), 0.1)
    _, halfway = loop.run(starts, 3, resumable=True)
    second, _ = loop.run(halfway, 4, resumable=True)
    np.testing.assert_array_equal(second, loop.run(starts, 7, resumable=True)[0][:, 3:])


def test_a_loop_gets_the_same_shots_however_its_steps_are_cut(monkeypatch):
    loop = loop_of(reservoir_circuit(3, 2, 1, feedback_gain=1.0), 9, shots=300)
    starts, inputs = np.full((9, 10), 0.1), np.random.default_rng(0).random((30, 2))

    def results():
        driven = loop.engine.keyed(inputs).drive(inputs, loop.constants[0], 0.5, np.zeros(8))
        return [array.tobytes() for array in (driven, *loop.run(starts, 30))]

    whole = results()
    monkeypatch.setattr(simulator, "_LOOP_CALL_WORK", 8000)
    monkeypatch.setattr(simulator, "_TASK_WORK", 1)
    assert results() == whole


def test_a_forecast_under_few_shots_falls_into_no_cycle():
    spec = {"kind": "forecast", "data": {"system": "lorenz63"}, "backend": {"shots": 10}}
    spec |= {"reservoir": {"qubits": 2, "leak": 1, "input_scale": 1}, "seeds": 1, "ridge": 1e-6}
    outcome = run(spec | {"train_steps": 500, "test_steps": 1500})
    # Ten shots on four outcomes have 286 patterns, and a cycle would keep to a few.
    assert len(np.unique(outcome.arrays["forecast"][0, -1000:], axis=0)) > 60
