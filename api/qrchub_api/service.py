"""The state that the routes share."""

import os
from dataclasses import dataclass, field
from typing import Annotated

from cachetools.func import ttl_cache
from fastapi import Depends, Request

from qrchub_api.concurrency import ConcurrencyLimits
from qrchub_api.figure_cache import FigureCache
from qrchub_api.long_poll import JobWaiters
from qrchub_api.rate_limit import RateLimit
from qrchub_core.runs.timing import Allowance
from qrchub_store import worker_registry
from qrchub_store.database import Database
from qrchub_store.settings import ServiceSettings


@dataclass(frozen=True)
class Service:
    settings: ServiceSettings
    database: Database
    token: str = field(repr=False)
    """The administrator's token."""
    rate_limit: RateLimit
    concurrency: ConcurrencyLimits = field(default_factory=ConcurrencyLimits, init=False)
    waiters: JobWaiters = field(default_factory=JobWaiters)
    figure_cache: FigureCache = field(default_factory=FigureCache)

    @property
    def memory_limit_bytes(self) -> int:
        """The limit for one job. Unless it is set on the server, that of the largest worker."""
        if self.settings.shared and "memory_limit" not in self.settings.model_fields_set:
            return _largest_worker(self.database) or self.settings.memory_limit
        return self.settings.memory_limit

    @property
    def allowance(self) -> Allowance:
        """Until a worker has been seen, one like this machine is assumed."""
        seconds = self.settings.time_limit_seconds
        cores = self.settings.cores or os.cpu_count() or 1
        return _workers_allowance(self.database, seconds) or Allowance(seconds, cores, cores)


@ttl_cache(maxsize=1, ttl=2)
def _workers_allowance(database: Database, seconds: float) -> Allowance | None:
    with database.read() as connection:
        return worker_registry.allowance(connection, seconds)


@ttl_cache(maxsize=1, ttl=2)
def _largest_worker(database: Database) -> int | None:
    with database.read() as connection:
        return worker_registry.most_memory(connection, alive=False)


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


ThisService = Annotated[Service, Depends(_service)]
