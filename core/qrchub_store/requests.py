"""The changes that a member asks for."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import sqlalchemy as sa

from qrchub_core import __version__
from qrchub_core.runs.admission import Resources
from qrchub_core.runs.kind import KindSpec
from qrchub_store import access, documents, inputs, point_documents, remote, states, usage
from qrchub_store.database import Database, Transaction
from qrchub_store.errors import Conflict, KeyReused
from qrchub_store.inputs import Inputs
from qrchub_store.point_documents import IS_POINT, Place
from qrchub_store.records import Labels, State
from qrchub_store.tables import jobs, new_id, tags


@dataclass(frozen=True)
class Submission:
    """A spec that has been checked, and what is stored with it."""

    spec: KindSpec
    needs: Resources
    inputs: Inputs = field(default_factory=Inputs)
    labels: Labels = field(default_factory=Labels)
    key: str | None = None
    rerun_of: str | None = None
    kept: Sequence[Place] = ()
    id: str = field(default_factory=new_id)


def submit(database: Database, owner: str, submission: Submission) -> str:
    """Queue a job and return its id. An idempotency key seen before returns that job's id."""
    texts = documents.of_spec(submission.spec)
    try:
        with database.write() as transaction:
            return _queue(transaction, owner, submission, texts)
    except sa.exc.IntegrityError:
        if earlier := submitted_before(database, owner, submission.key, submission.spec):
            return earlier
        raise Conflict("A dataset or job that the spec names has just been deleted.") from None


def _queue(
    transaction: Transaction, owner: str, submission: Submission, texts: dict[documents.Role, str]
) -> str:
    job_id, json, size = submission.id, texts["spec"], sum(map(len, texts.values()))
    row: dict[str, Any] = {"id": job_id, "owner": owner, "kind": submission.spec.kind}
    row |= {"spec_sha256": _digest(json), "idempotency_key": submission.key, "stored_bytes": size}
    row |= {"version": __version__, "rerun_of": submission.rerun_of, **vars(submission.needs)}
    job = states.create(transaction, row | _columns(dict(submission.labels)))
    transaction.has_new_work = True
    documents.add(transaction, owner, job_id, texts)
    _add_tags(transaction, job, submission.labels.tags)
    inputs.record(transaction, job_id, submission.inputs)
    if copied := point_documents.copy_as_kept(transaction, owner, job_id, submission.kept):
        usage.add_to_job(transaction, owner, job_id, copied)
    # This locks the member's row, so two requests at once cannot together exceed a limit.
    member = usage.add_bytes(transaction, owner, size)
    usage.check_storage(member)
    usage.check_queue(transaction.sql, member)
    if submission.needs.qpu_seconds:
        usage.check_budget(transaction.sql, member)
    return job_id


def submitted_before(database: Database, owner: str, key: str | None, spec: KindSpec) -> str | None:
    if not key:
        return None
    query = sa.select(jobs).where(jobs.c.owner == owner, jobs.c.idempotency_key == key)
    with database.read() as connection:
        if (job := connection.execute(query).first()) is None:
            return None
        # An earlier version may have stored the same spec with other filled-in fields.
        same = job.spec_sha256 == _digest(json := spec.model_dump_json())
        if same or documents.read_spec(connection, job.id).model_dump_json() == json:
            return str(job.id)
    raise KeyReused(f"This Idempotency-Key made job {job.id} from another spec. Use a new key.")


def relabel(database: Database, member: str, job_id: str, labels: Labels) -> None:
    """Only the fields that are given change."""
    given = labels.model_dump(exclude_unset=True)
    with database.write() as transaction:
        job = access.job_to_change(transaction.sql, member, job_id)
        if columns := _columns(given):
            transaction.sql.execute(jobs.update().where(jobs.c.id == job_id).values(columns))
        if "tags" in given:
            transaction.sql.execute(tags.delete().where(tags.c.job_number == job.number))
            _add_tags(transaction, job, labels.tags)


def cancel(database: Database, member: str, job_id: str) -> None:
    """End a job and its children, unless it has ended. Workers notice at their next heartbeat."""
    with database.write() as transaction:
        job = access.job_to_change(transaction.sql, member, job_id)
        units = (jobs.c.parent_id == job_id) & (jobs.c.kind != states.FOLLOW_UP)
        for which in (jobs.c.id == job_id, units):
            unfinished = which & states.UNFINISHED
            states.end(transaction, unfinished, State.CANCELLED, f"cancelled by {member}")
        remote.close_if_ended(transaction, job_id)
        if job.finished_at is None:
            point_documents.delete(transaction, job_id, IS_POINT)
            usage.charge_units(transaction, job)


def delete(database: Database, member: str, job_id: str) -> None:
    """Remove a job that has ended, with its result and its arrays."""
    with database.write() as transaction:
        job = access.job_to_change(transaction.sql, member, job_id)
        if job.finished_at is None:
            raise Conflict(f"Job {job_id} has not ended. Cancel it first.")
        follow_up = sa.select(jobs.c.id).where(jobs.c.parent_id == job_id, states.UNFINISHED)
        if transaction.sql.scalar(follow_up):
            raise Conflict(f"Job {job_id} still has remote jobs to close at IBM. Try again later.")
        inputs.refuse_if_in_use(transaction, member, job_id)
        usage.delete_job(transaction, job)


def _digest(json: str) -> str:
    return hashlib.sha256(json.encode()).hexdigest()


def _columns(labels: dict[str, Any]) -> dict[str, Any]:
    columns = {name: value for name, value in labels.items() if name != "tags"}
    if "name" in labels:
        name = labels["name"] or None
        columns |= {"name": name, "folded_name": name and name.casefold()}
    return columns


def _add_tags(transaction: Transaction, job: sa.Row[Any], names: list[str]) -> None:
    if names:
        rows = [{"job_number": job.number, "tag": tag} for tag in names]
        transaction.sql.execute(tags.insert(), rows)
