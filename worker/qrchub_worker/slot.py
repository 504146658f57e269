"""A long-lived process that computes one job at a time.

It can be killed in the middle of a kernel, and its crash affects no other job. It is spawned,
because Numba's and BLAS's threads do not survive a fork. This module loads little, so that a
command can start a slot first, and import the rest of its service meanwhile.
"""

import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import TYPE_CHECKING

from qrchub_core.numerics import accelerate
from qrchub_store.attempt_ends import AttemptEnd, Deferred, HandedBack, Lost
from qrchub_store.records import JobProgress
from qrchub_store.settings import IbmSettings, ServiceSettings
from qrchub_worker.shared_progress import SharedProgress
from qrchub_worker.slot_process import Deadline, SlotSetup, serve_claims

if TYPE_CHECKING:
    from qrchub_store.attempts import Claim
    from qrchub_worker.attempt import Execute

HEARTBEAT_SECONDS = 0.3
SPAWN = multiprocessing.get_context("spawn")

Heartbeat = Callable[[int, JobProgress | None], AttemptEnd | None]
"""Takes the process id. If it returns an AttemptEnd or raises, the process is killed."""


class Slot:
    def __init__(self, setup: SlotSetup, stopping: threading.Event) -> None:
        self._setup = setup
        self._stopping = stopping
        self._progress: SharedProgress = SPAWN.RawValue(SharedProgress)
        self._child: tuple[BaseProcess, Connection] | None = None

    def start(self) -> tuple[BaseProcess, Connection]:
        """Start the process, unless it is alive."""
        if self._child is None or not self._child[0].is_alive():
            pipe, far_end = SPAWN.Pipe()
            arguments = (far_end, self._setup, self._progress)
            process = SPAWN.Process(target=serve_claims, args=arguments, daemon=True)
            # The new process loads its BLAS before it runs any of our code.
            os.environ.update(accelerate.ONE_THREAD_ENVIRONMENT)
            process.start()
            far_end.close()
            self._child = process, pipe
        return self._child

    def run(self, claim: "Claim", heartbeat: Heartbeat) -> AttemptEnd:
        """Compute until the attempt ends."""
        process, pipe = self.start()
        self._progress.write(0, "")
        try:
            pipe.send(claim)
            return self._await_end(process.pid or 0, pipe, heartbeat)
        except (EOFError, ConnectionError):
            process.join(timeout=1)
            end = HandedBack() if self._stopping.is_set() else Lost(_cause(process.exitcode))
            self._replace()
            return end
        except BaseException:
            self._replace()
            raise

    def kill(self) -> None:
        if self._child:
            (process, pipe), self._child = self._child, None
            process.kill()
            process.join()
            pipe.close()

    def _await_end(self, pid: int, pipe: Connection, heartbeat: Heartbeat) -> AttemptEnd:
        deadline, since = Deadline(), 0.0
        while not self._stopping.is_set():
            next_beat = time.monotonic() + HEARTBEAT_SECONDS
            while (left := next_beat - time.monotonic()) > 0 and pipe.poll(left):
                message: Deadline | AttemptEnd = pipe.recv()
                if not isinstance(message, Deadline):
                    return message
                deadline, since = message, time.monotonic()
            if time.monotonic() - since > deadline.seconds:
                self._replace()
                reason = f"will try again: IBM did not answer within {deadline.seconds:g} s"
                return Deferred(reason, deadline.retry_seconds)
            if end := heartbeat(pid, self._progress.read()):
                self._replace()
                return end
        self.kill()
        return HandedBack()

    def _replace(self) -> None:
        self.kill()
        if not self._stopping.is_set():
            self.start()


class Slots:
    """Makes the slots of one worker, and holds what they share. Tests may replace `execute`."""

    def __init__(
        self, settings: ServiceSettings, ibm: IbmSettings, execute: "Execute | None" = None
    ) -> None:
        self.stopping = threading.Event()
        self.setup = SlotSetup(settings.database, SPAWN.RawValue("i", 1), ibm, execute)
        self.first = Slot(self.setup, self.stopping)

    def make(self, count: int) -> list[Slot]:
        return [self.first, *(Slot(self.setup, self.stopping) for _ in range(count - 1))]


def _cause(exit_code: int | None) -> str:
    if exit_code is None or exit_code >= 0:
        return f"its process exited with code {exit_code}"
    killed = -exit_code == getattr(signal, "SIGKILL", None)  # Windows has no such signal.
    hint = ", as happens when memory runs out" if killed else ""
    return f"its process died of signal {-exit_code} ({signal.strsignal(-exit_code)}){hint}"
