"""What the routes work with."""

from dataclasses import dataclass, field
from typing import Annotated

from cachetools.func import ttl_cache
from fastapi import Depends, Request

from qrchub_api.gallery import Gallery
from qrchub_api.long_poll import Endings
from qrchub_api.throttle import Throttle
from qrchub_api.turns import Turns
from qrchub_store import roster
from qrchub_store.database import Database
from qrchub_store.settings import ServiceSettings


@dataclass(frozen=True)
class Service:
    settings: ServiceSettings
    database: Database
    token: str = field(repr=False)
    """The administrator's."""
    throttle: Throttle
    turns: Turns = field(default_factory=Turns, init=False)
    endings: Endings = field(default_factory=Endings)
    gallery: Gallery = field(default_factory=Gallery)

    @property
    def memory_limit_bytes(self) -> int:
        """For one job. Unless it has been set here, it is that of the largest worker."""
        if self.settings.shared and "memory_limit" not in self.settings.model_fields_set:
            return _largest_worker(self.database) or self.settings.memory_limit
        return self.settings.memory_limit


@ttl_cache(maxsize=1, ttl=2)
def _largest_worker(database: Database) -> int | None:
    with database.read() as connection:
        return roster.most_memory(connection, alive=False)


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


ThisService = Annotated[Service, Depends(_service)]
