"""Orders of events that random faults seldom bring about."""

import json
import os
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import httpx
import psutil
import pytest

from qrchub import Client
from qrchub.service import assembly
from qrchub_store import attempts, repair, requests
from qrchub_store.attempt_ends import Succeeded
from qrchub_store.database import UNAVAILABLE
from qrchub_store.errors import StaleClaim
from qrchub_store.settings import ServiceSettings
from qrchub_store.tables import arrays, jobs
from support import steps
from support.commands import Commands
from support.inspection import history, let_time_pass, row, rows
from support.rig import ScriptedWorker, scripted_worker
from support.servers import PostgresServer, free_port
from support.service import FEATURES
from support.waiting import eventually

NewSettings = Callable[..., ServiceSettings]


class HaltingWorker:
    def __init__(self, settings: ServiceSettings, log: Path, stack: ExitStack) -> None:
        environment = Commands(settings).environment | {"PYTHONPATH": os.pathsep.join(sys.path)}
        command, self._log = [sys.executable, "-m", "support.halting_worker"], log
        with log.open("wb") as file:
            started = stack.enter_context(subprocess.Popen(command, env=environment, stderr=file))
        stack.callback(started.kill)
        self.process = psutil.Process(started.pid)

    def await_halt(self) -> None:
        eventually(lambda: self.process.status() == psutil.STATUS_STOPPED)

    def logged(self, **wanted: Any) -> list[dict[str, Any]]:
        lines = map(json.loads, self._log.read_text().split("\n")[:-1])
        return [line for line in lines if line.items() >= wanted.items()]


def test_a_worker_that_paused_is_refused_once_another_has_its_job(
    new_settings: NewSettings, tmp_path: Path
) -> None:
    settings = new_settings("shared", lease_seconds=10_000)
    with ExitStack() as stack:
        database, _ = stack.enter_context(assembly.store(settings))
        steps.add_members(database)
        rig = ScriptedWorker(database)

        def expire_lease() -> None:
            let_time_pass(database, 20_000)
            repair.reclaim_expired_leases(database)

        def stored_by(worker: HaltingWorker, job_id: str) -> bool:
            return int(rig.warnings(job_id)[0]) in [slot.pid for slot in worker.process.children()]

        # A pauses, B claims and finishes, A resumes.
        first, a = rig.submit("succeed"), HaltingWorker(settings, tmp_path / "a", stack)
        a.await_halt()
        expire_lease()
        b = HaltingWorker(settings, tmp_path / "b", stack)
        b.await_halt()
        b.process.resume()
        rig.ended(first)
        # This is for the second order, and keeps B from taking the job that A is to get.
        second = rig.submit("succeed")
        b.await_halt()
        a.process.resume()
        eventually(lambda: a.logged(job=first, attempt=1, refused="finish"))
        assert stored_by(b, first)

        # B has paused, A claims, and B resumes while the job is running again.
        expire_lease()
        a.await_halt()
        b.process.resume()
        eventually(lambda: b.logged(job=second, attempt=1, refused="finish"))
        assert rig.job(second).state == "running"
        a.process.resume()
        assert stored_by(a, second)

        for job_id in (first, second):
            assert history(database, job_id) == [*["queued", "running"] * 2, "succeeded"]
            assert len(rows(database, arrays, arrays.c.job_id == job_id)) == 1

        # The process of a slot logs in the same way.
        b.process.kill()
        buggy = rig.submit("bug")
        (line,) = eventually(lambda: a.logged(job=buggy, level="error", member="ada"))
        assert "KeyError" in line["exception"]


def test_a_claim_that_a_crash_undid_is_not_confused_with_the_next_one(
    new_settings: NewSettings,
) -> None:
    with assembly.store(new_settings("shared")) as (database, _):
        steps.add_members(database)
        job_id = steps.submit(database)
        queued, undone = row(database, job_id), steps.claim(database, job_id)
        with database.write() as transaction:  # A claim does not wait for the disk.
            transaction.sql.execute(jobs.update().values(queued._asdict()))
        held = steps.claim(database, job_id)
        assert held.attempt == undone.attempt

        with pytest.raises(StaleClaim):
            attempts.heartbeat(database, undone, steps.LEASE)
        with pytest.raises(StaleClaim):
            attempts.finish(database, undone, Succeeded("{}"))
        attempts.finish(database, held, Succeeded("{}"))


def test_jobs_that_end_while_postgres_is_down_are_not_computed_again(
    new_settings: NewSettings, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    failed_writes: set[tuple[str, str]] = set()

    def noting(write: Callable[..., None]) -> Callable[..., None]:
        def noted(database: Any, claim: Any, *arguments: Any, **updates: Any) -> None:
            try:
                write(database, claim, *arguments, **updates)
            except UNAVAILABLE:
                failed_writes.add((claim.job_id, updates.get("stage", write.__name__)))
                raise

        return noted

    for write in (attempts.finish, attempts.heartbeat):
        monkeypatch.setattr(attempts, write.__name__, noting(write))
    with closing(PostgresServer()) as postgres:
        settings = new_settings("shared", cores=2, lease_seconds=10_000, memory_limit="4GiB")
        settings = settings.model_copy(update={"database_url": postgres.new_database()})
        with scripted_worker(settings) as rig:
            small, large = (rig.submit(s, tmp_path) for s in ("block without arrays", "block"))
            for job_id in (small, large):
                rig.blocked_process(job_id)
            # A crash would undo claims that no durable write has followed yet.
            with rig.database.write() as transaction:
                transaction.sql.exec_driver_sql("CHECKPOINT")
            postgres.stop(crash=True)
            (tmp_path / "go").touch()
            eventually(lambda: failed_writes >= {(small, "finish"), (large, "storing the result")})
            postgres.start()

            for job_id in (small, large):
                assert rig.ended(job_id).state == "succeeded"
                assert row(rig.database, job_id).attempt == 1
            assert [array.name for array in rig.job(large).arrays] == ["large"]


class Watched(httpx.HTTPTransport):
    has_failed = False

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        try:
            return super().handle_request(request)
        except httpx.TransportError:
            self.has_failed = True
            raise


@pytest.mark.parametrize("mode", ["embedded", "shared"])
def test_waiting_survives_a_restart_of_the_server(
    mode: str, new_settings: NewSettings, monkeypatch: pytest.MonkeyPatch
) -> None:
    settings, transport = new_settings(mode), Watched()
    monkeypatch.setenv("QRCHUB_DATA_DIR", str(settings.data_dir))
    # The job waits for counts, so only this test can end it.
    spec, port = FEATURES | {"backend": {"name": "external"}}, free_port()
    with ExitStack() as stack:
        with assembly.server(settings, port=port) as server:
            address = (server.url, server.token) if settings.shared else ()
            job = stack.enter_context(Client(*address, transport=transport)).submit(spec)
            waiting = stack.enter_context(ThreadPoolExecutor()).submit(job.wait, 200)
        eventually(lambda: transport.has_failed)
        while not settings.shared and port == int(server.url.rpartition(":")[2]):
            port = free_port()

        with assembly.server(settings, port=port), assembly.store(settings) as (database, _):
            assert not waiting.done()
            requests.cancel(database, "admin", job.id)
            assert waiting.result().state == "cancelled"
