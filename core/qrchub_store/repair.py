"""Single passes that mend what dead workers and lost messages leave. Any process may run them."""

from contextlib import suppress

import sqlalchemy as sa

from qrchub_store import attempts, states
from qrchub_store.database import Database
from qrchub_store.endings import Lost
from qrchub_store.errors import Superseded
from qrchub_store.records import State
from qrchub_store.tables import arrays, jobs

MAX_PUBLISH_GAP = 300.0
ABANDONED_UPLOAD_SECONDS = 3600.0
_PUBLISH_BATCH = 500


def reclaim_expired_leases(database: Database) -> None:
    with database.read() as connection:
        expired = connection.execute(sa.select(jobs).where(jobs.c.lease_until < database.now)).all()
    for job in expired:
        with suppress(Superseded):
            attempts.finish(database, attempts.Claim.of(job), Lost("its worker stopped answering"))


def publish_due_jobs(database: Database, after_number: int = 0) -> None:
    """Publish jobs whose wait is over or whose message may be lost, at doubling gaps."""
    due = (
        sa.select(jobs.c.id)
        .where(jobs.c.publish_at <= database.now, jobs.c.number > after_number)
        .order_by(jobs.c.publish_at)
        .limit(_PUBLISH_BATCH)
        .with_for_update(key_share=True, skip_locked=True)
    )
    doubled = sa.func.coalesce(2 * jobs.c.publish_gap, states.FIRST_PUBLISH_GAP)
    gap = sa.case((doubled > MAX_PUBLISH_GAP, MAX_PUBLISH_GAP), else_=doubled)
    with database.write() as transaction:
        transaction.ready.extend(transaction.sql.scalars(due))
        if transaction.ready:
            update = jobs.update().where(jobs.c.id.in_(transaction.ready))
            transaction.sql.execute(update.values(publish_gap=gap, publish_at=database.now + gap))


def delete_orphaned_arrays(database: Database) -> None:
    """Delete staged arrays that nobody can reveal any more."""
    being_written = sa.exists().where(
        jobs.c.id == arrays.c.job_id,
        jobs.c.attempt == arrays.c.attempt,
        jobs.c.state == State.RUNNING,
    )
    recent = arrays.c.staged_at > database.now - ABANDONED_UPLOAD_SECONDS
    being_uploaded = arrays.c.job_id.is_(None) & recent
    # A range, unlike IS NOT NULL, makes SQLite use the index.
    orphans = arrays.delete().where(arrays.c.staged_at > 0, ~being_written, ~being_uploaded)
    with database.write() as transaction:
        transaction.sql.execute(orphans)


def recover_after_restart(database: Database) -> None:
    """Make all interrupted work due now. Only for a service that is the database's sole user."""
    with database.write() as transaction:
        due_now = {"publish_at": transaction.now, "publish_gap": None, "stage": ""}
        offered = (jobs.c.state == State.QUEUED) & (jobs.c.publish_at > 0)
        transaction.sql.execute(jobs.update().where(offered).values(due_now))
        running = jobs.c.lease_until > 0
        states.move(transaction, running, State.QUEUED, "the service restarted", **due_now)


def latest_number(database: Database) -> int:
    """Jobs submitted from now on have higher numbers."""
    with database.read() as connection:
        return connection.scalar(sa.select(sa.func.max(jobs.c.number))) or 0
