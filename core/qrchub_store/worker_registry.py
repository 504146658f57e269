"""The workers that are alive, and the state of the queue."""

import json

import sqlalchemy as sa

from qrchub_core import __version__
from qrchub_core.numerics.work import TYPICAL_SPEED, Speed
from qrchub_core.runs.timing import Allowance
from qrchub_store.database import NOW, Database
from qrchub_store.lab_records import QueueShare, Status, WorkerInfo
from qrchub_store.records import State
from qrchub_store.scheduling import Capacity
from qrchub_store.states import OPEN_BY_INDEX
from qrchub_store.tables import jobs, workers

_REMEMBERED_SECONDS = 7 * 86_400.0
_ALIVE = workers.c.alive_until > NOW
_MOST_MEMORY = sa.select(sa.func.max(workers.c.memory_bytes))
_WAITING_UNITS = sa.case((jobs.c.state == State.QUEUED, jobs.c.points), else_=1)


def report(
    database: Database, worker_id: str, host: str, capacity: Capacity, running: int, seconds: float
) -> None:
    """Record that a worker is alive for `seconds` more. 0 means that it has stopped."""
    latest = {"running": running, "alive_until": NOW + seconds}
    with database.write(durable=False) as transaction:
        update = workers.update().where(workers.c.id == worker_id).values(latest)
        if not transaction.sql.execute(update).rowcount:
            forgotten = workers.c.alive_until < NOW - _REMEMBERED_SECONDS
            transaction.sql.execute(workers.delete().where(forgotten))
            size = {"cores": capacity.cores, "memory_bytes": capacity.memory_bytes}
            known = {"id": worker_id, "host": host, "version": __version__, "started_at": NOW}
            speed = {"speed": capacity.speed and json.dumps(capacity.speed._asdict())}
            transaction.sql.execute(workers.insert().values(known | size | speed | latest))


def any_alive(database: Database, host: str | None = None) -> bool:
    alive = sa.exists().where(_ALIVE, sa.true() if host is None else workers.c.host == host)
    with database.read() as connection:
        return bool(connection.scalar(sa.select(alive)))


def most_memory(connection: sa.Connection, *, alive: bool) -> int | None:
    """The memory of the largest worker that is `alive`, or else was in the last week."""
    most: int | None = connection.scalar(_MOST_MEMORY.where(_ALIVE) if alive else _MOST_MEMORY)
    return most


def allowance(connection: sa.Connection, seconds: float) -> Allowance | None:
    """From the fastest worker of the last week, and the cores of all that are alive."""
    rows = connection.execute(sa.select(*workers.c["cores", "speed"], _ALIVE.label("alive"))).all()
    alive = sum(row.cores for row in rows if row.alive)
    each = (Allowance(seconds, row.cores, max(row.cores, alive), _speed(row.speed)) for row in rows)
    return max(each, key=lambda a: a.worker_cores / (a.speed or TYPICAL_SPEED).flop, default=None)


def _speed(stored: str | None) -> Speed | None:
    return Speed(**json.loads(stored)) if stored else None


def status(database: Database) -> Status:
    counted = (State.QUEUED, State.RUNNING, State.WAITING)
    open_ids = sa.select(jobs.c.id).where(OPEN_BY_INDEX)
    work = sa.union_all(
        sa.select(jobs.c.owner, jobs.c.state, sa.literal_column("1").label("units")).where(
            OPEN_BY_INDEX
        ),
        sa.select(jobs.c.owner, jobs.c.state, _WAITING_UNITS).where(
            jobs.c.parent_id.in_(open_ids.correlate(None)), jobs.c.state.in_(counted)
        ),
    ).subquery()
    counts = (
        sa.func.sum(sa.case((work.c.state == state, work.c.units), else_=0)).label(state)
        for state in counted
    )
    shares = sa.select(work.c.owner.label("member"), *counts).group_by(work.c.owner)
    with database.read() as connection:
        alive = connection.execute(sa.select(workers).where(_ALIVE).order_by(workers.c.started_at))
        return Status(
            workers=[WorkerInfo(**row._asdict()) for row in alive.all()],
            queue=[QueueShare(**row._asdict()) for row in connection.execute(shares)],
        )
