"""The settings of the two circuit families."""

from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Discriminator, Field, Tag, model_validator

from qrchub_core.arrays import Floats
from qrchub_core.errors import SpecError
from qrchub_core.numerics.reservoir_map import ReservoirMap
from qrchub_core.numerics.sizes import block_rows
from qrchub_core.numerics.work import Work
from qrchub_core.quantum.circuits.circuit import FeatureMap, MemoryQubits
from qrchub_core.quantum.circuits.degrees import (
    MAX_INTERPOLATION_TABLE,
    is_expanded,
    point_count,
    table_floats,
)
from qrchub_core.quantum.circuits.qasm import read_qasm
from qrchub_core.quantum.observables import Observables, ObservablesChoice
from qrchub_core.quantum.spec import Backend
from qrchub_core.quantum.work import circuit_work, density_work, sampling_work
from qrchub_core.reservoirs.circuit.circuits import reservoir_circuit
from qrchub_core.reservoirs.family import Angle, BuildContext, Reservoir, check_memory_backend
from qrchub_core.reservoirs.search_range import Ranges, Span
from qrchub_core.schema import MAX_QUBITS, OrAuto, Spec

_MAX_RECURRENT_QUBITS = 14
_MAX_MEMORY_CIRCUIT_QUBITS = 10
_READ_QUBITS = 4
_SHORT_TRAINING = 3000
_LANES = 8


class QasmCircuit(Spec):
    """Your own encoding, in place of the H gates and the uploads."""

    qasm: str = Field(min_length=1, max_length=100_000)
    """OpenQASM 3, with one `input float` for each input, in order. If it has resets or
    mid-circuit measurements, the qubits that it does not reset carry over to the next step."""
    mix: bool = True
    """Whether the random mixing layer follows. Without it, all members have the same circuit."""


FeatureMapChoice = Annotated[
    Annotated[Literal["fully-connected", "chain", "zz"], Tag("<name>")]
    | Annotated[QasmCircuit, Tag("<qasm>")],
    Discriminator(lambda choice: "<name>" if isinstance(choice, str) else "<qasm>"),
]


class CircuitReservoir(Reservoir):
    quantum = has_circuit = True
    wider_scales = 4.0, 3.0
    tuned: ClassVar[tuple[str, ...]] = ("leak", "input_scale", "input_offset", "uploads", "qubits")

    feature_map: FeatureMapChoice = "fully-connected"
    """How inputs are encoded: "fully-connected", "chain", "zz" or {"qasm": TEXT}."""
    qubits: OrAuto[Annotated[int, Field(ge=1, le=MAX_QUBITS)]] = "auto"
    """The reservoir has 2^qubits features; "auto" grows with the number of inputs."""
    uploads: OrAuto[Annotated[int, Field(ge=1, le=16)]] = "auto"
    """How many times the inputs are encoded; "auto" is 2, or 1 in a recurrent circuit."""
    alpha: Annotated[list[Angle], Field(min_length=1, max_length=MAX_QUBITS)] | None = None
    """The mixing angles, one for each qubit, for all members. Default: random on [0, 4π]."""
    memory_qubits: int = Field(default=0, ge=0, lt=_MAX_MEMORY_CIRCUIT_QUBITS)
    """How many qubits, from qubit 1 on, are not measured and keep their state for the next step."""
    observables: ObservablesChoice = "probabilities"
    """The features: "probabilities", or Pauli strings and families, such as ["Z", "ZZ", "IXY"]."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.alpha is not None and self.qubits not in ("auto", len(self.alpha)):
            raise ValueError(
                f"alpha has {len(self.alpha)} angles; give one for each of the {self.qubits} qubits"
            )
        if isinstance(self.feature_map, QasmCircuit) and self.uploads not in ("auto", 1):
            raise ValueError(
                "your own circuit runs once; write any further uploads into its OpenQASM"
            )

        if isinstance(self.feature_map, QasmCircuit) and self.memory_qubits:
            raise ValueError("your own circuit keeps the qubits that it does not reset")
        return self

    @property
    def has_memory(self) -> bool:
        own = self._own_circuit
        return bool(read_qasm(own.qasm).layout.memory if own else self.memory_qubits)

    @property
    def _memory(self) -> MemoryQubits | None:
        if self._own_circuit:
            return read_qasm(self._own_circuit.qasm).layout.memory
        if not self.memory_qubits:
            return None
        # CX gates act from lower qubits on higher ones. Only in the middle can a qubit both take
        # in an input and pass it on to a measured qubit.
        qubits, stop = tuple(range(int(self.qubits))), 1 + self.memory_qubits
        return MemoryQubits(qubits[1:stop], qubits[:1] + qubits[stop:])

    @property
    def _observables(self) -> Observables | None:
        if memory := self._memory:
            return Observables.of(self.observables, len(memory.read))
        plain = self.observables == "probabilities"
        return None if plain else Observables.of(self.observables, int(self.qubits))

    @property
    def _own_circuit(self) -> QasmCircuit | None:
        return self.feature_map if isinstance(self.feature_map, QasmCircuit) else None

    @property
    def _gain(self) -> float | None:
        return None

    @property
    def upload_count(self) -> int:
        if self.uploads != "auto":
            return self.uploads
        return 1 if self.recurrent or self._own_circuit else 2

    def sized(self, inputs: int, backend: Backend) -> Self:
        """Resolve `qubits`. The default follows the paper: 7 for 3 inputs, and 9 for 10."""
        qubits = len(self.alpha) if self.alpha else self.qubits
        if self._own_circuit:
            circuit = read_qasm(self._own_circuit.qasm)
            if qubits not in ("auto", circuit.qubits):
                message = f"The circuit has {circuit.qubits} qubits, not {qubits}."
                raise SpecError.at("reservoir.qubits", message)
            if inputs != (wanted := len(circuit.inputs)):
                message = f"The circuit has {wanted} inputs, and the data gives {inputs}."
                raise SpecError.at("reservoir.feature_map.qasm", message)
            qubits = circuit.qubits
        elif qubits == "auto" and self.memory_qubits:
            qubits = self.memory_qubits + _READ_QUBITS
        elif qubits == "auto":
            # A step's cost grows as 4^qubits with feedback or noise, and 2^qubits without.
            costly = self.recurrent or (backend.mixed and not backend.on_hardware)
            qubits = 7 if inputs <= 3 or costly else 9 if inputs <= 12 else 11
        if self.recurrent and qubits > _MAX_RECURRENT_QUBITS:
            message = f"A recurrent circuit has 2^qubits gates; use at most {_MAX_RECURRENT_QUBITS}"
            raise SpecError.at("reservoir.qubits", f"{message} qubits.")
        sized = self.model_copy(update={"qubits": qubits})
        if sized.has_memory:
            sized._check_memory(inputs, backend)
        sized.feature_count(inputs)  # It checks the observables.
        return sized

    def _check_memory(self, inputs: int, backend: Backend) -> None:
        own, memory = self._own_circuit, self._memory
        field = "reservoir.feature_map.qasm" if own else "reservoir.memory_qubits"
        assert memory
        if self.memory_qubits and self.memory_qubits > int(self.qubits) - 2:
            raise SpecError.at(
                field, f"Of the {self.qubits} qubits, two must be measured: one on each side."
            )
        check_memory_backend(backend)
        circuit = self.circuit(inputs)
        qubits = circuit.circuit.qubits + (backend.name == "aer") * len(memory.carried)
        if qubits > _MAX_MEMORY_CIRCUIT_QUBITS:
            raise SpecError.at(
                field,
                f"The density matrix would have {qubits} qubits, and the limit is "
                f"{_MAX_MEMORY_CIRCUIT_QUBITS}. Each outcome measured in mid-circuit counts as a "
                "qubit, and on Aer each memory qubit counts twice.",
            )
        in_z = circuit.observables and set("".join(circuit.observables.bases)) == {"Z"}
        if own and read_qasm(own.qasm).layout.measures and not in_z:
            message = "They refer to the measured bits, so use only Z. Rotate before you measure."
            raise SpecError.at("reservoir.observables", message)

    def feature_count(self, inputs: int) -> int:
        return len(observables) if (observables := self._observables) else 1 << int(self.qubits)

    def memory_size(self, inputs: int) -> int:
        return memory.size if (memory := self._memory) else 0

    def constant_count(self, inputs: int) -> int:
        return int(self.qubits)

    def draw(self, inputs: int, random: "np.random.Generator") -> Floats:
        return np.array(self.alpha or random.uniform(0, 4 * np.pi, int(self.qubits)))

    def circuit(self, inputs: int) -> FeatureMap:
        own = self._own_circuit
        encoding = (own.qasm, own.mix) if own else str(self.feature_map)
        read = self._gain, self._observables, self._memory
        return reservoir_circuit(int(self.qubits), inputs, self.upload_count, encoding, *read)

    def build(self, inputs: int, context: BuildContext) -> ReservoirMap:
        if not self.has_memory:
            return context.run_circuit(self.circuit(inputs))
        from qrchub_core.reservoirs.circuit.memory import memory_circuit_map

        return memory_circuit_map(self.circuit(inputs), context)

    def member_floats(self, inputs: int, backend: Backend) -> int:
        return 2 * table_floats(self.circuit(inputs)) if self.has_memory else 0

    def work_floats(self, inputs: int, backend: Backend, rows: int, tangents: int) -> int:
        """Count the state vectors, their copies for tangents, the readouts and the features."""
        if self.has_memory:
            circuit = self.circuit(inputs)
            simulating = 16 * (_LANES << 2 * circuit.circuit.qubits) + _tables(
                table_floats(circuit)
            )
            return super().work_floats(inputs, backend, rows, tangents) + simulating
        features = 1 << int(self.qubits)
        if observables := self._observables:
            plain = self.model_copy(update={"observables": "probabilities"})
            signs = 3 * features * len(observables) + self._interpolation_floats(inputs)
            values = super().work_floats(inputs, backend, rows, tangents)
            return 2 * plain.work_floats(inputs, backend, rows, tangents) + signs + values
        is_complex = self.feature_map not in ("fully-connected", "chain")
        rotations = self.upload_count * inputs * (1 + is_complex * inputs)
        copies = 2 + bool(tangents) * (rotations + self.recurrent * features) // 2
        vectors = features * (1 + is_complex) * (copies + 3 * inputs)
        blocks = min(rows, block_rows(features)) * features * (4 if backend.shots is None else 8)
        if backend.mixed:
            vectors += features**2 * (3 + 2 * tangents)
        if backend.mixed or backend.name != "simulator":
            blocks = 3 * blocks + 2 * self._interpolation_floats(inputs)
        return _LANES * vectors + blocks

    def step_work(self, inputs: int, backend: Backend, rows: int, closed: bool) -> Work:
        circuit = self.circuit(inputs)
        sampling = circuit.bases * sampling_work(1 << circuit.circuit.qubits, backend)
        table = self._table(circuit, backend, rows)
        return sampling + (Work(flops=4 * table) if table else self._by_gates(circuit, backend))

    def setup_work(self, inputs: int, backend: Backend, rows: int) -> Work:
        circuit = self.circuit(inputs)
        width = circuit.features + self.memory_size(inputs)
        return self._table(circuit, backend, rows) / width * self._by_gates(circuit, backend)

    def expansion_size(self, inputs: int, backend: Backend) -> int:
        circuit, exact = self.circuit(inputs), backend.name == "simulator" and not backend.shots
        plain = exact and not (backend.mixed or self.has_memory or circuit.observables)
        return (point_count(circuit) or 0) if plain and is_expanded(circuit) else 0

    def rank_bound(self, inputs: int, backend: Backend) -> int:
        features, varies = self.feature_count(inputs), self.has_memory or backend.shots
        return features if varies else min(features, point_count(self.circuit(inputs)) or features)

    def _table(self, circuit: FeatureMap, backend: Backend, rows: int) -> int:
        """Return the size of the table that replaces the gates, or 0 if there is none."""
        if self.has_memory:
            return table_floats(circuit)
        points = point_count(circuit) or 0
        slow = backend.mixed or backend.name != "simulator"
        return points * circuit.features * (slow and points <= rows)

    def _by_gates(self, feature_map: FeatureMap, backend: Backend) -> Work:
        circuit = feature_map.circuit
        dense = backend.mixed or self.has_memory
        gates = len(circuit.elementary(ladder=not backend.mixed)) if dense else 0
        if self.has_memory:
            return density_work(circuit.qubits, gates)
        rotations = sum(gate.name not in ("cx", "pairs") for gate in circuit.gates)
        rotations *= 1 + any(gate.name in ("rx", "rz", "rzz") for gate in circuit.gates)
        return feature_map.bases * circuit_work(circuit.qubits, rotations, gates, backend)

    def _interpolation_floats(self, inputs: int) -> int:
        feature_map = self.circuit(inputs)
        return _tables((point_count(feature_map) or 0) * feature_map.features)

    @property
    def fixed_inputs(self) -> int | None:
        return len(read_qasm(self._own_circuit.qasm).inputs) if self._own_circuit else None

    @property
    def members_differ(self) -> bool:
        return not self.alpha and (not self._own_circuit or self._own_circuit.mix)

    def searched_fields(self) -> list[str]:
        fixed = ("qubits", "uploads") if self._own_circuit else ("qubits",) if self.alpha else ()
        sized_by_user = bool(self.memory_qubits) or self.observables != "probabilities"
        unsearched = {*fixed, *["qubits"] * sized_by_user}
        return [name for name in super().searched_fields() if name not in unsearched]

    def search_ranges(self, inputs: int, train_steps: int) -> Ranges:
        # A trial's cost grows as the rows times 4^qubits.
        qubits = 8 if self.recurrent else 10 if train_steps <= _SHORT_TRAINING else 9
        return super().search_ranges(inputs, train_steps) | {
            "uploads": Span(low=1, high=8),
            "qubits": Span(low=6, high=qubits),
            "feedback_gain": Span(low=0.01, high=10.0, log=True),
        }

    def stored_fields(self) -> dict[str, Any]:
        unused = {"memory_qubits", "observables"} - self.model_dump(exclude_defaults=True).keys()
        return self.model_dump(mode="json", exclude={"alpha", *unused}) | {
            "uploads": self.upload_count
        }


class RecurrenceFreeCircuit(CircuitReservoir):
    """A circuit that reads only the inputs. Its features are the outcomes' probabilities."""

    architecture: Literal["recurrence-free"] = "recurrence-free"


class RecurrentCircuit(CircuitReservoir):
    """A circuit that reads the inputs, and also its own features r."""

    recurrent = True
    tuned = (*CircuitReservoir.tuned, "feedback_gain")

    architecture: Literal["recurrent"]
    feedback_gain: float = Field(default=1.0, ge=-1e4, le=1e4)
    """The rotation angle, in radians, for each unit of the state r."""

    @property
    def _gain(self) -> float:
        return self.feedback_gain


def _tables(floats: int) -> int:
    """Return the floats to make a table of this size, and to keep those of other members."""
    return min(32 * floats, 4 * MAX_INTERPOLATION_TABLE)
