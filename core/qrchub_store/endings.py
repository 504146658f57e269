"""The ways in which an attempt at a job can end."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from qrchub_store.arrays import Named


@dataclass(frozen=True)
class Succeeded:
    result_json: str
    staged_arrays: Sequence[str] = ()
    small_arrays: Named = field(default_factory=dict)
    """These are written with the result, which saves a transaction."""
    units_done: int = 0
    """For a child. It hands its other units back."""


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
    """The attempt broke off. Only these are counted."""

    reason: str
    own_fault: bool = True
    """False if the worker or the database gave out, which the job is less likely to blame for."""
    memory_bytes: int = 0
    """What to set aside for the next attempt, if that is more than for this one."""


@dataclass(frozen=True)
class HandedBack:
    """The worker is stopping."""


Ending = Succeeded | Failed | FannedOut | Deferred | Lost | HandedBack


def cause_of(ending: Ending) -> dict[str, str]:
    """For the log."""
    match ending:
        case Failed(cause) | Deferred(cause) | Lost(cause):
            return {"cause": cause}
    return {}
