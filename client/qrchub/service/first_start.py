"""Compiling kernels on a second core, while a newly installed service starts and begins its job."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs

import qrchub_core
from qrchub_core.numerics.cores import usable_cores
from qrchub_store.settings import ServiceSettings

_INDEX = "kernels.final_states-*.nbi"


@contextmanager
def compiling_ahead(settings: ServiceSettings) -> Iterator[None]:
    """Numba compiles one kernel at a time in a process, so this takes a process of its own."""
    if min(settings.cores or 2, usable_cores()) < 2 or simulator_is_cached():
        yield
        return
    command = [sys.executable, "-P", "-m", "qrchub_core.runs.precompile"]
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    quiet = subprocess.DEVNULL
    with subprocess.Popen(command, env=environment, stdout=quiet, stderr=quiet) as process:
        try:
            yield
        finally:
            process.kill()  # Numba renames each file into place, so none is left half written.


def simulator_is_cached() -> bool:
    """Look where Numba keeps its cache. Importing Numba to ask would slow every start."""
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        return any(Path(chosen).glob(f"*/{_INDEX}"))
    in_package = Path(qrchub_core.__file__).parent / "quantum/backends/simulator/__pycache__"
    of_user = platformdirs.user_cache_path("numba", appauthor=False)
    return any(in_package.glob(_INDEX)) or any(of_user.glob(f"*/{_INDEX}"))
