"""Parsing a large result once for a run of requests.

That of a 10,000-point sweep takes seconds and hundreds of megabytes, and each of its figures and
tables needs it. So only the latest is kept, and only until it has lain unused for a while.
"""

import gc
import threading
from collections.abc import Callable

from qrchub_core.specs import Result

LARGE_BYTES = 2**20
_KEPT_SECONDS = 60.0

_lock = threading.Lock()
_kept: dict[str, Result] = {}
_forgetting: list[threading.Timer] = []


def parsed(job_id: str, model: type[Result], read: Callable[[], str]) -> Result:
    """A stored result never changes. The caller checks access."""
    json = "" if job_id in _kept else read()
    if 0 < len(json) < LARGE_BYTES:
        return model.model_validate_json(json)
    with _lock:
        while _forgetting:
            _forgetting.pop().cancel()
        if job_id not in _kept:
            _kept.clear()
            _kept[job_id] = _parsed_without_collecting(model, json or read())
        timer = threading.Timer(_KEPT_SECONDS, _forget)
        timer.daemon = True
        timer.start()
        _forgetting.append(timer)
        return _kept[job_id]


def _parsed_without_collecting(model: type[Result], json: str) -> Result:
    """The collector would walk the result's millions of objects again and again, both while they
    are made and while they are used. They hold no cycles, so it is told to pass them over."""
    gc.unfreeze()
    gc.disable()
    try:
        return model.model_validate_json(json)
    finally:
        gc.freeze()
        gc.enable()


def _forget() -> None:
    with _lock:
        _kept.clear()
        gc.unfreeze()
