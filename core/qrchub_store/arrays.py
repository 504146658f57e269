"""Arrays, as `.npy` bytes in rows of 1 MiB.

They are staged in short transactions that leave room for heartbeats, and stay invisible until
the transaction that they belong to reveals them.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray

from qrchub_store import npy
from qrchub_store.database import NOW, Database, Transaction
from qrchub_store.errors import NotFound
from qrchub_store.records import ArrayInfo
from qrchub_store.tables import arrays, chunks, new_id

Named = Mapping[str, NDArray[Any]]

_CHUNKS_PER_WRITE = 32
_CHUNKS_PER_READ = 4

_ADD_HEADERS, _ADD_CHUNKS = arrays.insert(), chunks.insert()
_OF_JOB = sa.select(arrays).where(
    arrays.c.job_id == sa.bindparam("job_id"), arrays.c.staged_at.is_(None)
)
_NAMED = _OF_JOB.where(arrays.c.name == sa.bindparam("name"))
_PIECES = (
    sa.select(chunks.c.content)
    .where(chunks.c.array_id == sa.bindparam("id"))
    .where(chunks.c.position.between(sa.bindparam("first"), sa.bindparam("last")))
    .order_by(chunks.c.position)
)


@dataclass(frozen=True)
class StoredArray:
    id: str
    size: int
    chunk_count: int

    def stream(self, database: Database, first_piece: int = 0) -> Iterator[bytes]:
        """The `.npy` file. No connection is held between pieces, so a slow reader costs none."""
        for first in range(first_piece, self.chunk_count, _CHUNKS_PER_READ):
            yield from self._pieces(database, first, first + _CHUNKS_PER_READ - 1)

    def load(self, database: Database) -> NDArray[Any]:
        return npy.decode(self.stream(database))

    def part(self, database: Database, first: int, count: int) -> NDArray[Any]:
        """Up to `count` values from the `first` on, in C order. Only their chunks are read."""
        (header,) = self._pieces(database, 0, 0)
        dtype = npy.dtype_in(header)
        start = first * dtype.itemsize
        stop = min(start + count * dtype.itemsize, self.size - len(header))
        if start >= stop:
            return np.empty(0, dtype)
        before, skipped = divmod(start, npy.PIECE_BYTES)
        pieces = self._pieces(database, before + 1, (stop - 1) // npy.PIECE_BYTES + 1)
        return np.frombuffer(b"".join(pieces), dtype, (stop - start) // dtype.itemsize, skipped)

    def _pieces(self, database: Database, first: int, last: int) -> Sequence[bytes]:
        wanted = {"id": self.id, "first": first, "last": last}
        with database.read().execution_options(binary_results=True) as connection:
            pieces: Sequence[bytes] = connection.scalars(_PIECES, wanted).all()
        if not pieces:
            raise NotFound("The array has been deleted.")
        return pieces


def stage(
    database: Database,
    owner: str,
    named: Named,
    job_id: str | None = None,
    attempt: int | None = None,
) -> list[str]:
    """Write arrays and return their ids, for `reveal`."""
    headers, rows = _encoded(owner, named)
    origin = {"owner": owner, "job_id": job_id, "attempt": attempt, "staged_at": NOW}
    for index, batch in enumerate(_batches(rows)):
        with database.write() as transaction:
            if index == 0:
                transaction.sql.execute(arrays.insert().values(origin), headers)
            transaction.sql.execute(_ADD_CHUNKS, batch)
    return [header["id"] for header in headers]


def put(transaction: Transaction, owner: str, job_id: str, named: Named) -> int:
    """Write small arrays, visible as soon as the transaction commits. Returns their bytes."""
    headers, rows = _encoded(owner, named)
    if headers:
        origin = {"owner": owner, "job_id": job_id}
        transaction.sql.execute(_ADD_HEADERS, [header | origin for header in headers])
        transaction.sql.execute(_ADD_CHUNKS, rows)
    return sum(header["size"] for header in headers)


def _encoded(owner: str, named: Named) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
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


def reveal(transaction: Transaction, array_ids: Sequence[str], **values: Any) -> int:
    """Returns their bytes."""
    if not array_ids:
        return 0
    staged = arrays.update().where(arrays.c.id.in_(array_ids)).values(staged_at=None, **values)
    return sum(transaction.sql.scalars(staged.returning(arrays.c.size)))


def listing(connection: sa.Connection, job_id: str) -> list[ArrayInfo]:
    rows = connection.execute(_OF_JOB, {"job_id": job_id})
    infos = [ArrayInfo.model_validate(row, from_attributes=True) for row in rows]
    return sorted(infos, key=lambda info: info.name)


def find(database: Database, job_id: str, name: str) -> StoredArray:
    """The caller has checked who may see the job."""
    with database.read() as connection:
        if row := connection.execute(_NAMED, {"job_id": job_id, "name": name}).first():
            return StoredArray(row.id, row.size, row.chunk_count)
        names = ", ".join(info.name for info in listing(connection, job_id))
    raise NotFound(f"Job {job_id!r} has no array {name!r}. It has: {names or 'none'}.")


def by_id(database: Database, array_id: str) -> StoredArray:
    with database.read() as connection:
        if row := connection.execute(sa.select(arrays).where(arrays.c.id == array_id)).first():
            return StoredArray(row.id, row.size, row.chunk_count)
    raise NotFound(f"There is no array {array_id!r}.")
