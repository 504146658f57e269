"""The requests that a run sends to hardware, and the measurements that it receives."""

from dataclasses import dataclass

from qrchub_core.arrays import Floats, Ints
from qrchub_core.quantum.circuits.circuit import Circuit
from qrchub_core.quantum.spec import Backend

MIN_FRESH_CIRCUITS = 12
"""With fewer, a readout could suit them by chance."""
_MAX_FRESH_CIRCUITS = 25


def fresh_circuits(points: int) -> int:
    """Return the number of further circuits that check a map with this many points."""
    return min(max(points // 5, MIN_FRESH_CIRCUITS), _MAX_FRESH_CIRCUITS)


def mean_shots(counts: Ints) -> int:
    """Return the mean shots of a circuit, for counts (rows, N)."""
    return round(float(counts.sum(axis=1).mean()))


@dataclass(frozen=True)
class Request:
    """One remote job: a circuit, and a row of angles for each run of it."""

    key: str
    """It depends only on the spec, so it is the same in every replay and on every worker."""
    purpose: str
    backend: Backend
    circuit: Circuit
    angles: Floats
    qpu_seconds: float
    later_in_session: int | None = None
    """How many requests follow it in its session. None if it needs no session."""
    calibrates: Circuit | None = None
    """For a readout calibration, the circuit on whose physical qubits it must run."""
    optional_rows: int = 0
    """The number of last rows that only check the device. Stored counts may lack them."""


@dataclass(frozen=True)
class Measurement:
    number: int | None
    """The position of this remote job among those of the job. None on Aer, which stores none."""
    counts: Ints
    """(rows, N)."""
    device: str | None
    reused: bool = False
