from multiprocessing.synchronize import Barrier
from pathlib import Path

from qrchub_migrations import migrate
from qrchub_store.database import open_database


def migrate_on_cue(location: str | Path, cue: Barrier) -> None:
    database = open_database(location)
    cue.wait()
    migrate(database)
