"""What the store needs from a database."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field

import sqlalchemy as sa

Listener = Callable[[str], None]
"""Takes a job's id."""

UNAVAILABLE = (sa.exc.OperationalError, sa.exc.InternalError, sa.exc.TimeoutError)
"""What is raised while the database is down, or after it has ended a transaction that stalled."""


@dataclass
class Transaction:
    """A write, and what to tell others once it has committed."""

    sql: sa.Connection
    offers_work: bool = False
    ended: list[str] = field(default_factory=list)


class Database(ABC):
    def __init__(self, engine: sa.Engine, wake_worker: Callable[[], None]) -> None:
        self.engine = engine
        self.wake_worker = wake_worker

    def read(self) -> sa.Connection:
        return self.engine.connect()

    @contextmanager
    def write(self, *, durable: bool = True) -> Iterator[Transaction]:
        """One that is not durable does not wait for the disk. A power cut can undo it, whole,
        until a durable one has followed."""
        with self._transaction(durable) as transaction:
            yield transaction
        if transaction.offers_work:
            self.wake_worker()

    def close(self) -> None:
        self.engine.dispose()

    @abstractmethod
    def _transaction(self, durable: bool) -> AbstractContextManager[Transaction]:
        """Commit on leaving, and tell the listeners which jobs ended."""

    @abstractmethod
    def listen(self, on_end: Listener) -> AbstractContextManager[None]:
        """Call `on_end`, from any thread, as jobs end. A call can be missed."""

    @abstractmethod
    def take_turn(self, transaction: Transaction, topic: str) -> None:
        """Wait for other transactions on this topic to end, and make later ones wait."""

    @abstractmethod
    def tidy(self, *, wholly: bool = False) -> None:
        """Do the upkeep that would otherwise delay a commit, and give some free space back."""
