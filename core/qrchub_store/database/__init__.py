"""Connections and transactions. All that differs between SQLite and Postgres is in here."""

from pathlib import Path

from qrchub_store.database.base import Database, Listener, Transaction
from qrchub_store.database.postgres import Postgres
from qrchub_store.database.sqlite import Sqlite

__all__ = ["Database", "Listener", "Transaction", "open_database"]


def open_database(location: str | Path, publish: Listener | None = None) -> Database:
    """A SQLite file or a Postgres URL. `publish` gets the id of each job that becomes ready."""
    return Sqlite(location, publish) if isinstance(location, Path) else Postgres(location, publish)
