"""Commands that are a server."""

import logging
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Annotated, NoReturn

import typer

from qrchub.cli.output import note
from qrchub.data_dir import DataDir
from qrchub.environment import read_settings
from qrchub_store.settings import ServiceSettings

app = typer.Typer()


@app.command()
def serve(
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 8000,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
) -> None:
    """Run the service. With Postgres and Redis, run only its API."""
    from qrchub.service import assembly

    settings = read_settings(ServiceSettings)
    with _as_daemon(), assembly.server(settings, host, port) as local:
        mode = "start `qrchub worker` to run jobs" if settings.shared else settings.data_dir
        note(f"qrchub is serving at {local.url} ({mode}). The API is described at /docs.")
        if not settings.token:
            note(f"The token is in {DataDir(settings.data_dir).token_file}")
        _until_interrupted()


@app.command()
def worker() -> None:
    """Run jobs for a service on Postgres and Redis."""
    from qrchub.service import assembly

    with _as_daemon(), assembly.worker(read_settings(ServiceSettings)) as running:
        room = running.room
        note(
            f"qrchub is working. Cores: {room.cores}. Memory: {room.memory_bytes / 2**30:.1f} GiB."
        )
        _until_interrupted()


@contextmanager
def _as_daemon() -> Iterator[None]:
    """Log to standard error, and take Ctrl-C and SIGTERM as a request to stop cleanly."""
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("qrchub_worker").setLevel(logging.INFO)
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        yield


def _until_interrupted() -> NoReturn:
    while True:
        time.sleep(0.5)  # Short, because the signal may have been delivered to another thread.
