"""A parent's children: one row for each unit of work, added a round at a time."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from qrchub_core.runs.context import UnitFailure
from qrchub_core.specs import SweepResult
from qrchub_store import documents, states
from qrchub_store.database import Database, Transaction
from qrchub_store.records import Progress, State
from qrchub_store.tables import jobs, new_id

WINDOW = 2
"""Children that wait in the broker at a time. Each one that starts lets the next one in, so a
sweep can fill any number of workers while other jobs still get in between."""


def begin(transaction: Transaction, parent: sa.Row[Any], round_: int, units: Sequence[str]) -> None:
    """Add a child for each unit, and park the parent."""
    by_child = {new_id(): unit for unit in units}
    inherited = {"owner": parent.owner, "kind": parent.kind, "version": parent.version}
    rows = [
        inherited | {"id": child, "parent_id": parent.id, "round": round_, "position": position}
        for position, child in enumerate(by_child)
    ]
    states.create(transaction, rows)
    documents.add(transaction, parent.owner, "unit", by_child)
    states.offer(transaction, list(by_child)[:WINDOW])
    reason = f"fanned out {len(units)} units"
    states.move(transaction, jobs.c.id == parent.id, states.PARKED, reason, round=round_)


def offer_next_child(transaction: Transaction, parent_id: str) -> None:
    held_back = sa.select(jobs.c.id).where(
        jobs.c.parent_id == parent_id, jobs.c.state == State.QUEUED, jobs.c.publish_at.is_(None)
    )
    if child := transaction.sql.scalar(held_back.order_by(jobs.c.position).limit(1)):
        states.offer(transaction, [child])


def resume_parent_if_done(transaction: Transaction, parent_id: str) -> None:
    unfinished = sa.exists().where(jobs.c.parent_id == parent_id, states.UNFINISHED)
    if not transaction.sql.scalar(sa.select(unfinished)):
        parked = (jobs.c.id == parent_id) & (jobs.c.state == states.PARKED)
        states.requeue(transaction, parked, "its units ended", fraction=1)


def results(database: Database, parent_id: str, round_: int) -> list[SweepResult | UnitFailure]:
    """In the order of the units. Empty if the round has not begun."""
    query = (
        sa.select(documents.select(jobs.c.id, "result").scalar_subquery(), jobs.c.error)
        .where(jobs.c.parent_id == parent_id, jobs.c.round == round_)
        .order_by(jobs.c.position)
    )
    with database.read() as connection:
        rows = connection.execute(query).all()
    return [
        UnitFailure(error or "cancelled") if json is None else SweepResult.model_validate_json(json)
        for json, error in rows
    ]


def progress(connection: sa.Connection, parent: sa.Row[Any]) -> Progress:
    """Of the latest round."""
    share = sa.case((jobs.c.finished_at.is_(None), jobs.c.fraction), else_=1.0)
    query = sa.select(sa.func.avg(share), sa.func.count(jobs.c.finished_at), sa.func.count()).where(
        jobs.c.parent_id == parent.id, jobs.c.round == parent.round
    )
    fraction, ended, total = connection.execute(query).one()
    later = f"round {parent.round + 1}: " if parent.round else ""
    return Progress(fraction=fraction, stage=f"{later}{ended} of {total} units done")
