"""The changes that an owner asks for."""

import hashlib

import sqlalchemy as sa

from qrchub_core import __version__
from qrchub_core.specs import AnySpec
from qrchub_store import documents, remote, states, views
from qrchub_store.database import Database
from qrchub_store.errors import KeyReused
from qrchub_store.records import State
from qrchub_store.tables import jobs, new_id


def submit(database: Database, owner: str, spec: AnySpec, key: str | None = None) -> str:
    """Queue a job and return its id. An idempotency key seen before returns that job's id."""
    job_id, json = new_id(), spec.model_dump_json()
    digest = hashlib.sha256(json.encode()).hexdigest()
    row = {"id": job_id, "owner": owner, "kind": spec.kind, "version": __version__}
    try:
        with database.write() as transaction:
            states.create(transaction, [row | {"idempotency_key": key, "spec_sha256": digest}])
            documents.add(transaction, owner, "spec", {job_id: json})
            states.offer(transaction, [job_id])
    except sa.exc.IntegrityError:
        if key is None:
            raise
        return _submitted_before(database, owner, key, digest)
    return job_id


def _submitted_before(database: Database, owner: str, key: str, digest: str) -> str:
    query = sa.select(jobs).where(jobs.c.owner == owner, jobs.c.idempotency_key == key)
    with database.read() as connection:
        job = connection.execute(query).one()
    if job.spec_sha256 != digest:
        raise KeyReused(f"This Idempotency-Key made job {job.id} from another spec. Use a new key.")
    return str(job.id)


def cancel(database: Database, owner: str, job_id: str) -> None:
    """End a job and its children, unless it has ended. Workers notice at their next heartbeat."""
    with database.write() as transaction:
        views.find(transaction.sql, owner, job_id)
        units = (jobs.c.parent_id == job_id) & (jobs.c.kind != states.FOLLOW_UP)
        for which in (jobs.c.id == job_id, units):
            states.end(transaction, which & states.UNFINISHED, State.CANCELLED, "cancelled")
        remote.close_if_ended(transaction, job_id)
