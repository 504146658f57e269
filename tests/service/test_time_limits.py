"""Estimates of time, the time left, and jobs that cannot end within the limit."""

import pytest

from qrchub import Client
from qrchub.errors import InvalidInput
from qrchub.service import assembly
from qrchub_core.numerics.speed import measured_speed
from qrchub_core.numerics.work import TYPICAL_SPEED, Speed
from qrchub_store import worker_registry
from qrchub_store.scheduling import Capacity
from qrchub_worker.pace import Pace, Reading
from support.rig import scripted_worker
from support.waiting import eventually

LORENZ = {"kind": "forecast", "data": {"system": "lorenz63"}}
NOISY = {"noise": {"channel": "depolarizing", "p": 0.01}}
DAY = 86_400
MINUTE = 60 / DAY


def test_a_job_that_needs_far_more_than_the_limit_is_refused(service):
    client = service.client
    endless = LORENZ | {
        "seeds": 300,
        "reservoir": {"qubits": 8, "architecture": "recurrent"},
        "train_steps": 10**6,
        "backend": NOISY,
    }
    (refusal,) = client.estimate(endless).refusals
    assert "QRCHUB_TIME_LIMIT_SECONDS" in refusal.message
    with pytest.raises(InvalidInput, match="QRCHUB_TIME_LIMIT_SECONDS"):
        client.submit(endless)
    small = client.estimate(LORENZ)
    assert 0 < small.seconds <= small.cpu_seconds < 600 and not small.refusals


def test_the_estimate_follows_the_fastest_worker_and_not_the_server(new_settings):
    settings, spec = new_settings("shared"), LORENZ | {"seeds": 100}

    def estimate_with(worker: str, cores: int, slowness: float):
        speed = Speed(*(slowness * each for each in TYPICAL_SPEED))
        with assembly.store(settings) as (database, _):
            capacity = Capacity(worker, cores, 2**33, speed=speed)
            worker_registry.report(database, worker, "host", capacity, 0, 1000)
        with (
            assembly.server(settings, runs="no jobs") as server,
            Client(server.url, server.token) as client,
        ):
            return client.estimate(spec)

    slow, fast = estimate_with("slow", 4, 10**6), estimate_with("fast", 2, 1)
    assert slow.refusals and not fast.refusals
    assert slow.cpu_seconds == pytest.approx(10**6 * fast.cpu_seconds)
    assert fast.seconds == pytest.approx(fast.cpu_seconds / 2)


def test_a_worker_of_a_shared_service_reports_its_speed(new_settings):
    with scripted_worker(new_settings("shared")) as rig:
        eventually(lambda: worker_registry.any_alive(rig.database))
        with rig.database.read() as connection:
            assert worker_registry.allowance(connection, DAY).speed == measured_speed()


def test_a_job_that_is_too_slow_is_stopped_early(new_settings):
    with scripted_worker(new_settings("embedded", time_limit_seconds=30)) as rig:
        job = rig.ended(rig.submit("crawl"))
    assert job.state == "failed" and "At its pace" in job.error


def stopped_at(fraction_at, phase_ends=(), share=1.0, busy=1.0):
    """The share of the limit after which the attempt is stopped, if it is."""
    pace = Pace(DAY, lambda: phase_ends)
    for seconds in range(0, DAY, 20):
        if (fraction := fraction_at(seconds / DAY)) >= 1:
            break
        if pace.overrun(Reading(seconds, busy * share * seconds, share, fraction)):
            return seconds / DAY
    return None


@pytest.mark.parametrize("days_needed", [1.7, 7])
def test_a_job_that_needs_days_is_stopped_within_minutes(days_needed):
    assert stopped_at(lambda days: days / days_needed, [0.99]) < 5 * MINUTE


def test_a_steady_phase_that_would_outlast_the_limit_is_stopped():
    assert stopped_at(lambda days: days / 1.4, [0.99]) < 0.1
    assert stopped_at(lambda days: days / 4) < 0.1
    assert stopped_at(lambda days: days / 2, [0.99], busy=1 / 16) < 0.1


def with_a_slow_step(days):
    """Each member takes an hour, and makes little progress in its last ten minutes."""
    hours, minutes = divmod(days / MINUTE, 60)
    return (hours + 0.99 * min(minutes / 50, 1) + max(minutes - 50, 0) / 1000) / 23


@pytest.mark.parametrize(
    ("fraction_at", "phase_ends", "share"),
    [
        (lambda days: days / 0.95, [0.99], 1),
        (lambda days: 0.01 if days < 0.9 else 1, [0.99], 1),
        (lambda days: days / 2 if days < 0.8 else 1, [0.4], 1),
        (lambda days: 0.1 + days / 3 if days < 0.9 else 1, [], 1),
        (lambda days: days / 1.5 if days < 0.3 else 0.2 + (days - 0.3) / 0.75, [0.99], 0.5),
        (with_a_slow_step, [0.99], 1),
    ],
    ids=[
        "just in time",
        "one long step",
        "a slow first phase",
        "uneven",
        "gets more cores later",
        "a slow step in each member",
    ],
)
def test_a_job_that_ends_in_time_is_not_stopped(fraction_at, phase_ends, share):
    assert stopped_at(fraction_at, phase_ends, share) is None


def test_a_machine_that_other_programs_slow_for_a_while_stops_no_job():
    assert stopped_at(lambda days: max(days / 5, 2 * days - 0.05), [0.99], busy=0.1) is None
