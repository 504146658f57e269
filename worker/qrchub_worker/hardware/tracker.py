"""Take a job's remote jobs forward by one short turn.

planned → sending → submitted → done. `sending` is committed, with the tag, before IBM hears of the
job. Whoever finds a row in that state looks the tag up, and sends again only after IBM has had
ample time to list the job and has not.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import sqlalchemy as sa

from qrchub_core.errors import HardwareError
from qrchub_core.runs.context import Parked
from qrchub_store import attempts, remote, usage
from qrchub_store.attempts import Claim
from qrchub_store.database import NOW, Database, Transaction
from qrchub_store.errors import Forbidden, OverLimit
from qrchub_store.records import RemoteState
from qrchub_store.remote import Row
from qrchub_worker.hardware.ibm import NOT_FOUND, Ibm, NoAccess, Status, Trouble

_MAX_SENDS = 5
_LONGEST_PAUSE = 12
"""In polls. A job that has queued for long is asked after less often."""
_BEST_FIRST = ("DONE", "RUNNING")


class Tracker:
    def __init__(self, database: Database, claim: Claim, ibm: Ibm) -> None:
        self._database, self._claim, self._ibm = database, claim, ibm
        self._settings = ibm.settings
        self._job_id = claim.owners_id

    @property
    def salvage(self) -> str:
        if not any(row.state == RemoteState.DONE for row in self._rows()):
            return ""
        return f'With "counts_from": "{self._job_id}", a new job goes on from the stored counts.'

    def await_counts(self) -> None:
        """Return once every remote job has its counts. Raises Parked or HardwareError."""
        rows = self._rows()
        if failed := [row for row in rows if row.state == RemoteState.FAILED]:
            raise self._failure(
                f"IBM's job {failed[0].remote_id} ended as {failed[0].remote_state}"
            )
        waiting = [row for row in rows if not row.state.final]
        if not waiting:
            return None
        if all(row.state == RemoteState.AWAITING_COUNTS for row in waiting):
            numbers = ", ".join(str(row.position) for row in waiting)
            raise Parked(f"awaiting the counts for {waiting[0].purpose} (remote job {numbers})")
        try:
            if self._overdue(waiting):
                last = waiting[0].remote_state or "not known"
                hours = self._settings.wait_hours
                raise self._failure(f"IBM gave no result in {hours:g} hours; its state was {last}")
            reason = self._advance(waiting)
        except Trouble as trouble:
            # Work that may have been paid for outlasts a key that is being replaced.
            if isinstance(trouble, NoAccess) and not any(row.sends for row in self._rows()):
                raise HardwareError(str(trouble)) from None
            reason = f"will try again: {trouble}"
        if reason is None:
            return self.await_counts()
        raise Parked(reason, self._pause(waiting))

    def wind_up(self) -> None:
        """For an ended job: cancel what is still at IBM, and learn the charges. Raises Parked."""
        try:
            for row in self._rows():
                if row.state.at_ibm and not self._overdue([row], patience=2):
                    self._withdraw(row)
                elif row.state.at_ibm:
                    self._update(
                        row, state=RemoteState.FAILED, remote_state="could not be cancelled"
                    )
            self._bill()
        except Trouble as trouble:
            raise Parked(f"will try again: {trouble}", self._pause(self._rows())) from None
        if left := [row for row in self._rows() if row.state.at_ibm or self._bill_is_due(row)]:
            raise Parked("winding up at IBM", self._pause(left))

    def _advance(self, waiting: list[Row]) -> str | None:
        """What the job is waiting for, if it still is."""
        for row in waiting:
            if row.state.at_ibm:
                self._follow(row)
        self._bill()
        if any(row.state == RemoteState.FAILED for row in self._rows()):
            return None
        held = None
        for row in self._rows():
            if row.state == RemoteState.PLANNED and not held:
                held = self._send(row.position)
        rows = [row for row in self._rows() if not row.state.final]
        told = [f"{r.remote_id} is {r.remote_state} on {r.device}" for r in rows if r.remote_id]
        if not rows:
            return None
        return f"{rows[0].purpose}: {', '.join(told) or held or 'looking for it at IBM'}"

    def _send(self, position: int) -> str | None:
        """Or else, why it must wait."""
        if self._adopt(position):
            return None
        row = self._placed(position)
        with self._write() as transaction:
            if held := self._held(transaction):
                return held
        if row.sends >= _MAX_SENDS:
            cause = f"IBM took none of {row.sends} tries to submit {row.purpose}"
            raise self._failure(f"{cause}: {row.remote_state or 'it did not answer'}")
        # IBM would let such a job wait until time is bought, and half a job is of no use.
        if (left := self._ibm.seconds_left()) < row.seconds_to_finish:
            raise self._failure(
                f"The instance has {left:.0f} s of its allowance left, and the job needs about "
                f"{row.seconds_to_finish:.0f} s more, so {row.purpose} was not sent"
            )
        program, angles = row.program(self._database), row.angles(self._database)
        assert program and row.device
        # A job that IBM cuts off is lost whole, so the cap leaves room for the estimate's error.
        cap = math.ceil(1.5 * row.estimated_seconds + 10)
        intent = {"state": RemoteState.SENDING, "sends": row.sends + 1}
        with self._write() as transaction:
            # Another worker may have taken the place meanwhile.
            if held := self._held(transaction):
                return held
            self._check_budget(transaction, row)
            remote.update(transaction, row, sent_at=NOW, **intent)
        try:
            remote_id = self._ibm.submit(row.device, program, angles, row.shots, row.tag, cap)
        except Trouble as trouble:
            if trouble.refused:
                self._update(row, state=RemoteState.PLANNED, sends=row.sends)
                if trouble.status not in (401, 429):
                    raise self._failure(f"IBM refused {row.purpose}: {trouble}") from None
            self._update(row, remote_state=str(trouble))
            raise
        self._update(row, state=RemoteState.SUBMITTED, remote_id=remote_id, remote_state="QUEUED")
        return None

    def _adopt(self, position: int) -> bool:
        """A service may have sent it after the backup from which this one was restored."""
        with self._database.read() as connection:
            if not remote.was_restored(connection, self._job_id):
                return False
        if found := self._ibm.tagged(self._rows()[position].tag):
            row = self._placed(position, ran_on=next(iter(found.values())))
            self._update(row, state=RemoteState.SENDING, sends=row.sends + 1, sent_at=NOW)
        return bool(found)

    def _check_budget(self, transaction: Transaction, row: Row) -> None:
        """The administrator may have lowered it, and IBM may have charged more than estimated."""
        more = 0 if row.sends else row.estimated_seconds
        try:
            usage.check_budget(transaction.sql, usage.account(transaction.sql, row.owner), more)
        except (Forbidden, OverLimit) as refusal:
            raise self._failure(f"{row.purpose} was not sent. {refusal}") from None

    def _held(self, transaction: Transaction) -> str | None:
        self._database.take_turn(transaction, "ibm")
        pending, recent = remote.traffic(transaction)
        if pending >= self._settings.max_pending:
            return f"the lab has {pending} jobs at IBM already"
        if recent >= self._settings.jobs_per_minute:
            return f"keeping to IBM's rate of {self._settings.jobs_per_minute} a minute"
        return None

    def _placed(self, position: int, ran_on: str | None = None) -> Row:
        rows = self._rows()
        row = rows[position]
        if row.layout is None:
            # "The least busy" is chosen once for a job.
            chosen = (r.device for r in rows if r.layout and r.wanted_device is None)
            device = ran_on or row.wanted_device or next(chosen, None)
            placement = self._ibm.place(row.circuit(self._database), device)
            with self._write() as transaction:
                remote.place(transaction, row, **vars(placement))
        return self._rows()[position]

    def _follow(self, row: Row) -> None:
        found = self._statuses(row)
        if not found:
            if self._should_be_listed(row):
                self._update(row, state=RemoteState.PLANNED)
            return
        kept = min(found, key=lambda remote_id: _rank(found[remote_id]))
        for remote_id, status in found.items():
            if remote_id != kept and not status.failed and status.name != "DONE":
                self._ibm.cancel(remote_id)
        self._take(row, kept, found[kept], RemoteState.FAILED)

    def _withdraw(self, row: Row) -> None:
        for remote_id in self._statuses(row):
            self._ibm.cancel(remote_id)
        # Ask again: the job may have finished first, and then its counts are worth keeping.
        if found := self._statuses(row):
            kept = min(found, key=lambda remote_id: _rank(found[remote_id]))
            self._take(row, kept, found[kept], RemoteState.CANCELLED)
        elif self._should_be_listed(row):
            self._update(row, state=RemoteState.CANCELLED, charged_seconds=0)

    def _statuses(self, row: Row) -> dict[str, Status]:
        """Of every job at IBM that stands for this one. There should be one."""
        ids = dict.fromkeys(filter(None, [row.remote_id, *self._ibm.tagged(row.tag)]))
        return {remote_id: self._ibm.status(remote_id) for remote_id in ids}

    def _should_be_listed(self, row: Row) -> bool:
        patience = self._settings.call_seconds + self._settings.listing_seconds
        return self._now() > (row.sent_at or 0) + patience

    def _take(self, row: Row, remote_id: str, status: Status, if_failed: RemoteState) -> None:
        said = f"{status.name}: {status.reason}" if status.reason else status.name
        lost = status.failed or (status == NOT_FOUND and self._should_be_listed(row))
        state = if_failed if lost else RemoteState.SUBMITTED
        if (state, remote_id, said) != (row.state, row.remote_id, row.remote_state):
            self._update(row, state=state, remote_id=remote_id, remote_state=said)
        if status.name == "DONE":
            qubits = len(row.layout or ())
            try:
                counts = self._ibm.counts(remote_id, row.circuits, row.shots, qubits)
            except HardwareError as error:
                self._update(row, state=RemoteState.FAILED, remote_state=f"DONE, but: {error}")
                return
            calibrated_at = self._ibm.calibrated_at(remote_id, str(row.device))
            with self._write() as transaction:
                remote.answer(transaction, row, counts, calibrated_at=calibrated_at)

    def _bill(self) -> None:
        for row in filter(self._bill_is_due, self._rows()):
            if (seconds := self._ibm.charge(str(row.remote_id))) is not None:
                self._update(row, charged_seconds=seconds)

    def _bill_is_due(self, row: Row) -> bool:
        return row.unbilled and not self._overdue([row])

    def _overdue(self, rows: list[Row], patience: float = 1) -> bool:
        return self._age(rows) > patience * 3600 * self._settings.wait_hours

    def _pause(self, rows: list[Row]) -> float:
        poll = self._settings.poll_seconds
        return min(max(poll, self._age(rows) / 10), _LONGEST_PAUSE * poll)

    def _age(self, rows: list[Row]) -> float:
        return self._now() - min(row.created_at for row in rows)

    def _failure(self, cause: str) -> HardwareError:
        return HardwareError(f"{cause.rstrip('.')}. {self.salvage}".strip())

    def _now(self) -> float:
        with self._database.read() as connection:
            return float(connection.execute(sa.select(NOW)).scalar_one())

    def _rows(self) -> list[Row]:
        with self._database.read() as connection:
            return remote.of_job(connection, self._job_id)

    def _update(self, row: Row, **values: Any) -> None:
        with self._write() as transaction:
            remote.update(transaction, row, **values)

    @contextmanager
    def _write(self) -> Iterator[Transaction]:
        with attempts.fenced(self._database, self._claim) as (transaction, _):
            yield transaction


def _rank(status: Status) -> int:
    if status.name in _BEST_FIRST:
        return _BEST_FIRST.index(status.name)
    return len(_BEST_FIRST) + status.failed
