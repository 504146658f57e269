"""Claim, run, record."""

import logging
import queue
import threading
from functools import partial

import sqlalchemy as sa
from celery.utils.sysinfo import cpu_budget

from qrchub_store import attempts
from qrchub_store.attempts import Claim
from qrchub_store.database import Database
from qrchub_store.errors import Superseded
from qrchub_store.records import Progress
from qrchub_store.settings import IbmSettings, ServiceSettings
from qrchub_worker.attempt import Execute
from qrchub_worker.slot import Slot
from qrchub_worker.slot_process import SlotSetup

log = logging.getLogger(__name__)


class Worker:
    """A set of slots. Tests may replace `execute`."""

    def __init__(
        self,
        settings: ServiceSettings,
        database: Database,
        ibm: IbmSettings,
        execute: Execute | None = None,
    ) -> None:
        cores: int = cpu_budget(use_cgroup_quota=True).count
        self.slot_count = settings.slots or cores
        self.threads = settings.threads or max(1, cores // self.slot_count)
        self._database = database
        self._lease_seconds = settings.lease_seconds
        self._stopping = threading.Event()
        # Last in, first out: the slot that has just run has its kernels loaded.
        self._free: queue.LifoQueue[Slot] = queue.LifoQueue()
        setup = SlotSetup(settings.database, self.threads, ibm, execute)
        self._slots = [Slot(setup, self._stopping) for _ in range(self.slot_count)]
        for slot in self._slots:
            self._free.put(slot)

    def warm(self, count: int) -> None:
        """Start the processes of the slots that are used first. The others start on demand."""
        for slot in self._slots[-count:]:
            slot.warm()

    def look_at_job(self, job_id: str) -> None:
        """Run the job if it is due. Blocks until the attempt has ended."""
        slot = self._free.get()
        try:
            if self._stopping.is_set():
                return
            if claim := attempts.claim(self._database, job_id, self._lease_seconds):
                ending = slot.run(claim, partial(self._heartbeat, claim))
                attempts.finish(self._database, claim, ending)
                log.info("Job %s, attempt %d: %s", job_id, claim.attempt, type(ending).__name__)
        except Superseded:
            log.info("Job %s was cancelled or given to another worker", job_id)
        finally:
            self._free.put(slot)

    def close(self) -> None:
        """Hand running jobs back to the queue, and end the slots' processes."""
        self._stopping.set()
        for slot in [self._free.get() for _ in self._slots]:
            slot.kill()
        for slot in self._slots:
            self._free.put(slot)

    def _heartbeat(self, claim: Claim, progress: Progress | None) -> None:
        try:
            attempts.heartbeat(self._database, claim, self._lease_seconds, progress)
        except sa.exc.SQLAlchemyError as error:
            # The database may be back before the lease runs out, so go on computing.
            log.warning("Job %s missed a heartbeat: %s", claim.job_id, error)
