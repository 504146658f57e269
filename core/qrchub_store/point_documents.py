"""Points in documents of their own, so that no process needs to hold all of a sweep's at once.

A sweep whose points exceed LARGE_BYTES has a document for each, and its result has a `Manifest` in
place of their list. A retry has copies of the documents that hold the points of the job before it.
"""

from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, cast

import sqlalchemy as sa
from pydantic_core import from_json, to_json

from qrchub_core.runs.kind import Result
from qrchub_core.runs.point_stream import PointStream
from qrchub_core.runs.points import Point
from qrchub_core.schema import Record
from qrchub_store import documents
from qrchub_store.database import Damaged, Database, Transaction
from qrchub_store.documents import LARGE_BYTES
from qrchub_store.records import JobDetail
from qrchub_store.tables import documents as rows

IS_POINT = rows.c.role.startswith("point ")
IS_KEPT = rows.c.role.startswith("kept")
_MOST_AT_ONCE = 500
_TEXTS = sa.select(rows.c.role, rows.c.json).where(
    rows.c.job_id == sa.bindparam("job"), rows.c.role.in_(sa.bindparam("roles", expanding=True))
)
_COPY = rows.insert().from_select(
    ["owner", "job_id", "role", "json"],
    sa.select(
        *(sa.bindparam(name, type_=sa.Text) for name in ("to_owner", "to_job", "to_role")),
        rows.c.json,
    ).where(rows.c.job_id == sa.bindparam("job"), rows.c.role == sa.bindparam("of_role")),
)


class Manifest(Record):
    """The number and the sizes of a sweep's point documents."""

    count: int
    total_bytes: int
    largest_bytes: int

    @classmethod
    def in_result(cls, result: Mapping[str, Any] | None) -> "Manifest | None":
        """None if the stored result holds its points itself, or has none."""
        points = result.get("points") if result else None
        return cls.model_validate(points) if isinstance(points, dict) else None


class Place(NamedTuple):
    """A document that holds a point, a list of points, or a result with such a list."""

    job_id: str
    role: documents.Role


class StoredPoints(PointStream):
    def __init__(self, database: Database, job_id: str, manifest: Manifest) -> None:
        super().__init__(partial(_parsed, database, job_id, manifest))
        self.manifest = manifest


def point_role(position: int) -> documents.Role:
    return cast(documents.Role, f"point {position}")


def stored_form(result: Result) -> tuple[str, int]:
    """The text to store for any result, and the size of the points that are stored apart."""
    if not isinstance(points := getattr(result, "points", None), StoredPoints):
        return result.model_dump_json(), 0
    document = from_json(result.model_dump_json(exclude={"points"})) | {"points": points.manifest}
    return to_json(document).decode(), points.manifest.total_bytes


def whole_json(
    database: Database, job: JobDetail, manifest: Manifest
) -> Generator[bytes, None, None]:
    """The job as JSON, with its points in place of their manifest. They are not parsed."""
    # Each of the two objects is left open for one more field.
    own = job.model_dump_json(exclude={"result"}).encode()[:-1]
    result = to_json({k: v for k, v in (job.result or {}).items() if k != "points"})[:-1]
    before = b'%s,"result":%s,"points":[' % (own, result)
    for batch in _texts(database, job.id, manifest):
        yield before + ",".join(batch).encode()
        before = b","
    yield b"]}}"


def _texts(database: Database, job_id: str, manifest: Manifest) -> Iterator[list[str]]:
    """The JSON of each point in grid order, in batches. No connection stays open in between."""
    step = min(_MOST_AT_ONCE, max(1, LARGE_BYTES // manifest.largest_bytes))
    for first in range(0, manifest.count, step):
        roles = [point_role(each) for each in range(first, min(first + step, manifest.count))]
        with database.read() as connection:
            found = dict(connection.execute(_TEXTS, {"job": job_id, "roles": roles}).all())
            if len(found) < len(roles):
                check_complete(connection, job_id, manifest)
        yield [found[role] for role in roles]


def _parsed(database: Database, job_id: str, manifest: Manifest) -> Iterator[Point]:
    for batch in _texts(database, job_id, manifest):
        for text in batch:
            yield Point.model_validate(from_json(text))


def check_complete(connection: sa.Connection, job_id: str, manifest: Manifest) -> None:
    """Raises Damaged, or NotFound if the job has just been deleted."""
    count = sa.select(sa.func.count()).where(rows.c.job_id == job_id, IS_POINT)
    if missing := manifest.count - connection.execute(count).scalar_one():
        documents.read(connection, job_id, "result")
        raise Damaged(f"job {job_id} has lost {missing:,} of its {manifest.count:,} points")


def places(connection: sa.Connection, job_id: str, which: sa.ColumnElement[bool]) -> list[Place]:
    query = sa.select(rows.c.job_id, rows.c.role).where(rows.c.job_id == job_id, which)
    return [Place(*row) for row in connection.execute(query)]


def unvalidated(database: Database, where: Iterable[Place]) -> Iterator[dict[str, Any]]:
    """The points in these documents, which are read one at a time. Raises NotFound."""
    for place in where:
        yield from _held_by(database, place)


def _held_by(database: Database, place: Place) -> list[dict[str, Any]]:
    with database.read() as connection:
        held = from_json(documents.read(connection, *place))
    return held if isinstance(held, list) else cast(list[Any], held.get("points", [held]))


def copy_as_kept(transaction: Transaction, owner: str, job_id: str, kept: Sequence[Place]) -> int:
    """Copy the documents of an earlier job to its retry. Returns their size."""
    if not kept:
        return 0
    copies = [
        {"to_owner": owner, "to_job": job_id, "to_role": f"kept {n}", "job": job, "of_role": role}
        for n, (job, role) in enumerate(kept)
    ]
    transaction.sql.execute(_COPY, copies)
    return _size(transaction, job_id, IS_KEPT)


def delete(transaction: Transaction, job_id: str, which: sa.ColumnElement[bool]) -> int:
    """Delete some of a job's documents. Returns their size."""
    if size := _size(transaction, job_id, which):
        transaction.sql.execute(rows.delete().where(rows.c.job_id == job_id, which))
    return size


def _size(transaction: Transaction, job_id: str, which: sa.ColumnElement[bool]) -> int:
    total = sa.select(sa.func.sum(sa.func.length(rows.c.json)))
    return int(transaction.sql.scalar(total.where(rows.c.job_id == job_id, which)) or 0)
