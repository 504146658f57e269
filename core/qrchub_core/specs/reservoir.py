"""The reservoir, and where its circuits run."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Discriminator, Field, Tag, model_validator

from qrchub_core.specs.base import MAX_QUBITS, KindSpec, OrAuto, Spec
from qrchub_core.specs.data import Data

Angle = Annotated[float, Field(ge=-1e6, le=1e6)]
Architecture = Literal["recurrence-free", "recurrent"]


class QasmCircuit(Spec):
    """Your own encoding, in place of the H gates and the uploads."""

    qasm: str = Field(min_length=1, max_length=100_000)
    """OpenQASM 3, with one `input float` for each input, in order."""
    mix: bool = True
    """Follow it with the random mixing layer. Without that, all members have one circuit."""


FeatureMapChoice = Annotated[
    Annotated[Literal["fully-connected", "chain", "zz"], Tag("<name>")]
    | Annotated[QasmCircuit, Tag("<qasm>")],
    Discriminator(lambda choice: "<name>" if isinstance(choice, str) else "<qasm>"),
]


class Reservoir(Spec):
    """A quantum reservoir. Its state follows r ← (1 − leak) r + leak · probabilities."""

    architecture: Architecture = "recurrence-free"
    """A "recurrent" circuit also reads the state r; a "recurrence-free" one does not."""
    feature_map: FeatureMapChoice = "fully-connected"
    """How inputs are encoded: "fully-connected", "chain", "zz" or {"qasm": TEXT}."""
    qubits: OrAuto[Annotated[int, Field(ge=1, le=MAX_QUBITS)]] = "auto"
    """The reservoir has 2^qubits features; "auto" grows with the number of inputs."""
    leak: float = Field(default=1.0, ge=1e-6, le=1)
    """The leak rate ε; 1 keeps no memory. Training under shots defaults to 0.1, to average them."""
    uploads: OrAuto[Annotated[int, Field(ge=1, le=16)]] = "auto"
    """How many times the inputs are encoded; "auto" is 2, or 1 in a recurrent circuit."""
    input_scale: OrAuto[Annotated[float, Field(ge=1e-6, le=1000)]] = "auto"
    """Radians that each input's range spans; "auto" is 1, or is chosen with an "auto" ridge."""
    input_offset: OrAuto[Angle] = "auto"
    """The angle at which each range begins; "auto" is 0, but centres a small chosen scale on ½."""
    feedback_gain: float = Field(default=1.0, ge=-1e4, le=1e4)
    """Radians for each unit of r, in a recurrent circuit."""
    alpha: Annotated[list[Angle], Field(min_length=1, max_length=MAX_QUBITS)] | None = None
    """Mixing angles, one for each qubit, for every member. Default: random on [0, 4π]."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.alpha is not None and self.qubits not in ("auto", len(self.alpha)):
            raise ValueError(
                f"alpha has {len(self.alpha)} angles; give one for each of the {self.qubits} qubits"
            )
        if isinstance(self.feature_map, QasmCircuit) and self.uploads not in ("auto", 1):
            raise ValueError("a circuit of your own runs once; write further uploads into it")
        return self

    @property
    def recurrent(self) -> bool:
        return self.architecture == "recurrent"

    def offset_at(self, scale: float) -> float:
        if self.input_offset != "auto":
            return self.input_offset
        # Near angle 0 the CX gates hardly act, and some products of inputs leave no trace.
        return max(0.0, (1 - scale) / 2) if self.input_scale == "auto" else 0.0

    @property
    def upload_count(self) -> int:
        if self.uploads != "auto":
            return self.uploads
        return 1 if self.recurrent or isinstance(self.feature_map, QasmCircuit) else 2


def _one_spelling(name: Any) -> Any:
    return name.replace("-", "_").replace("ising", "izing") if isinstance(name, str) else name


class Noise(Spec):
    """A channel that acts after each gate, on each qubit that the gate touches."""

    channel: Annotated[Literal["depolarizing", "amplitude_damping"], BeforeValidator(_one_spelling)]
    """Depolarising is (1 − p) ρ + p I/2; amplitude damping takes |1⟩ to |0⟩ with probability p."""
    p: float = Field(ge=0, le=1)
    """The strength, from 0 to 1."""


class Backend(Spec):
    """What runs the circuits."""

    name: Literal["simulator"] = "simulator"
    """Our own simulator is "simulator"; it is exact without shots and noise."""
    shots: Annotated[int, Field(ge=1, le=10**12)] | None = None
    """Measurements for each circuit. Default: exact probabilities."""
    noise: Noise | None = None
    """Gate noise, such as {"channel": "depolarizing", "p": 0.01}."""
    jacobians: Literal["exact", "parameter-shift"] = "exact"
    """Under shots, derivatives are "exact", or by "parameter-shift" with the same shots."""


class ReservoirJob(KindSpec):
    """A job that drives a reservoir with a series."""

    data: Data
    reservoir: Reservoir = Reservoir()
    backend: Backend = Backend()
    seed: int = Field(default=0, ge=0, lt=2**53)
    """Keys the job's random streams."""
