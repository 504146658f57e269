"""A long-lived process that computes one job at a time.

It can be killed in the middle of a kernel, and its crash takes nothing else along. It is spawned,
because Numba's and BLAS's threads do not survive a fork.
"""

import multiprocessing
import signal
import threading
import time
from collections.abc import Callable

from qrchub_store.attempts import Claim
from qrchub_store.endings import Ending, HandedBack, Lost
from qrchub_store.records import Progress
from qrchub_worker.slot_process import SlotSetup, serve_claims

HEARTBEAT_SECONDS = 0.3


class Slot:
    def __init__(self, setup: SlotSetup, stopping: threading.Event) -> None:
        self._setup = setup
        self._stopping = stopping
        self._spawn()

    def run(self, claim: Claim, heartbeat: Callable[[Progress | None], None]) -> Ending:
        """Compute until the attempt ends. If `heartbeat` raises, the computation is killed."""
        if not self._process.is_alive():
            self._replace()
        try:
            self._pipe.send(claim)
            return self._await_ending(heartbeat)
        except (EOFError, ConnectionError):
            self._process.join(timeout=1)
            ending = HandedBack() if self._stopping.is_set() else Lost(self._cause_of_death())
            self._replace()
            return ending
        except BaseException:
            self._replace()
            raise

    def kill(self) -> None:
        self._process.kill()
        self._process.join()
        self._pipe.close()

    def _await_ending(self, heartbeat: Callable[[Progress | None], None]) -> Ending:
        progress = None
        while not self._stopping.is_set():
            next_beat = time.monotonic() + HEARTBEAT_SECONDS
            while (left := next_beat - time.monotonic()) > 0 and self._pipe.poll(left):
                message: Progress | Ending = self._pipe.recv()
                if not isinstance(message, Progress):
                    return message
                progress = message
            heartbeat(progress)
        self.kill()
        return HandedBack()

    def _spawn(self) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, far_end = context.Pipe()
        self._process = context.Process(
            target=serve_claims, args=(far_end, self._setup), daemon=True
        )
        self._process.start()
        far_end.close()

    def _replace(self) -> None:
        self.kill()
        if not self._stopping.is_set():
            self._spawn()

    def _cause_of_death(self) -> str:
        code = self._process.exitcode
        if code is None or code >= 0:
            return f"its process exited with code {code}"
        hint = ", as happens when memory runs out" if -code == signal.SIGKILL else ""
        return f"its process died of signal {-code} ({signal.strsignal(-code)}){hint}"
