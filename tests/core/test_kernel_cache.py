import os
import shutil
import subprocess
import sys
from pathlib import Path
from subprocess import PIPE

import pytest

import qrchub_core
from qrchub.service.first_start import simulator_is_cached
from qrchub_core.runs import local, precompile

CALLER = """
from qrchub_core.numerics.jit import kernel
from qrchub_core.middle import (
    piece,
)

@kernel
def answer():
    return piece()
"""
MIDDLE = """
from qrchub_core import constants
from qrchub_core.numerics.jit import helper

@helper
def piece():
    return constants.VALUE
"""
SCRIPT = "from qrchub_core.caller import answer; print(answer(), len(answer.stats.cache_hits))"


FILES = {"__init__": "", "caller": CALLER, "middle": MIDDLE, "constants": "VALUE = 1"}


@pytest.fixture
def start(tmp_path):
    """Start a process that calls the kernel, after writing the given modules."""
    package, source = tmp_path / "qrchub_core", Path(qrchub_core.__file__).parent
    shutil.copytree(source / "numerics", package / "numerics")
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}

    def start(**changed):
        for name, text in changed.items():
            (package / f"{name}.py").write_text(text)
        command = [sys.executable, "-B", "-c", SCRIPT]
        return subprocess.Popen(command, cwd=tmp_path, env=environment, stdout=PIPE, text=True)

    return start


def answer_and_hits(process):
    return process.communicate()[0].split()


def test_a_kernel_is_compiled_again_when_a_file_that_it_uses_changes_and_only_then(start):
    assert answer_and_hits(start(**FILES)) == ["1", "0"]
    assert answer_and_hits(start(unrelated="OTHER = 2")) == ["1", "1"]
    assert answer_and_hits(start(constants="VALUE = 2")) == ["2", "0"]


def test_of_two_processes_that_need_a_kernel_only_one_compiles_it(start):
    processes = start(**FILES), start()
    assert sorted(map(answer_and_hits, processes)) == [["1", "0"], ["1", "1"]]


def test_the_service_sees_whether_the_jobs_that_compile_ahead_have_run(tmp_path, monkeypatch):
    for spec in precompile.SPECS:
        local.run(spec)
    assert simulator_is_cached()
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    assert not simulator_is_cached()
