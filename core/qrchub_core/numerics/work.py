"""Counts of operations, and the machine's speed, which turns them into seconds."""

from dataclasses import dataclass
from typing import NamedTuple


class Speed(NamedTuple):
    """The seconds that one core takes for one operation of each sort in `Work`."""

    flop: float
    element: float
    call: float
    fresh_byte: float


TYPICAL_SPEED = Speed(flop=2e-11, element=4e-10, call=5e-7, fresh_byte=4e-10)
"""For comparing amounts of work, where the answer must not depend on the machine."""


@dataclass(frozen=True)
class Work:
    """An amount of computing. Amounts can be added, and multiplied by a count.

    Example:
        (1000 * Work(flops=2 * 512**2, calls=10)).seconds(measured_speed())
    """

    flops: float = 0
    """Arithmetic at the rate of a matrix product. Slower arithmetic counts several times."""
    elements: float = 0
    """Numbers that pass through an element-wise operation."""
    calls: float = 0
    """Calls of NumPy from Python."""
    fresh_bytes: float = 0
    """Large arrays, whose pages the operating system supplies when they are first written."""

    def __add__(self, other: "Work") -> "Work":
        return Work(
            self.flops + other.flops,
            self.elements + other.elements,
            self.calls + other.calls,
            self.fresh_bytes + other.fresh_bytes,
        )

    def __rmul__(self, count: float) -> "Work":
        return Work(
            count * self.flops, count * self.elements, count * self.calls, count * self.fresh_bytes
        )

    def seconds(self, speed: Speed = TYPICAL_SPEED) -> float:
        """Return the time on one core."""
        arithmetic = self.flops * speed.flop + self.elements * speed.element
        return arithmetic + self.calls * speed.call + self.fresh_bytes * speed.fresh_byte
