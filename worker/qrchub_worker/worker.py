"""Claim, run, record."""

import logging
import multiprocessing
import queue
import socket
import threading
import time
from functools import partial

from qrchub_store import attempts, roster, scheduling
from qrchub_store.attempts import Claim
from qrchub_store.database import UNAVAILABLE, Database
from qrchub_store.endings import Succeeded, cause_of
from qrchub_store.errors import Superseded
from qrchub_store.scheduling import Pace
from qrchub_store.settings import IbmSettings, ServiceSettings
from qrchub_store.tables import new_id
from qrchub_worker.attempt import Execute
from qrchub_worker.machine import room_for
from qrchub_worker.patience import patiently
from qrchub_worker.slot import Slot
from qrchub_worker.slot_process import SlotSetup
from qrchub_worker.watch import Watch

log = logging.getLogger(__name__)


class Worker:
    """A slot for each core. The jobs that are running share the cores of the idle slots.

    It leaves jobs up to `after_number` alone. Tests may replace `execute`.
    """

    def __init__(
        self,
        settings: ServiceSettings,
        database: Database,
        ibm: IbmSettings,
        execute: Execute | None = None,
        after_number: int = 0,
    ) -> None:
        self.id = new_id()
        self.room = room_for(self.id, settings, after_number)
        self._database, self._settings = database, settings
        self._stopping = threading.Event()
        self._running: set[Claim] = set()
        self._cores_each = multiprocessing.get_context("spawn").RawValue("i", 1)
        # Last in, first out: the slot that has just run has its kernels loaded.
        self._free: queue.LifoQueue[Slot] = queue.LifoQueue()
        setup = SlotSetup(settings.database, self._cores_each, ibm, execute)
        self._slots = [Slot(setup, self._stopping) for _ in range(self.room.cores)]
        for slot in self._slots:
            self._free.put(slot)

    def warm(self, count: int) -> None:
        """Start the processes of the slots that are used first. The others start on demand."""
        for slot in self._slots[-count:]:
            slot.warm()

    def look_for_work(self) -> None:
        """Wait for a free slot, and keep it busy for as long as there are jobs for it."""
        slot = self._free.get()
        self._keep_busy(slot, self._claim())

    def start_overlooked_work(self) -> None:
        """For jobs whose message was lost or whose wait is over. Returns at once."""
        while True:
            try:
                slot = self._free.get_nowait()
            except queue.Empty:
                return None
            if (claim := self._claim()) is None:
                return self._free.put(slot)
            threading.Thread(target=self._keep_busy, args=(slot, claim), daemon=True).start()

    def report(self) -> None:
        alive = 0 if self._stopping.is_set() else max(5, self._settings.lease_seconds)
        host = socket.gethostname()
        roster.report(self._database, self.id, host, self.room, len(self._running), alive)

    def close(self) -> None:
        """Hand running jobs back to the queue, and end the slots' processes."""
        self._stopping.set()
        for slot in [self._free.get() for _ in self._slots]:
            slot.kill()
        for slot in self._slots:
            self._free.put(slot)
        try:
            self.report()
        except UNAVAILABLE as error:
            log.warning("Cannot sign off: %s", error)

    def _claim(self, pace: Pace | None = None) -> Claim | None:
        if self._stopping.is_set():
            return None
        try:
            return scheduling.claim_next(
                self._database, self.room, self._settings.lease_seconds, pace
            )
        except Exception as error:
            log.warning("Cannot look for work: %s", error)
            return None

    def _keep_busy(self, slot: Slot, claim: Claim | None) -> None:
        try:
            pace = Pace()
            while claim:
                if claim.parent_id not in (None, pace.parent_id):
                    self._database.wake_worker()  # For the units that it has left.
                pace = self._attempt(slot, claim)
                claim = self._claim(pace)
        finally:
            self._free.put(slot)

    def _attempt(self, slot: Slot, claim: Claim) -> Pace:
        began, ending = time.monotonic(), None
        self._running.add(claim)
        self._share_cores()
        try:
            watch = Watch(self._database, claim, self.room, self._settings, self._share_cores)
            ending = slot.run(claim, watch)
            patiently(partial(attempts.finish, self._database, claim, ending), self._stopping)
            seconds = {"seconds": round(time.monotonic() - began, 3)}
            log.info(type(ending).__name__, extra=claim.for_log | seconds | cause_of(ending))
        except Superseded:
            refused = {"refused": "finish" if ending else "heartbeat"}
            log.info("Cancelled, or given to another worker", extra=claim.for_log | refused)
        except Exception:
            log.exception("Left to its lease", extra=claim.for_log)
        finally:
            self._running.remove(claim)
            self._share_cores()
        units_done = ending.units_done if isinstance(ending, Succeeded) else 0
        return Pace.after(claim.parent_id, units_done, time.monotonic() - began)

    def _share_cores(self, jobs_on_machine: int = 1) -> None:
        self._cores_each.value = max(
            1, self.room.cores // max(1, jobs_on_machine, len(self._running))
        )
