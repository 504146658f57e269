"""Child jobs. Each computes a range of the units of one round of its parent job.

A round begins as one child with all of its units. A worker that claims a child keeps the first few,
and the rest become a new child, which is ready at once. So a sweep can use any number of workers,
and its owner's other jobs can still run between its units.
"""

import threading
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Any

import sqlalchemy as sa
from cachetools import LRUCache, cached
from pydantic import ConfigDict, TypeAdapter
from pydantic_core import from_json

from qrchub_core.runs.points import Point, Unit
from qrchub_core.schema import Parameters
from qrchub_store import documents, point_documents, states
from qrchub_store.database import Database, Transaction
from qrchub_store.errors import NotFound
from qrchub_store.point_documents import Place
from qrchub_store.records import JobProgress, State
from qrchub_store.tables import documents as document_rows
from qrchub_store.tables import jobs, new_id

# The outermost type decides how infinities are written, and by default they would become null.
POINTS = TypeAdapter(list[Point], config=ConfigDict(ser_json_inf_nan="strings", defer_build=True))
"""A child's result."""

_UNITS = TypeAdapter(list[Unit], config=ConfigDict(defer_build=True))
_OF_PARENT = jobs.c.parent_id == sa.bindparam("parent")
_OF_ROUND = _OF_PARENT & (jobs.c.round == sa.bindparam("of_round"))
_ROUNDS_UNITS = documents.select(jobs.c.id, "units").where(_OF_ROUND, jobs.c.position == 0)
_SUCCEEDED = sa.select(jobs.c.id).where(
    _OF_PARENT, jobs.c.round.is_not(None), jobs.c.state == State.SUCCEEDED
)
_CHILDREN = (
    sa.select(*jobs.c["id", "position", "points", "state", "error"])
    .where(_OF_ROUND)
    .order_by(jobs.c.position)
)
_KEEP = jobs.update().where(jobs.c.id == sa.bindparam("child")).values(points=sa.bindparam("kept"))
_LEFT = sa.select(*jobs.c["position", "points", "fraction"]).where(_OF_ROUND, states.UNFINISHED)
_UNITS_BEFORE = sa.select(sa.func.sum(jobs.c.points)).where(
    _OF_PARENT, jobs.c.round < sa.bindparam("of_round")
)
_ANY_UNFINISHED = sa.select(sa.exists().where(_OF_PARENT, states.UNFINISHED))


def begin(transaction: Transaction, parent: sa.Row[Any], round_: int, units: Sequence[str]) -> None:
    """Add the round's first child, which also stores its units, and suspend the parent."""
    child = _add_child(transaction, parent, parent.id, round_, range(len(units)))
    documents.add(transaction, parent.owner, child.id, {"units": f"[{','.join(units)}]"})
    transaction.has_new_work = True
    reason = f"split into {len(units)} units"
    states.move(transaction, jobs.c.id == parent.id, states.PARKED, reason, round=round_)


def split(transaction: Transaction, child: sa.Row[Any], kept: int) -> None:
    """Reduce a child to at most `kept` units. The other units become a new child."""
    if child.points > kept:
        rest = range(child.position + kept, child.position + child.points)
        transaction.sql.execute(_KEEP, {"child": child.id, "kept": kept})
        _add_child(transaction, child, child.parent_id, child.round, rest)


def split_into_single_units(transaction: Transaction, child: sa.Row[Any]) -> None:
    """Give each unit its own child, so that a failing unit does not fail the others."""
    transaction.sql.execute(_KEEP, {"child": child.id, "kept": 1})
    for unit in range(child.position + 1, child.position + child.points):
        _add_child(transaction, child, child.parent_id, child.round, range(unit, unit + 1))


def _add_child(
    transaction: Transaction, template: sa.Row[Any], parent_id: str, round_: int, positions: range
) -> sa.Row[Any]:
    row = {name: getattr(template, name) for name in ("owner", "kind", "version", "memory_bytes")}
    row |= {"id": new_id(), "parent_id": parent_id, "round": round_}
    return states.create(transaction, row | {"position": positions.start, "points": len(positions)})


def units(database: Database, parent_id: str, round_: int) -> list[Unit]:
    with database.read() as connection:
        return _UNITS.validate_json(_units_json(connection, parent_id, round_))


def asked(database: Database, parent_id: str, round_: int) -> list[Parameters]:
    """The points that a round computes. There are none until it has begun."""
    try:
        return [point for unit in units(database, parent_id, round_) for point in unit.points]
    except NotFound:
        return []


def _units_json(connection: sa.Connection, parent_id: str, round_: int) -> str:
    json: str | None = connection.scalar(_ROUNDS_UNITS, {"parent": parent_id, "of_round": round_})
    if json is None:
        raise NotFound(f"Job {parent_id!r} has no units any more.")
    return json


def delete_unit_documents(transaction: Transaction, parent_id: str) -> None:
    """Call this when the parent's result contains the results of its children."""
    children = sa.select(jobs.c.id).where(jobs.c.parent_id == parent_id)
    transaction.sql.execute(document_rows.delete().where(document_rows.c.job_id.in_(children)))


def resume_parent_if_done(transaction: Transaction, parent_id: str) -> None:
    if not transaction.sql.scalar(_ANY_UNFINISHED, {"parent": parent_id}):
        parked = (jobs.c.id == parent_id) & (jobs.c.state == states.PARKED)
        states.requeue(transaction, parked, "its units ended", fraction=1)


def points(database: Database, parent_id: str, round_: int) -> Iterator[Point]:
    """A round's points in order, read one child at a time. A failed child's get its error."""
    with database.read() as connection:
        children = connection.execute(_CHILDREN, {"parent": parent_id, "of_round": round_}).all()
    all_units: list[Unit] = []
    for child in children:
        if child.state == State.SUCCEEDED:
            found = point_documents.unvalidated(database, [Place(child.id, "result")])
            # Validating the JSON text directly takes three times as long.
            yield from map(Point.model_validate, found)
            continue
        all_units = all_units or units(database, parent_id, round_)
        for unit in all_units[child.position : child.position + child.points]:
            error = child.error or child.state
            yield from (Point(parameters=each, error=error) for each in unit.points)


def result_places(connection: sa.Connection, parent_id: str) -> list[Place]:
    """The finished points of all rounds, in a job that has not succeeded."""
    children = connection.scalars(_SUCCEEDED, {"parent": parent_id})
    return [Place(child, "result") for child in children]


def progress(connection: sa.Connection, parent: sa.Row[Any]) -> JobProgress:
    """The progress of the latest round, in points."""
    try:
        before = _points_before(connection, parent.id, parent.round)
    except NotFound:  # The job has just ended.
        return JobProgress(fraction=0, stage="")
    left = [
        (before[child.position + child.points] - before[child.position], child.fraction)
        for child in connection.execute(_LEFT, {"parent": parent.id, "of_round": parent.round})
    ]
    total = before[-1]
    ended = total - sum(count for count, _ in left)
    fraction = (ended + sum(count * share for count, share in left)) / total
    later = f"round {parent.round + 1}: " if parent.round else ""
    return JobProgress(fraction=fraction, stage=f"{later}{ended:,} of {total:,} points done")


def share_done(connection: sa.Connection, parent: sa.Row[Any], of_latest: float) -> float:
    """The share of all rounds' points that is done, given that of the latest round."""
    try:
        latest = _points_before(connection, parent.id, parent.round)[-1]
    except NotFound:  # The job has just ended.
        return 1
    # In earlier rounds, each unit is one trial.
    earlier = connection.scalar(_UNITS_BEFORE, {"parent": parent.id, "of_round": parent.round})
    return float(((earlier or 0) + of_latest * latest) / max(parent.points, latest))


@cached(LRUCache(maxsize=64), key=lambda _, *of_round: of_round, lock=threading.Lock())
def _points_before(connection: sa.Connection, parent_id: str, round_: int) -> list[int]:
    """Count the points before each unit of a round, and in all."""
    sizes = (len(unit["points"]) for unit in from_json(_units_json(connection, parent_id, round_)))
    return list(accumulate(sizes, initial=0))
