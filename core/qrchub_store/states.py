"""The basic operations that change a job's state.

A transaction locks a parent before any of its children, and their owner's row after both. That
prevents deadlocks, and lets the last child of a round know that it is the last.
"""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa
from sqlalchemy.sql.dml import ReturningUpdate

from qrchub_store.database import NOW, Transaction
from qrchub_store.records import State
from qrchub_store.tables import events, jobs, members

PARKED = "parked"
"""The stored state of a parent that waits for its children. Its owner sees `running`."""

FOLLOW_UP = "follow-up"
"""The kind of a child job that closes its ended parent's remote jobs at IBM."""

RESTORED = "restored from a backup"
"""The reason stored in an event for each job that was unfinished in the backup."""

Condition = sa.ColumnElement[bool]
_UNFINISHED_STATES = (PARKED, *(state for state in State if not state.final))
# Literal values, so that the database plans the statement once and uses its index.
UNFINISHED = jobs.c.state.in_([sa.literal_column(f"'{state}'") for state in _UNFINISHED_STATES])
OPEN = jobs.c.parent_id.is_(None) & UNFINISHED
"""Unfinished jobs, without child jobs."""

OPEN_BY_INDEX = OPEN & jobs.c.owner.in_(sa.select(members.c.name))
"""The same, for the whole lab. The index of states begins with the owner."""

# Each further column that a statement returns takes time to describe and convert.
_FOR_EVENT = (
    *jobs.c["number", "id", "owner", "state", "attempt", "parent_id", "finished_at"],
    NOW.label("now"),
)
_CREATE = (
    jobs.insert().values(state=State.QUEUED, created_at=NOW, ready_at=NOW).returning(*_FOR_EVENT)
)


def lock(transaction: Transaction, which: Condition) -> sa.Row[Any] | None:
    query = sa.select(jobs).where(which).with_for_update(key_share=True)
    return transaction.sql.execute(query).first()


def create(transaction: Transaction, row: dict[str, Any]) -> sa.Row[Any]:
    """Add a queued job."""
    job = transaction.sql.execute(_CREATE, row).one()
    _add_events(transaction, [job], "submitted")
    return job


def change(which: Condition, state: str, **values: Any) -> ReturningUpdate[Any]:
    """The statement that puts jobs in a new state, clearing the timers of the old one."""
    values = {"lease_until": None, "ready_at": None, **values}
    return jobs.update().where(which).values(state=state, **values).returning(*_FOR_EVENT)


def apply(
    transaction: Transaction, statement: ReturningUpdate[Any], reason: str, **parameters: Any
) -> Sequence[sa.Row[Any]]:
    """Run a `change`, and return the jobs that it moved."""
    moved = transaction.sql.execute(statement, parameters).all()
    _add_events(transaction, moved, reason)
    transaction.ended += [job.id for job in moved if job.finished_at and job.parent_id is None]
    return moved


def move(
    transaction: Transaction, which: Condition, state: str, reason: str, **values: Any
) -> Sequence[sa.Row[Any]]:
    return apply(transaction, change(which, state, **values), reason)


def requeue(transaction: Transaction, which: Condition, reason: str, **values: Any) -> None:
    """The job keeps its position: it starts before those that its owner submitted later."""
    values = {"stage": "", "ready_at": jobs.c.created_at, **values}
    transaction.has_new_work |= bool(move(transaction, which, State.QUEUED, reason, **values))


def end_statement(which: Condition, state: State, **values: Any) -> ReturningUpdate[Any]:
    return change(which, state, finished_at=NOW, **{"stage": ""} | values)


def end(
    transaction: Transaction, which: Condition, state: State, reason: str, **values: Any
) -> None:
    apply(transaction, end_statement(which, state, **values), reason)


def add_event(transaction: Transaction, which: Condition, reason: str) -> None:
    """An event, with no change of state."""
    found = transaction.sql.execute(sa.select(*_FOR_EVENT).where(which)).all()
    _add_events(transaction, found, reason)


def _add_events(transaction: Transaction, changed: Sequence[sa.Row[Any]], reason: str) -> None:
    rows = [
        {"job_id": job.id, "owner": job.owner, "state": job.state, "attempt": job.attempt}
        | {"reason": reason, "created_at": job.now}
        for job in changed
    ]
    transaction.insert_last(events, rows)
