"""Arrays, as `.npy` bytes in rows of 1 MiB.

They are staged in short transactions that leave room for heartbeats, and stay invisible until
the transaction that they belong to reveals them.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa
from numpy.typing import NDArray

from qrchub_store import npy
from qrchub_store.database import Database, Transaction
from qrchub_store.errors import NotFound
from qrchub_store.records import ArrayInfo
from qrchub_store.tables import arrays, chunks, new_id

_CHUNKS_PER_WRITE = 32
_CHUNKS_PER_READ = 4


@dataclass(frozen=True)
class StoredArray:
    id: str
    size: int
    chunk_count: int

    def stream(self, database: Database) -> Iterator[bytes]:
        """The `.npy` file. No connection is held between pieces, so a slow reader costs none."""
        for first in range(0, self.chunk_count, _CHUNKS_PER_READ):
            wanted = chunks.c.position.between(first, first + _CHUNKS_PER_READ - 1)
            query = sa.select(chunks.c.content).where(chunks.c.array_id == self.id, wanted)
            with database.read().execution_options(binary_results=True) as connection:
                pieces = connection.scalars(query.order_by(chunks.c.position)).all()
            yield from pieces

    def load(self, database: Database) -> NDArray[Any]:
        return npy.decode(self.stream(database))


def stage(
    database: Database,
    owner: str,
    named: Mapping[str, NDArray[Any]],
    job_id: str | None = None,
    attempt: int | None = None,
) -> list[str]:
    """Write arrays and return their ids, for `reveal`."""
    headers, rows = _encoded(owner, named)
    origin = {"owner": owner, "job_id": job_id, "attempt": attempt, "staged_at": database.now}
    for index, batch in enumerate(_batches(rows)):
        with database.write() as transaction:
            if index == 0:
                transaction.sql.execute(arrays.insert().values(origin), headers)
            transaction.sql.execute(chunks.insert(), batch)
    return [header["id"] for header in headers]


def put(transaction: Transaction, owner: str, job_id: str, name: str, array: NDArray[Any]) -> None:
    """Write a small array, visible as soon as the transaction commits."""
    headers, rows = _encoded(owner, {name: array})
    transaction.sql.execute(arrays.insert().values(owner=owner, job_id=job_id), headers)
    transaction.sql.execute(chunks.insert(), rows)


def _encoded(
    owner: str, named: Mapping[str, NDArray[Any]]
) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    """Rows for the tables `arrays` and `chunks`."""
    headers: list[dict[str, Any]] = []
    rows: list[dict[str, Any]] = []
    for name, array in named.items():
        array_id, pieces = new_id(), list(npy.encode(array))
        headers.append(
            {"id": array_id, "name": name, "shape": array.shape, "dtype": array.dtype.name}
            | {"size": sum(map(len, pieces)), "chunk_count": len(pieces)}
        )
        rows += [
            {"array_id": array_id, "position": position, "owner": owner, "content": piece}
            for position, piece in enumerate(pieces)
        ]
    return headers, rows


def _batches(rows: list[dict[str, Any]]) -> Iterator[list[dict[str, Any]]]:
    for first in range(0, len(rows), _CHUNKS_PER_WRITE):
        yield rows[first : first + _CHUNKS_PER_WRITE]


def reveal(transaction: Transaction, array_ids: Sequence[str]) -> None:
    if array_ids:
        staged = arrays.update().where(arrays.c.id.in_(array_ids))
        transaction.sql.execute(staged.values(staged_at=None))


def _of_job(owner: str, job_id: str) -> sa.ColumnElement[bool]:
    return (arrays.c.job_id == job_id) & (arrays.c.owner == owner) & arrays.c.staged_at.is_(None)


def listing(connection: sa.Connection, owner: str, job_id: str) -> list[ArrayInfo]:
    rows = connection.execute(sa.select(arrays).where(_of_job(owner, job_id)))
    infos = [ArrayInfo.model_validate(row, from_attributes=True) for row in rows]
    return sorted(infos, key=lambda info: info.name)


def find(database: Database, owner: str, job_id: str, name: str) -> StoredArray:
    with database.read() as connection:
        if found := _first(connection, _of_job(owner, job_id) & (arrays.c.name == name)):
            return found
        names = ", ".join(info.name for info in listing(connection, owner, job_id))
    raise NotFound(f"Job {job_id!r} has no array {name!r}. It has: {names or 'none'}.")


def by_id(database: Database, array_id: str) -> StoredArray:
    with database.read() as connection:
        if found := _first(connection, arrays.c.id == array_id):
            return found
    raise NotFound(f"There is no array {array_id!r}.")


def _first(connection: sa.Connection, which: sa.ColumnElement[bool]) -> StoredArray | None:
    query = sa.select(arrays.c.id, arrays.c.size, arrays.c.chunk_count).where(which)
    row = connection.execute(query).first()
    return StoredArray(*row) if row else None
