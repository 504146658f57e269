"""The JSON that belongs to a job: its spec or units, and its result."""

from collections.abc import Mapping
from typing import Literal

import sqlalchemy as sa
from pydantic_core import from_json, to_json

from qrchub_core.runs.given import given_mask, stored_spec
from qrchub_core.runs.kind import KindSpec
from qrchub_store.database import Transaction
from qrchub_store.errors import NotFound
from qrchub_store.tables import documents

Role = Literal["spec", "given", "units", "result"]
"""`given` marks the fields of the spec that the user gave. `point_documents` and `previews` add
further roles."""

LARGE_BYTES = 2**20
"""From this size on, a result is cached and has previews, and a sweep stores its points apart."""

_READ = sa.select(documents.c.json).where(
    documents.c.job_id == sa.bindparam("job_id"), documents.c.role == sa.bindparam("role")
)

_READ_SPEC = sa.select(documents.c.role, documents.c.json).where(
    documents.c.job_id == sa.bindparam("job_id"), documents.c.role.in_(["spec", "given"])
)


def add(transaction: Transaction, owner: str, job_id: str, texts: Mapping[Role, str]) -> None:
    """They can be read once the transaction has committed."""
    job = {"owner": owner, "job_id": job_id}
    transaction.insert_last(
        documents, (job | {"role": r, "json": text} for r, text in texts.items())
    )


def of_spec(spec: KindSpec) -> dict[Role, str]:
    return {"spec": spec.model_dump_json(), "given": to_json(given_mask(spec)).decode()}


def read_spec(connection: sa.Connection, job_id: str) -> KindSpec:
    """It knows which of its fields the user gave. Raises NotFound or SpecError."""
    texts = dict(connection.execute(_READ_SPEC, {"job_id": job_id}).all())
    if "spec" not in texts:
        raise NotFound(f"Job {job_id!r} has no spec.")
    return stored_spec(from_json(texts["spec"]), from_json(texts.get("given", "null")))


def read(connection: sa.Connection, job_id: str, role: Role) -> str:
    """Raises NotFound, since the job may have been deleted a moment ago."""
    json: str | None = connection.scalar(_READ, {"job_id": job_id, "role": role})
    if json is None:
        raise NotFound(f"Job {job_id!r} has no {role}.")
    return json


def select(job_id: str | sa.ColumnElement[str], role: Role) -> sa.Select[str]:
    return sa.select(documents.c.json).where(documents.c.job_id == job_id, documents.c.role == role)
