"""A worker's claim on a job. A job may run more than once, but it finishes exactly once.

Each claim increases the job's `attempt`. Every later write must give that number (fencing).
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields
from typing import Any, assert_never

import sqlalchemy as sa

from qrchub_store import arrays, documents, point_documents, previews, remote, rounds, states, usage
from qrchub_store.attempt_ends import (
    AttemptEnd,
    Deferred,
    Failed,
    FannedOut,
    HandedBack,
    Lost,
    Succeeded,
)
from qrchub_store.database import NOW, Database, Transaction
from qrchub_store.errors import StaleClaim
from qrchub_store.point_documents import IS_KEPT, IS_POINT
from qrchub_store.records import State
from qrchub_store.tables import jobs

MAX_LOST_ATTEMPTS = 3
MAX_INTERRUPTIONS = 10
"""The limit for attempts lost with their worker or database, since the job may be the cause."""

_CLAIMED = (
    (jobs.c.id == sa.bindparam("job"))
    & (jobs.c.state == State.RUNNING)
    & (jobs.c.attempt == sa.bindparam("held_attempt"))
    # A power failure can undo a claim. The next claim then has the same attempt number.
    & (jobs.c.claimed_at == sa.bindparam("held_since"))
)
_LOCK = sa.select(jobs, remote.USES_HARDWARE).where(_CLAIMED).with_for_update(key_share=True)
_LEASE_END = NOW + sa.bindparam("lease", type_=sa.Double)
_RENEW = jobs.update().where(_CLAIMED).values(lease_until=_LEASE_END)
_SUCCEED = states.end_statement(
    _CLAIMED,
    State.SUCCEEDED,
    fraction=1,
    stage=sa.bindparam("remark"),
    stored_bytes=jobs.c.stored_bytes + sa.bindparam("more"),
)


@dataclass(frozen=True)
class Claim:
    job_id: str
    attempt: int
    owner: str
    parent_id: str | None
    kind: str
    memory_bytes: int
    claimed_at: float
    round: int
    position: int
    points: int
    """For a child job, these three say which units it computes."""

    @classmethod
    def of(cls, job: sa.Row[Any]) -> "Claim":
        return cls(job.id, *(getattr(job, field.name) for field in fields(cls)[1:]))

    @property
    def root_id(self) -> str:
        """The id that the owner sees: for a child job, that of its parent."""
        return self.parent_id or self.job_id

    @property
    def for_log(self) -> dict[str, Any]:
        unit = {"unit": self.job_id} if self.parent_id else {}
        return {"job": self.root_id, **unit, "attempt": self.attempt, "member": self.owner}

    @property
    def identity(self) -> dict[str, Any]:
        return {"job": self.job_id, "held_attempt": self.attempt, "held_since": self.claimed_at}


@contextmanager
def fenced(database: Database, claim: Claim) -> Iterator[tuple[Transaction, sa.Row[Any]]]:
    """Start a transaction and lock the job's row. Raises StaleClaim if the claim has ended."""
    with database.write() as transaction:
        if claim.parent_id:
            states.lock(transaction, jobs.c.id == claim.parent_id)
        job = transaction.sql.execute(_LOCK, claim.identity).first()
        if job is None:
            raise StaleClaim
        yield transaction, job


def heartbeat(database: Database, claim: Claim, lease_seconds: float, **updates: Any) -> None:
    """Renew the lease, and store the progress and the memory in use. Raises StaleClaim."""
    values = {"lease": lease_seconds, **claim.identity, **updates}
    with database.write(durable=False) as transaction:
        if not transaction.sql.execute(_RENEW, values).rowcount:
            raise StaleClaim


def finish(database: Database, claim: Claim, attempt_end: AttemptEnd) -> None:
    """Record how the attempt ended. Raises StaleClaim."""
    with fenced(database, claim) as (transaction, job):
        record(transaction, job, attempt_end)


def record(transaction: Transaction, job: sa.Row[Any], attempt_end: AttemptEnd) -> None:
    """Like `finish`, inside a transaction from `fenced`."""
    this_job = jobs.c.id == job.id
    match attempt_end:
        case Succeeded():
            _succeed(transaction, job, attempt_end)
        case Failed(reason) | Lost(reason) if job.parent_id and job.points > 1:
            rounds.split_into_single_units(transaction, job)
            lost = job.lost_attempts + isinstance(attempt_end, Lost)
            states.requeue(transaction, this_job, reason, lost_attempts=lost)
        case Failed(message):
            _fail(transaction, job, message)
        case FannedOut(round_, units_json):
            rounds.begin(transaction, job, round_, units_json)
        case Deferred(reason, None) if not remote.any_open(transaction.sql, job.id):
            states.requeue(transaction, this_job, "its counts were imported")
        case Deferred(reason, seconds):
            due = None if seconds is None else NOW + seconds
            states.move(transaction, this_job, State.WAITING, reason, stage=reason, ready_at=due)
        case Lost():
            _lose(transaction, job, attempt_end)
        case HandedBack():
            states.requeue(transaction, this_job, "the worker stopped")
        case _:
            assert_never(attempt_end)
    if job.parent_id:
        rounds.resume_parent_if_done(transaction, job.parent_id)
    elif job.uses_hardware:
        remote.close_if_ended(transaction, job.id)


def _succeed(transaction: Transaction, job: sa.Row[Any], success: Succeeded) -> None:
    if success.units_done:
        rounds.split(transaction, job, success.units_done)
        transaction.has_new_work |= success.units_done < job.points
    texts = {previews.role(part): text for part, text in success.previews.items()}
    texts["result"] = success.result_json
    documents.add(transaction, job.owner, job.id, texts)
    size = sum(map(len, texts.values())) + arrays.publish(transaction, success.staged_arrays)
    size += arrays.put(transaction, job.owner, job.id, success.small_arrays) + success.point_bytes
    if job.rerun_of:  # The result holds what a retry took over.
        size -= point_documents.delete(transaction, job.id, IS_KEPT)
    values = {"more": size, "remark": success.remark, **Claim.of(job).identity}
    states.apply(transaction, _SUCCEED, "finished", **values)
    if job.parent_id:
        return
    if job.round is not None:
        rounds.delete_unit_documents(transaction, job.id)
    usage.add_bytes(transaction, job.owner, size)


def _lose(transaction: Transaction, job: sa.Row[Any], loss: Lost) -> None:
    this_job, lost = jobs.c.id == job.id, job.lost_attempts + 1
    if lost < (MAX_LOST_ATTEMPTS if loss.own_fault else MAX_INTERRUPTIONS):
        memory = max(job.memory_bytes, loss.memory_bytes)
        states.requeue(transaction, this_job, loss.reason, lost_attempts=lost, memory_bytes=memory)
    else:
        error = f"The job was interrupted {lost} times. The last time, {loss.reason}."
        _fail(transaction, job, error, lost_attempts=lost)


def _fail(transaction: Transaction, job: sa.Row[Any], error: str, **values: Any) -> None:
    states.end(transaction, jobs.c.id == job.id, State.FAILED, error, error=error, **values)
    point_documents.delete(transaction, job.id, IS_POINT)
    if job.round is not None and not job.parent_id:
        usage.charge_units(transaction, job)
