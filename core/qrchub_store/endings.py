"""The ways in which an attempt at a job can end."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Succeeded:
    result_json: str
    staged_arrays: Sequence[str] = ()


@dataclass(frozen=True)
class Failed:
    """Another attempt would fail in the same way."""

    message: str


@dataclass(frozen=True)
class FannedOut:
    """The job goes on when these units have ended."""

    round: int
    units_json: Sequence[str]


@dataclass(frozen=True)
class Deferred:
    """A remote service is not ready."""

    reason: str
    seconds: float | None
    """None waits until the job's counts have been imported."""


@dataclass(frozen=True)
class Lost:
    """The attempt broke off, perhaps through the job's own fault. Only these are counted."""

    reason: str


@dataclass(frozen=True)
class HandedBack:
    """The worker is stopping."""


Ending = Succeeded | Failed | FannedOut | Deferred | Lost | HandedBack
