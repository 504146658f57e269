"""What the store needs from a database."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field

import sqlalchemy as sa

Listener = Callable[[str], None]
"""Takes a job's id."""


@dataclass(frozen=True)
class Transaction:
    """A write, and the jobs to tell others about once it has committed."""

    sql: sa.Connection
    now: sa.ColumnElement[float]
    ready: list[str] = field(default_factory=list)
    ended: list[str] = field(default_factory=list)


class Database(ABC):
    now: sa.ColumnElement[float]
    """The database's clock, since those of the workers may disagree."""

    def __init__(self, engine: sa.Engine, publish: Listener | None) -> None:
        self.engine = engine
        self._publish = publish

    def read(self) -> sa.Connection:
        return self.engine.connect()

    @contextmanager
    def write(self) -> Iterator[Transaction]:
        with self._transaction() as transaction:
            yield transaction
        if self._publish:
            for job_id in transaction.ready:
                self._publish(job_id)

    def close(self) -> None:
        self.engine.dispose()

    @abstractmethod
    def _transaction(self) -> AbstractContextManager[Transaction]:
        """Commit on leaving, and tell the listeners which jobs ended."""

    @abstractmethod
    def listen(self, on_end: Listener) -> AbstractContextManager[None]:
        """Call `on_end`, from any thread, as jobs end. A call can be missed."""

    @abstractmethod
    def lock_schema(self, transaction: Transaction) -> None:
        """Keep other processes from migrating until the transaction ends."""

    @abstractmethod
    def tidy(self) -> None:
        """Do the upkeep that would otherwise delay a commit."""
