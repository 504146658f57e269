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
from qrchub_core import cores

Row = tuple[object, ...]
"""A case gives its table's heading, and then its rows."""

_SERVICE = ("QRCHUB_URL", "QRCHUB_DATABASE_URL", "QRCHUB_BROKER_URL", "QRCHUB_IBM")


def best_seconds(
    work: Callable[[], object], repeats: int = 5, clock: Callable[[], float] = time.perf_counter
) -> float:
    """The fastest of several runs, after one to warm up."""
    work()
    return min(timeit.repeat(work, timer=clock, number=1, repeat=repeats))


def cpu_seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """For work on one thread. Other load disturbs this clock least."""
    return best_seconds(work, repeats, time.process_time)


def duration(seconds: float) -> str:
    unit, scale = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)
    return f"{_rounded(seconds * scale)} {unit}"


def times(ratio: float) -> str:
    return f"{_rounded(ratio)}x"


def _rounded(value: float) -> str:
    return f"{float(f'{value:.2g}'):,g}" if value < 10 or value > 999 else f"{value:.0f}"


@contextmanager
def lent(count: int) -> Iterator[None]:
    """Runs in this process have that many cores, and one again afterwards."""
    cores.lend(lambda: count)
    try:
        yield
    finally:
        cores.lend(lambda: 1)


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
