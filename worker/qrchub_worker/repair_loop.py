"""The timer over the store's repair passes."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from qrchub_store import repair
from qrchub_store.database import Database

log = logging.getLogger(__name__)

_PAUSE_SECONDS = 1.0


@contextmanager
def repairing(database: Database, after_number: int = 0) -> Iterator[None]:
    """Repair now and once a second. Jobs up to `after_number` are not published."""
    done = threading.Event()
    passes: tuple[Callable[[], None], ...] = (
        lambda: repair.reclaim_expired_leases(database),
        lambda: repair.publish_due_jobs(database, after_number),
        lambda: repair.delete_orphaned_arrays(database),
        database.tidy,
    )

    def loop() -> None:
        while not done.is_set():
            # One pass that keeps failing must not keep queued jobs from being published.
            for repair_pass in passes:
                try:
                    repair_pass()
                except Exception as error:
                    log.warning("A repair pass failed: %r", error)
            done.wait(_PAUSE_SECONDS)

    thread = threading.Thread(target=loop, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join(timeout=3)
