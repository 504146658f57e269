"""docker-compose.yml without Docker: its own commands, environment and health checks, natively.

Only the addresses change, to free ports on loopback, and an image's programs become this machine's.
"""

import os
import re
import secrets
import shlex
import subprocess
import sys
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import pytest
import yaml

from qrchub import Client
from qrchub_store.settings import IbmSettings, ServiceSettings
from support.servers import PostgresServer, free_port, server_program
from support.service import FEATURES
from support.waiting import eventually

ROOT = Path(__file__).parents[2]
TEXT = (ROOT / "docker-compose.yml").read_text()
SERVICES = yaml.safe_load(TEXT)["services"]
SECRETS = ("QRCHUB_TOKEN", "POSTGRES_PASSWORD", "REDIS_PASSWORD")
VARIABLE = re.compile(r"\$\{(\w+):([-?])([^}]*)\}")


def test_no_secret_has_a_default_and_only_the_api_is_published() -> None:
    uses = {(name, sign) for name, sign, _ in VARIABLE.findall(TEXT) if name in SECRETS}
    assert uses == {(name, "?") for name in SECRETS}
    assert [name for name, service in SERVICES.items() if "ports" in service] == ["api"]
    assert [VARIABLE.sub(r"\3", port) for port in SERVICES["api"]["ports"]] == [
        "127.0.0.1:8000:8000"
    ]


def test_every_setting_is_passed_through() -> None:
    wanted = {f"QRCHUB_{name}".upper() for name in ServiceSettings.model_fields}
    wanted |= {f"QRCHUB_IBM_{name}".upper() for name in IbmSettings.model_fields}
    api, worker = (set(SERVICES[name]["environment"]) for name in ("api", "worker"))
    assert api | worker == wanted - {"QRCHUB_DATA_DIR"}
    assert "QRCHUB_IBM_KEY" not in api and "QRCHUB_TOKEN" not in worker


class Native:
    def __init__(self, folder: Path) -> None:
        self.secrets = {name: secrets.token_hex() for name in SECRETS}
        self.ports = {port: str(free_port()) for port in ("8000", "5432", "6379")}
        text = re.sub(r"\b(8000|5432|6379)\b", lambda port: self.ports[port[0]], TEXT)
        text = re.sub(r"(?<=@)(postgres|redis)|0\.0\.0\.0", "127.0.0.1", text)
        text = VARIABLE.sub(lambda use: self.secrets.get(use[1], use[3]), text)
        self.services = yaml.safe_load(text)["services"]
        self._folder = folder

    def environment(self, name: str) -> dict[str, str]:
        given = {key: value or "" for key, value in self.services[name]["environment"].items()}
        return os.environ | {"QRCHUB_DATA_DIR": str(self._folder / name)} | given

    def start(self, name: str, stack: ExitStack, *more: str) -> subprocess.Popen[bytes]:
        service = self.services[name]
        entry = ["qrchub"] if "build" in service else []
        command = _here([*entry, *service["command"], *more])
        process = stack.enter_context(subprocess.Popen(command, env=self.environment(name)))
        stack.callback(process.kill)
        return process

    def is_healthy(self, name: str) -> bool:
        form, *check = self.services[name]["healthcheck"]["test"]
        if form == "CMD-SHELL":
            program, rest = check[0].split(" ", 1)
            command = ["sh", "-c", f"{shlex.join(_here([program]))} {rest}"]
        else:
            command = _here(check)
        return not subprocess.run(command, env=self.environment(name)).returncode


def _here(command: list[Any]) -> list[str]:
    program, *arguments = command
    own = {"qrchub": [sys.executable, "-m", "qrchub"], "python": [sys.executable]}
    if program in own:
        return [*own[program], *arguments]
    beside = server_program("initdb" if program.startswith("pg_") else "redis-server")
    folders = (beside.parent, beside.resolve().parent)
    return [str(next(f / program for f in folders if (f / program).exists())), *arguments]


@pytest.mark.timeout(600)
def test_the_commands_and_health_checks_work(tmp_path: Path) -> None:
    assert 'ENTRYPOINT ["qrchub"]' in (ROOT / "Dockerfile").read_text()
    native = Native(tmp_path)
    assert not any(map(native.is_healthy, ("postgres", "redis", "api")))
    with ExitStack() as stack:
        # What the image of Postgres does before its command.
        given, (_, *options) = native.environment("postgres"), SERVICES["postgres"]["command"]
        postgres = PostgresServer(given["POSTGRES_PASSWORD"], int(native.ports["5432"]), options)
        stack.enter_context(closing(postgres)).new_database(given["POSTGRES_USER"])
        native.start("redis", stack, "--bind", "127.0.0.1", "--port", native.ports["6379"])
        eventually(lambda: native.is_healthy("postgres") and native.is_healthy("redis"))

        api, worker = native.start("api", stack), native.start("worker", stack)
        eventually(lambda: native.is_healthy("api"))
        url = f"http://127.0.0.1:{native.ports['8000']}"
        with Client(url, native.secrets["QRCHUB_TOKEN"]) as client:
            assert client.run(FEATURES).array("states").shape == (3, 4)
            eventually(lambda: client.status().workers)
        assert native.is_healthy("worker")

        for process in (worker, api):
            process.terminate()
        assert (worker.wait(), api.wait()) == (0, 0)
        assert not native.is_healthy("worker")
