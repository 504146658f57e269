"""The JSON that belongs to a job: its spec or unit, and its result."""

from collections.abc import Mapping
from typing import Literal

import sqlalchemy as sa

from qrchub_store.database import Transaction
from qrchub_store.tables import documents

Role = Literal["spec", "unit", "result"]


def add(transaction: Transaction, owner: str, role: Role, by_job: Mapping[str, str]) -> None:
    rows = [{"job_id": job_id, "json": json} for job_id, json in by_job.items()]
    transaction.sql.execute(documents.insert().values(owner=owner, role=role), rows)


def read(connection: sa.Connection, job_id: str, role: Role) -> str:
    json: str = connection.execute(select(job_id, role)).scalar_one()
    return json


def select(job_id: str | sa.ColumnElement[str], role: Role) -> sa.Select[str]:
    return sa.select(documents.c.json).where(documents.c.job_id == job_id, documents.c.role == role)
