"""The stored remote jobs: the batches of circuits that jobs run on hardware."""

import hashlib
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import sqlalchemy as sa
from pydantic import TypeAdapter

from qrchub_core.arrays import Floats, Ints
from qrchub_core.quantum.backends.device.requests import Request, mean_shots
from qrchub_core.quantum.circuits.circuit import Circuit
from qrchub_core.quantum.spec import MAX_BUDGET_SECONDS, Backend
from qrchub_store import access, arrays, states, usage
from qrchub_store.database import NOW, Database, Transaction
from qrchub_store.records import RemoteJob, RemoteState, State
from qrchub_store.tables import events, jobs, new_id, remote_circuits, remote_jobs

USES_HARDWARE = sa.exists().where(remote_jobs.c.job_id == jobs.c.id).label("uses_hardware")

_CIRCUIT = TypeAdapter(Circuit)
_OPEN = remote_jobs.c.state.in_([state for state in RemoteState if not state.final])
_AT_IBM = remote_jobs.c.state.in_([state for state in RemoteState if state.at_ibm])
_PLACEMENT = ("device", "program", "layout", "two_qubit_gates")


@dataclass(frozen=True)
class RemoteRow:
    """A remote job, with the device and layout of its circuit."""

    job_id: str
    position: int
    owner: str
    circuit_id: str
    key: str
    purpose: str
    circuits: int
    shots: int
    state: RemoteState
    tag: str
    sends: int
    remote_id: str | None
    remote_state: str | None
    reused_from: str | None
    estimated_seconds: float
    charged_seconds: float | None
    created_at: float
    sent_at: float | None
    calibrated_at: float | None
    settings: str | None
    shot_seconds: float | None
    charged_units: float | None
    session_id: str | None
    later_in_session: int | None
    wanted_device: str | None
    device: str | None
    layout: list[int] | None
    two_qubit_gates: int | None
    layout_of: str | None

    @property
    def backend(self) -> Backend:
        """A row from schema 0002 has no settings, and was within its budget when it was stored."""
        if self.settings is None:
            return Backend(name="ibm", shots=self.shots, budget_seconds=MAX_BUDGET_SECONDS)
        return Backend.model_validate_json(self.settings)

    @property
    def stage(self) -> str:
        return self.key.partition(".")[0]

    @property
    def lacks_charge(self) -> bool:
        return self.state.final and self.remote_id is not None and self.charged_seconds is None

    @property
    def round(self) -> str:
        """It is the same for remote jobs that are asked for together."""
        return self.key.rpartition(".")[0]

    def to_record(self) -> RemoteJob:
        return RemoteJob(number=self.position, **vars(self))

    def angles(self, database: Database) -> Floats:
        return np.asarray(self._array(database, "angles"))

    def counts(self, database: Database) -> Ints:
        return np.asarray(self._array(database, "counts"), np.int64)

    def circuit(self, database: Database) -> Circuit:
        return _CIRCUIT.validate_json(self._of_circuit(database, remote_circuits.c.description))

    def program(self, database: Database) -> bytes | None:
        """The transpiled circuit, as QPY."""
        program: bytes | None = self._of_circuit(database, remote_circuits.c.program)
        return program

    def _array(self, database: Database, name: str) -> Any:
        stored = arrays.find(database, self.job_id, f"{name}.{self.position}")
        return stored.load(database)

    def _of_circuit(self, database: Database, column: sa.Column[Any]) -> Any:
        with database.read() as connection:
            return connection.scalar(
                sa.select(column).where(remote_circuits.c.id == self.circuit_id)
            )


_ROWS = (
    sa.select(
        remote_jobs,
        *remote_circuits.c["wanted_device", "device", "layout", "two_qubit_gates", "layout_of"],
    )
    .join(remote_circuits, remote_circuits.c.id == remote_jobs.c.circuit_id)
    .where(remote_jobs.c.job_id == sa.bindparam("job_id"))
    .order_by(remote_jobs.c.position)
)


def of_job(connection: sa.Connection, job_id: str) -> list[RemoteRow]:
    rows = connection.execute(_ROWS, {"job_id": job_id}).mappings()
    return [RemoteRow(**{**row, "state": RemoteState(row["state"])}) for row in rows]


def with_counts(database: Database, member: str, job_id: str) -> dict[str, RemoteRow]:
    """The remote jobs that have counts, by key."""
    with database.read() as connection:
        access.visible_job(connection, member, job_id)
        return {row.key: row for row in of_job(connection, job_id) if row.state == RemoteState.DONE}


def any_open(connection: sa.Connection, job_id: str) -> bool:
    waiting = sa.exists().where(remote_jobs.c.job_id == job_id, _OPEN)
    return bool(connection.scalar(sa.select(waiting)))


def count_sent(transaction: Transaction) -> tuple[int, int]:
    """The number of the lab's remote jobs now at IBM, and of those sent in the last minute."""
    count = sa.select(sa.func.count()).select_from(remote_jobs)
    pending, recent = (
        transaction.sql.scalar(count.where(which)) or 0
        for which in (_AT_IBM, remote_jobs.c.sent_at > NOW - 60)
    )
    return pending, recent


def units_per_second(connection: sa.Connection, device: str) -> float | None:
    """The rate in resource units at which IBM last charged the lab for a device."""
    charged = remote_jobs.c.charged_units > 0, remote_jobs.c.charged_seconds > 0
    rates = (
        sa.select(remote_jobs.c.charged_units / remote_jobs.c.charged_seconds)
        .join(remote_circuits, remote_circuits.c.id == remote_jobs.c.circuit_id)
        .where(remote_circuits.c.device == device, remote_jobs.c.sent_at.is_not(None), *charged)
    )
    rate: float | None = connection.scalar(rates.order_by(remote_jobs.c.sent_at.desc()).limit(1))
    return rate


def plan(
    transaction: Transaction, job_id: str, owner: str, request: Request, earlier: list[RemoteRow]
) -> RemoteRow:
    """Record a request. If one of `earlier` ran the same circuit, its layout is reused."""
    count = sa.select(sa.func.count()).where(remote_jobs.c.job_id == job_id)
    position, is_external = transaction.sql.scalar(count), request.backend.name == "external"
    insert = remote_jobs.insert().values(
        job_id=job_id,
        position=position,
        owner=owner,
        circuit_id=_circuit_id(transaction, job_id, owner, request, earlier),
        key=request.key,
        purpose=request.purpose,
        circuits=len(request.angles),
        shots=request.backend.shots,
        state=RemoteState.AWAITING_COUNTS if is_external else RemoteState.PLANNED,
        tag=_tag(job_id, request),
        estimated_seconds=request.qpu_seconds,
        settings=request.backend.model_dump_json(),
        later_in_session=request.later_in_session,
        created_at=NOW,
    )
    transaction.sql.execute(insert)
    _store_array(transaction, owner, job_id, f"angles.{position}", request.angles)
    return of_job(transaction.sql, job_id)[-1]


def _tag(job_id: str, request: Request) -> str:
    """Unique to this job and request. The job gets the same tag after a restore from a backup."""
    asked = f"{job_id} {request.key} ".encode() + request.angles.tobytes()
    return f"qrchub-{hashlib.sha256(asked).hexdigest()[:16]}"


def was_restored(connection: sa.Connection, job_id: str) -> bool:
    has_event = sa.exists().where(events.c.job_id == job_id, events.c.reason == states.RESTORED)
    return bool(connection.scalar(sa.select(has_event)))


def _circuit_id(
    transaction: Transaction, job_id: str, owner: str, request: Request, earlier: list[RemoteRow]
) -> str:
    table, description = remote_circuits, _CIRCUIT.dump_json(request.circuit).decode()
    layout_of = None
    if request.calibrates:
        measured = replace(request, circuit=request.calibrates, calibrates=None)
        layout_of = _circuit_id(transaction, job_id, owner, measured, earlier)
        earlier = [row for row in earlier if row.key == request.key]
    same = sa.select(table).where(
        table.c.description == description,
        table.c.wanted_device.is_not_distinct_from(request.backend.device),
    )
    if request.backend.name == "external":
        same = same.where(table.c.device.is_(None))  # Only its counts say where a batch ran.
    in_job = table.c.job_id == job_id, table.c.layout_of.is_not_distinct_from(layout_of)
    if own := transaction.sql.execute(same.where(*in_job)).first():
        return str(own.id)
    known = same.where(table.c.id.in_({row.circuit_id for row in earlier}))
    placed = transaction.sql.execute(known).mappings().first()
    values = {name: placed[name] for name in _PLACEMENT} if placed else {}
    values |= {"id": new_id(), "description": description, "wanted_device": request.backend.device}
    transaction.sql.execute(
        table.insert().values(job_id=job_id, owner=owner, layout_of=layout_of, **values)
    )
    return str(values["id"])


def place(transaction: Transaction, row: RemoteRow, **placement: Any) -> None:
    which = remote_circuits.c.id == row.circuit_id
    transaction.sql.execute(remote_circuits.update().where(which).values(placement))


def name_device(transaction: Transaction, row: RemoteRow, device: str | None) -> None:
    """Record the external device of one remote job. The job's others keep their own."""
    table = remote_circuits
    now = transaction.sql.execute(sa.select(table).where(table.c.id == row.circuit_id)).one()
    named = {**now._asdict(), "device": device}
    same = ("job_id", "description", "wanted_device", "device")
    found = sa.select(table.c.id).where(*(table.c[n].is_not_distinct_from(named[n]) for n in same))
    if (circuit_id := transaction.sql.scalar(found)) is None:
        circuit_id = new_id()
        transaction.sql.execute(table.insert().values(named | {"id": circuit_id}))
    update(transaction, row, circuit_id=circuit_id)


def update(transaction: Transaction, row: RemoteRow, **values: Any) -> None:
    which = (remote_jobs.c.job_id == row.job_id) & (remote_jobs.c.position == row.position)
    transaction.sql.execute(remote_jobs.update().where(which).values(values))


def store_counts(transaction: Transaction, row: RemoteRow, counts: Ints, **values: Any) -> None:
    _store_array(
        transaction, row.owner, row.job_id, f"counts.{row.position}", counts.astype(np.int32)
    )
    update(transaction, row, state=RemoteState.DONE, shots=mean_shots(counts), **values)


def withdraw_counts(transaction: Transaction, row: RemoteRow) -> None:
    """Delete a remote job's counts, and the later rounds, whose angles may depend on them."""
    others = of_job(transaction.sql, row.job_id)[row.position :]
    later = [each.position for each in others if each.round != row.round]
    names = [f"{name}.{position}" for position in later for name in ("angles", "counts")]
    size = arrays.delete(transaction, row.job_id, [f"counts.{row.position}", *names])
    usage.add_to_job(transaction, row.owner, row.job_id, -size)
    which = (remote_jobs.c.job_id == row.job_id) & remote_jobs.c.position.in_(later)
    transaction.sql.execute(remote_jobs.delete().where(which))


def _store_array(transaction: Transaction, owner: str, job_id: str, name: str, array: Any) -> None:
    size = arrays.put(transaction, owner, job_id, {name: array})
    usage.add_to_job(transaction, owner, job_id, size)


def close_if_ended(transaction: Transaction, job_id: str) -> None:
    """Cancel an ended job's unsent remote jobs, and queue a follow-up for those at IBM.

    Only workers have the IBM key, so only they can cancel there.
    """
    rows = of_job(transaction.sql, job_id)
    job = states.lock(transaction, jobs.c.id == job_id) if rows else None
    if job is None or job.finished_at is None:
        return
    unsent = remote_jobs.update().where(remote_jobs.c.job_id == job_id, _OPEN, ~_AT_IBM)
    transaction.sql.execute(unsent.values(state=RemoteState.CANCELLED, charged_seconds=0))
    unfinished = sa.select(jobs.c.id).where(jobs.c.parent_id == job_id, states.UNFINISHED)
    if any(row.state.at_ibm or row.lacks_charge for row in rows):
        if (child := transaction.sql.scalar(unfinished)) is not None:
            # A new follow-up starts at once, also on a service that runs only new jobs.
            states.end(transaction, jobs.c.id == child, State.CANCELLED, "replaced")
        inherited = {"owner": job.owner, "version": job.version, "parent_id": job_id}
        follow_up = inherited | {"id": new_id(), "kind": states.FOLLOW_UP}
        states.create(transaction, follow_up)
        transaction.has_new_work = True
