"""Finding damage: a quick look for `/readyz`, and a full one for `qrchub check`."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

import sqlalchemy as sa
from pydantic_core import from_json

from qrchub_store import arrays, point_documents, tables
from qrchub_store.database import Damaged, Database, bulk
from qrchub_store.errors import NotFound
from qrchub_store.point_documents import IS_KEPT, IS_POINT, Manifest
from qrchub_store.records import State
from qrchub_store.tables import documents, jobs

_ONE_ROW_OF_EACH = sa.select(
    *(
        sa.select(list(table.columns)[-1].is_(None)).limit(1).scalar_subquery()
        for table in tables.metadata.sorted_tables
    )
)


def probe(database: Database, recent_seconds: float) -> None:
    """Raise if the database is down, damaged or read-only, or has been full in `recent_seconds`."""
    database.raise_known_fault(recent_seconds)
    database.check_writable()
    with database.read() as connection:
        connection.execute(_ONE_ROW_OF_EACH).all()


def damage(database: Database) -> Iterator[str]:
    """Read everything, and describe each damaged part. The service may be running."""
    checks: dict[str, Callable[[Database], Iterator[str]]] = {
        "the file": _structure,
        **{f"the table {t.name}": partial(_rows, t) for t in tables.metadata.sorted_tables},
        "the specs and results": _documents,
        "the list of arrays": _arrays,
    }
    for part, check in checks.items():
        try:
            yield from check(database)
        except Damaged as fault:
            yield f"{part} cannot be read: {fault.evidence}"


def _structure(database: Database) -> Iterator[str]:
    with bulk.snapshot(database) as connection:
        yield from bulk.structural_damage(connection)


def _rows(table: sa.Table, database: Database) -> Iterator[str]:
    """The large values are left to the checks that understand them."""
    columns = [column for column in table.columns if column.name not in ("content", "json")]
    with bulk.snapshot(database) as connection:
        try:
            for _ in connection.execute(sa.select(*columns).execution_options(yield_per=100)):
                pass
        except ValueError as error:
            yield f"the table {table.name} holds an invalid value: {error}"


def _documents(database: Database) -> Iterator[str]:
    has_result = sa.exists().where(documents.c.job_id == jobs.c.id, documents.c.role == "result")
    succeeded = sa.select(jobs.c.id).where(
        jobs.c.state == State.SUCCEEDED, jobs.c.parent_id.is_(None)
    )
    is_json = documents.c.role.in_(["spec", "given", "result"]) | IS_KEPT | IS_POINT
    texts = sa.select(documents).where(is_json)
    with bulk.snapshot(database) as connection:
        for job_id in connection.scalars(succeeded.where(~has_result)).all():
            yield f"job {job_id} has lost its result"
        for row in connection.execute(texts.execution_options(yield_per=8)):
            try:
                document = from_json(row.json)
                if isinstance(document, dict) and (manifest := Manifest.in_result(document)):
                    point_documents.check_complete(connection, row.job_id, manifest)
            except ValueError:
                yield f"the {row.role} of job {row.job_id} is not valid JSON"
            except Damaged as fault:
                yield fault.evidence


def _arrays(database: Database) -> Iterator[str]:
    stored, datasets = tables.arrays, tables.datasets
    visible = sa.select(stored.c.id, stored.c.job_id, datasets.c.id).outerjoin(datasets)
    with database.read() as connection:
        found = connection.execute(visible.where(stored.c.staged_at.is_(None))).all()
    for array_id, job_id, dataset_id in found:
        try:
            with suppress(NotFound):  # It has been deleted meanwhile.
                for _ in arrays.by_id(database, array_id).stream(database):
                    pass
        except Damaged as fault:
            yield f"{f'job {job_id}' if job_id else f'dataset {dataset_id}'}: {fault.evidence}"
