"""Connections and transactions. All that differs between SQLite and Postgres is in here."""

from collections.abc import Callable
from pathlib import Path

from qrchub_store.database.base import UNAVAILABLE, Database, Listener, Transaction
from qrchub_store.database.clock import NOW
from qrchub_store.database.faults import Damaged, DiskFull, ReadOnly, StorageFault
from qrchub_store.database.sqlite import Sqlite

__all__ = [
    "NOW",
    "UNAVAILABLE",
    "Damaged",
    "Database",
    "DiskFull",
    "Listener",
    "ReadOnly",
    "StorageFault",
    "Transaction",
    "open_database",
]


def open_database(location: str | Path, wake_worker: Callable[[], None] = lambda: None) -> Database:
    """A SQLite file or a Postgres URL. `wake_worker` is called when a job has become ready."""
    if isinstance(location, Path):
        return Sqlite(location, wake_worker)
    from qrchub_store.database.postgres import Postgres  # Its driver is slow to load.

    return Postgres(location, wake_worker)
