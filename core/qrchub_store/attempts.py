"""A worker's hold on a job. A job may run more than once, but it finishes exactly once.

Each claim counts the job's `attempt` up, and every later write must bring that number.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields
from typing import Any, assert_never

import sqlalchemy as sa

from qrchub_store import arrays, documents, remote, rounds, states, usage
from qrchub_store.database import NOW, Database, Transaction
from qrchub_store.endings import Deferred, Ending, Failed, FannedOut, HandedBack, Lost, Succeeded
from qrchub_store.errors import Superseded
from qrchub_store.records import State
from qrchub_store.tables import jobs

MAX_LOST_ATTEMPTS = 3
MAX_INTERRUPTIONS = 10
"""A job can take its whole worker down, so even these are bounded."""

_HELD = (
    (jobs.c.id == sa.bindparam("job"))
    & (jobs.c.state == State.RUNNING)
    & (jobs.c.attempt == sa.bindparam("held_attempt"))
    # A power cut can undo a claim, and then the next one has the same number.
    & (jobs.c.claimed_at == sa.bindparam("held_since"))
)
_LOCK_HELD = sa.select(jobs, remote.USES_HARDWARE).where(_HELD).with_for_update(key_share=True)
_RENEW = jobs.update().where(_HELD).values(lease_until=NOW + sa.bindparam("lease", type_=sa.Double))
_SUCCEED = states.ending(
    _HELD, State.SUCCEEDED, fraction=1, stored_bytes=jobs.c.stored_bytes + sa.bindparam("more")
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
    """For a child, these three say which units it holds."""

    @classmethod
    def of(cls, job: sa.Row[Any]) -> "Claim":
        return cls(job.id, *(getattr(job, field.name) for field in fields(cls)[1:]))

    @property
    def owners_id(self) -> str:
        """The id of the job as its owner knows it."""
        return self.parent_id or self.job_id

    @property
    def for_log(self) -> dict[str, Any]:
        unit = {"unit": self.job_id} if self.parent_id else {}
        return {"job": self.owners_id, **unit, "attempt": self.attempt, "member": self.owner}

    @property
    def proof(self) -> dict[str, Any]:
        return {"job": self.job_id, "held_attempt": self.attempt, "held_since": self.claimed_at}


@contextmanager
def fenced(database: Database, claim: Claim) -> Iterator[tuple[Transaction, sa.Row[Any]]]:
    """A transaction in which the claim holds, and the job's row. Raises Superseded."""
    with database.write() as transaction:
        if claim.parent_id:
            states.lock(transaction, jobs.c.id == claim.parent_id)
        job = transaction.sql.execute(_LOCK_HELD, claim.proof).first()
        if job is None:
            raise Superseded
        yield transaction, job


def heartbeat(database: Database, claim: Claim, lease_seconds: float, **news: Any) -> None:
    """Renew the lease, and store the progress or the memory taken. Raises Superseded."""
    values = {"lease": lease_seconds, **claim.proof, **news}
    with database.write(durable=False) as transaction:
        if not transaction.sql.execute(_RENEW, values).rowcount:
            raise Superseded


def finish(database: Database, claim: Claim, ending: Ending) -> None:
    """Record how the attempt ended. Raises Superseded."""
    with fenced(database, claim) as (transaction, job):
        record(transaction, job, ending)


def record(transaction: Transaction, job: sa.Row[Any], ending: Ending) -> None:
    """Inside `fenced`."""
    this_job = jobs.c.id == job.id
    match ending:
        case Succeeded():
            _succeed(transaction, job, ending)
        case Failed(reason) | Lost(reason) if job.parent_id and job.points > 1:
            rounds.scatter(transaction, job)
            lost = job.lost_attempts + isinstance(ending, Lost)
            states.requeue(transaction, this_job, reason, lost_attempts=lost)
        case Failed(message):
            _fail(transaction, job, message)
        case FannedOut(round_, units_json):
            rounds.begin(transaction, job, round_, units_json)
        case Deferred(reason, None) if not remote.any_open(transaction.sql, job.id):
            states.requeue(transaction, this_job, "its counts came meanwhile")
        case Deferred(reason, seconds):
            due = None if seconds is None else NOW + seconds
            states.move(transaction, this_job, State.WAITING, reason, stage=reason, ready_at=due)
        case Lost():
            _lose(transaction, job, ending)
        case HandedBack():
            states.requeue(transaction, this_job, "the worker stopped")
        case _:
            assert_never(ending)
    if job.parent_id:
        rounds.resume_parent_if_done(transaction, job.parent_id)
    elif job.uses_hardware:
        remote.close_if_ended(transaction, job.id)


def _succeed(transaction: Transaction, job: sa.Row[Any], success: Succeeded) -> None:
    if success.units_done:
        rounds.split(transaction, job, success.units_done)
        transaction.offers_work |= success.units_done < job.points
    documents.add(transaction, job.owner, job.id, "result", success.result_json)
    size = len(success.result_json) + arrays.reveal(transaction, success.staged_arrays)
    size += arrays.put(transaction, job.owner, job.id, success.small_arrays)
    states.apply(transaction, _SUCCEED, "finished", more=size, **Claim.of(job).proof)
    if job.parent_id:
        return
    if job.round is not None:
        rounds.forget_units(transaction, job.id)
    usage.add_bytes(transaction, job.owner, size)


def _lose(transaction: Transaction, job: sa.Row[Any], loss: Lost) -> None:
    this_job, lost = jobs.c.id == job.id, job.lost_attempts + 1
    if lost < (MAX_LOST_ATTEMPTS if loss.own_fault else MAX_INTERRUPTIONS):
        memory = max(job.memory_bytes, loss.memory_bytes)
        states.requeue(transaction, this_job, loss.reason, lost_attempts=lost, memory_bytes=memory)
    else:
        error = f"The job broke off {lost} times. The last time, {loss.reason}."
        _fail(transaction, job, error, lost_attempts=lost)


def _fail(transaction: Transaction, job: sa.Row[Any], error: str, **values: Any) -> None:
    states.end(transaction, jobs.c.id == job.id, State.FAILED, error, error=error, **values)
    if job.round is not None and not job.parent_id:
        usage.charge_units(transaction, job)
