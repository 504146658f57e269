"""The shared mode's database."""

import logging
import math
import threading
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import psycopg
import sqlalchemy as sa

from qrchub_store.database.base import Database, Listener, Transaction
from qrchub_store.database.faults import Damaged, DiskFull, ReadOnly, StorageFault

log = logging.getLogger(__name__)

_JOB_ENDED = "qrchub_job_ended"
_PING_AFTER_SECONDS = 0.5
_MOST_MERGED_ROWS = 16
# Without these, a connection to a machine that has lost its power waits for 15 minutes.
_TIMEOUTS = {"connect_timeout": 10, "tcp_user_timeout": 30_000, "keepalives_idle": 15}
_FAULTS: dict[type[BaseException], type[StorageFault]] = {
    psycopg.errors.DiskFull: DiskFull,
    psycopg.errors.ReadOnlySqlTransaction: ReadOnly,
    psycopg.errors.DataCorrupted: Damaged,
    psycopg.errors.IndexCorrupted: Damaged,
    psycopg.errors.UndefinedFile: Damaged,
    psycopg.errors.UndefinedTable: Damaged,
}


def _configure(connection: Any, _: object) -> None:
    # SQL_ASCII keeps whatever bytes it is given.
    if (found := connection.info.parameter_status("server_encoding")) not in ("UTF8", "SQL_ASCII"):
        raise ValueError(f"its encoding is {found}. Make one with: createdb -E UTF8 -T template0")
    # A frozen worker must not keep a row locked.
    connection.execute("SET idle_in_transaction_session_timeout = '10s'")


def _note_return(_: object, record: Any) -> None:
    record.info["returned_at"] = time.monotonic()


def _ping_if_idle(connection: Any, record: Any, _: object) -> None:
    """The server may have restarted. A ping before every use would double the round trips."""
    if time.monotonic() - record.info.get("returned_at", math.inf) > _PING_AFTER_SECONDS:
        try:
            connection.execute("")
        except psycopg.OperationalError as error:
            raise sa.exc.InvalidatePoolError from error


def _choose_format(connection: sa.Connection, cursor: Any, *_: object) -> None:
    # As text, bytes are sent in hexadecimal and are read four times slower.
    if connection.get_execution_options().get("binary_results"):
        cursor.format = type(cursor.format).BINARY


def _locking(name: str) -> str:
    return f"SELECT pg_advisory_xact_lock({zlib.crc32(name.encode())})"


def _conclude(transaction: Transaction) -> None:
    """Add the last rows and notify, in one statement. Each statement costs more than its rows."""
    merged, ended = transaction.last_rows, transaction.ended
    if sum(map(len, merged.values())) > _MOST_MERGED_ROWS:
        transaction.insert_separately()
        merged = {}
    if merged or ended:
        shape = tuple((table, len(rows), tuple(rows[0])) for table, rows in merged.items())
        values = {f"ended_{index}": job_id for index, job_id in enumerate(ended)}
        for table, rows in merged.items():
            for index, row in enumerate(rows):
                values |= {_key(table, name, index): value for name, value in row.items()}
        transaction.sql.execute(_conclusion(shape, len(ended)), values)


@lru_cache(maxsize=128)
def _conclusion(shape: tuple[tuple[sa.Table, int, tuple[str, ...]], ...], ended: int) -> Any:
    notices = (sa.func.pg_notify(_JOB_ENDED, sa.bindparam(f"ended_{i}")) for i in range(ended))
    statement = sa.select(sa.true(), *notices)
    for table, count, names in shape:
        # SQLAlchemy would compile a VALUES clause of several rows again for each use.
        rows = (
            sa.select(*(sa.bindparam(_key(table, n, row), type_=table.c[n].type) for n in names))
            for row in range(count)
        )
        statement = statement.add_cte(table.insert().from_select(names, sa.union_all(*rows)).cte())
    return statement


def _key(table: sa.Table, column: str, row: int) -> str:
    return f"{table.name}_{column}_{row}"


class Postgres(Database):
    def __init__(self, url: str, wake_worker: Callable[[], None]) -> None:
        engine = sa.create_engine(
            sa.make_url(url).set(drivername="postgresql+psycopg"),
            connect_args=_TIMEOUTS | {"client_encoding": "utf8"},
            isolation_level="AUTOCOMMIT",  # Reads need no transaction, and writes begin their own.
            pool_use_lifo=True,
            hide_parameters=True,
        )
        sa.event.listen(engine, "connect", _configure)
        sa.event.listen(engine, "checkin", _note_return)
        sa.event.listen(engine, "checkout", _ping_if_idle)
        sa.event.listen(engine, "before_cursor_execute", _choose_format)
        super().__init__(engine, wake_worker)

    @contextmanager
    def _transaction(self, durable: bool, lock: str | None) -> Iterator[Transaction]:
        begin = "BEGIN" if durable else "BEGIN; SET LOCAL synchronous_commit = off"
        with self.engine.begin() as connection:
            connection.exec_driver_sql(f"{begin}; {_locking(lock)}" if lock else begin)
            transaction = Transaction(connection)
            yield transaction
            _conclude(transaction)

    @contextmanager
    def listen(self, on_end: Listener) -> Iterator[None]:
        done = threading.Event()
        thread = threading.Thread(target=self._relay, args=(on_end, done), daemon=True)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join(timeout=1)

    def _relay(self, on_end: Listener, done: threading.Event) -> None:
        while not done.is_set():
            try:
                with self.read() as connection:
                    driver: Any = connection.connection.driver_connection
                    connection.detach()  # A listening connection must not return to the pool.
                    connection.exec_driver_sql(f"LISTEN {_JOB_ENDED}")
                    while not done.is_set():
                        for notice in driver.notifies(timeout=0.2):
                            on_end(notice.payload)
            except Exception as error:
                log.warning("Cannot listen for finished jobs: %s", error)
                done.wait(1)

    def acquire_lock(self, transaction: Transaction, name: str) -> None:
        transaction.sql.exec_driver_sql(_locking(name))

    def _fault_of(self, error: BaseException) -> type[StorageFault] | None:
        return _FAULTS.get(type(error))

    def check_writable(self) -> None:
        with self.read() as connection:
            connection.exec_driver_sql("DELETE FROM workers WHERE false")

    def check_space(self, more_bytes: int) -> None:
        """Postgres does not tell its clients how much is free."""

    def compact(self, *, fully: bool = False) -> None:
        """Postgres does this by itself."""
