"""A server in a process of its own, under caps on memory and processor time. It runs no jobs."""

import resource
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from qrchub import Client
from qrchub.data_dir import LocalServer
from qrchub.service import assembly
from qrchub_core.data import builtin
from qrchub_store.settings import ServiceSettings
from support.commands import Commands
from support.service import Service, rest

_MEMORY_BYTES = 2 * 2**30
_PROCESSOR_SECONDS = 240


@contextmanager
def idle_service(settings: ServiceSettings) -> Iterator[Service]:
    # Thread pools reserve memory by the core.
    environment = Commands(settings).environment | {"OPENBLAS_NUM_THREADS": "1"}
    with subprocess.Popen(
        [sys.executable, "-m", __name__],
        cwd=Path(__file__).parents[1],
        env=environment,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    ) as process:
        server = LocalServer.model_validate_json(process.stdout.readline())
        with Client(server.url, server.token) as client, rest(server) as http:
            yield Service(settings, server.url, http, client)


def _never_download(name: str, *_: str) -> Path:
    raise AssertionError(f"the server tried to download {name}")


if __name__ == "__main__":
    builtin._download = _never_download
    resource.setrlimit(resource.RLIMIT_CPU, (_PROCESSOR_SECONDS,) * 2)
    if sys.platform == "linux":
        resource.setrlimit(resource.RLIMIT_DATA, (_MEMORY_BYTES,) * 2)
    with assembly.server(ServiceSettings(), runs="no jobs") as local:
        print(local.model_dump_json(), flush=True)
        sys.stdin.read()
