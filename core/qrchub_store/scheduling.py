"""Which job a free core takes next.

The core goes to the member with the fewest running jobs. On a tie, it goes to the member whose last
job started longest ago. A member's own jobs start in the order in which they became ready.
"""

from dataclasses import dataclass, replace
from typing import Any

import sqlalchemy as sa

from qrchub_core.numerics.work import Speed
from qrchub_store import rounds, states
from qrchub_store.attempts import Claim
from qrchub_store.database import NOW, Database, Transaction
from qrchub_store.records import State
from qrchub_store.tables import jobs, members

BATCH_SECONDS = 0.25
"""After this time, a slot starts no more of the units that it has claimed."""


@dataclass(frozen=True)
class Capacity:
    """The cores and memory that the workers of one machine share."""

    machine: str
    cores: int
    memory_bytes: int
    after_number: int = 0
    """Jobs up to this number are not run."""
    speed: Speed | None = None
    """None if the API runs on the same machine, and so measures it."""


@dataclass(frozen=True)
class Load:
    """The jobs that run on a machine, and their memory."""

    jobs: int
    memory_bytes: int


@dataclass(frozen=True)
class BatchSize:
    """How many units of one sweep a slot may claim at once. It grows if they are quick."""

    parent_id: str | None = None
    units: int = 1

    @classmethod
    def after(cls, parent_id: str | None, units_done: int, seconds: float) -> "BatchSize":
        fitting = int(units_done * BATCH_SECONDS / max(seconds, 1e-3))
        return cls(parent_id, max(1, min(fitting, 8 * units_done)))


_own = jobs.alias()
_of_member = _own.c.owner == members.c.name
_has_space = sa.func.coalesce(members.c.stored_bytes <= members.c.storage_limit, sa.true())
_first_ready = (
    sa.select(_own.c.number)
    .where(_of_member, _own.c.ready_at <= NOW, _own.c.memory_bytes <= sa.bindparam("most_bytes"))
    .where(_own.c.number > sa.bindparam("after_number"))
    .where(_has_space | (_own.c.attempt > 0) | _own.c.parent_id.is_not(None))
    .order_by(_own.c.ready_at, _own.c.number)
    .limit(sa.literal_column("1"))
    .correlate(members)
    .scalar_subquery()
)
_running = sa.select(sa.func.count()).where(_of_member, _own.c.lease_until.is_not(None))
_last_start = sa.select(sa.func.coalesce(sa.func.max(_own.c.claimed_at), 0)).where(_of_member)
_FAIREST = (
    sa.select(*jobs.c["id", "parent_id", "memory_bytes", "ready_at"])
    .select_from(members.join(jobs, jobs.c.number == _first_ready))
    .order_by(_running.scalar_subquery(), _last_start.scalar_subquery(), jobs.c.number)
    .limit(sa.literal_column("1"))
)
_ON_MACHINE = sa.select(jobs.c.memory_bytes, jobs.c.claimed_at).where(
    jobs.c.lease_until > NOW, jobs.c.machine == sa.bindparam("machine")
)
_CLAIM = states.change(
    (jobs.c.id == sa.bindparam("job")) & (jobs.c.ready_at <= NOW),
    State.RUNNING,
    attempt=jobs.c.attempt + 1,
    lease_until=NOW + sa.bindparam("lease", type_=sa.Double),
    started_at=sa.func.coalesce(jobs.c.started_at, NOW),
    claimed_at=NOW,
    machine=sa.bindparam("on_machine"),
).returning(*jobs.c["kind", "version", "memory_bytes", "claimed_at", "round", "position", "points"])


def claim_next(
    database: Database, capacity: Capacity, lease_seconds: float, batch: BatchSize | None = None
) -> Claim | None:
    """None if no ready job fits the machine's free cores and memory."""
    while True:
        with database.read() as connection:
            first = _fairest(connection, capacity, capacity.memory_bytes)
        if first is None:
            return None
        with database.write(durable=False, lock=capacity.machine) as transaction:
            job = _job_that_fits(transaction.sql, capacity, first)
            if job is None:
                return None
            if claim := take(transaction, job, capacity.machine, lease_seconds, batch):
                return claim


def take(
    transaction: Transaction,
    job: sa.Row[Any],
    machine: str,
    lease_seconds: float,
    batch: BatchSize | None = None,
) -> Claim | None:
    """None if another worker was first."""
    if job.parent_id:
        states.lock(transaction, jobs.c.id == job.parent_id)
    values = {"job": job.id, "on_machine": machine, "lease": lease_seconds}
    for claimed in states.apply(transaction, _CLAIM, "claimed", **values):
        if not job.parent_id:
            return Claim.of(claimed)
        kept = min(claimed.points, batch.units if batch and batch.parent_id == job.parent_id else 1)
        rounds.split(transaction, claimed, kept)
        return replace(Claim.of(claimed), points=kept)
    return None


def load(database: Database, machine: str) -> Load:
    with database.read() as connection:
        running = connection.execute(_ON_MACHINE, {"machine": machine}).all()
    return Load(len(running), sum(job.memory_bytes for job in running))


def _fairest(connection: sa.Connection, capacity: Capacity, most_bytes: int) -> sa.Row[Any] | None:
    bounds = {"most_bytes": most_bytes, "after_number": capacity.after_number}
    return connection.execute(_FAIREST, bounds).first()


def _job_that_fits(
    connection: sa.Connection, capacity: Capacity, first: sa.Row[Any]
) -> sa.Row[Any] | None:
    """The first job in the queue, or a smaller one that may start before it."""
    running = connection.execute(_ON_MACHINE, {"machine": capacity.machine}).all()
    free = capacity.memory_bytes - sum(job.memory_bytes for job in running)
    if len(running) >= capacity.cores:
        return None
    if first.memory_bytes <= free:
        return first
    # Smaller jobs start first only if they leave enough memory for it. So it starts at the latest
    # when the jobs that were running before it became ready have ended.
    passing = sum(job.memory_bytes for job in running if job.claimed_at > first.ready_at)
    left = capacity.memory_bytes - first.memory_bytes - passing
    return _fairest(connection, capacity, min(free, left))
