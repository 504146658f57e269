"""Keeping an eye on a running attempt: its lease, its memory, and whether it gets anywhere."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress

import psutil

from qrchub_store import attempts, scheduling
from qrchub_store.attempts import Claim
from qrchub_store.database import UNAVAILABLE, Database
from qrchub_store.endings import Ending, Failed, Lost
from qrchub_store.records import Progress
from qrchub_store.scheduling import Room
from qrchub_store.settings import ServiceSettings

log = logging.getLogger(__name__)

_BUSY_SHARE = 0.01


class Watch:
    def __init__(
        self,
        database: Database,
        claim: Claim,
        room: Room,
        settings: ServiceSettings,
        tell_jobs_on_machine: Callable[[int], None],
    ) -> None:
        self._database, self._claim, self._room, self._settings = database, claim, room, settings
        self._tell_jobs_on_machine = tell_jobs_on_machine
        self._started = self._moved_at = time.monotonic()
        self._progress: Progress | None = None
        self._cpu_seconds = 0.0

    def __call__(self, pid: int, progress: Progress | None) -> Ending | None:
        """One heartbeat. An ending means that the process is to be killed. Raises Superseded."""
        with suppress(psutil.NoSuchProcess):  # The slot is about to notice that by itself.
            process = psutil.Process(pid)
            memory, cpu_seconds = process.memory_info().rss, sum(process.cpu_times()[:2])
            return self._renew(progress, memory) or self._overdue(progress, cpu_seconds)
        return None

    def _renew(self, progress: Progress | None, memory: int) -> Ending | None:
        claim, limit = self._claim, self._room.memory_bytes
        # What it takes beyond its estimate is not there for other jobs.
        news = {"memory_bytes": min(limit, max(claim.memory_bytes, memory)), **dict(progress or {})}
        taken = memory
        try:
            attempts.heartbeat(self._database, claim, self._settings.lease_seconds, **news)
            load = scheduling.load(self._database, self._room.machine)
            self._tell_jobs_on_machine(load.jobs)
            taken = max(memory, load.memory_bytes)
        except UNAVAILABLE as error:
            # The database may be back before the lease runs out, so go on computing.
            log.warning("Missed a heartbeat: %s", error, extra=claim.for_log)
        if memory <= claim.memory_bytes or taken <= limit:
            return None
        reason = (
            f"it took {memory / 2**30:.1f} GiB of memory, and its worker has {limit / 2**30:.1f} "
            "for all jobs. Use fewer qubits, seeds or steps"
        )
        return Lost(reason, memory_bytes=min(limit, 2 * memory))

    def _overdue(self, progress: Progress | None, cpu_seconds: float) -> Ending | None:
        now, settings = time.monotonic(), self._settings
        is_busy = cpu_seconds - self._cpu_seconds > _BUSY_SHARE * settings.stall_seconds
        if is_busy or progress != self._progress:
            self._moved_at, self._progress, self._cpu_seconds = now, progress, cpu_seconds
        where = f" while {progress.stage}" if progress and progress.stage else ""
        if now - self._started > settings.time_limit_seconds:
            return Failed(
                f"The job reached the limit of {settings.time_limit_seconds:g} s{where}. Make it "
                "smaller, or have the administrator raise QRCHUB_TIME_LIMIT_SECONDS."
            )
        if now - self._moved_at > settings.stall_seconds:
            return Lost(f"it hung{where}, and computed nothing for {settings.stall_seconds:g} s")
        return None
