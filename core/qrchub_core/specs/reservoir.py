"""The reservoir, and where its circuits run."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from qrchub_core.specs.base import MAX_QUBITS, KindSpec, OrAuto, Spec
from qrchub_core.specs.data import Data

Angle = Annotated[float, Field(ge=-1e6, le=1e6)]


class Reservoir(Spec):
    """A quantum reservoir. Its state follows r ← (1 − leak) r + leak · probabilities."""

    architecture: Literal["recurrence-free"] = "recurrence-free"
    """The circuit family."""
    qubits: OrAuto[Annotated[int, Field(ge=1, le=MAX_QUBITS)]] = "auto"
    """The reservoir has 2^qubits features; "auto" grows with the number of inputs."""
    leak: float = Field(default=1.0, ge=1e-6, le=1)
    """The leak rate ε; 1 keeps no memory."""
    uploads: int = Field(default=2, ge=1, le=16)
    """How many times the inputs are encoded."""
    input_scale: OrAuto[Annotated[float, Field(ge=1e-6, le=1000)]] = "auto"
    """Radians that each input's range spans; "auto" is 1, or is chosen with an "auto" ridge."""
    alpha: Annotated[list[Angle], Field(min_length=1, max_length=MAX_QUBITS)] | None = None
    """Mixing angles, one for each qubit, for every member. Default: random on [0, 4π]."""

    @model_validator(mode="after")
    def _one_angle_for_each_qubit(self) -> Self:
        if self.alpha is not None and self.qubits not in ("auto", len(self.alpha)):
            raise ValueError(
                f"alpha has {len(self.alpha)} angles; give one for each of the {self.qubits} qubits"
            )
        return self

    def qubits_for(self, inputs: int) -> int:
        """The qubit count. "auto" gives the paper's 7 for 3 inputs and 9 for 10."""
        if self.qubits != "auto":
            return self.qubits
        if self.alpha is not None:
            return len(self.alpha)
        return 7 if inputs <= 3 else 9 if inputs <= 12 else 11


class Backend(Spec):
    """What runs the circuits."""

    name: Literal["simulator"] = "simulator"
    """The exact state-vector simulator is "simulator"."""


class ReservoirJob(KindSpec):
    """A job that drives a reservoir with a series."""

    data: Data
    reservoir: Reservoir = Reservoir()
    backend: Backend = Backend()
    seed: int = Field(default=0, ge=0, lt=2**53)
    """Keys the job's random streams."""
