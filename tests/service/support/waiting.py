import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


def eventually(look: Callable[[], T | None], patience: float = 120) -> T:
    """The first truthy value of `look`. The patience only keeps a failure from hanging."""
    deadline = time.monotonic() + patience
    while not (value := look()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return value
