"""Progress reports that nest."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self, TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class Progress:
    """A stretch of a run's progress bar."""

    report: Callable[[float, str], None] = lambda _fraction, _stage: None
    stage: str = ""
    start: float = 0.0
    stop: float = 1.0

    def __call__(self, fraction: float, stage: str | None = None) -> None:
        self.report(self._at(fraction), stage or self.stage)

    def part(self, start: float, stop: float, stage: str | None = None) -> Self:
        part = replace(self, stage=stage or self.stage, start=self._at(start), stop=self._at(stop))
        part(0)
        return part

    def over(self, items: Sequence[T]) -> Iterator[tuple[T, Self]]:
        """Each item, with an equal part of this stretch."""
        for index, item in enumerate(items):
            yield item, self.part(index / len(items), (index + 1) / len(items))

    def _at(self, fraction: float) -> float:
        return self.start + (self.stop - self.start) * fraction
