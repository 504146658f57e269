"""The timer over the store's repair passes."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from qrchub_store import repair
from qrchub_store.database import Database

log = logging.getLogger(__name__)

_PAUSE_SECONDS = 1.0


@contextmanager
def repairing(database: Database, after_number: int = 0) -> Iterator[None]:
    """Repair now and once a second. Jobs up to `after_number` are not published."""
    done = threading.Event()

    def loop() -> None:
        while not done.is_set():
            try:
                repair.reclaim_expired_leases(database)
                repair.publish_due_jobs(database, after_number)
                repair.delete_orphaned_arrays(database)
                database.tidy()
            except Exception as error:
                log.warning("A repair pass failed: %s", error)
            done.wait(_PAUSE_SECONDS)

    thread = threading.Thread(target=loop, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join(timeout=3)
