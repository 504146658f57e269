"""Looking behind the store's interface."""

from typing import Any

import sqlalchemy as sa

from qrchub_store.database import Database
from qrchub_store.tables import events, jobs


def rows(database: Database, table: sa.Table, *conditions: Any) -> list[sa.Row[Any]]:
    query = sa.select(table).where(*conditions).order_by(*table.primary_key)
    with database.read() as connection:
        return list(connection.execute(query))


def row(database: Database, job_id: str) -> sa.Row[Any]:
    return rows(database, jobs, jobs.c.id == job_id)[0]


def children(database: Database, job_id: str) -> list[sa.Row[Any]]:
    return rows(database, jobs, jobs.c.parent_id == job_id)


def history(database: Database, job_id: str) -> list[str]:
    return [event.state for event in rows(database, events, events.c.job_id == job_id)]


def let_time_pass(database: Database, seconds: float) -> None:
    """Move every job's timers, since the database's clock cannot be moved."""
    timers = (jobs.c.lease_until, jobs.c.ready_at)
    with database.write() as transaction:
        transaction.sql.execute(jobs.update().values({timer: timer - seconds for timer in timers}))
