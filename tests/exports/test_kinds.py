"""What every job kind must satisfy."""

import json
import subprocess
import sys

import numpy as np
import pytest

from qrchub_core.kinds.sweep.spec import SweepResult
from qrchub_core.runs.changes import changed
from qrchub_core.runs.given import given_mask, stored_spec
from qrchub_core.runs.kind import KINDS, submittable
from qrchub_core.runs.local import run
from qrchub_core.runs.overview import overview_of
from qrchub_core.runs.parsing import parse_spec
from qrchub_core.runs.point_stream import PointStream
from qrchub_core.runs.points import Point
from qrchub_core.runs.report import report_of
from support.outcomes import SPECS
from tests.installs.declared import hide_the_rest


@pytest.fixture(params=submittable())
def name(request, specs):
    """The name of a small job of each kind."""
    return next(name for name, spec in specs.items() if spec["kind"] == request.param)


def test_a_stored_spec_keeps_its_values_and_what_was_given(name, specs):
    spec = parse_spec(specs[name])
    stored = stored_spec(json.loads(spec.model_dump_json()), given_mask(spec))
    assert stored.model_dump() == spec.model_dump()
    assert given_mask(stored) == given_mask(spec) and given_mask(spec).keys() == specs[name].keys()
    assert parse_spec(changed(stored, {})).model_dump() == spec.model_dump()


def test_a_stored_result_opens_whole_and_has_a_report(name, specs, outcome):
    result, kind = outcome(name).result, KINDS[specs[name]["kind"]]
    assert type(result) is kind.spec.result_type
    opened = type(result).model_validate_json(result.model_dump_json())
    assert opened.model_dump_json() == result.model_dump_json()
    assert report_of(opened).verdict() == outcome(name).verdict
    assert outcome(name).figures() and "summary" in outcome(name).tables


@pytest.mark.parametrize("kind", submittable(in_sweep=True))
def test_a_sweeps_stored_points_keep_the_result_of_their_kind(kind, specs, outcome, datasets):
    name, base = next((name, spec) for name, spec in specs.items() if spec["kind"] == kind)
    models = {base["model"]: outcome(base["model"])} if "model" in base else {}
    grid = {"model": [base["model"]]} if models else {"seed": [0]}
    sweep = run({"kind": "sweep", "base": base, "grid": grid}, datasets=datasets, models=models)
    (point,) = SweepResult.model_validate_json(sweep.result.model_dump_json()).points
    assert type(point.result) is type(outcome(name).result)
    assert point.result.model_dump_json() == outcome(name).result.model_dump_json()


@pytest.mark.parametrize("name", [n for n, s in SPECS.items() if KINDS[s["kind"]].sweepable])
def test_a_large_sweeps_report_needs_only_the_declared_lists(name, outcome):
    result = outcome(name).result
    points = [Point(parameters={"seed": seed}, result=result) for seed in range(2)]
    points.append(Point(parameters={"seed": 2}, error="It crashed."))
    sweep = SweepResult(provenance=result.provenance, points=points, failed=1)
    streamed = sweep.model_copy(update={"points": PointStream(points.__iter__)})

    whole, brief = report_of(sweep), report_of(streamed)

    assert overview_of(brief) == overview_of(whole)
    assert list(brief.table("points").csv()) == list(whole.table("points").csv())
    if name == SPECS[name]["kind"]:  # Drawing is slow, so it is tried once for each kind.
        assert all(chart.figure().axes for chart in brief.charts())


def test_specs_plans_and_reports_load_no_heavy_library():
    code = """
import sys
from qrchub_core.runs.kind import KINDS
from qrchub_core.runs.admission import estimate_resources
from qrchub_core.runs.parsing import parse_spec
from qrchub_core.runs.timing import Allowance
[kind.load(part) for kind in KINDS.values() for part in ("plan", "report")]
spec = parse_spec({"kind": "tune", "data": {"system": "lorenz63"}, "baselines": ["esn"]})
estimate_resources(spec, None, 2**40, Allowance(1e9))
print(*sys.modules)
"""
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numba", "scipy", "pandas", "matplotlib", "qiskit"} & set(loaded)


def test_the_light_client_reads_every_spec_and_result(specs, outcome, tmp_path):
    names = [next(n for n, spec in specs.items() if spec["kind"] == k) for k in submittable()]
    for name in [*names, "qasm"]:
        (tmp_path / name).mkdir()
        (tmp_path / name / "spec").write_text(parse_spec(specs[name]).model_dump_json())
        (tmp_path / name / "result").write_text(outcome(name).result.model_dump_json())
        np.savez(tmp_path / name / "arrays", **outcome(name).arrays)
    code = """
import io, json, pathlib, numpy
from qrchub_core.runs.kind import KINDS
from qrchub_core.runs.outcome import Outcome
for folder in pathlib.Path().iterdir():
    spec, result = (json.loads((folder / name).read_bytes()) for name in ("spec", "result"))
    kind = KINDS[spec["kind"]]
    kind.spec.model_validate(spec)
    job = Outcome(kind.parse_result(result), dict(numpy.load(folder / "arrays.npz")))
    assert job.verdict and job.figures() and job.section(figures=0)
    for table in job.tables:
        job.save_table(table, io.BytesIO())
"""
    subprocess.run([sys.executable, "-c", hide_the_rest() + code], cwd=tmp_path, check=True)
