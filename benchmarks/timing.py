"""Timing, and a warm server to time against."""

import os
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from socket import create_server

import qrchub

_SERVICE = ("QRCHUB_URL", "QRCHUB_DATABASE_URL", "QRCHUB_BROKER_URL", "QRCHUB_IBM")


def best_seconds(
    work: Callable[[], object], repeats: int = 5, clock: Callable[[], float] = time.perf_counter
) -> float:
    """The fastest of several runs, after one to warm up."""
    work()
    return min(timeit.repeat(work, timer=clock, number=1, repeat=repeats))


@contextmanager
def one_thread_server() -> Iterator[qrchub.Client]:
    """`qrchub serve` in embedded mode, with one slot of one thread."""
    with create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    token = os.urandom(16).hex()
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(_SERVICE)}
    with tempfile.TemporaryDirectory() as folder:
        settings = {"DATA_DIR": folder, "TOKEN": token, "CORES": "1"}
        server = subprocess.Popen(
            [sys.executable, "-m", "qrchub", "serve", "--port", str(port)],
            env=inherited | {f"QRCHUB_{name}": value for name, value in settings.items()},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        try:
            with qrchub.Client(f"http://127.0.0.1:{port}", token) as client:
                _wait_for(client, server)
                yield client
        finally:
            server.terminate()
            server.wait()


def _wait_for(client: qrchub.Client, server: subprocess.Popen[bytes]) -> None:
    while True:
        try:
            next(client.jobs(), None)
            return
        except qrchub.ServerUnavailable:
            if server.poll() is not None:
                raise
            time.sleep(0.1)
