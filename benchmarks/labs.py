"""Real services to time against, in processes of their own."""

import os
import secrets
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx

import qrchub

ROOT = Path(__file__).parents[1]
sys.path += [str(ROOT), str(ROOT / "tests/service")]

from support.servers import PostgresServer, RedisServer, free_port  # noqa: E402

MODES = ("embedded", "shared")
QRCHUB = (sys.executable, "-m", "qrchub")


@dataclass(frozen=True)
class Lab:
    client: qrchub.Client
    """The administrator's."""
    server: subprocess.Popen[bytes]
    database: str | Path
    environment: dict[str, str]
    """For a command that is to use it."""

    def member(self, name: str) -> qrchub.Client:
        return qrchub.Client(self.environment["QRCHUB_URL"], self.client.members.add(name).token)

    def rest(self) -> httpx.Client:
        headers = {"Authorization": f"Bearer {self.environment['QRCHUB_TOKEN']}"}
        url = self.environment["QRCHUB_URL"]
        return httpx.Client(base_url=url, headers=headers, timeout=600, trust_env=False)


def environment_with(**settings: object) -> dict[str, str]:
    """Cut off from any real service."""
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("QRCHUB_") or name == "QRCHUB_DATASETS_DIR"
    }
    return kept | {f"QRCHUB_{name.upper()}": str(value) for name, value in settings.items()}


def output_of(*command: str, **options: object) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=True, **options).stdout


@contextmanager
def running(*command: str, environment: dict[str, str]) -> Iterator[subprocess.Popen[bytes]]:
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, env=environment, **quiet) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextmanager
def lab(mode: str = "embedded", cores: int = 1, workers: int = 1) -> Iterator[Lab]:
    """Both databases write through to the disk, as they do by default."""
    with ExitStack() as stack:
        folder, port = Path(stack.enter_context(tempfile.TemporaryDirectory())), free_port()
        settings = {"data_dir": folder, "token": secrets.token_hex(), "cores": cores}
        if mode == "shared":
            postgres = stack.enter_context(closing(PostgresServer(durable=True)))
            settings["database_url"] = postgres.new_database()
            settings["broker_url"] = stack.enter_context(closing(RedisServer())).url
        environment = environment_with(**settings, requests_per_minute=10**9)
        serve = running(*QRCHUB, "serve", "--port", str(port), environment=environment)
        server = stack.enter_context(serve)
        for _ in range(workers * (mode == "shared")):
            stack.enter_context(running(*QRCHUB, "worker", environment=environment))
        url, token = f"http://127.0.0.1:{port}", str(settings["token"])
        client = stack.enter_context(qrchub.Client(url, token))
        _await_workers(client, server, workers)
        database = settings.get("database_url", folder / "qrchub.sqlite")
        yield Lab(client, server, database, environment_with(url=url, token=token, data_dir=folder))


def _await_workers(client: qrchub.Client, server: subprocess.Popen[bytes], count: int) -> None:
    while server.poll() is None:
        with suppress(qrchub.ServerUnavailable):
            if len(client.status().workers) >= count:
                return
        time.sleep(0.1)
    raise RuntimeError("the server did not start")
