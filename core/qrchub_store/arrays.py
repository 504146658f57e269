"""Arrays, stored as `.npy` bytes in chunks of 1 MiB. Every read verifies their checksums.

An array is first staged: written in short transactions, so that heartbeats can run in between. It
stays hidden until a later transaction publishes it.
"""

import zlib
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa
from numpy.typing import NDArray

from qrchub_store import npy
from qrchub_store.database import NOW, UNAVAILABLE, Damaged, Database, DiskFull, Transaction
from qrchub_store.errors import NotFound
from qrchub_store.records import ArrayInfo
from qrchub_store.tables import arrays, chunks, new_id

NamedArrays = Mapping[str, NDArray[Any]]

_CHUNKS_PER_WRITE = 32
_CHUNKS_PER_READ = 4

_VISIBLE = (arrays.c.job_id == sa.bindparam("job_id")) & arrays.c.staged_at.is_(None)
_OF_JOB = sa.select(arrays).where(_VISIBLE)
_STORED = sa.select(
    arrays.c.id, arrays.c.size, chunks.c.content, arrays.c.name, arrays.c.checksums
).outerjoin_from(arrays, chunks, (chunks.c.array_id == arrays.c.id) & (chunks.c.position == 0))
_NAMED = _STORED.where(_VISIBLE, arrays.c.name == sa.bindparam("name"))
_EXISTS = sa.exists().where(arrays.c.id == sa.bindparam("id"))
_PIECES = (
    sa.select(chunks.c.position, chunks.c.content)
    .where(chunks.c.array_id == sa.bindparam("id"))
    .where(chunks.c.position.between(sa.bindparam("first"), sa.bindparam("last")))
)


@dataclass(frozen=True)
class StoredArray:
    """A `.npy` file. Chunk 0 is its header. The others have equal sizes, except the last."""

    id: str
    size: int
    header: bytes
    name: str
    checksums: str

    def __post_init__(self) -> None:
        self._verified(0, self.header)

    def stream(self, database: Database, span: range | None = None) -> Generator[bytes, None, None]:
        """Its bytes, or a range of them. No connection stays open while the caller reads."""
        span = range(self.size) if span is None else span
        if header := self.header[span.start : span.stop]:
            yield header
        start = max(0, span.start - len(self.header))
        stop = min(span.stop, self.size) - len(self.header)
        offsets = range(start - start % npy.PIECE_BYTES, stop, npy.PIECE_BYTES)
        for index in range(0, len(offsets), _CHUNKS_PER_READ):
            batch = offsets[index : index + _CHUNKS_PER_READ]
            first = 1 + batch.start // npy.PIECE_BYTES
            pieces = self._pieces(database, first, first + len(batch) - 1)
            for position, offset in enumerate(batch, first):
                piece = self._verified(position, pieces.get(position))
                yield piece[max(0, start - offset) : stop - offset]

    def load(self, database: Database) -> NDArray[Any]:
        return npy.decode(self.stream(database))

    def _pieces(self, database: Database, first: int, last: int) -> dict[int, bytes]:
        wanted = {"id": self.id, "first": first, "last": last}
        with database.read().execution_options(binary_results=True) as connection:
            pieces = dict(connection.execute(_PIECES, wanted).all())
            if not pieces and not connection.scalar(sa.select(_EXISTS), {"id": self.id}):
                raise NotFound("The array has been deleted.")
        return pieces

    def _verified(self, position: int, piece: bytes | None) -> bytes:
        expected = self.checksums[8 * position : 8 * position + 8]
        if isinstance(piece, bytes) and _checksum(piece) == expected:
            return piece
        fault = "is missing" if piece is None else "does not match its checksum"
        raise Damaged(f"chunk {position} of the array {self.name!r} {fault}")


def stage(
    database: Database,
    owner: str,
    named: NamedArrays,
    job_id: str | None = None,
    attempt: int | None = None,
) -> list[str]:
    """Write arrays and return their ids, for `publish`."""
    headers, rows = _encoded(owner, named)
    origin = {"owner": owner, "job_id": job_id, "attempt": attempt, "staged_at": NOW}
    ids = [header["id"] for header in headers]
    database.check_space(sum(header["size"] for header in headers))
    try:
        for index, batch in enumerate(_batches(rows)):
            with database.write() as transaction:
                if index == 0:
                    transaction.sql.execute(arrays.insert().values(origin), headers)
                transaction.sql.execute(chunks.insert(), batch)
    except DiskFull:
        # Other writes need the space now. If this fails too, the repair loop frees it.
        with suppress(*UNAVAILABLE), database.write() as transaction:
            transaction.sql.execute(arrays.delete().where(arrays.c.id.in_(ids)))
        raise
    return ids


def put(transaction: Transaction, owner: str, job_id: str, named: NamedArrays) -> int:
    """Write small arrays, visible as soon as the transaction commits. Returns their size."""
    headers, rows = _encoded(owner, named)
    origin = {"owner": owner, "job_id": job_id}
    transaction.insert_last(arrays, (header | origin for header in headers))
    transaction.insert_last(chunks, rows)
    return sum(header["size"] for header in headers)


def delete(transaction: Transaction, job_id: str, names: Sequence[str]) -> int:
    """Delete some of a job's arrays. Returns their size."""
    named = arrays.delete().where(arrays.c.job_id == job_id, arrays.c.name.in_(names))
    return sum(transaction.sql.scalars(named.returning(arrays.c.size)))


def _encoded(owner: str, named: NamedArrays) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    """Rows for the tables `arrays` and `chunks`."""
    headers: list[dict[str, Any]] = []
    rows: list[dict[str, Any]] = []
    for name, array in named.items():
        array_id, pieces = new_id(), list(npy.encode(array))
        headers.append(
            {"id": array_id, "name": name, "shape": array.shape, "dtype": array.dtype.name}
            | {"size": sum(map(len, pieces)), "chunk_count": len(pieces)}
            | {"checksums": "".join(map(_checksum, pieces))}
        )
        rows += [
            {"array_id": array_id, "position": position, "owner": owner, "content": piece}
            for position, piece in enumerate(pieces)
        ]
    return headers, rows


def _checksum(piece: bytes | memoryview) -> str:
    return f"{zlib.crc32(piece):08x}"


def _batches(rows: list[dict[str, Any]]) -> Iterator[list[dict[str, Any]]]:
    for first in range(0, len(rows), _CHUNKS_PER_WRITE):
        yield rows[first : first + _CHUNKS_PER_WRITE]


def publish(transaction: Transaction, array_ids: Sequence[str], **values: Any) -> int:
    """Make staged arrays visible. Returns their size in bytes."""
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
            return StoredArray(*row)
        names = ", ".join(info.name for info in listing(connection, job_id))
    raise NotFound(f"Job {job_id!r} has no array {name!r}. It has: {names or 'none'}.")


def by_id(database: Database, array_id: str) -> StoredArray:
    with database.read() as connection:
        if row := connection.execute(_STORED.where(arrays.c.id == array_id)).first():
            return StoredArray(*row)
    raise NotFound(f"There is no array {array_id!r}.")
