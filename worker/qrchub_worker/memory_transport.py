"""Kombu's queue in memory, woken by each message. The stock one polls, which costs milliseconds."""

import threading
from queue import Empty
from typing import Any

from celery.worker import state
from kombu.transport import memory

_queue_changed = threading.Event()


class Channel(memory.Channel):  # type: ignore[misc]
    def _put(self, *arguments: Any, **options: Any) -> None:
        super()._put(*arguments, **options)
        _queue_changed.set()

    def basic_ack(self, *arguments: Any, **options: Any) -> None:
        super().basic_ack(*arguments, **options)
        _queue_changed.set()


class Transport(memory.Transport):  # type: ignore[misc]
    Channel = Channel

    def drain_events(self, connection: object, timeout: float | None = None) -> None:
        _queue_changed.clear()
        try:
            self.cycle.get(self._deliver)
        except Empty:
            if state.should_stop is None:
                _queue_changed.wait(0.1)
            raise TimeoutError from None
