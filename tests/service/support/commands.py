"""The `qrchub` command, in processes of its own."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import psutil

from qrchub.data_dir import DataDir, LocalServer
from qrchub_store.settings import ServiceSettings
from support.waiting import eventually


class Commands:
    def __init__(self, settings: ServiceSettings) -> None:
        self.settings = settings
        given = settings.model_dump(exclude_unset=True, exclude_none=True)
        self.environment = os.environ | {f"QRCHUB_{k.upper()}": str(v) for k, v in given.items()}
        self.environment["COLUMNS"] = "120"

    def run(self, *arguments: str | Path, **environment: str) -> subprocess.CompletedProcess[str]:
        command = [sys.executable, "-m", "qrchub", *arguments]
        return subprocess.run(
            command, env=self.environment | environment, capture_output=True, text=True
        )

    @contextmanager
    def background(
        self, *arguments: str | Path, **options: Any
    ) -> Iterator[subprocess.Popen[bytes]]:
        command = [sys.executable, "-m", "qrchub", *arguments]
        with subprocess.Popen(command, env=self.environment, **options) as process:
            try:
                yield process
            finally:
                process.kill()

    def await_server(self) -> LocalServer:
        return eventually(DataDir(self.settings.data_dir).running_server)


def is_gone(pid: int) -> bool:
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
