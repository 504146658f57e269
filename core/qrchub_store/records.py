"""Jobs, datasets and errors as their owner sees them, in REST and in the SDK."""

from datetime import datetime
from enum import StrEnum
from typing import Any, Generic, TypeVar

from qrchub_core.data.table import TableInfo
from qrchub_core.errors import FieldProblem
from qrchub_core.specs.base import Record

Item = TypeVar("Item", bound=Record)


class State(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    WAITING = "waiting"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"

    @property
    def final(self) -> bool:
        return self in (State.SUCCEEDED, State.FAILED, State.CANCELLED)


class Progress(Record):
    fraction: float
    """From 0 to 1."""
    stage: str


class ArrayInfo(Record):
    name: str
    shape: list[int]
    dtype: str


class RemoteState(StrEnum):
    PLANNED = "planned"
    SENDING = "sending"
    """It may or may not have reached IBM."""
    SUBMITTED = "submitted"
    AWAITING_COUNTS = "awaiting_counts"
    DONE = "done"
    FAILED = "failed"
    CANCELLED = "cancelled"

    @property
    def at_ibm(self) -> bool:
        return self in (RemoteState.SENDING, RemoteState.SUBMITTED)

    @property
    def final(self) -> bool:
        return self in (RemoteState.DONE, RemoteState.FAILED, RemoteState.CANCELLED)


class RemoteJob(Record):
    """A batch of circuits on hardware. It has the arrays `angles.NUMBER` and `counts.NUMBER`."""

    number: int
    purpose: str
    circuits: int
    shots: int
    """For each circuit."""
    state: RemoteState
    remote_id: str | None
    """IBM's id for it."""
    remote_state: str | None
    """IBM's last word on it."""
    device: str | None
    layout: list[int] | None
    """The physical qubit that each bit of an outcome was read from."""
    two_qubit_gates: int | None
    calibrated_at: datetime | None
    estimated_seconds: float
    charged_seconds: float | None
    """Null until IBM's figure is final."""
    reused_from: str | None
    """The job whose counts it took."""


class Circuits(Record):
    """A remote job's circuits, to run elsewhere."""

    number: int
    qasm: str
    """OpenQASM 3. Qubit k is measured into bit k of `meas`."""
    shots: int
    parameters: list[str]
    """The circuit's inputs, which are the columns of `angles`."""
    angles: list[list[float]]
    """In radians, with a row for each run of the circuit."""


class JobSummary(Record):
    """A job without its spec and result, which can be large."""

    id: str
    kind: str
    state: State
    progress: Progress
    error: str | None
    """Why the job failed."""
    version: str
    """The version of qrchub that accepted the job."""
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None


class JobDetail(JobSummary):
    """The spec and result are JSON as stored, so that jobs of older versions stay readable."""

    spec: dict[str, Any]
    result: dict[str, Any] | None
    arrays: list[ArrayInfo]
    remote_jobs: list[RemoteJob]


class Dataset(TableInfo):
    """An uploaded file, as the reader understood it."""

    id: str
    filename: str
    sha256: str
    """Of the file's bytes, followed by the JSON of any options for reading it."""
    created_at: datetime


class Page(Record, Generic[Item]):
    """A part of a listing, newest first."""

    items: list[Item]
    next_cursor: str | None
    """Pass it as `cursor` for the next page. Null on the last one."""


class Problem(Record):
    """An error, by RFC 9457."""

    type: str
    """A stable name for the kind of error."""
    title: str
    status: int
    detail: str
    errors: list[FieldProblem]
    """The fields at fault, by dotted name."""
