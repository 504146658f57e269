"""Secrets that stand in for a token where a browser can send no header."""

import secrets
from dataclasses import dataclass, field

from cachetools import TTLCache

_MOST = 200_000


@dataclass(frozen=True)
class Grant:
    token: str = field(repr=False)
    """That of the member who asked for the pass, so that revoking it voids the pass too."""
    path: str = ""


class Passes:
    """Each works once, and only in this process. Use it from the event loop alone."""

    def __init__(self, seconds: int) -> None:
        self.seconds = seconds
        self._open: TTLCache[str, Grant] = TTLCache(_MOST, seconds)

    def issue(self, grant: Grant) -> str:
        secret = secrets.token_urlsafe(24)
        self._open[secret] = grant
        return secret

    def redeem(self, secret: str) -> Grant | None:
        return self._open.pop(secret, None)
