"""Real Postgres and Redis, on loopback, for one run of the tests."""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import psycopg
import pytest
import redis

from bootstrap import SERVER_PACKAGES, find_server_program
from support.waiting import eventually


def _program(name: str) -> Path:
    if found := find_server_program(name):
        return Path(found)
    missing = f"{SERVER_PACKAGES[name]} is not installed, so shared mode is untested"
    if os.environ.get("CI"):
        pytest.fail(missing)
    pytest.skip(missing)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


class PostgresServer:
    def __init__(self, durable: bool = False) -> None:
        initdb, password, port = _program("initdb").resolve(), secrets.token_hex(), free_port()
        self._url = f"postgresql://qrchub:{password}@127.0.0.1:{port}"
        self._home = Path(tempfile.mkdtemp(prefix="qrchub-postgres-"))
        (self._home / "password").write_text(password)
        options: dict[str, Any] = {"cwd": self._home, "stdout": subprocess.DEVNULL}
        if os.geteuid() == 0:  # Postgres refuses to run as root.
            options["user"] = "nobody"
            for path in (self._home, self._home / "password"):
                shutil.chown(path, "nobody")
        setup = "-D data -U qrchub -E UTF8 --no-locale --no-sync -A scram-sha-256 --pwfile password"
        subprocess.run([initdb, *setup.split()], check=True, **options)
        serving = f"-D data -h 127.0.0.1 -p {port} -c fsync={durable} -c unix_socket_directories="
        self._process = subprocess.Popen(
            [initdb.with_name("postgres"), *serving.split()], stderr=subprocess.DEVNULL, **options
        )
        eventually(self._answers)

    def new_database(self) -> str:
        name = f"test_{secrets.token_hex(4)}"
        self._execute(f"CREATE DATABASE {name}")
        return f"{self._url}/{name}"

    def close(self) -> None:
        self._process.send_signal(signal.SIGQUIT)
        self._process.wait()
        shutil.rmtree(self._home)

    def _execute(self, statement: str) -> None:
        with psycopg.connect(f"{self._url}/postgres", autocommit=True) as connection:
            connection.execute(statement)

    def _answers(self) -> bool:
        assert self._process.poll() is None, "Postgres did not start"
        with suppress(psycopg.OperationalError):
            self._execute("SELECT 1")
            return True
        return False


class RedisServer:
    def __init__(self) -> None:
        password, port = secrets.token_hex(), free_port()
        self.url = f"redis://:{password}@127.0.0.1:{port}/0"
        options = f"--bind 127.0.0.1 --port {port} --requirepass {password}"
        self._command = [_program("redis-server"), *options.split(), "--save", ""]
        self.start()

    def start(self) -> None:
        self._process = subprocess.Popen(self._command, stdout=subprocess.DEVNULL)
        eventually(self._answers)

    def close(self) -> None:
        self._process.kill()
        self._process.wait()

    def _answers(self) -> bool:
        assert self._process.poll() is None, "Redis did not start"
        with suppress(redis.ConnectionError), redis.Redis.from_url(self.url) as client:
            return bool(client.ping())
        return False
