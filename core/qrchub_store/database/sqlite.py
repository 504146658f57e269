"""The embedded mode's database."""

import math
import shutil
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from qrchub_core.atomic_file import PRIVATE, write_and_rename
from qrchub_core.reporting.wording import size
from qrchub_store.database.base import Database, Listener, Transaction
from qrchub_store.database.faults import Damaged, DiskFull, ReadOnly, StorageFault
from qrchub_store.database.sqlite_file import refuse_lost_file, refuse_network_file_system

_PAGES_FREED_AT_ONCE = 16384
_PAGES_IN_A_STEP = 256
_PAGE_BYTES = 16384  # Smaller pages slow arrays down, and larger ones every commit.
_LOG_BYTES = 2**27
_RESERVE_BYTES = 2**23
"""Arrays leave this much of the disk free, so that jobs can still be ended and deleted."""
_NEW_FILE_PRAGMAS = (
    f"page_size = {_PAGE_BYTES}",
    "auto_vacuum = INCREMENTAL",
)
_PRAGMAS = (
    "journal_mode = WAL",
    "synchronous = FULL",
    "foreign_keys = ON",
    "wal_autocheckpoint = 4096",  # 64 MiB; `compact` usually comes first.
    f"journal_size_limit = {_LOG_BYTES}",
    "secure_delete = FAST",  # Some builds write zeros to the log, which a full disk cannot take.
)
_FAULTS: dict[int, type[StorageFault]] = {
    sqlite3.SQLITE_FULL: DiskFull,
    sqlite3.SQLITE_IOERR_WRITE: DiskFull,  # How SQLite reports an exceeded quota.
    sqlite3.SQLITE_IOERR_SHMSIZE: DiskFull,
    sqlite3.SQLITE_READONLY: ReadOnly,
    sqlite3.SQLITE_CORRUPT: Damaged,
    sqlite3.SQLITE_NOTADB: Damaged,
}


def _configure(connection: sqlite3.Connection, _: object) -> None:
    for pragma in _PRAGMAS:
        connection.execute(f"PRAGMA {pragma}")


def _create(path: Path) -> None:
    """The file is never empty under its own name, so an empty one has lost its data."""

    def initialise(draft: Path, _: Path) -> None:
        with closing(sqlite3.connect(draft)) as connection:
            for pragma in _NEW_FILE_PRAGMAS + _PRAGMAS:
                connection.execute(f"PRAGMA {pragma}")
        if not path.exists():
            draft.rename(path)

    with write_and_rename(path, PRIVATE, initialise):
        pass


class Sqlite(Database):
    def __init__(self, path: Path, wake_worker: Callable[[], None]) -> None:
        refuse_network_file_system(path)
        if not path.exists():
            _create(path)
        self._path = path
        engine = sa.create_engine(
            sa.URL.create("sqlite", database=str(path)),
            connect_args={"timeout": 60, "isolation_level": None},
            max_overflow=-1,
            pool_use_lifo=True,
            hide_parameters=True,
        )
        sa.event.listen(engine, "do_connect", lambda *_: refuse_lost_file(path))
        sa.event.listen(engine, "connect", _configure)
        super().__init__(engine, wake_worker)
        self._listeners: list[Listener] = []

    @contextmanager
    def _transaction(self, durable: bool, lock: str | None) -> Iterator[Transaction]:
        with self.engine.begin() as connection:
            connection.exec_driver_sql(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
            # Lock now: a transaction that starts by reading fails if another one is writing.
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            transaction = Transaction(connection)
            yield transaction
            transaction.insert_separately()
        for job_id in transaction.ended:
            for listener in self._listeners:
                listener(job_id)

    @contextmanager
    def listen(self, on_end: Listener) -> Iterator[None]:
        self._listeners.append(on_end)
        try:
            yield
        finally:
            self._listeners.remove(on_end)

    def acquire_lock(self, transaction: Transaction, name: str) -> None:
        """Every write transaction already locks the whole database."""

    def _fault_of(self, error: BaseException) -> type[StorageFault] | None:
        if not isinstance(error, sqlite3.Error):
            return None
        if str(error).startswith(("no such table", "Could not decode to UTF-8")):
            return Damaged
        code = getattr(error, "sqlite_errorcode", 0)
        return _FAULTS.get(code) or _FAULTS.get(code & 0xFF)  # The low byte is the kind of error.

    def check_writable(self) -> None:
        refuse_lost_file(self._path)
        self.check_space(0)

    def check_space(self, more_bytes: int) -> None:
        free = shutil.disk_usage(self._path.parent).free
        needed = more_bytes + min(more_bytes, _LOG_BYTES) + _RESERVE_BYTES
        if free < needed:
            with self.read() as connection:
                free += (
                    _PAGE_BYTES * connection.exec_driver_sql("PRAGMA freelist_count").scalar_one()
                )
        if free < needed:
            raise DiskFull(f"it needs {size(needed)}, and {size(free)} is free")

    def compact(self, *, fully: bool = False) -> None:
        with self.read() as connection:
            free = connection.exec_driver_sql("PRAGMA freelist_count").scalar_one()
            pages = free if fully else min(free, _PAGES_FREED_AT_ONCE)
            try:
                self._free_pages(connection.connection.driver_connection, pages)
            finally:  # On a full disk, this makes room in the log for the next try.
                connection.exec_driver_sql("PRAGMA wal_checkpoint(PASSIVE)")

    def _free_pages(self, driver: Any, pages: int) -> None:
        """In small steps that stay in memory. Otherwise, each freed page is written to the log."""
        steps = [f"incremental_vacuum({_PAGES_IN_A_STEP})"] * math.ceil(pages / _PAGES_IN_A_STEP)
        try:
            for pragma in ("synchronous = NORMAL", "cache_spill = OFF", *steps) if steps else ():
                driver.executescript(f"PRAGMA {pragma}")  # A statement would free only one page.
        except sqlite3.Error as error:
            if kind := self._fault_of(error):
                raise kind(str(error)) from error
            raise
        finally:
            driver.execute("PRAGMA cache_spill = ON")
