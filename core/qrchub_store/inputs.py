"""The datasets and jobs that a job reads. Their owner cannot pull them from under it."""

from dataclasses import dataclass, field

import sqlalchemy as sa

from qrchub_store import states
from qrchub_store.database import Transaction
from qrchub_store.errors import Conflict
from qrchub_store.tables import inputs, jobs


@dataclass(frozen=True)
class Inputs:
    datasets: set[str] = field(default_factory=set)
    jobs: set[str] = field(default_factory=set)


def record(transaction: Transaction, job_id: str, used: Inputs) -> None:
    """Raises IntegrityError if one of them has been deleted meanwhile."""
    for column, ids in (("dataset_id", used.datasets), ("source_job_id", used.jobs)):
        if ids:
            rows = [{"job_id": job_id, column: each} for each in sorted(ids)]
            transaction.sql.execute(inputs.insert(), rows)


def includes(connection: sa.Connection, job_id: str, input_id: str) -> bool:
    found = sa.exists().where(inputs.c.job_id == job_id, _naming(input_id))
    return bool(connection.scalar(sa.select(found)))


def refuse_if_in_use(transaction: Transaction, input_id: str) -> None:
    """The caller has locked the row of the dataset or job."""
    readers = sa.select(jobs.c.owner).join(inputs, inputs.c.job_id == jobs.c.id)
    if owners := transaction.sql.scalars(readers.where(_naming(input_id), states.OPEN)).all():
        raise Conflict(
            f"Jobs that have not ended use {input_id}: {len(owners)}, of "
            f"{' and '.join(sorted(set(owners)))}. Delete it once they have."
        )


def _naming(input_id: str) -> states.Condition:
    return (inputs.c.dataset_id == input_id) | (inputs.c.source_job_id == input_id)
