"""A worker's hold on a job. A job may run more than once, but it finishes exactly once.

Each claim counts the job's `attempt` up, and every later write must bring that number.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, assert_never

import sqlalchemy as sa

from qrchub_store import arrays, documents, remote, rounds, states
from qrchub_store.database import Database, Transaction
from qrchub_store.endings import Deferred, Ending, Failed, FannedOut, HandedBack, Lost, Succeeded
from qrchub_store.errors import Superseded
from qrchub_store.records import Progress, State
from qrchub_store.tables import jobs

MAX_LOST_ATTEMPTS = 3


@dataclass(frozen=True)
class Claim:
    job_id: str
    attempt: int
    owner: str
    parent_id: str | None
    kind: str

    @classmethod
    def of(cls, job: sa.Row[Any]) -> "Claim":
        return cls(job.id, job.attempt, job.owner, job.parent_id, job.kind)

    @property
    def still_held(self) -> states.Condition:
        running = jobs.c.state == State.RUNNING
        return (jobs.c.id == self.job_id) & running & (jobs.c.attempt == self.attempt)


def claim(database: Database, job_id: str, lease_seconds: float) -> Claim | None:
    """Take a job that is due. None means that the message was a duplicate or came too late."""
    with database.write() as transaction:
        now = transaction.now
        if parent_id := transaction.sql.scalar(
            sa.select(jobs.c.parent_id).where(jobs.c.id == job_id)
        ):
            states.lock(transaction, jobs.c.id == parent_id)
        due = (jobs.c.state == State.QUEUED) | (jobs.c.not_before <= now)
        claimed = states.move(
            transaction,
            (jobs.c.id == job_id) & due,
            State.RUNNING,
            "claimed",
            attempt=jobs.c.attempt + 1,
            lease_until=now + lease_seconds,
            started_at=sa.func.coalesce(jobs.c.started_at, now),
        )
        if not claimed:
            return None
        if parent_id and claimed[0].attempt == 1:
            rounds.offer_next_child(transaction, parent_id)
        return Claim.of(claimed[0])


@contextmanager
def fenced(database: Database, claim: Claim) -> Iterator[tuple[Transaction, sa.Row[Any]]]:
    """A transaction in which the claim holds, and the job's row. Raises Superseded."""
    with database.write() as transaction:
        if claim.parent_id:
            states.lock(transaction, jobs.c.id == claim.parent_id)
        job = states.lock(transaction, claim.still_held)
        if job is None:
            raise Superseded
        yield transaction, job


def heartbeat(
    database: Database, claim: Claim, lease_seconds: float, progress: Progress | None
) -> None:
    """Renew the lease and store the progress. Raises Superseded."""
    values = {"lease_until": database.now + lease_seconds, **dict(progress or {})}
    with database.write() as transaction:
        update = jobs.update().where(claim.still_held).values(values)
        if not transaction.sql.execute(update).rowcount:
            raise Superseded


def finish(database: Database, claim: Claim, ending: Ending) -> None:
    """Record how the attempt ended. Raises Superseded."""
    this_job = jobs.c.id == claim.job_id
    with fenced(database, claim) as (transaction, job):
        match ending:
            case Succeeded(result_json, staged_arrays):
                documents.add(transaction, claim.owner, "result", {claim.job_id: result_json})
                arrays.reveal(transaction, staged_arrays)
                states.end(transaction, this_job, State.SUCCEEDED, "finished", fraction=1)
            case Failed(message):
                states.end(transaction, this_job, State.FAILED, message, error=message)
            case FannedOut(round_, units_json):
                rounds.begin(transaction, job, round_, units_json)
            case Deferred(reason, None) if not remote.any_open(transaction.sql, claim.job_id):
                states.requeue(transaction, this_job, "its counts came meanwhile")
            case Deferred(reason, seconds):
                due = None if seconds is None else transaction.now + seconds
                timer = {"not_before": due, "publish_at": due, "publish_gap": None}
                states.move(transaction, this_job, State.WAITING, reason, stage=reason, **timer)
            case Lost(reason):
                lost = job.lost_attempts + 1
                if lost < MAX_LOST_ATTEMPTS:
                    states.requeue(transaction, this_job, reason, lost_attempts=lost)
                else:
                    error = f"The job broke off {lost} times. The last time, {reason}."
                    states.end(
                        transaction, this_job, State.FAILED, reason, error=error, lost_attempts=lost
                    )
            case HandedBack():
                states.requeue(transaction, this_job, "the worker stopped")
            case _:
                assert_never(ending)
        if claim.parent_id:
            rounds.resume_parent_if_done(transaction, claim.parent_id)
        else:
            remote.close_if_ended(transaction, claim.job_id)
