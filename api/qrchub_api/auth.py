"""Who is calling."""

import secrets
from typing import Annotated

from fastapi import Depends, HTTPException
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from qrchub_api.service import ThisService

ADMINISTRATOR = "admin"

_Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]


async def authenticate(service: ThisService, bearer: _Bearer) -> str:
    """The owner that the request's token stands for."""
    if bearer and secrets.compare_digest(bearer.credentials.encode(), service.token.encode()):
        return ADMINISTRATOR
    cause = "The token is wrong" if bearer else "There is no token"
    raise HTTPException(
        401,
        f"{cause}. Send the server's as 'Authorization: Bearer TOKEN', or set QRCHUB_TOKEN.",
        headers={"WWW-Authenticate": "Bearer"},
    )


Owner = Annotated[str, Depends(authenticate)]
