"""The query parameters of every listing."""

from typing import Annotated

from fastapi import Query

from qrchub_store.paging import CURSOR_PATTERN

DEFAULT_LIMIT = 50

Limit = Annotated[int, Query(ge=1, le=500)]
Cursor = Annotated[
    str | None, Query(pattern=CURSOR_PATTERN, description="`next_cursor` of the page before.")
]
