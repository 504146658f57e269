"""The ways in which an attempt at a job can end."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from qrchub_store.arrays import NamedArrays


@dataclass(frozen=True)
class Succeeded:
    result_json: str
    staged_arrays: Sequence[str] = ()
    small_arrays: "NamedArrays" = field(default_factory=dict)
    """These are written with the result, which saves a transaction."""
    units_done: int = 0
    """For a child job. Its other units return to the queue."""
    remark: str = ""
    """It becomes the job's last `stage`."""
    previews: Mapping[str, str] = field(default_factory=dict)
    point_bytes: int = 0
    """The size of the points that a large sweep has stored apart from its result."""


@dataclass(frozen=True)
class Failed:
    """Another attempt would fail in the same way."""

    message: str


@dataclass(frozen=True)
class FannedOut:
    """The job continues when these units have ended."""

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
    """The attempt was interrupted. Only such attempts count towards the limit on attempts."""

    reason: str
    own_fault: bool = True
    """False if the worker or the database failed, so that the job is probably not the cause."""
    memory_bytes: int = 0
    """The memory to reserve for the next attempt, if that is more than for this one."""


@dataclass(frozen=True)
class HandedBack:
    """The worker is stopping, so the job returns to the queue."""


AttemptEnd = Succeeded | Failed | FannedOut | Deferred | Lost | HandedBack


def cause_of(attempt_end: AttemptEnd) -> dict[str, str]:
    """For the log."""
    match attempt_end:
        case Failed(cause) | Deferred(cause) | Lost(cause):
            return {"cause": cause}
    return {}
