"""Monitoring a running attempt: its lease, its memory and its progress."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress

import psutil

from qrchub_core.errors import SpecError
from qrchub_core.numerics.durations import duration
from qrchub_core.runs.catalog import CachingCatalog
from qrchub_core.runs.plan import plan_of
from qrchub_core.runs.timing import REMEDY
from qrchub_store import attempts, documents, scheduling
from qrchub_store.attempt_ends import AttemptEnd, Failed, Lost
from qrchub_store.attempts import Claim
from qrchub_store.catalog import StoredCatalog
from qrchub_store.database import UNAVAILABLE, Database
from qrchub_store.errors import NotFound
from qrchub_store.records import JobProgress
from qrchub_store.scheduling import Capacity
from qrchub_store.settings import ServiceSettings
from qrchub_worker.pace import Pace, Reading

log = logging.getLogger(__name__)

_BUSY_SHARE = 0.01


class Monitor:
    def __init__(
        self,
        database: Database,
        claim: Claim,
        capacity: Capacity,
        settings: ServiceSettings,
        share_cores: Callable[[int], None],
    ) -> None:
        self._database, self._claim, self._capacity = database, claim, capacity
        self._settings, self._share_cores = settings, share_cores
        self._started = self._last_active = time.monotonic()
        self._progress: JobProgress | None = None
        self._cpu_seconds = 0.0
        self._pace = Pace(settings.time_limit_seconds, self._phase_ends)
        self._jobs_on_machine = 1

    def __call__(self, pid: int, progress: JobProgress | None) -> AttemptEnd | None:
        """One heartbeat. An AttemptEnd means: kill the process. Raises StaleClaim."""
        with suppress(psutil.NoSuchProcess):  # The slot is about to notice that by itself.
            process = psutil.Process(pid)
            memory, cpu_seconds = process.memory_info().rss, sum(process.cpu_times()[:2])
            return self._renew(progress, memory) or self._overdue(progress, cpu_seconds)
        return None

    def _renew(self, progress: JobProgress | None, memory: int) -> AttemptEnd | None:
        claim, limit = self._claim, self._capacity.memory_bytes
        # Memory that it uses beyond its estimate is not available to other jobs.
        reserved = min(limit, max(claim.memory_bytes, memory))
        updates = progress.model_dump(include={"fraction", "stage"}) if progress else {}
        updates["memory_bytes"] = reserved
        taken = memory
        try:
            attempts.heartbeat(self._database, claim, self._settings.lease_seconds, **updates)
            load = scheduling.load(self._database, self._capacity.machine)
            self._share_cores(load.jobs)
            self._jobs_on_machine = max(1, load.jobs)
            taken = max(memory, load.memory_bytes)
        except UNAVAILABLE as error:
            # The database may be back before the lease expires, so continue.
            log.warning("Missed a heartbeat: %s", error, extra=claim.for_log)
        if memory <= claim.memory_bytes or taken <= limit:
            return None
        reason = (
            f"it took {memory / 2**30:.1f} GiB of memory, and its worker has {limit / 2**30:.1f} "
            "for all jobs. Use fewer qubits, seeds or steps"
        )
        return Lost(reason, memory_bytes=min(limit, 2 * memory))

    def _overdue(self, progress: JobProgress | None, cpu_seconds: float) -> AttemptEnd | None:
        now, settings = time.monotonic(), self._settings
        is_busy = cpu_seconds - self._cpu_seconds > _BUSY_SHARE * settings.stall_seconds
        if is_busy or progress != self._progress:
            self._last_active, self._progress, self._cpu_seconds = now, progress, cpu_seconds
        where = f" while {progress.stage}" if progress and progress.stage else ""
        if now - self._started > settings.time_limit_seconds:
            return Failed(
                f"The job reached the limit of {settings.time_limit_seconds:g} s{where}. {REMEDY}"
            )
        # The first point of a work unit does work for the others, so its pace says little.
        if progress and not self._claim.parent_id:
            cores = self._capacity.cores
            share = max(1, cores // self._jobs_on_machine) / cores
            reading = Reading(now - self._started, cpu_seconds / cores, share, progress.fraction)
            if least := self._pace.overrun(reading):
                return Failed(
                    f"The job was stopped at {progress.fraction:.0%}{where}. At its pace it needs "
                    f"at least {duration(least)}, and the time limit is "
                    f"{duration(settings.time_limit_seconds)}. {REMEDY}"
                )
        if now - self._last_active > settings.stall_seconds:
            return Lost(f"it hung{where}, and computed nothing for {settings.stall_seconds:g} s")
        return None

    def _phase_ends(self) -> list[float]:
        claim = self._claim
        try:
            with self._database.read() as connection:
                spec = documents.read_spec(connection, claim.job_id)
            catalog = StoredCatalog(self._database, claim.owner, admitted=claim.job_id)
            return plan_of(spec, CachingCatalog(catalog)).phase_ends()
        except (*UNAVAILABLE, NotFound, SpecError):
            return []  # Without them, the projection is only more cautious.
