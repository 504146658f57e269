"""The state machine, one forced step at a time."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from qrchub_core.runs.points import Point
from qrchub_store import arrays, attempts, repair, requests, rounds, tables, views
from qrchub_store.attempt_ends import Deferred, Failed, FannedOut, HandedBack, Lost, Succeeded
from qrchub_store.attempts import Claim
from qrchub_store.database import Database
from qrchub_store.errors import KeyReused, NotFound, StaleClaim
from qrchub_store.records import JobFilter, JobProgress
from support.inspection import children, history, let_time_pass, row, rows
from support.scripts import result_with_warnings
from support.steps import LEASE, claim, submit, try_claim


def success(database: Database, held: Claim, word: str) -> Succeeded:
    named = {"word": np.array([ord(word[0])])}
    staged = arrays.stage(database, held.owner, named, held.job_id, held.attempt)
    return Succeeded(result_with_warnings(word).model_dump_json(), staged)


def expire_leases(database: Database) -> None:
    let_time_pass(database, LEASE + 1)
    repair.reclaim_expired_leases(database)


def run_units(database: Database, units: int) -> tuple[str, list[Claim]]:
    """All but the last unit are claimed."""
    parent = submit(database)
    attempts.finish(database, claim(database, parent), FannedOut(0, ['{"points": [{}]}'] * units))
    return parent, [claim_last_child(database, parent) for _ in range(units - 1)]


def claim_last_child(database: Database, parent: str) -> Claim:
    return claim(database, children(database, parent)[-1].id)


def test_each_change_of_state_leaves_an_event(database: Database, wake_ups: list[None]) -> None:
    job_id = submit(database)
    held = claim(database, job_id)
    attempts.heartbeat(database, held, LEASE, fraction=0.5, stage="training")
    assert views.detail(database, "ada", job_id).progress.stage == "training"
    attempt_end = success(database, held, "done")
    assert views.detail(database, "ada", job_id).arrays == []

    attempts.finish(database, held, attempt_end)

    job = views.detail(database, "ada", job_id)
    assert history(database, job_id) == ["queued", "running", "succeeded"]
    assert [array.name for array in job.arrays] == ["word"]
    assert job.started_at and job.finished_at
    assert job.created_at <= job.started_at <= job.finished_at
    assert len(wake_ups) == 1


@pytest.mark.parametrize("b_has_finished", [True, False])
def test_a_paused_worker_is_refused_once_another_has_the_job(
    database: Database, b_has_finished: bool
) -> None:
    job_id = submit(database)
    a = claim(database, job_id)
    end_of_a = success(database, a, "a")
    expire_leases(database)
    b = claim(database, job_id)
    end_of_b = success(database, b, "b")
    if b_has_finished:
        attempts.finish(database, b, end_of_b)

    with pytest.raises(StaleClaim):
        attempts.heartbeat(database, a, LEASE)
    for attempt_end in (end_of_a, Failed("late"), FannedOut(0, ["{}"]), HandedBack()):
        with pytest.raises(StaleClaim):
            attempts.finish(database, a, attempt_end)

    repair.delete_orphaned_arrays(database)
    if not b_has_finished:
        attempts.finish(database, b, end_of_b)
    assert views.detail(database, "ada", job_id).result == result_with_warnings("b").model_dump()
    assert arrays.find(database, job_id, "word").load(database) == [ord("b")]
    assert [array.attempt for array in rows(database, tables.arrays)] == [b.attempt]
    assert len({chunk.array_id for chunk in rows(database, tables.chunks)}) == 1


def test_of_workers_that_race_only_one_claims(database: Database) -> None:
    job_id = submit(database)
    with ThreadPoolExecutor(8) as pool:
        claims = list(pool.map(lambda _: try_claim(database, job_id), range(8)))
    assert sum(held is not None for held in claims) == 1


def test_a_heartbeat_keeps_the_lease(database: Database) -> None:
    held = claim(database, submit(database))
    for _ in range(2):
        let_time_pass(database, 0.7 * LEASE)
        repair.reclaim_expired_leases(database)
        attempts.heartbeat(database, held, LEASE)
    assert history(database, held.job_id) == ["queued", "running"]


def test_only_lost_attempts_count_towards_giving_up(database: Database) -> None:
    job_id = submit(database)
    for _ in range(attempts.MAX_LOST_ATTEMPTS):
        attempts.finish(database, claim(database, job_id), HandedBack())
        attempts.finish(database, claim(database, job_id), Lost("it crashed"))
    job = views.detail(database, "ada", job_id)
    assert job.state == "failed"
    assert "3 times" in str(job.error)


def test_a_deferred_job_cannot_be_claimed_early(database: Database) -> None:
    job_id = submit(database)
    attempts.finish(database, claim(database, job_id), Deferred("in the queue", 600))
    assert try_claim(database, job_id) is None
    assert views.detail(database, "ada", job_id).state == "waiting"

    let_time_pass(database, 601)

    claim(database, job_id)
    assert try_claim(database, job_id) is None


def test_cancel_is_final_but_leaves_an_ended_job_alone(database: Database) -> None:
    queued, running, done = (submit(database) for _ in range(3))
    held = claim(database, running)
    attempts.finish(database, claim(database, done), Succeeded("{}"))
    for job_id in (queued, running, done, queued):
        requests.cancel(database, "ada", job_id)

    assert try_claim(database, queued) is None
    with pytest.raises(StaleClaim):
        attempts.finish(database, held, Succeeded("{}"))
    assert history(database, queued) == ["queued", "cancelled"]
    assert row(database, done).state == "succeeded"


def test_a_restart_requeues_interrupted_work_and_keeps_finished_units(database: Database) -> None:
    parent, units = run_units(database, 3)
    attempts.finish(database, units[0], Succeeded("[]", units_done=1))

    repair.recover_after_restart(database)

    assert [unit.state for unit in children(database, parent)] == ["succeeded", "queued", "queued"]
    assert claim(database, units[1].job_id).attempt == 2
    assert row(database, units[1].job_id).lost_attempts == 0


def test_a_parked_parent_shows_its_childrens_progress(database: Database) -> None:
    parent, units = run_units(database, 4)
    attempts.finish(database, units[0], Failed("no"))
    attempts.heartbeat(database, units[1], LEASE, fraction=0.5)

    (shown,) = views.listing(database, "ada", JobFilter(), 10, None).items

    assert (shown.id, shown.state) == (parent, "running")
    assert shown.progress == JobProgress(fraction=1.5 / 4, stage="1 of 4 points done")
    assert try_claim(database, parent) is None
    with pytest.raises(NotFound):
        views.detail(database, "ada", units[0].job_id)


def test_children_that_end_together_resume_the_parent_once(database: Database) -> None:
    for _ in range(5):
        parent, units = run_units(database, 4)
        claims = [*units, claim_last_child(database, parent)]
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda held: attempts.finish(database, held, Failed("no")), claims))
        assert history(database, parent) == ["queued", "running", "parked", "queued"]
        assert views.detail(database, "ada", parent).state == "running"


def test_a_child_that_keeps_killing_workers_is_its_rounds_failure(database: Database) -> None:
    parent, _ = run_units(database, 1)
    for _ in range(attempts.MAX_INTERRUPTIONS):
        unit = claim_last_child(database, parent).job_id
        expire_leases(database)
    assert list(rounds.points(database, parent, 0)) == [
        Point(parameters={}, error=row(database, unit).error)
    ]
    assert claim(database, parent).attempt == 2


def test_an_idempotency_key_makes_one_job_for_each_owner(database: Database) -> None:
    def keyed(owner: str, script: str = "succeed") -> str:
        return submit(database, owner, script, key="key")

    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(keyed, ["ada"] * 4))) == 1
    assert keyed("bob") != keyed("ada")
    with pytest.raises(KeyReused):
        keyed("ada", "crash")


@pytest.mark.parametrize(("units", "fraction", "left"), [(0, 0.25, 3000), (4, 0.5, 7000)])
def test_the_time_left_follows_from_the_pace_so_far(database, units, fraction, left) -> None:
    if units:
        job_id, (running, *_) = run_units(database, units)
    else:
        running = claim(database, job_id := submit(database))
    attempts.heartbeat(database, running, LEASE, fraction=fraction)
    earlier = {name: tables.jobs.c[name] - 999 for name in ("started_at", "claimed_at")}
    with database.write() as transaction:
        transaction.sql.execute(tables.jobs.update().values(earlier))

    assert views.summary(database, "ada", job_id).progress.seconds_left == pytest.approx(
        left, rel=0.05
    )
