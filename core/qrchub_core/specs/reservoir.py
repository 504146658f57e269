"""The reservoir, and where its circuits run."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Discriminator, Field, Tag, model_validator

from qrchub_core.specs.base import MAX_QUBITS, KindSpec, Name, OrAuto, Spec
from qrchub_core.specs.data import Data

MAX_CLASSICAL_FEATURES = 16_384
HARDWARE = ("ibm", "external")
MAX_HARDWARE_SHOTS = 10_000_000
_HARDWARE_SHOTS = 1024

Angle = Annotated[float, Field(ge=-1e6, le=1e6)]
Architecture = Literal["recurrence-free", "recurrent", "esn", "ngrc"]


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
    """A reservoir. Its state follows r ← (1 − leak) r + leak · probabilities or other features."""

    architecture: Architecture = "recurrence-free"
    """A "recurrent" circuit also reads the state r; a "recurrence-free" one does not. Classical
    are "esn", an echo state network, and "ngrc", next-generation reservoir computing."""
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
    """Radians for each unit of r, in a recurrent circuit. In an esn, the spectral radius."""
    alpha: Annotated[list[Angle], Field(min_length=1, max_length=MAX_QUBITS)] | None = None
    """Mixing angles, one for each qubit, for every member. Default: random on [0, 4π]."""
    units: int = Field(default=512, ge=4, le=MAX_CLASSICAL_FEATURES)
    """The size of an esn."""
    degree: OrAuto[Annotated[int, Field(ge=1, le=16)]] = "auto"
    """Of an ngrc's monomials; "auto" is the highest, from 2 to 5, with at most 512 features."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.alpha is not None and self.qubits not in ("auto", len(self.alpha)):
            raise ValueError(
                f"alpha has {len(self.alpha)} angles; give one for each of the {self.qubits} qubits"
            )
        if isinstance(self.feature_map, QasmCircuit) and self.uploads not in ("auto", 1):
            raise ValueError("a circuit of your own runs once; write further uploads into it")
        circuit = (self.feature_map, self.qubits, self.uploads, self.alpha)
        if self.classical and circuit != ("fully-connected", "auto", "auto", None):
            raise ValueError(f"an {self.architecture} has no feature_map, qubits, uploads or alpha")
        return self

    @property
    def recurrent(self) -> bool:
        return self.architecture in ("recurrent", "esn")

    @property
    def classical(self) -> bool:
        return self.architecture in ("esn", "ngrc")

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

    name: Literal["simulator", "aer", "ibm", "external"] = "simulator"
    """Our "simulator", Qiskit's "aer", an "ibm" device, or "external" hardware that you run the
    exported circuits on."""
    shots: Annotated[int, Field(ge=1, le=10**12)] | None = None
    """Measurements for each circuit. Default: exact probabilities, or 1024 on hardware."""
    noise: Noise | None = None
    """Gate noise, such as {"channel": "depolarizing", "p": 0.01}."""
    jacobians: Literal["exact", "parameter-shift"] = "exact"
    """Under simulated shots, derivatives are "exact", or by "parameter-shift" with those shots."""
    device: Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,64}$")] | None = None
    """For ibm, a name such as "ibm_fez"; default: the least busy. For aer, a fake device whose
    noise to copy, such as "fake_fez"."""
    route: Literal["auto", "map", "live"] = "auto"
    """On hardware, "map" measures the feature map once and computes on that, and "live" measures
    every step."""
    budget_seconds: float = Field(default=60, ge=0, le=1e6)
    """A job that is estimated to take more of IBM's QPU time than this is refused."""
    counts_from: Name | None = None
    """The id of an earlier hardware job. Circuits that it measured are not measured again."""

    @model_validator(mode="after")
    def _suits_its_name(self) -> Self:
        if self.device and self.name == "simulator":
            raise ValueError('a device needs the name "ibm", or "aer" to copy its noise')
        if self.noise and (self.on_hardware or self.device):
            raise ValueError("a device brings its own noise, so leave noise out")
        if not self.on_hardware and (self.route != "auto" or self.counts_from):
            raise ValueError('route and counts_from need the name "ibm" or "external"')
        if self.on_hardware and self.shots is None:
            object.__setattr__(self, "shots", _HARDWARE_SHOTS)
        if self.on_hardware and (self.shots or 0) > MAX_HARDWARE_SHOTS:
            raise ValueError(f"hardware takes at most {MAX_HARDWARE_SHOTS:,} shots a circuit")
        return self

    @property
    def on_hardware(self) -> bool:
        return self.name in HARDWARE

    @property
    def fused(self) -> bool:
        """Whether whole loops run inside our kernels."""
        return self.name == "simulator" and self.shots is None and self.noise is None

    @property
    def mixed(self) -> bool:
        """Whether it simulates density matrices."""
        return self.noise is not None or (self.name == "aer" and self.device is not None)


class ReservoirJob(KindSpec):
    """A job that drives a reservoir with a series."""

    data: Data
    reservoir: Reservoir = Reservoir()
    backend: Backend = Backend()
    seed: int = Field(default=0, ge=0, lt=2**53)
    """Keys the job's random streams."""

    @model_validator(mode="after")
    def _backend_has_circuits(self) -> Self:
        if self.reservoir.classical and not self.backend.fused:
            raise ValueError(f"an {self.reservoir.architecture} has no circuit; leave backend out")
        return self
