"""A worker that stops, dies or loses its broker."""

import os
import subprocess
import sys
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

import pytest
from celery.worker.consumer import Consumer

from qrchub_store import repair
from qrchub_store.settings import ServiceSettings
from qrchub_worker.broker import Broker
from support.commands import Commands, is_gone
from support.inspection import history, let_time_pass, row
from support.rig import working_rig
from support.servers import RedisServer
from support.waiting import eventually

NewSettings = Callable[..., ServiceSettings]


def test_a_stopping_worker_hands_its_job_back(
    mode: str, new_settings: NewSettings, tmp_path: Path
) -> None:
    settings = new_settings(mode)
    with working_rig(settings) as rig:
        job_id = rig.submit("block", tmp_path)
        process = rig.blocked_process(job_id)
    assert is_gone(process)
    assert history(rig.database, job_id) == ["queued", "running", "queued"]

    (tmp_path / "go").touch()
    with working_rig(settings) as rig:
        let_time_pass(rig.database, 5)
        assert rig.ended(job_id).state == "succeeded"
        assert row(rig.database, job_id).lost_attempts == 0


def test_a_slot_in_the_middle_of_a_kernel_dies_with_its_worker(new_settings: NewSettings) -> None:
    environment = Commands(new_settings("embedded")).environment
    environment["PYTHONPATH"] = os.pathsep.join(sys.path)
    command = [sys.executable, "-m", "support.rig"]
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE) as worker:
        assert worker.stdout
        slot = int(worker.stdout.readline())
        worker.kill()
    eventually(lambda: is_gone(slot))


def test_jobs_end_and_are_accepted_while_redis_is_down_and_run_when_it_is_back(
    new_settings: NewSettings, tmp_path: Path, caplog: pytest.LogCaptureFixture
) -> None:
    with closing(RedisServer()) as redis:
        settings = new_settings("shared").model_copy(update={"broker_url": redis.url})
        with working_rig(settings) as rig:
            # With its one slot busy, the consumer is not reading, and does not see Redis go.
            running = rig.submit("block", tmp_path)
            rig.blocked_process(running)
            redis.close()
            (tmp_path / "go").touch()
            assert rig.ended(running).state == "succeeded"
            eventually(lambda: any(record.name.startswith("celery") for record in caplog.records))
            job_id = rig.submit("succeed")
            redis.start()
            let_time_pass(rig.database, 5)
            assert rig.ended(job_id).state == "succeeded"


def test_a_consumer_that_gives_up_is_started_again(
    mode: str, new_settings: NewSettings, monkeypatch: pytest.MonkeyPatch
) -> None:
    def fail_once(consumer: Any) -> None:
        monkeypatch.undo()
        raise AttributeError("unrecoverable")

    monkeypatch.setattr(Consumer, "on_ready", fail_once)
    with working_rig(new_settings(mode)) as rig:
        assert rig.ended(rig.submit("succeed")).state == "succeeded"
    assert Consumer.on_ready is not fail_once


def test_a_lost_message_is_replaced_even_while_another_repair_pass_fails(
    new_settings: NewSettings, monkeypatch: pytest.MonkeyPatch
) -> None:
    sent: list[str] = []
    publish = Broker.publish

    def lose_the_first(broker: Broker, job_id: str) -> None:
        sent.append(job_id)
        if len(sent) > 1:
            publish(broker, job_id)

    monkeypatch.setattr(Broker, "publish", lose_the_first)
    monkeypatch.setattr(repair, "reclaim_expired_leases", lambda _: 1 / 0)
    with working_rig(new_settings("embedded")) as rig:
        job_id = rig.submit("succeed")
        let_time_pass(rig.database, 5)
        assert rig.ended(job_id).state == "succeeded"
