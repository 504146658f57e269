"""The steps that every change of a job's state is made of.

A transaction locks a parent before any of its children. That rules out deadlocks, and lets the
last child of a round know that it is the last.
"""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from qrchub_store.database import Transaction
from qrchub_store.records import State
from qrchub_store.tables import events, jobs

PARKED = "parked"
"""The stored state of a parent that waits for its children. Its owner sees `running`."""

FOLLOW_UP = "follow-up"
"""The kind of a child that sees to what its ended parent left at IBM."""

FIRST_PUBLISH_GAP = 5.0

Condition = sa.ColumnElement[bool]
UNFINISHED = jobs.c.state.in_([PARKED, *(state for state in State if not state.final)])
_EVENT_FIELDS = (
    jobs.c.id,
    jobs.c.owner,
    jobs.c.state,
    jobs.c.attempt,
    jobs.c.parent_id,
    jobs.c.kind,
)


def lock(transaction: Transaction, which: Condition) -> sa.Row[Any] | None:
    query = sa.select(jobs).where(which).with_for_update(key_share=True)
    return transaction.sql.execute(query).first()


def create(transaction: Transaction, rows: Sequence[dict[str, Any]]) -> None:
    """Add queued jobs. They are held back until `offer` names them."""
    insert = jobs.insert().values(state=State.QUEUED, created_at=transaction.now)
    created = transaction.sql.execute(insert.returning(*_EVENT_FIELDS), rows).all()
    _leave_events(transaction, created, "submitted")


def move(
    transaction: Transaction, which: Condition, state: str, reason: str, **values: Any
) -> Sequence[sa.Row[Any]]:
    """Put jobs in a new state, clearing the timers of the old one. Returns those that moved."""
    values = {"lease_until": None, "not_before": None, "publish_at": None, **values}
    update = jobs.update().where(which).values(state=state, **values)
    moved = transaction.sql.execute(update.returning(*_EVENT_FIELDS)).all()
    _leave_events(transaction, moved, reason)
    return moved


def offer(transaction: Transaction, job_ids: Sequence[str]) -> None:
    """Publish queued jobs after the commit, and again later in case the message is lost."""
    timer = {"publish_at": transaction.now + FIRST_PUBLISH_GAP, "publish_gap": FIRST_PUBLISH_GAP}
    transaction.sql.execute(jobs.update().where(jobs.c.id.in_(job_ids)).values(timer))
    transaction.ready.extend(job_ids)


def requeue(transaction: Transaction, which: Condition, reason: str, **values: Any) -> None:
    if moved := move(transaction, which, State.QUEUED, reason, stage="", **values):
        offer(transaction, [job.id for job in moved])


def end(
    transaction: Transaction, which: Condition, state: State, reason: str, **values: Any
) -> None:
    moved = move(transaction, which, state, reason, finished_at=transaction.now, stage="", **values)
    transaction.ended.extend(job.id for job in moved if job.parent_id is None)


def _leave_events(transaction: Transaction, changed: Sequence[sa.Row[Any]], reason: str) -> None:
    rows = [
        {"job_id": job.id, "owner": job.owner, "state": job.state, "attempt": job.attempt}
        for job in changed
    ]
    if rows:
        insert = events.insert().values(reason=reason, created_at=transaction.now)
        transaction.sql.execute(insert, rows)
