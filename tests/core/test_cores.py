import threading
import tracemalloc
from unittest.mock import Mock

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from qrchub_core.numerics import cores, sizes
from qrchub_core.runs.admission import admit
from qrchub_core.runs.local import run
from qrchub_core.runs.parsing import parse_spec
from qrchub_core.runs.plan import PROCESS_BYTES

PATIENCE = 30
LORENZ = {"system": "lorenz63"}
FORECAST = {"kind": "forecast", "data": LORENZ, "train_steps": 900, "test_steps": 300, "seeds": 3}
FIXED = {**FORECAST, "ridge": 1e-8}
STABILITY = {**FIXED, "kind": "stability", "test_steps": 1000}
NOISE = {"channel": "depolarizing", "p": 0.01}
DIGITS = {"kind": "qerc", "data": {"dataset": "digits"}, "reservoir": {"qubits": 7}}


@pytest.fixture
def set_thread_limit(monkeypatch):
    monkeypatch.setattr(cores, "_SERIAL_SECONDS", 0)
    monkeypatch.setattr(cores, "_thread_limit", None)
    return cores.set_thread_limit


class Crowd:
    """Counts the pieces that are at work at once."""

    def __init__(self):
        self.now, self.sizes, self.lock = 0, [], threading.Lock()

    def __call__(self, item):
        with self.lock:
            self.now += 1
            self.sizes.append(self.now)
        threading.Event().wait(0.002)
        with self.lock:
            self.now -= 1
        return item


JOBS = {
    "features": {"kind": "features", "data": LORENZ, "steps": 9000, "reservoir": {"qubits": 9}},
    "searching": {**FORECAST, "data": {**LORENZ, "columns": ["x"]}, "reservoir": {"qubits": 4}},
    "filter": {
        **FORECAST,
        "kind": "stability",
        "data": {**LORENZ, "columns": ["x"], "noise": 0.02},
    },
    "strips": {**FIXED, "reservoir": {"qubits": 9}, "train_steps": 4500, "ridge": 1e-20},
    "gram": {**FIXED, "reservoir": {"qubits": 9}, "seeds": 1, "ridge": 1e-11},
    "wide": {**FIXED, "reservoir": {"qubits": 10}, "train_steps": 400, "seeds": 1},
    "band": {
        **FORECAST,
        "data": {**LORENZ, "noise": 0.01},
        "reservoir": {"qubits": 10, "input_scale": 1, "uploads": 4},
        "embedding": {"delays": 1},
        "seeds": 1,
    },
    "long": {**FIXED, "reservoir": {"qubits": 4}, "train_steps": 50_000, "ridge": 1e-20},
    "stability": {**STABILITY, "seeds": 10, "baselines": ["ngrc"]},
    "recurrent": {**STABILITY, "reservoir": {"qubits": 7, "architecture": "recurrent"}},
    "shots": {**STABILITY, "reservoir": {"qubits": 4}, "backend": {"shots": 1000}},
    "noise": {**STABILITY, "reservoir": {"qubits": 3}, "backend": {"noise": NOISE}},
    "aer": {"kind": "features", "data": LORENZ, "steps": 20, "backend": {"name": "aer"}},
    "qerc": {**DIGITS, "seeds": 2, "training": {"epochs": 3}},
    "qerc paper": {**DIGITS, "training": {"protocol": "paper", "epochs": 12}},
    "weights": {"kind": "weights", "reservoir": {"model": "haar", "qubits": 9}, "seeds": 2},
    "jacobians": {"kind": "jacobians", "model": "paper", "steps": 100},
}


@pytest.mark.parametrize("name", JOBS)
def test_results_have_the_same_bits_on_one_core_and_on_three(name, set_thread_limit, paper):
    outcomes = []
    for count in (1, 3):
        set_thread_limit(lambda count=count: count)
        outcomes.append(run(JOBS[name], models={"paper": paper}))
    one, three = outcomes
    assert one.result.model_dump_json() == three.result.model_dump_json()
    for key, array in one.arrays.items():
        assert array.tobytes() == three.arrays[key].tobytes(), key


def test_nested_calls_fill_the_allowance_and_no_more(set_thread_limit):
    set_thread_limit(lambda: 3)
    crowd, meeting = Crowd(), threading.Barrier(3, timeout=PATIENCE)
    with cores.running():
        cores.each(lambda _: meeting.wait(), range(3))
        rows = cores.each(lambda row: list(cores.stream(crowd, range(row, row + 20))), range(5))
    assert rows == [list(range(row, row + 20)) for row in range(5)]
    assert max(crowd.sizes) <= 3


def test_long_pieces_give_way_when_the_allowance_drops(set_thread_limit):
    allowed, crowd = [3], Crowd()
    set_thread_limit(lambda: allowed[0])
    meeting = threading.Barrier(3, lambda: allowed.insert(0, 1), PATIENCE)

    def member(_):
        meeting.wait()
        for step in range(5):
            cores.adjust()
            crowd(step)

    with cores.running():
        cores.each(member, range(3))
    assert crowd.sizes == [1] * 15


def test_a_core_that_comes_free_joins_a_piece_under_way(set_thread_limit):
    allowed, second = [1], threading.Event()
    set_thread_limit(lambda: allowed[0])

    def first():
        allowed[0] = 2
        cores.adjust()
        return second.wait(PATIENCE)

    with cores.running():
        assert cores.together(first, second.set)[0]


@pytest.mark.parametrize("room, most", [(sizes.MAX_EXTRA_BYTES, 2), (sizes.MAX_EXTRA_BYTES + 1, 1)])
def test_large_pieces_wait_for_room(set_thread_limit, room, most):
    set_thread_limit(lambda: 8)
    crowd = Crowd()
    with cores.running():
        cores.each(crowd, range(30), room)
    assert max(crowd.sizes) <= most


def test_the_earliest_failure_is_raised_and_no_thread_stays(set_thread_limit):
    set_thread_limit(lambda: 3)
    later, threads = threading.Event(), threading.active_count()

    def fail(item):
        later.set() if item else later.wait(PATIENCE)
        raise ValueError(item)

    with pytest.raises(ValueError, match="0"), cores.running():
        cores.each(fail, range(100))
    assert threading.active_count() == threads


def test_dropping_a_stream_does_not_wait_for_its_pieces(set_thread_limit):
    set_thread_limit(lambda: 2)
    meeting, dropped, outlived = threading.Barrier(2, timeout=PATIENCE), threading.Event(), []

    def work(item):
        meeting.wait()
        if item:
            outlived.append(dropped.wait(PATIENCE))

    with cores.running():
        stream = cores.stream(work, range(2))
        next(stream)
        stream.close()
        dropped.set()
    assert outlived == [True]


@pytest.mark.parametrize("limit, variable, idle", [(3, "", 2), (1, "", 0), (3, "2", 1)])
def test_the_library_keeps_to_the_users_limit(set_thread_limit, monkeypatch, limit, variable, idle):
    def blas_threads():
        return {pool["num_threads"] for pool in threadpool_info() if "scipy" in pool["prefix"]}

    monkeypatch.setattr(cores, "usable_cores", lambda: 8)
    monkeypatch.setenv("OMP_NUM_THREADS", variable)
    with threadpool_limits(limit):
        before = blas_threads()
        with cores.running():
            assert cores.idle() == idle and blas_threads() <= {1}
        assert blas_threads() == before


def test_the_memory_estimate_covers_many_cores(set_thread_limit):
    set_thread_limit(lambda: 16)
    spec = parse_spec({**FIXED, "reservoir": {"qubits": 9}, "train_steps": 4000, "seeds": 16})
    tracemalloc.start()
    run(spec)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak <= admit(spec, Mock(), 2**40).memory_bytes - PROCESS_BYTES
