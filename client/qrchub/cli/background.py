"""Work that continues for a moment after the command has ended."""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

MAX_PROCESSES = 4
"""A loop of commands must not leave more and more processes behind."""

Work = Callable[[], None]


@contextmanager
def vacancy(directory: Path) -> Iterator[Callable[[Work], None] | None]:
    """Yield a function that starts work in the background, or None if the command must do it.

    Args:
        directory: Holds a lock file for each process.
    """
    # Forking is safe only on Linux, and without threads such as those of a temporary server.
    if sys.platform == "linux" and threading.active_count() == 1:
        import fcntl

        for number in range(MAX_PROCESSES):
            # Unlike a FileLock, this lock lasts until the child has closed the file too.
            with (directory / f"background{number}.lock").open("w") as lock:
                try:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except OSError:
                    continue
                yield _fork
                return
    yield None


def _fork(work: Work) -> None:
    if sys.platform == "linux" and os.fork() == 0:
        try:
            os.setsid()
            for stream in range(3):  # Whoever reads the command's output must not wait for this.
                os.dup2(os.open(os.devnull, os.O_RDWR), stream)
            work()
        finally:
            os._exit(0)
