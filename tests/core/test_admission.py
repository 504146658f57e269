import tracemalloc
from unittest.mock import Mock

import numpy as np
import pytest
from pydantic_core import from_json

from qrchub_core.analysis.attractor import Attractor
from qrchub_core.data.table import Table, TableInfo
from qrchub_core.errors import SpecError
from qrchub_core.numerics import sizes
from qrchub_core.runs.admission import admit
from qrchub_core.runs.local import run
from qrchub_core.runs.parsing import parse_spec
from qrchub_core.runs.plan import PROCESS_BYTES
from qrchub_core.runs.points import Point
from qrchub_core.sources.generated import SystemData
from qrchub_core.systems.system import SYSTEMS
from qrchub_store.rounds import POINTS

LORENZ = {"kind": "forecast", "data": {"system": "lorenz63"}}
SERIES = {"kind": "forecast", "data": {"values": list(range(100))}}
NOISY = {**LORENZ, "backend": {"noise": {"channel": "depolarizing", "p": 0.01}}}
SWEEP = {"kind": "sweep", "base": LORENZ}


@pytest.mark.parametrize(
    "spec, field, remedy",
    [
        ({"kind": "forcast"}, "kind", "forecast"),
        ({"kind": "forecast"}, "data", '{"system": "lorenz63"}'),
        ({**LORENZ, "reservoir": {"qbits": 7}}, "reservoir.qbits", "Did you mean qubits?"),
        ({**LORENZ, "reservoir": {"leak": 0}}, "reservoir.leak", "greater than"),
        ({**LORENZ, "reservoir": {"qubits": 3, "alpha": [1]}}, "reservoir", "one for each"),
        ({**LORENZ, "ridge": "best"}, "ridge", '"auto"'),
        ({**LORENZ, "ridge": float("nan")}, "ridge", "finite"),
        ({**LORENZ, "horizon_steps": 10**6}, "horizon_steps", "raise test_steps"),
        (
            {**LORENZ, "data": {"system": "lorenz63", "parameters": {"r": 1}}},
            "data.parameters.r",
            "rho",
        ),
        (
            {**LORENZ, "data": {"system": "lorenz96", "parameters": {"dimension": 3}}},
            "data.parameters",
            "4",
        ),
        ({**LORENZ, "data": {"system": "lorenz63", "columns": ["w"]}}, "data.columns", '"x"'),
        ({**LORENZ, "data": {"values": [[1, 2], [3]]}}, "data.values", "Row 1"),
        ({**LORENZ, "data": {"dataset": "nothing"}}, "data.dataset", "Upload"),
        ({**SERIES, "train_steps": 200}, "train_steps", "100 rows cannot hold"),
        ({**SERIES, "data": SERIES["data"] | {"subsample": 100}}, "data.subsample", "1 row after"),
        ({**SERIES, "embedding": {"delays": 9, "lag": 9}}, "embedding", "reach back 72"),
        ({**LORENZ, "reservoir": {"qubits": 22}}, "reservoir.qubits", "GiB of memory"),
        ({**SWEEP, "grid": {"reservoir.leak": [0.5, 2]}}, "grid.reservoir.leak", "less than"),
        ({**LORENZ, "data": {"system": "pendulum"}}, "data.system", "rossler"),
        ({**NOISY, "reservoir": {"qubits": 20}}, "reservoir.qubits", "GiB of memory"),
        (
            {**LORENZ, "backend": {"noise": {"channel": "x", "p": 0}}},
            "backend.noise.channel",
            "dep",
        ),
        ({**LORENZ, "reservoir": {"feature_map": "z"}}, "reservoir.feature_map", '"zz"'),
        ({**SWEEP, "grid": {"leak": [0.5]}}, "grid.leak", "Unknown field"),
        ({**SWEEP, "grid": {"ridge.x": [1]}}, "grid.ridge.x", "number"),
        ({**SWEEP, "grid": {"reservoir.qubits": [7, 22]}}, "grid.reservoir.qubits", "GiB"),
        ({**SWEEP, "grid": {"seed": [0] * 101, "ridge": [1] * 100}}, "grid", "10,100 points"),
        ({**SWEEP, "base": {**LORENZ, "seeds": 0}, "grid": {"seed": [1]}}, "base.seeds", "members"),
    ],
)
def test_a_bad_spec_names_its_field_and_the_remedy(spec, field, remedy):
    with pytest.raises(SpecError) as refusal:
        run(spec)
    (problem,) = refusal.value.problems
    assert problem.field == field and remedy in problem.message


def test_a_spec_with_its_defaults_filled_in_parses_to_itself():
    spec = parse_spec({"kind": "cle_sweep", "data": {"system": "lorenz96"}})
    assert spec.data.parameters == {"dimension": 10, "forcing": 8}
    assert parse_spec(spec.model_dump(mode="json")) == spec


@pytest.fixture
def no_extra(monkeypatch):
    """The estimate for one core."""
    monkeypatch.setattr(sizes, "MAX_EXTRA_BYTES", 0)


def test_every_system_can_be_named():
    assert SystemData.model_json_schema()["properties"]["system"]["enum"] == list(SYSTEMS)


@pytest.mark.parametrize(
    "changes",
    [
        {"kind": "diagnostics", "steps": 60_000},
        {"kind": "diagnostics", "steps": 20_000, "reservoir": {"leak": 0.5}},
        {"kind": "features", "steps": 40_000, "reservoir": {"qubits": 9}},
        # With ten inputs the features have full rank, which takes the most.
        {
            "data": {"system": "lorenz96"},
            "reservoir": {"qubits": 10, "input_scale": 1},
            "train_steps": 3000,
            "test_steps": 200,
            "seeds": 1,
        },
        {
            "reservoir": {"qubits": 13},
            "train_steps": 400,
            "test_steps": 100,
            "ridge": 1,
            "seeds": 1,
        },
        {"ridge": 1e-9, "train_steps": 500_000, "test_steps": 200_000, "seeds": 2},
        {"kind": "stability", "ridge": 1e-12, "test_steps": 150_000, "seeds": 4},
    ],
)
def test_the_memory_estimate_is_above_the_peak_and_not_far_above(changes, paper, no_extra):
    spec = parse_spec({**LORENZ, **changes})
    estimate = admit(spec, Mock(), 2**40).memory_bytes - PROCESS_BYTES
    tracemalloc.start()
    run(spec)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak <= estimate <= 4 * peak


@pytest.mark.parametrize(
    "shape, changes",
    [
        ((100_000, 1), {}),
        ((300_000, 4), {"data": {"dataset": "d", "subsample": 300}}),
        ((5000, 61), {"kind": "regression", "targets": list(range(1, 61)), "ridge": "auto"}),
    ],
    ids=["the linear baseline's delays", "rows that subsampling drops", "many targets"],
)
def test_the_memory_estimate_covers_a_recording(shape, changes, no_extra):
    names = [f"c{index}" for index in range(shape[1])]
    info = TableInfo(rows=shape[0], columns=names, signals=names)
    table = Table(info, np.random.default_rng(0).random(shape))
    plain = {"kind": "forecast", "data": {"dataset": "d"}, "reservoir": {"qubits": 3}}
    spec = parse_spec(plain | {"embedding": {"delays": 1}, "ridge": 1, "seeds": 1} | changes)
    estimate = admit(spec, Mock(dataset_info=lambda _: info), 2**40).memory_bytes - PROCESS_BYTES
    run(spec, datasets={"d": table})  # Compiling is not counted.
    tracemalloc.start()
    run(spec, datasets={"d": table})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak <= estimate <= 4 * peak


@pytest.mark.parametrize(
    "changes",
    [
        {"tasks": ["capacity"], "capacity_steps": 200_000, "reservoir": {"qubits": 3}},
        {"tasks": ["narma"], "reservoir": {"architecture": "spin", "qubits": 6, "input_scale": 1}},
        {"tasks": ["memory"], "max_delay": 600, "train_steps": 1000, "test_steps": 500},
    ],
)
def test_the_memory_estimate_covers_a_benchmark(changes, no_extra):
    small = {"kind": "benchmark", "reservoir": {"qubits": 5, "input_scale": 1}, "seeds": 1}
    spec = parse_spec(small | changes)
    run(small | changes | {"tasks": ["narma"], "train_steps": 200})  # Compiling is not counted.
    estimate = admit(spec, Mock(), 2**40).memory_bytes - PROCESS_BYTES
    tracemalloc.start()
    run(spec)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak <= estimate <= 4 * peak


def test_the_memory_estimate_covers_a_filter(no_extra):
    data = {"system": "rossler", "noise": 0.01}
    spec = parse_spec({"kind": "forecast", "data": data, "test_steps": 1000, "seeds": 1})
    tracemalloc.start()
    assert run(spec).result.model.filter
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak <= admit(spec, Mock(), 2**40).memory_bytes - PROCESS_BYTES


def test_the_memory_estimate_covers_the_spectrum_along_the_data(no_extra, monkeypatch):
    monkeypatch.setattr(Attractor, "status", lambda *_: "diverged")
    data = {"system": "lorenz96", "parameters": {"dimension": 20}}
    job = {"kind": "stability", "data": data, "reservoir": {"qubits": 4}, "ridge": 1, "seeds": 1}
    spec = parse_spec(job | {"train_steps": 20_000, "test_steps": 200, "exponent_count": 2})
    estimate = admit(spec, Mock(), 2**40).memory_bytes - PROCESS_BYTES
    tracemalloc.start()
    result = run(spec).result
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result.along_data and peak <= estimate


def test_a_refused_live_estimate_prepares_its_recording_once():
    table = Table(
        TableInfo(rows=20_000, columns=["x"], signals=["x"]), np.sin(np.arange(20_000.0))[:, None]
    )
    catalog = Mock(dataset_info=lambda _: table.info, dataset=Mock(return_value=table))
    spec = {
        "kind": "forecast",
        "data": {"dataset": "x"},
        "backend": {"name": "external", "route": "live", "shots": 10**6},
    }
    with pytest.raises(SpecError, match="It would fit with"):
        admit(parse_spec(spec), catalog, 2**40)
    assert catalog.dataset.call_count == 1


@pytest.mark.parametrize("backend", [NOISY["backend"], {"name": "aer", "device": "fake_fez"}])
def test_a_tiny_noisy_job_fits_a_small_limit(backend):
    spec = {"kind": "features", "data": {"values": [0.1, 0.5, 0.2, 0.9]}, "backend": backend}
    assert (
        admit(parse_spec(spec | {"reservoir": {"qubits": 2}}), Mock(), 2**30).memory_bytes < 2**29
    )


def test_only_a_local_sweep_needs_the_memory_for_all_its_results():
    labels = np.arange(1000) % 250
    data = {"values": np.random.default_rng(0).random((1000, 4)), "labels": labels.tolist()}
    base = {"kind": "qerc", "data": data, "reservoir": {"qubits": 2}, "controls": False}
    base |= {"training": {"epochs": 5, "folds": 1}}

    def needs(points, limit=2**40, local=True):
        sweep = {"kind": "sweep", "base": base, "grid": {"seed": list(range(points))}}
        return admit(parse_spec(sweep), Mock(), limit, local=local).memory_bytes

    assert needs(10_000, local=False) < 2**30
    with pytest.raises(SpecError, match=r"^grid: "):
        needs(900, 2**30)
    stored = POINTS.dump_json([Point(parameters={}, result=run(base).result)] * 10).decode()
    tracemalloc.start()
    POINTS.dump_json(POINTS.validate_python(from_json(stored)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak / 10 < (needs(2000) - needs(1000)) / 1000 < peak / 5


def test_a_grid_that_repeats_long_series_for_many_points_is_refused():
    series = [{"values": np.random.default_rng(n).random(20_000).tolist()} for n in range(2)]
    grid = {"data": series, "seed": list(range(200))}
    with pytest.raises(SpecError, match=r"grid\.data.*Upload series as datasets"):
        run({**SWEEP, "grid": grid})
