"""Commands that run a server or a worker."""

import gc
import logging
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from typing import Annotated, NoReturn

import typer

from qrchub.cli.page_commands import announce_page
from qrchub.data_dir import DataDir
from qrchub.environment import read_settings
from qrchub_store.settings import IbmSettings, ServiceSettings

log = logging.getLogger(__name__)

app = typer.Typer()


@app.command()
def serve(
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 8000,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
) -> None:
    """Run the service. With Postgres and Redis, run only its API."""
    from qrchub.service import assembly

    settings = read_settings(ServiceSettings)
    with (
        _as_daemon(settings, runs_jobs=not settings.shared),
        assembly.server(settings, host, port) as local,
    ):
        mode = "start `qrchub worker` to run jobs" if settings.shared else settings.data_dir
        log.info("qrchub is serving at %s (%s). The API is described at /docs.", local.url, mode)
        if not settings.token:
            log.info("The token is in %s", DataDir(settings.data_dir).token_file)
        announce_page(local, settings.shared)
        _until_interrupted()


@app.command()
def worker() -> None:
    """Run jobs for a service on Postgres and Redis."""
    from qrchub.service import assembly

    settings = read_settings(ServiceSettings)
    with _as_daemon(settings, runs_jobs=True), assembly.worker(settings) as running:
        cores, gib = running.capacity.cores, round(settings.memory_limit / 2**30, 1)
        log.info(
            "qrchub is working", extra={"worker": running.id, "cores": cores, "memory_gib": gib}
        )
        _until_interrupted()


@contextmanager
def _as_daemon(settings: ServiceSettings, runs_jobs: bool) -> Iterator[None]:
    """Log to standard error, and take Ctrl-C and SIGTERM as a request to stop cleanly."""
    from qrchub.service import first_start, idle_memory
    from qrchub_worker import logs

    idle_memory.share_one_heap()
    # While one thread draws a figure, the others wait this long after each read or write.
    sys.setswitchinterval(0.0005)
    logs.start(logs.LogSetup.of(settings, read_settings(IbmSettings)))
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.default_int_handler)
    with (
        suppress(KeyboardInterrupt),
        first_start.compiling_ahead(settings) if runs_jobs else nullcontext(),
    ):
        yield


def _until_interrupted() -> NoReturn:
    from qrchub.service import idle_memory

    gc.freeze()  # Collections then skip all that the start has created.
    while True:
        for _ in range(20):
            time.sleep(0.5)  # Short, because the signal may have been delivered to another thread.
        idle_memory.release()
