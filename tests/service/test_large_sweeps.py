"""Sweeps whose points are stored apart. This process is both the server and the worker."""

import tracemalloc
from collections.abc import Callable
from contextlib import closing, nullcontext
from functools import cache, partial

import numpy as np
import pytest

from qrchub_core.runs import local
from qrchub_core.runs.dispatch import execute
from qrchub_core.runs.kind import provenance
from qrchub_core.runs.outcome import Outcome
from qrchub_core.runs.points import Point, UnitResult
from qrchub_store import attempts, integrity, scheduling, tables
from qrchub_store.attempt_ends import HandedBack
from qrchub_store.database import DiskFull, open_database
from qrchub_store.point_documents import IS_POINT
from qrchub_worker.attempt import run_attempt
from qrchub_worker.hardware.ibm import Ibm
from support.inspection import children, row, rows
from support.service import Service, idle_service
from support.steps import LEASE

SAMPLES = np.random.default_rng(0).random((1000, 4)).tolist()
QERC = {
    "kind": "qerc",
    "data": {"values": SAMPLES, "labels": [sample % 250 for sample in range(1000)]},
    "reservoir": {"qubits": 2},
    "controls": False,
    "training": {"epochs": 5, "folds": 1},
}
"""The result of each point has 140 kB."""
POINTS = 128
MACHINE = scheduling.Capacity("here", 1, 2**30)


def sweep(seeds):
    return {"kind": "sweep", "base": QERC, "grid": {"seed": list(seeds)}}


@cache
def first_result():
    return local.run(QERC).result


def copying(spec, context, unit, _plan, failing=()):
    """Like `execute`, but every point gets the same result, or fails if its seed is `failing`."""
    if unit is None:
        return execute(spec, context, None)
    points = [
        Point(parameters=each, error="It crashed.")
        if each["seed"] in failing
        else Point(parameters=each, result=first_result())
        for each in unit.points
    ]
    return Outcome(UnitResult(provenance=provenance(), points=points))


class Lab:
    def __init__(self, service: Service, database) -> None:
        self.http, self.client, self.database = service.http, service.client, database
        self._ibm = Ibm(service.settings, nullcontext)

    def attempt(self, run=copying):
        """Run the next attempt, but do not record its end."""
        claim = scheduling.claim_next(self.database, MACHINE, LEASE)
        return claim and (claim, run_attempt(self.database, claim, run, lambda *_: None, self._ibm))

    def work(self, run=copying, most=1000):
        while most and (ended := self.attempt(run)):
            attempts.finish(self.database, *ended)
            most -= 1

    def until_gathering(self, job):
        self.work(most=1)
        while row(self.database, job.id).state != "queued":
            self.work(most=1)

    def download(self, path) -> int:
        with self.http.stream("GET", path) as reply:
            return sum(map(len, reply.raise_for_status().iter_bytes()))

    def point_rows(self, job):
        return rows(self.database, tables.documents, tables.documents.c.job_id == job.id, IS_POINT)

    def check_charge(self, job):
        ids = [job.id, *(child.id for child in children(self.database, job.id))]
        held = rows(self.database, tables.documents, tables.documents.c.job_id.in_(ids))
        size = sum(len(each.json) for each in held if each.role != "units")
        assert row(self.database, job.id).stored_bytes == size
        jobs = rows(self.database, tables.jobs, tables.jobs.c.parent_id.is_(None))
        (member,) = rows(self.database, tables.members)
        assert member.stored_bytes == sum(each.stored_bytes for each in jobs)


@pytest.fixture(scope="module")
def lab(mode, new_settings):
    with (
        idle_service(new_settings(mode, memory_limit="1GiB")) as service,
        closing(open_database(service.settings.database)) as database,
    ):
        yield Lab(service, database)


@pytest.fixture
def no_figures(monkeypatch):
    monkeypatch.setattr("qrchub_worker.attempt.previews_of", lambda _: {})


def test_points_of_many_classes_give_the_same_as_without_a_service(lab, tmp_path):
    spec = sweep([*range(9, 0, -1), 9])
    job, expected = lab.client.submit(spec), local.run(spec)
    lab.work(execute)

    assert len(lab.point_rows(job)) == 10
    assert job.refresh().detail.result == expected.result.model_dump(mode="json")
    assert job.update(name="many").detail.result == expected.result.model_dump(mode="json")
    for part in ("summary", "overview"):
        shown = lab.http.get(f"/v1/jobs/{job.id}/{part}").json()
        assert (shown["verdict"], shown["tables"]) == (expected.verdict, expected.tables)
    for name in ("summary", "warnings", "points", "per_class"):
        job.save_table(name, saved := tmp_path / name)  # The SDK builds it from the whole result.
        assert lab.http.get(f"/v1/jobs/{job.id}/tables/{name}.csv").content == saved.read_bytes()
    lab.check_charge(job)


def peak_bytes(work: Callable[[], object]) -> int:
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_no_step_holds_all_the_points(lab, no_figures):
    assert lab.client.estimate(sweep(range(900))).memory_bytes < 2**30
    job = lab.client.submit(sweep(range(POINTS)))
    lab.until_gathering(job)
    job.cancel()
    # Parsed, the points would take four times the size of their text.
    text_bytes = job.detail.stored_bytes
    assert text_bytes > POINTS * 250**2 * 2

    assert peak_bytes(partial(lab.download, f"/v1/jobs/{job.id}/kept-points")) < text_bytes
    retries = []
    assert peak_bytes(lambda: retries.append(job.retry())) < text_bytes
    assert peak_bytes(lab.work) < text_bytes
    path = f"/v1/jobs/{retries[0].id}"
    for part in ("", "/tables/curves.csv"):
        assert peak_bytes(partial(lab.download, path + part)) < text_bytes, part
    assert lab.download(path) > POINTS * 250**2 * 2


def test_a_retry_takes_over_the_points_even_if_their_job_is_deleted(lab, no_figures):
    job = lab.client.submit(sweep(range(12)))
    lab.work(partial(copying, failing={0, 7}))
    assert job.refresh().result.failed == 2

    retry = job.retry()
    job.delete()
    lab.check_charge(retry)
    lab.work()

    assert sum(child.points for child in children(lab.database, retry.id)) == 2
    found = [(point.parameters["seed"], point.result) for point in retry.refresh().result.points]
    assert found == [(seed, first_result()) for seed in range(12)]
    lab.check_charge(retry)


@pytest.mark.parametrize("then", ["again", "cancelled", "disk full"])
def test_an_interrupted_gathering_leaves_no_stray_points(lab, no_figures, then, monkeypatch):
    job = lab.client.submit(sweep(range(10)))
    lab.until_gathering(job)
    claim, _ = lab.attempt()
    attempts.finish(lab.database, claim, HandedBack())
    assert lab.point_rows(job)

    def refuse(_):
        raise DiskFull("none is free")

    if then == "cancelled":
        job.cancel()
    elif then == "disk full":
        monkeypatch.setattr(lab.database, "check_space", refuse)
    lab.work()

    ends = {"again": "succeeded", "cancelled": "cancelled", "disk full": "failed"}
    assert job.refresh().state == ends[then]
    assert ("none is free" in (job.error or "")) == (then == "disk full")
    assert len(lab.point_rows(job)) == (10 if then == "again" else 0)
    lab.check_charge(job)


def test_a_lost_point_is_named(lab, no_figures):
    job = lab.client.submit(sweep(range(10)))
    lab.work()
    assert not list(integrity.damage(lab.database))
    stored = tables.documents
    with lab.database.write() as transaction:
        lost = stored.c.job_id == job.id, stored.c.role == "point 9"
        transaction.sql.execute(stored.delete().where(*lost))

    assert [job.id in found for found in integrity.damage(lab.database)] == [True]
    for part in ("", "/tables/points.csv"):
        reply = lab.http.get(f"/v1/jobs/{job.id}{part}")
        assert reply.is_server_error and "1 of its 10" in reply.json()["detail"]
