"""What the routes work with."""

from dataclasses import dataclass, field
from typing import Annotated

from fastapi import Depends, Request

from qrchub_api.long_poll import Endings
from qrchub_store.database import Database


@dataclass(frozen=True)
class Service:
    database: Database
    endings: Endings
    token: str = field(repr=False)
    memory_limit_bytes: int


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


ThisService = Annotated[Service, Depends(_service)]
