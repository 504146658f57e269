"""Kombu's queue in memory, woken by each message. The stock one polls, which costs milliseconds."""

import threading
from queue import Empty
from typing import Any

from kombu.transport import memory

_stirred = threading.Event()


class Channel(memory.Channel):  # type: ignore[misc]
    def _put(self, *arguments: Any, **options: Any) -> None:
        super()._put(*arguments, **options)
        _stirred.set()

    def basic_ack(self, *arguments: Any, **options: Any) -> None:
        super().basic_ack(*arguments, **options)
        _stirred.set()


class Transport(memory.Transport):  # type: ignore[misc]
    Channel = Channel

    def drain_events(self, connection: object, timeout: float | None = None) -> None:
        _stirred.clear()
        try:
            self.cycle.get(self._deliver)
        except Empty:
            _stirred.wait(0.1)
            raise TimeoutError from None
