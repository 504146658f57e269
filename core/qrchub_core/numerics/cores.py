"""Distribute the tasks of a run over the cores that it may use.

The number of cores can change during a run, so results must not depend on it. If the division into
tasks affects rounding, it must depend only on the work. Results are returned in the order of the
tasks. Tasks run in threads, so they must spend their time in kernels, NumPy or `lapack.py`, which
release the GIL. Calls may be nested: all threads of a run share one limit.

`task_bytes` is the memory that one task needs. The first task of a call always starts. Further
tasks start while their total stays within `sizes.extra_bytes`, which memory estimates include.
"""

import os
import sys
import threading
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Sized
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from typing import Any, Generic, TypeVar

import psutil

from qrchub_core.numerics import accelerate, blas_threads
from qrchub_core.numerics.sizes import extra_bytes

T = TypeVar("T")
R = TypeVar("R")

SERIAL = sys.maxsize
"""Pass this as `task_bytes` to run the tasks one after another in the calling thread."""
_NEGLIGIBLE_BYTES = 2**21
_SERIAL_SECONDS = 0.01
"""A run uses one thread for this long, since starting threads would slow a short run."""
_POLL_SECONDS = 0.05
_MAX_THREADS = 1024
_END: Any = object()

_thread_limit: Callable[[], int] | None = None
_current_pool: ContextVar["_Pool | None"] = ContextVar("pool", default=None)


def set_thread_limit(thread_limit: Callable[[], int]) -> None:
    """Make runs in this process use as many cores as `thread_limit` returns at each moment."""
    global _thread_limit
    _thread_limit = thread_limit


@contextmanager
def running() -> Iterator[None]:
    """Provide the thread pool of a run. Outside this context, all tasks run in the calling
    thread."""
    with blas_threads.single_threaded() as limit, accelerate.single_threaded():
        if _current_pool.get():
            yield
            return
        usable = min(limit, usable_cores())
        pool = _Pool(_thread_limit or (lambda: usable))
        token = _current_pool.set(pool)
        try:
            yield
        finally:
            _current_pool.reset(token)
            pool.shut_down()


def each(work: Callable[[T], R], items: Iterable[T], task_bytes: int = 0) -> list[R]:
    """Apply `work` to each item in parallel, and return the results in order.

    Args:
        work: The function that computes one task.
        items: One item for each task.
        task_bytes: The memory that one task needs, or `SERIAL`.

    Example:
        sums = each(lambda rows: values[rows].sum(), spans(len(values), 1000))
    """
    return list(_results(work, items, task_bytes, streamed=False))


def together(*works: Callable[[], Any], task_bytes: int = 0) -> list[Any]:
    return each(lambda work: work(), works, task_bytes)


def stream(work: Callable[[T], R], items: Iterable[T], task_bytes: int = 0) -> Iterator[R]:
    """Like `each`, but yield the results, and compute only a few tasks ahead of the caller.

    The memory of a task counts until its result is consumed. Any free thread fetches the next item,
    so making items, computing and using results all overlap. If the caller abandons the stream,
    tasks that have started still finish.
    """
    return _results(work, items, task_bytes, streamed=True)


def spans(count: int, size: int, start: int = 0) -> list[slice]:
    """Split the rows from `start` up to `count` into slices of at most `size` rows."""
    return [slice(first, min(first + size, count)) for first in range(start, count, size)]


def idle(task_bytes: int = 0) -> int:
    """Return how many of the run's cores are idle, or 0 if `task_bytes` exceeds the memory
    limit."""
    pool = _current_pool.get()
    return pool.spare() if pool and task_bytes <= extra_bytes(task_bytes) else 0


def adjust() -> None:
    """Wait while the run has too many threads, or start another thread if a core is free."""
    if pool := _current_pool.get():
        pool.adjust()


def usable_cores() -> int:
    affinity = getattr(os, "sched_getaffinity", None)
    return len(affinity(0)) if affinity else psutil.cpu_count() or 1


def _results(
    work: Callable[[T], R], items: Iterable[T], task_bytes: int, streamed: bool
) -> Iterator[R]:
    pool = _current_pool.get()
    if pool is None or task_bytes == SERIAL or (isinstance(items, Sized) and len(items) < 2):
        return map(work, items)
    return pool.results(
        _Tasks(work, iter(items), task_bytes if task_bytes > _NEGLIGIBLE_BYTES else 0, streamed)
    )


class _Stopped(BaseException):
    """Ends the tasks of other threads when a run is interrupted."""


class _Tasks(Generic[T, R]):
    """The tasks of one call. The pool's lock guards the counts."""

    def __init__(self, work: Callable[[T], R], items: Iterator[T], task_bytes: int, streamed: bool):
        self.work, self.items, self.task_bytes, self.streamed = work, items, task_bytes, streamed
        self.context = copy_context()
        self.started = self.running = self.consumed = 0
        self.fetching = self.closed = self.awaited = False
        self.done: dict[int, tuple[R, BaseException | None]] = {}

    @property
    def in_memory(self) -> int:
        """The number of tasks that occupy memory."""
        return self.started - self.consumed if self.streamed else self.running

    def claim(self) -> int:
        self.fetching = True
        self.started += 1
        self.running += 1
        return self.started - 1


class _Pool:
    """The threads of a run. A thread releases its core while it waits for other threads."""

    def __init__(self, thread_limit: Callable[[], int]) -> None:
        self._thread_limit, self._changed = thread_limit, threading.Condition()
        self._working, self._paused, self._stopped = 1, 0, False
        self._open: list[_Tasks[Any, Any]] = []
        self._serial_until = time.monotonic() + _SERIAL_SECONDS
        self._executor = ThreadPoolExecutor(_MAX_THREADS, "qrchub", accelerate.limit_this_thread)

    def spare(self) -> int:
        if self._paused or time.monotonic() < self._serial_until:
            return 0
        return max(0, self._free())

    def adjust(self) -> None:
        with self._changed:
            if self._free() < 0:
                self._working -= 1
                self._paused += 1
                while self._free() <= 0 and not self._stopped:
                    self._changed.wait(_POLL_SECONDS)
                self._paused -= 1
                self._working += 1
            if self._stopped:
                raise _Stopped
            self._start_thread()

    def shut_down(self) -> None:
        self._stopped = True
        self._executor.shutdown()

    def results(self, tasks: _Tasks[T, R]) -> Generator[R, None, None]:
        with self._changed:
            self._open.append(tasks)
        dropped = False
        try:
            while True:
                result, error = self._next_result(tasks)
                if error:
                    raise error
                if result is _END:
                    return
                yield result
        except (KeyboardInterrupt, SystemExit):
            self._stopped = True
            raise
        except GeneratorExit:
            # The garbage collector may close a stream from within one of its own tasks, so this
            # must not wait for them. `shut_down` does.
            dropped = True
            raise
        finally:
            with self._changed:
                self._open = [other for other in self._open if other is not tasks]
                tasks.closed = True
                self._idle_until(lambda: dropped or not tasks.running)

    def _next_result(self, tasks: _Tasks[T, R]) -> tuple[R, BaseException | None]:
        """The calling thread computes tasks too, until its next result is ready."""
        while True:
            with self._changed:
                if tasks.consumed not in tasks.done and not self._can_start(tasks):
                    tasks.awaited = True
                    self._idle_until(
                        lambda: (
                            tasks.consumed in tasks.done
                            or (self._can_start(tasks) and self._free() > 0)
                        )
                    )
                    tasks.awaited = False
                if tasks.consumed in tasks.done:
                    tasks.consumed += 1
                    self._start_thread()
                    return tasks.done.pop(tasks.consumed - 1)
                index = tasks.claim()
            self._run_task(tasks, index)

    def _run_task(self, tasks: _Tasks[T, R], index: int) -> None:
        result, error, item = _END, None, _END
        try:
            item = next(tasks.items, _END)
            if item is not _END:
                with self._changed:
                    tasks.fetching = False
                    self._changed.notify_all()
                self.adjust()
                result = tasks.work(item)
        except BaseException as raised:
            error = raised
        with self._changed:
            tasks.closed |= result is _END
            self._stopped |= isinstance(error, KeyboardInterrupt | SystemExit)
            tasks.done[index] = result, error
            tasks.running -= 1
            self._changed.notify_all()
        if isinstance(error, KeyboardInterrupt | SystemExit):
            raise error

    def _worker_loop(self) -> None:
        while True:
            with self._changed:
                # The outermost call has the longest tasks, which take the least coordination.
                tasks = next(filter(self._can_start, self._open), None)
                if tasks is None or self._free() < 0 or self._paused or self._stopped:
                    self._working -= 1
                    self._changed.notify_all()
                    return
                index = tasks.claim()
            tasks.context.copy().run(self._run_task, tasks, index)

    def _can_start(self, tasks: _Tasks[T, R]) -> bool:
        if tasks.fetching or tasks.closed or tasks.in_memory > 2 * max(1, self._thread_limit()):
            return False
        if not tasks.in_memory or not tasks.task_bytes:
            return True
        taken = sum(other.task_bytes * max(0, other.in_memory - 1) for other in self._open)
        largest = max((other.task_bytes for other in self._open), default=0)
        return taken + tasks.task_bytes <= extra_bytes(largest)

    def _free(self) -> int:
        return max(1, self._thread_limit()) - self._working

    def _start_thread(self) -> None:
        # A caller that waits for its own tasks will take a free core itself.
        spare = self.spare()
        if spare and any(spare > p.awaited and self._can_start(p) for p in self._open):
            self._working += 1
            self._executor.submit(self._worker_loop)

    def _idle_until(self, ready: Callable[[], bool]) -> None:
        if ready():
            return
        self._working -= 1
        try:
            self._changed.notify_all()
            while not ready():
                self._start_thread()
                self._changed.wait(_POLL_SECONDS)
        finally:
            self._working += 1
