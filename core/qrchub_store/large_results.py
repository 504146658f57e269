"""A cache, so that consecutive requests parse a large result only once.

Each figure and table of a large sweep needs the small values of all its points, which take seconds
to read. Only the latest result is cached, for one minute.
"""

import threading
from collections.abc import Callable
from functools import partial
from typing import Any

from pydantic_core import from_json

from qrchub_core.runs.kind import Kind, Result
from qrchub_core.runs.point_stream import briefs_of
from qrchub_store import documents
from qrchub_store.database import Database
from qrchub_store.documents import LARGE_BYTES
from qrchub_store.point_documents import Manifest, StoredPoints

_CACHE_SECONDS = 60.0

_parsing = threading.Lock()
_cache: dict[tuple[Database, str], Result] = {}


def parsed(database: Database, job_id: str, kind: Kind) -> Result:
    """A stored result never changes. The caller checks access."""
    if (result := _cache.get(key := (database, job_id))) is not None:
        return result
    with database.read() as connection:
        json = documents.read(connection, job_id, "result")
    restore = partial(_restored, database, job_id, kind)
    if len(json) >= LARGE_BYTES:
        return _cached(key, lambda: restore(from_json(json)))
    document = from_json(json)
    if Manifest.in_result(document):
        return _cached(key, partial(restore, document))
    return restore(document)


def _restored(database: Database, job_id: str, kind: Kind, document: Any) -> Result:
    if (manifest := Manifest.in_result(document)) is None:
        return kind.parse_result(document)
    points = StoredPoints(database, job_id, manifest)
    briefs_of(points)  # Read them now, so that requests that come meanwhile do not do so too.
    return kind.parse_result(document | {"points": []}).model_copy(update={"points": points})


def _cached(key: tuple[Database, str], parse: Callable[[], Result]) -> Result:
    with _parsing:
        if (result := _cache.get(key)) is None:
            _cache.clear()
            result = _cache[key] = parse()
            # A cache with a time to live would hold the memory until its next use.
            expiry = threading.Timer(_CACHE_SECONDS, _cache.pop, (key, None))
            expiry.daemon = True
            expiry.start()
    return result
