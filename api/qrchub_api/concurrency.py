"""Limits on how many slow requests run at once.

A waiting request uses no thread, and its body stays unread or on disk. The limits are for each lab
member, so one person's slow requests never delay another's.
"""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator
from typing import Any, Literal

from fastapi import Depends, Request

Work = Literal["large bodies", "submissions", "hardware", "uploads", "exports", "figures", "texts"]

MAX_CONCURRENT = 2
"""For each member and kind of work."""


class ConcurrencyLimits:
    def __init__(self) -> None:
        self._semaphores = defaultdict[tuple[str, Work], asyncio.Semaphore](
            lambda: asyncio.Semaphore(MAX_CONCURRENT)
        )
        self.large_file = asyncio.Lock()
        """For the whole server, since reading a file takes several times its size in memory."""

    def of(self, member: str, work: Work) -> asyncio.Semaphore:
        return self._semaphores[member, work]


def caller_semaphore(request: Request, work: Work) -> asyncio.Semaphore:
    """On a route that needs no token, all callers share one semaphore."""
    concurrency: ConcurrencyLimits = request.app.state.service.concurrency
    return concurrency.of(getattr(request.state, "member", ""), work)


def limit_concurrency(work: Work) -> Any:
    """A route's dependency. It holds the semaphore until the response has been sent."""

    async def take(request: Request) -> AsyncIterator[None]:
        async with caller_semaphore(request, work):
            yield

    return Depends(take)
