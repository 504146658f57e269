"""Finished jobs on their way out, and models on their way in."""

from typing import Any

from numpy.typing import NDArray

from qrchub_core import __version__
from qrchub_core.exports.source import Arrays
from qrchub_core.runs.context import Outcome
from qrchub_core.specs import ModelImport, Result
from qrchub_store import arrays, documents, states, views
from qrchub_store.catalog import StoredCatalog
from qrchub_store.database import Database
from qrchub_store.errors import NotFound, TooLarge
from qrchub_store.records import State
from qrchub_store.tables import arrays as array_rows
from qrchub_store.tables import jobs, new_id


def finished(database: Database, owner: str, job_id: str, most_bytes: int) -> tuple[Result, Arrays]:
    """A job's result. An array is read when it is asked for, unless it is over `most_bytes`."""
    result = StoredCatalog(database, owner).job_result(job_id)
    with database.read() as connection:
        views.find(connection, owner, job_id)
        names = [info.name for info in arrays.listing(connection, owner, job_id)]
    if result is None:
        raise NotFound(f"Job {job_id!r} has not succeeded, so it has nothing to export.")

    def load(name: str) -> NDArray[Any]:
        array = arrays.find(database, owner, job_id, name)
        if array.size > most_bytes:
            raise TooLarge(
                f"This needs the array {name!r} of {array.size >> 20:,} MiB, and the server's "
                f"limit is {most_bytes >> 20:,}. Download the array itself."
            )
        return array.load(database)

    return result, Arrays(names, load)


def add_model(database: Database, owner: str, source: ModelImport, model: Outcome) -> str:
    """Store a checked model as a job that has succeeded. No worker ever sees it."""
    job_id, staged = new_id(), arrays.stage(database, owner, model.arrays)
    row = {"id": job_id, "owner": owner, "kind": source.kind, "version": __version__}
    with database.write() as transaction:
        states.create(transaction, [row])
        documents.add(transaction, owner, "spec", {job_id: source.model_dump_json()})
        documents.add(transaction, owner, "result", {job_id: model.result.model_dump_json()})
        adopt = array_rows.update().where(array_rows.c.id.in_(staged)).values(job_id=job_id)
        transaction.sql.execute(adopt)
        arrays.reveal(transaction, staged)
        done = {"fraction": 1, "started_at": transaction.now}
        states.end(transaction, jobs.c.id == job_id, State.SUCCEEDED, "imported", **done)
    return job_id
