"""A parent's children: one row for each unit of work, added a round at a time."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from qrchub_core.specs import SweepResult, Unit
from qrchub_core.specs.sweep import Point
from qrchub_store import documents, states
from qrchub_store.database import NOW, Database, Transaction
from qrchub_store.records import Progress, State
from qrchub_store.tables import documents as document_rows
from qrchub_store.tables import jobs, new_id

_held = jobs.alias()
_HELD_BACK = (
    sa.select(_held.c.id)
    .where(_held.c.parent_id == sa.bindparam("parent"))
    .where(_held.c.state == State.QUEUED, _held.c.ready_at.is_(None))
    .order_by(_held.c.position)
)
_OFFER_NEXT = (
    jobs.update().values(ready_at=NOW).where(jobs.c.id == _HELD_BACK.limit(1).scalar_subquery())
)
_ANY_UNFINISHED = sa.select(
    sa.exists().where(jobs.c.parent_id == sa.bindparam("parent"), states.UNFINISHED)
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


def absorb(transaction: Transaction, child: sa.Row[Any], more: int) -> int:
    """Give a child up to `more` of the next units too, whose own rows go. Returns its units."""
    sql = transaction.sql
    others = sql.scalars(_HELD_BACK.limit(more), {"parent": child.parent_id}).all()
    if others:
        unit_of = documents.select(jobs.c.id, "unit").scalar_subquery()
        units = (
            sa.select(unit_of).where(jobs.c.id.in_([child.id, *others])).order_by(jobs.c.position)
        )
        joined = [p for json in sql.scalars(units) for p in Unit.model_validate_json(json).points]
        update = document_rows.update().where(document_rows.c.job_id == child.id)
        sql.execute(update.values(json=Unit(points=joined).model_dump_json()))
        sql.execute(jobs.delete().where(jobs.c.id.in_(others)))
        sql.execute(jobs.update().where(jobs.c.id == child.id).values(points=1 + len(others)))
    return 1 + len(others)


def forget_units(transaction: Transaction, parent_id: str) -> None:
    """Once the parent's result holds theirs."""
    children = sa.select(jobs.c.id).where(jobs.c.parent_id == parent_id)
    transaction.sql.execute(document_rows.delete().where(document_rows.c.job_id.in_(children)))


def resume_parent_if_done(transaction: Transaction, parent_id: str) -> None:
    if not transaction.sql.scalar(_ANY_UNFINISHED, {"parent": parent_id}):
        parked = (jobs.c.id == parent_id) & (jobs.c.state == states.PARKED)
        states.requeue(transaction, parked, "its units ended", fraction=1)


def points(database: Database, parent_id: str, round_: int | None) -> list[Point]:
    """Of one round or all. The points of a unit that has no result get its error."""
    result = documents.select(jobs.c.id, "result").scalar_subquery()
    unit = documents.select(jobs.c.id, "unit").scalar_subquery()
    query = (
        sa.select(sa.func.coalesce(result, unit), jobs.c.state, jobs.c.error)
        .where(jobs.c.parent_id == parent_id)
        .where(jobs.c.round.is_not(None) if round_ is None else jobs.c.round == round_)
    )
    with database.read() as connection:
        rows = connection.execute(query).all()
    found: list[Point] = []
    for json, state, error in rows:
        if state == State.SUCCEEDED:
            found += SweepResult.model_validate_json(json).points
        else:
            asked = Unit.model_validate_json(json).points
            found += [Point(parameters=each, error=error or state) for each in asked]
    return found


def progress(connection: sa.Connection, parent: sa.Row[Any]) -> Progress:
    """Of the latest round."""
    has_ended = jobs.c.finished_at.is_not(None)
    share = sa.case((has_ended, 1.0), else_=jobs.c.fraction)
    units = sa.func.sum(jobs.c.points)
    query = sa.select(sa.func.sum(share * jobs.c.points), units.filter(has_ended), units).where(
        jobs.c.parent_id == parent.id, jobs.c.round == parent.round
    )
    done, ended, total = connection.execute(query).one()
    if not total:  # It has just been deleted.
        return Progress(fraction=0, stage="")
    fraction = done / int(total)
    later = f"round {parent.round + 1}: " if parent.round else ""
    return Progress(fraction=fraction, stage=f"{later}{ended or 0} of {total} units done")
