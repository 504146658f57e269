"""Uploaded tables."""

from typing import Any

import sqlalchemy as sa
from pydantic_core import from_json

from qrchub_core.data.table import Table, TableInfo
from qrchub_store import arrays, paging
from qrchub_store.database import Database
from qrchub_store.errors import NotFound
from qrchub_store.records import Dataset, Page
from qrchub_store.tables import datasets, new_id


def add(database: Database, owner: str, table: Table, filename: str, sha256: str) -> Dataset:
    (array_id,) = arrays.stage(database, owner, {"values": table.packed()})
    insert = datasets.insert().values(
        id=new_id(),
        owner=owner,
        array_id=array_id,
        filename=filename,
        sha256=sha256,
        info=table.info.model_dump_json(),
        created_at=database.now,
    )
    with database.write() as transaction:
        arrays.reveal(transaction, [array_id])
        return _describe(transaction.sql.execute(insert.returning(datasets)).one())


def detail(database: Database, owner: str, dataset_id: str) -> Dataset:
    return _describe(_find(database, owner, dataset_id))


def load(database: Database, owner: str, dataset_id: str) -> Table:
    row = _find(database, owner, dataset_id)
    values = arrays.by_id(database, row.array_id).load(database)
    return Table.unpack(TableInfo.model_validate_json(row.info), values)


def listing(database: Database, owner: str, limit: int, cursor: str | None) -> Page[Dataset]:
    with database.read() as connection:
        query = sa.select(datasets).where(datasets.c.owner == owner)
        return paging.page(connection, query, _describe, limit, cursor)


def _find(database: Database, owner: str, dataset_id: str) -> sa.Row[Any]:
    query = sa.select(datasets).where(datasets.c.owner == owner, datasets.c.id == dataset_id)
    with database.read() as connection:
        if row := connection.execute(query).first():
            return row
    raise NotFound(f"There is no dataset {dataset_id!r}.")


def _describe(row: sa.Row[Any]) -> Dataset:
    return Dataset.model_validate(from_json(row.info) | row._asdict())
