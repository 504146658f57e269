"""A parent's children: one row for each unit of work, added a round at a time."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from qrchub_core.runs.context import UnitFailure
from qrchub_core.specs import SweepResult
from qrchub_store import documents, states
from qrchub_store.database import NOW, Database, Transaction
from qrchub_store.records import Progress, State
from qrchub_store.tables import documents as document_rows
from qrchub_store.tables import jobs, new_id

_HELD_BACK = jobs.alias()
_OFFER_NEXT = (
    jobs.update()
    .values(ready_at=NOW)
    .where(
        jobs.c.number
        == sa.select(_HELD_BACK.c.number)
        .where(_HELD_BACK.c.parent_id == sa.bindparam("parent"))
        .where(_HELD_BACK.c.state == State.QUEUED, _HELD_BACK.c.ready_at.is_(None))
        .order_by(_HELD_BACK.c.position)
        .limit(1)
        .scalar_subquery()
    )
)


def begin(transaction: Transaction, parent: sa.Row[Any], round_: int, units: Sequence[str]) -> None:
    """Add a child for each unit, and park the parent."""
    by_child = {new_id(): unit for unit in units}
    inherited = {name: getattr(parent, name) for name in ("owner", "kind", "version")}
    inherited |= {"parent_id": parent.id, "round": round_, "memory_bytes": parent.memory_bytes}
    rows = [inherited | {"id": child, "position": n} for n, child in enumerate(by_child)]
    states.create(transaction, rows, ready=False)
    documents.add(transaction, parent.owner, "unit", by_child)
    offer_next_child(transaction, parent.id)
    transaction.offers_work = True
    reason = f"fanned out {len(units)} units"
    states.move(transaction, jobs.c.id == parent.id, states.PARKED, reason, round=round_)


def offer_next_child(transaction: Transaction, parent_id: str) -> None:
    """One child is ready at a time, and each that starts lets the next one in. So a sweep can fill
    any number of workers, while its owner's other jobs still get in between."""
    transaction.sql.execute(_OFFER_NEXT, {"parent": parent_id})


def forget_units(transaction: Transaction, parent_id: str) -> None:
    """Once the parent's result holds theirs."""
    children = sa.select(jobs.c.id).where(jobs.c.parent_id == parent_id)
    transaction.sql.execute(document_rows.delete().where(document_rows.c.job_id.in_(children)))


def resume_parent_if_done(transaction: Transaction, parent_id: str) -> None:
    unfinished = sa.exists().where(jobs.c.parent_id == parent_id, states.UNFINISHED)
    if not transaction.sql.scalar(sa.select(unfinished)):
        parked = (jobs.c.id == parent_id) & (jobs.c.state == states.PARKED)
        states.requeue(transaction, parked, "its units ended", fraction=1)


def results(
    database: Database, parent_id: str, round_: int | None
) -> list[SweepResult | UnitFailure]:
    """In the order of the units, of one round or all. Empty if the round has not begun."""
    query = (
        sa.select(documents.select(jobs.c.id, "result").scalar_subquery(), jobs.c.error)
        .where(jobs.c.parent_id == parent_id)
        .where(jobs.c.round.is_not(None) if round_ is None else jobs.c.round == round_)
        .order_by(jobs.c.round, jobs.c.position)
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
