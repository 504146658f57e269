"""Slow requests take turns. One that waits holds no thread, and its body stays unread or on disk.

Each member has turns of their own, so one member's slow requests never hold up another's.
"""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator
from typing import Any, Literal

from fastapi import Depends, Request

Work = Literal["large bodies", "submissions", "hardware", "uploads", "exports", "figures"]

AT_ONCE = 2
"""For each member and kind of work."""


class Turns:
    def __init__(self) -> None:
        self._places = defaultdict[tuple[str, Work], asyncio.Semaphore](
            lambda: asyncio.Semaphore(AT_ONCE)
        )
        self.large_file = asyncio.Lock()
        """For the whole server, since reading a file takes several times its size in memory."""

    def of(self, member: str, work: Work) -> asyncio.Semaphore:
        return self._places[member, work]


def own_turn(request: Request, work: Work) -> asyncio.Semaphore:
    """The caller's. On a route that needs no token, all callers share one."""
    turns: Turns = request.app.state.service.turns
    return turns.of(getattr(request.state, "member", ""), work)


def in_turn(work: Work) -> Any:
    """A route's dependency. The turn lasts until the answer has been sent."""

    async def take(request: Request) -> AsyncIterator[None]:
        async with own_turn(request, work):
            yield

    return Depends(take)
