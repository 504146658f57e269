"""Counts that users import: their file, shots and devices, and mistakes in them."""

import json

import numpy as np
import pytest

import qrchub
from qrchub_core.quantum.backends.aer.engine import aer_runner
from qrchub_core.reservoirs.circuit.circuits import reservoir_circuit
from qrchub_store import arrays, remote
from rig.lab import running_lab
from support.commands import Commands

STEPS = {
    "kind": "features",
    "data": {"values": [0.1, 0.9, 0.4]},
    "reservoir": {"architecture": "recurrent", "qubits": 2},
    "backend": {"name": "external"},
}
FIRST, SECOND, THIRD = ([{"00": 300 + n, "01": 300, "10": 200, "11": 200}] for n in range(3))


@pytest.fixture(scope="module")
def settings(new_settings):
    return new_settings("embedded")


@pytest.fixture(scope="module")
def lab(settings):
    with running_lab(settings) as lab:
        yield lab


def give(job, counts, **options):
    (awaited,) = job.awaited_circuits()
    return job.import_counts(awaited.number, counts, **options)


def test_each_batch_keeps_its_shots_and_its_device(lab):
    job = lab.client.submit(STEPS)
    give(job, [{"00": 15, "11": 5}], device="trap")
    give(job, {"counts": [{"01": 40}], "device": "chip"})
    job.awaited_circuits()
    # The page posts the file as it is.
    posted = lab.http.post(
        f"/v1/jobs/{job.id}/counts/2", content=json.dumps([{"10": 20}], indent=1)
    )
    assert posted.is_success
    again = STEPS | {"backend": {"name": "external", "counts_from": job.wait().id}}
    for each in (job, lab.client.run(again)):
        batches = [(batch.device, batch.shots) for batch in each.remote_jobs]
        assert batches == [("trap", 20), ("chip", 40), (None, 20)]
        assert each.result.hardware.devices == ["chip", "external hardware", "trap"]
        assert "20 to 40 shots" in each.verdict


def test_the_command_line_takes_both_forms_of_the_file(lab, settings, tmp_path):
    job, file = lab.client.submit(STEPS), tmp_path / "counts.json"
    for content, flags in ((FIRST, []), ({"counts": SECOND, "device": "chip"}, ["--force"])):
        job.awaited_circuits()
        file.write_text(json.dumps(content))
        done = Commands(settings).run("import-counts", job.id, "0", file, *flags)
        assert done.returncode == 0, done.stderr
        job.refresh()
    assert job.remote_jobs[0].device == "chip" and job.array("counts.0")[0, 0] == 301
    job.cancel()


def test_the_counts_of_one_step_are_refused_for_the_next(lab):
    job = give(lab.client.submit(STEPS), FIRST)
    with pytest.raises(qrchub.InvalidInput, match="remote job 0"):
        give(job, FIRST)
    give(give(job, SECOND), SECOND, force=True).wait().raise_unless_succeeded()


def test_counts_that_chance_can_repeat_are_accepted(lab):
    job = lab.client.submit(STEPS)
    for _ in range(3):
        give(job, [{"00": 1024}])
    job.wait().raise_unless_succeeded()


def test_wrong_counts_can_be_replaced_and_leave_no_trace(lab):
    right, wrong = lab.client.submit(STEPS), lab.client.submit(STEPS)
    for counts in (FIRST, SECOND, THIRD):
        give(right, counts)
    give(give(wrong, [{"11": 9}]), THIRD).awaited_circuits()
    with pytest.raises(qrchub.InvalidInput, match="force"):
        wrong.import_counts(0, FIRST)
    wrong.import_counts(0, FIRST, force=True)
    give(give(wrong, SECOND), THIRD).wait()

    assert right.wait().arrays == wrong.arrays
    for name in ("states", "angles.1", "angles.2"):
        np.testing.assert_array_equal(wrong.array(name), right.array(name))
    with pytest.raises(qrchub.InvalidInput, match="waits"):
        wrong.import_counts(0, SECOND, force=True)


def test_a_retry_can_replace_the_wrong_counts_that_it_reuses(lab):
    wrong = give(give(lab.client.submit(STEPS), [{"11": 9}]), SECOND)
    wrong.awaited_circuits()
    again = wrong.cancel().wait().retry()
    assert [each.number for each in again.awaited_circuits()] == [2]
    again.import_counts(0, FIRST, force=True)
    assert [each.number for each in again.awaited_circuits()] == [1]
    give(give(again, SECOND), THIRD).wait().raise_unless_succeeded()
    with pytest.raises(qrchub.Conflict, match="counts_from"):
        again.retry()
    anew = again.rerun({"backend.counts_from": None})
    assert [each.number for each in anew.awaited_circuits()] == [0]
    anew.cancel()


def test_a_map_that_was_measured_without_a_check_is_reused(lab):
    spec = {"kind": "features", "data": {"system": "lorenz63"}, "steps": 20}
    spec |= {"reservoir": {"qubits": 2}, "backend": {"name": "external", "route": "map"}}
    old = lab.client.submit(spec)
    (circuits,) = old.awaited_circuits()
    old.cancel()
    exact = aer_runner(reservoir_circuit(2, 3, 2).circuit, None, None)
    with lab.database.write() as transaction:
        (row,) = remote.of_job(transaction.sql, old.id)
        angles = np.array(circuits.angles[:125])
        arrays.delete(transaction, old.id, ["angles.0"])
        arrays.put(transaction, row.owner, old.id, {"angles.0": angles})
        counts = np.random.default_rng(0).multinomial(1024, exact(angles) * (1 - 1e-12))
        remote.store_counts(transaction, row, counts, circuits=125)

    spec["backend"] |= {"counts_from": old.id}
    assert lab.client.estimate(spec).circuits == 0
    new = lab.client.run(spec)
    assert [each.circuits for each in new.result.hardware.measured] == [125]
    assert new.result.hardware.check.passed and new.array("angles.0").shape == angles.shape


@pytest.mark.parametrize(
    "grid",
    [{"backend": [{}, {"name": "external"}]}, {"backend.name": ["simulator", "external"]}],
    ids=["whole", "name"],
)
def test_a_retry_reuses_counts_if_the_grid_varies_the_backend(lab, grid):
    base = {name: value for name, value in STEPS.items() if name != "backend"}
    first = give(lab.client.submit({"kind": "sweep", "base": base, "grid": grid}), FIRST)
    first.awaited_circuits()

    again = first.cancel().wait().retry()

    assert [each.number for each in again.awaited_circuits()] == [1]
    simulated, measured = give(give(again, SECOND), THIRD).wait().result.points
    assert again.remote_jobs[0].reused_from == first.id
    assert simulated.result.hardware is None and measured.result.hardware
