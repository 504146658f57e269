"""The parts that each kind of process runs, started and stopped in order."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import Literal

import sqlalchemy as sa
from alembic.util import CommandError

from qrchub.data_dir import DataDir, LocalServer
from qrchub.environment import read_settings
from qrchub.errors import QrchubError
from qrchub.service import http_server
from qrchub_migrations import migrate
from qrchub_store import repair
from qrchub_store.database import Database, StorageFault, open_database
from qrchub_store.settings import IbmSettings, ServiceSettings
from qrchub_worker.broker import Broker
from qrchub_worker.repair_loop import repairing
from qrchub_worker.slot import Slots
from qrchub_worker.worker import Worker

Runs = Literal["all jobs", "new jobs", "no jobs"]
"""Which jobs an embedded service runs. Unless it runs all jobs, it is temporary."""

_SLOTS_AT_START = 4


class DataDirBusy(QrchubError):
    """Another service has the data directory."""


@contextmanager
def server(
    settings: ServiceSettings,
    host: str = "127.0.0.1",
    port: int = 0,
    runs: Runs = "all jobs",
    slots: Slots | None = None,
) -> Iterator[LocalServer]:
    """The API, and in embedded mode the worker too."""
    directory, temporary = DataDir(settings.data_dir), runs != "all jobs"
    with ExitStack() as stack:
        # Clients hold the lock for an instant to see if it is free, so allow a moment.
        has_directory = directory.acquire(seconds=0.5)
        if has_directory:
            stack.callback(directory.release)
        elif not settings.shared:
            raise DataDirBusy(
                f"Another qrchub is using {directory.path}. Stop it, or set QRCHUB_DATA_DIR."
            )
        listener = stack.enter_context(http_server.bind(host, port))
        database, broker = stack.enter_context(store(settings))
        if not settings.shared:
            repair.recover_after_restart(database)
            if runs != "no jobs":
                stack.enter_context(working(settings, database, broker, slots, temporary))
            else:  # No repair loop frees the space that the command deletes.
                stack.callback(database.compact, fully=True)
        from qrchub_api.app import create_app  # Imported while the slots start.

        token = (
            settings.token.get_secret_value() if settings.token else directory.persistent_token()
        )
        host, port = http_server.address(listener)
        app = create_app(settings, database, token, host, broker.ping)
        stack.enter_context(http_server.serving(app, listener))
        local = LocalServer(url=f"http://{host}:{port}", token=token, temporary=temporary)
        if has_directory:
            stack.enter_context(directory.advertise(local))
        yield local


@contextmanager
def worker(settings: ServiceSettings) -> Iterator[Worker]:
    """A worker of shared mode."""
    if not settings.shared:
        raise QrchubError(
            "A separate worker needs QRCHUB_DATABASE_URL and QRCHUB_BROKER_URL. "
            "Without them, `qrchub serve` runs its own."
        )
    with (
        store(settings) as (database, broker),
        working(settings, database, broker) as running,
    ):
        yield running


@contextmanager
def store(settings: ServiceSettings) -> Iterator[tuple[Database, Broker]]:
    """The migrated database, and the broker through which it wakes workers."""
    with ExitStack() as stack:
        broker = stack.enter_context(closing(Broker(settings.broker_url)))
        try:
            database = open_database(settings.database, broker.wake_worker)
            stack.callback(database.close)
            migrate(database)
        except (sa.exc.SQLAlchemyError, ValueError) as error:
            cause = getattr(error, "orig", error)
            raise QrchubError(f"Cannot open the database: {cause}") from error
        except CommandError as error:
            raise QrchubError(f"Unknown schema ({error}). Upgrade to a newer qrchub.") from error
        try:
            yield database, broker
        except StorageFault as fault:
            raise QrchubError(str(fault)) from fault


@contextmanager
def working(
    settings: ServiceSettings,
    database: Database,
    broker: Broker,
    slots: Slots | None = None,
    temporary: bool = False,
) -> Iterator[Worker]:
    """Slots, the consumer of the broker's messages, and the repair loop."""
    after_number = repair.latest_number(database) if temporary else 0
    slots = slots or Slots(settings, read_settings(IbmSettings))
    running = Worker(settings, database, slots, after_number)
    # One command's job needs one slot, unless it is a sweep.
    running.start(1 if temporary else min(running.capacity.cores, _SLOTS_AT_START))
    with (
        broker.consume(running.look_for_work, running.capacity.cores, interrupt=running.close),
        repairing(database, running, settings.lease_seconds),
    ):
        yield running
