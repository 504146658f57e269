"""Importing, starting a server, and the demo with and without compiled kernels."""

import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial

from interfaces import least
from labs import QRCHUB, environment_with, lab, output_of
from timing import Row, duration

_THIRD_PARTY = """
import sys, {}
found = (name for name, module in list(sys.modules.items()) if name[0] != "_" and
    not name.startswith("qrchub") and "site-packages" in (getattr(module, "__file__", "") or ""))
print(", ".join(found))
"""


def imports() -> Iterator[Row]:
    yield "Command", "Time", "Importing the libraries that it loads", "Ratio"
    python = partial(output_of, sys.executable, "-c")
    as_command = "import sys; sys.modules['httpx._main'] = None\n"
    for name, before, module, work in (
        ("Importing `Client`", "", "qrchub.client", partial(python, "import qrchub.client")),
        ("`qrchub --help`", as_command, "qrchub.cli", partial(output_of, *QRCHUB, "--help")),
    ):
        libraries = python(before + _THIRD_PARTY.format(module))
        ours, theirs = least(work, partial(python, f"{before}import {libraries}"), rounds=5)
        yield name, duration(ours), duration(theirs), f"{ours / theirs:.2f}x"


def first_run() -> Iterator[Row]:
    yield "Command", "Time"
    with tempfile.TemporaryDirectory() as folder:
        environment = environment_with(data_dir=folder) | {"NUMBA_CACHE_DIR": folder}
        demo = partial(output_of, *QRCHUB, "demo", env=environment, cwd=folder)
        yield "`qrchub demo`, which has to compile", duration(*least(demo, rounds=1))
        yield "`qrchub demo` after that", duration(*least(demo, rounds=2))
    began = time.perf_counter()
    with lab():
        seconds = time.perf_counter() - began
    yield "`qrchub serve`, until it answers", duration(seconds)


CASES = [imports, first_run]
