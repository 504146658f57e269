"""A table or figure of a paper, as ordinary jobs and a comparison of their results."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from qrchub.job import Job

Specs = Mapping[str, dict[str, Any]]
"""Job specs, each under a short label."""
Jobs = Mapping[str, Job[Any]]
"""The succeeded jobs, under the labels of their specs."""


@dataclass(frozen=True)
class Row:
    what: str
    paper: float | str | None
    """None where the paper prints no value; text where it only describes one."""
    ours: float | str | None
    spread: float | None = None


@dataclass(frozen=True)
class Reproduction:
    name: str
    title: str
    quick: Specs
    full: Specs
    compare: Callable[[Jobs], Iterable[Row]]
    note: str = ""
    """What a reader of the rows must know: what the spread is, and what the quick size cuts."""
