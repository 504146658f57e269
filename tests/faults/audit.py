"""What must hold in the database once all work has ended."""

from collections import Counter
from collections.abc import Iterator

import sqlalchemy as sa

from qrchub_store.database import Database
from qrchub_store.records import State
from qrchub_store.tables import arrays, chunks, datasets, documents, events, jobs, members
from support.inspection import rows

_FINAL = [state for state in State if state.final]


def audit(database: Database, submitted: int) -> list[str]:
    return [*_jobs(database, submitted), *_arrays(database), *_bytes(database)]


def _jobs(database: Database, submitted: int) -> Iterator[str]:
    every, history = rows(database, jobs), rows(database, events)
    if (stored := sum(job.parent_id is None for job in every)) != submitted:
        yield f"{submitted} jobs were submitted, and {stored} are stored"
    endings = Counter(event.job_id for event in history if event.state in _FINAL)
    last = {event.job_id: (event.state, event.attempt) for event in history}
    for job in every:
        if job.state != State.SUCCEEDED:
            yield f"job {job.id} is {job.state}: {job.error}"
        elif endings[job.id] != 1:
            yield f"job {job.id} ended {endings[job.id]} times"
        elif last[job.id] != (job.state, job.attempt):
            yield f"job {job.id} went on after its end"


def _arrays(database: Database) -> Iterator[str]:
    sizes = sa.select(chunks.c.array_id, sa.func.sum(sa.func.length(chunks.c.content)))
    with database.read() as connection:
        held = dict(connection.execute(sizes.group_by(chunks.c.array_id)).all())
    every = rows(database, arrays)
    names = Counter((array.job_id, array.name) for array in every)
    for array in every:
        if array.staged_at is not None:
            yield f"array {array.id} is an orphan"
        elif array.job_id and names[array.job_id, array.name] > 1:
            yield f"job {array.job_id} has {array.name} twice"
        elif held.get(array.id) != array.size:
            yield f"array {array.id} is not whole"


def _bytes(database: Database) -> Iterator[str]:
    listed = {job.id for job in rows(database, jobs, jobs.c.parent_id.is_(None))}
    uploaded = {dataset.array_id for dataset in rows(database, datasets)}
    held: Counter[str] = Counter()
    for array in rows(database, arrays, arrays.c.staged_at.is_(None)):
        held[array.owner] += array.size if array.job_id in listed or array.id in uploaded else 0
    for document in rows(database, documents):
        held[document.owner] += len(document.json) if document.job_id in listed else 0
    for member in rows(database, members):
        if member.stored_bytes != held[member.name]:
            yield f"{member.name} is charged {member.stored_bytes} bytes for {held[member.name]}"
