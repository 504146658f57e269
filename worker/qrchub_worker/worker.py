"""The worker: claims jobs, runs them in its slots, and records how they ended."""

import logging
import queue
import socket
import threading
import time
from functools import partial

from qrchub_store import attempts, scheduling, worker_registry
from qrchub_store.attempt_ends import AttemptEnd, Failed, FannedOut, Succeeded, cause_of
from qrchub_store.attempts import Claim
from qrchub_store.database import UNAVAILABLE, Damaged, Database, DiskFull
from qrchub_store.errors import StaleClaim
from qrchub_store.scheduling import BatchSize
from qrchub_store.settings import ServiceSettings
from qrchub_store.tables import new_id
from qrchub_worker.machine import capacity_of
from qrchub_worker.monitor import Monitor
from qrchub_worker.retry import retry
from qrchub_worker.slot import Slot, Slots

log = logging.getLogger(__name__)


class Worker:
    """A slot for each core. The jobs that are running share the cores of the idle slots.

    It does not run jobs with numbers up to `after_number`.
    """

    def __init__(
        self,
        settings: ServiceSettings,
        database: Database,
        slots: Slots,
        after_number: int = 0,
    ) -> None:
        self.id = new_id()
        self.capacity = capacity_of(self.id, settings, after_number)
        self._database, self._settings = database, settings
        self._stopping, self._cores_each = slots.stopping, slots.setup.cores_each
        self._running: set[Claim] = set()
        # Last in, first out: the slot that has just run has its kernels loaded.
        self._free: queue.LifoQueue[Slot] = queue.LifoQueue()
        self._slots = slots.make(self.capacity.cores)
        for slot in reversed(self._slots):
            self._free.put(slot)

    def start(self, count: int) -> None:
        """Start the processes of the slots that are used first. The others start on demand."""
        for slot in self._slots[:count]:
            slot.start()

    def look_for_work(self) -> None:
        """Wait for a free slot, and keep it busy for as long as there are jobs for it."""
        slot = self._free.get()
        self._keep_busy(slot, self._claim())

    def poll_for_work(self) -> None:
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
        host, running = socket.gethostname(), len(self._running)
        worker_registry.report(self._database, self.id, host, self.capacity, running, alive)

    def close(self) -> None:
        """Return running jobs to the queue, and end the slots' processes."""
        self._stopping.set()
        for slot in [self._free.get() for _ in self._slots]:
            slot.kill()
        for slot in self._slots:
            self._free.put(slot)
        try:
            self.report()
        except UNAVAILABLE as error:
            log.warning("Cannot record that the worker has stopped: %s", error)

    def _claim(self, batch_size: BatchSize | None = None) -> Claim | None:
        if self._stopping.is_set():
            return None
        try:
            return scheduling.claim_next(
                self._database, self.capacity, self._settings.lease_seconds, batch_size
            )
        except Exception as error:
            log.warning("Cannot look for work: %s", error)
            return None

    def _keep_busy(self, slot: Slot, claim: Claim | None) -> None:
        try:
            batch_size = BatchSize()
            while claim:
                if claim.parent_id not in (None, batch_size.parent_id):
                    self._database.wake_worker()  # Another worker can take the other units.
                batch_size = self._attempt(slot, claim)
                claim = self._claim(batch_size)
        finally:
            self._free.put(slot)

    def _attempt(self, slot: Slot, claim: Claim) -> BatchSize:
        began, end = time.monotonic(), None
        self._running.add(claim)
        self._share_cores()
        try:
            monitor = Monitor(
                self._database, claim, self.capacity, self._settings, self._share_cores
            )
            end = slot.run(claim, monitor)
            end = retry(partial(self._finish, claim, end), self._stopping)
            seconds = {"seconds": round(time.monotonic() - began, 3)}
            log.info(type(end).__name__, extra=claim.for_log | seconds | cause_of(end))
        except StaleClaim:
            refused = {"refused": "finish" if end else "heartbeat"}
            log.info("Cancelled, or given to another worker", extra=claim.for_log | refused)
        except UNAVAILABLE as error:
            log.error("Cannot record the attempt's end: %s", error, extra=claim.for_log)
        except Exception:
            log.exception("Unhandled exception; the lease will expire", extra=claim.for_log)
        finally:
            self._running.remove(claim)
            self._share_cores()
        units_done = end.units_done if isinstance(end, Succeeded) else 0
        return BatchSize.after(claim.parent_id, units_done, time.monotonic() - began)

    def _finish(self, claim: Claim, end: AttemptEnd) -> AttemptEnd:
        """Record the end, or else that it cannot be stored. Returns what was recorded."""
        try:
            attempts.finish(self._database, claim, end)
        except (DiskFull, Damaged) as fault:
            # A work unit's result is small, and its failure would change its sweep's result.
            waits_for_space = isinstance(fault, DiskFull) and claim.parent_id
            if waits_for_space or not isinstance(end, Succeeded | FannedOut):
                raise
            attempts.finish(self._database, claim, end := Failed(str(fault)))
        return end

    def _share_cores(self, jobs_on_machine: int = 1) -> None:
        self._cores_each.value = max(
            1, self.capacity.cores // max(1, jobs_on_machine, len(self._running))
        )
