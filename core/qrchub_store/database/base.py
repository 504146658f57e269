"""What the store needs from a database."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from typing import Any

import sqlalchemy as sa

from qrchub_store.database.faults import Damaged, DiskFull, ReadOnly, StorageFault

Listener = Callable[[str], None]
"""Takes a job's id."""

UNAVAILABLE = (sa.exc.OperationalError, sa.exc.InternalError, sa.exc.TimeoutError, StorageFault)
"""Raised while the database is down or faulty, or after it has ended an idle transaction."""


@dataclass
class Transaction:
    """A write transaction, the rows to add at its end, and the notifications to send after it."""

    sql: sa.Connection
    has_new_work: bool = False
    ended: list[str] = field(default_factory=list)
    last_rows: dict[sa.Table, list[dict[str, Any]]] = field(default_factory=dict)

    def insert_last(self, table: sa.Table, rows: Iterable[dict[str, Any]]) -> None:
        """Add rows that the transaction itself does not read. Postgres takes them all at once.

        The rows of one table keep their order, and must have the same columns.
        """
        for row in rows:
            self.last_rows.setdefault(table, []).append(row)

    def insert_separately(self) -> None:
        for table, rows in self.last_rows.items():
            self.sql.execute(table.insert(), rows)


class Database(ABC):
    def __init__(self, engine: sa.Engine, wake_worker: Callable[[], None]) -> None:
        self.engine = engine
        self.wake_worker = wake_worker
        self._damage: str | None = None
        self._full_at = -math.inf
        sa.event.listen(engine, "handle_error", self._name_the_cause)

    def read(self) -> sa.Connection:
        return self.engine.connect()

    @contextmanager
    def write(self, *, durable: bool = True, lock: str | None = None) -> Iterator[Transaction]:
        """A write transaction. It begins by acquiring the `lock`, if one is named.

        If it is not `durable`, it does not wait for the disk. A power failure can then undo all of
        it, until a durable transaction follows.
        """
        with self._transaction(durable, lock) as transaction:
            yield transaction
        if transaction.has_new_work:
            self.wake_worker()

    def close(self) -> None:
        self.engine.dispose()

    def raise_known_fault(self, recent_seconds: float) -> None:
        """Raise if this process has ever met damage, or a full disk in the last seconds."""
        if self._damage:
            raise Damaged(self._damage)
        if time.monotonic() - self._full_at < recent_seconds:
            raise DiskFull("a write has just failed")

    def _name_the_cause(self, context: sa.engine.ExceptionContext) -> None:
        error = context.original_exception
        if (kind := self._fault_of(error)) is None:
            return
        fault = kind(str(error).partition("\n")[0][:200])
        if kind is Damaged:
            self._damage = fault.evidence
        elif kind is DiskFull:
            self._full_at = time.monotonic()
        elif kind is ReadOnly:
            context.is_disconnect = True  # After a failover, only a new connection can write.
        raise fault

    @abstractmethod
    def _fault_of(self, error: BaseException) -> type[StorageFault] | None:
        """What an error of the driver means."""

    @abstractmethod
    def check_writable(self) -> None:
        """Raise if the database is known to take no writes. This waits for no lock."""

    @abstractmethod
    def check_space(self, more_bytes: int) -> None:
        """Raise DiskFull if it is known that they would not fit."""

    @abstractmethod
    def _transaction(self, durable: bool, lock: str | None) -> AbstractContextManager[Transaction]:
        """On exit, add the last rows, commit, and tell the listeners which jobs ended."""

    @abstractmethod
    def listen(self, on_end: Listener) -> AbstractContextManager[None]:
        """Call `on_end`, from any thread, as jobs end. A call can be missed."""

    @abstractmethod
    def acquire_lock(self, transaction: Transaction, name: str) -> None:
        """Hold the lock with this name until the transaction ends."""

    @abstractmethod
    def compact(self, *, fully: bool = False) -> None:
        """Write the log to the database file, and return free space to the file system."""
