"""A slot's process: receive a claim, run the job, and send back how the attempt ended."""

import gc
import math
import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from ctypes import c_int
from dataclasses import dataclass, field
from functools import cache, partial
from multiprocessing.connection import Connection
from pathlib import Path
from typing import TYPE_CHECKING

from qrchub_store.settings import IbmSettings
from qrchub_worker import logs
from qrchub_worker.shared_progress import SharedProgress

if TYPE_CHECKING:
    from qrchub_worker.attempt import Execute


@dataclass(frozen=True)
class SlotSetup:
    database: str | Path
    cores_each: c_int
    """The cores that each running job may use now. The worker changes it."""
    ibm: IbmSettings
    execute: "Execute | None" = None
    """Default: the core's `execute`. Only the slot imports it, because it loads Numba."""
    log: logs.LogSetup | None = field(default_factory=logs.current_setup)


@dataclass(frozen=True)
class Deadline:
    """Asks the worker to kill this process unless the next Deadline arrives in time."""

    seconds: float = math.inf
    retry_seconds: float = 0


def serve_claims(pipe: Connection, setup: SlotSetup, progress: SharedProgress) -> None:
    # Ctrl-C reaches the whole process group, but the worker decides what happens to the job.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    with suppress(OSError):  # If the machine runs out of memory, Linux then kills a job first.
        Path("/proc/self/oom_score_adj").write_text("1000")
    # BLAS rounds differently on more threads, so a run uses its own threads. The variables limit
    # the libraries that load later, and threadpoolctl those that are loaded already.
    for library in ("OMP", "OPENBLAS", "MKL", "NUMBA"):
        os.environ[f"{library}_NUM_THREADS"] = "1"
    if setup.log:
        logs.start(setup.log)
    gc.disable()  # Imports create no garbage, and scanning their objects slows the start.
    from threadpoolctl import threadpool_limits

    from qrchub_core.numerics import cores
    from qrchub_store.database import open_database
    from qrchub_worker.attempt import run_attempt
    from qrchub_worker.hardware.ibm import Ibm

    execute = setup.execute or _default_execute(pipe)
    gc.freeze()
    gc.enable()
    threadpool_limits(1)
    cores.set_thread_limit(lambda: setup.cores_each.value)
    database = cache(partial(open_database, setup.database))  # It may not exist yet.
    ibm = Ibm(setup.ibm, partial(_time_limit, pipe, setup.ibm))
    with suppress(EOFError, ConnectionError):
        while True:
            claim = pipe.recv()
            logs.job_fields.set(claim.for_log)
            pipe.send(run_attempt(database(), claim, execute, progress.write, ibm))


@contextmanager
def _time_limit(pipe: Connection, settings: IbmSettings) -> Iterator[None]:
    """Limit the time of a call. IBM's client can wait or loop forever."""
    pipe.send(Deadline(settings.call_seconds, settings.poll_seconds))
    try:
        yield
    finally:
        pipe.send(Deadline())


def _default_execute(pipe: Connection) -> "Execute":
    """Until a job arrives, also load what most jobs need."""
    from qrchub_core.numerics.jit import prepare_compiler
    from qrchub_core.runs.dispatch import execute
    from qrchub_core.runs.kind import KINDS
    from qrchub_core.runs.parsing import spec_adapter

    for prepare in (spec_adapter, prepare_compiler, partial(KINDS["forecast"].load, "run")):
        if not pipe.poll():
            prepare()
    return execute


def _exit_with_parent() -> None:
    """Works in the middle of a kernel too, since kernels release the interpreter's lock."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
