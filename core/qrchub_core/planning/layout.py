"""The size and the delays that a spec comes to for its data."""

import math

from qrchub_core.circuits.qasm import read_qasm
from qrchub_core.errors import SpecError
from qrchub_core.planning.shape import Shape
from qrchub_core.planning.sizes import MAX_FILTER_CHANNELS, MIN_FILTER_ROWS
from qrchub_core.specs.base import MAX_INPUTS
from qrchub_core.specs.fitting import Embedding, FittedJob, Split
from qrchub_core.specs.forecast import TrainedJob
from qrchub_core.specs.reservoir import MAX_CLASSICAL_FEATURES, QasmCircuit, Reservoir, ReservoirJob
from qrchub_core.specs.stability import StabilitySpec

MAX_SEARCHED_INPUTS = 12
_MAX_RECURRENT_QUBITS = 14
_AUTO_MONOMIALS = 513


def sized(spec: ReservoirJob, inputs: int) -> Reservoir:
    """The spec's reservoir, with its size settled. Raises SpecError."""
    reservoir = spec.reservoir
    if not reservoir.classical:
        return reservoir.model_copy(update={"qubits": qubits_for(spec, inputs)})
    if reservoir.architecture == "ngrc" and reservoir.degree == "auto":
        fitting = [d for d in (3, 4, 5) if math.comb(inputs + d, d) <= _AUTO_MONOMIALS]
        reservoir = reservoir.model_copy(update={"degree": max(fitting, default=2)})
    if (count := feature_count(reservoir, inputs)) > MAX_CLASSICAL_FEATURES:
        limit = f"The limit is {MAX_CLASSICAL_FEATURES:,}; lower the degree or the delays."
        raise SpecError.at("reservoir.degree", f"There would be {count:,} monomials. {limit}")
    return reservoir


def feature_count(reservoir: Reservoir, inputs: int) -> int:
    """Of a reservoir that is `sized`."""
    if reservoir.architecture == "ngrc":
        return math.comb(inputs + int(reservoir.degree), inputs) - 1
    return reservoir.units if reservoir.architecture == "esn" else 1 << int(reservoir.qubits)


def qubits_for(spec: ReservoirJob, inputs: int) -> int:
    """Raises SpecError. "auto" gives the paper's 7 qubits for 3 inputs and 9 for 10."""
    reservoir = spec.reservoir
    qubits = len(reservoir.alpha) if reservoir.alpha else reservoir.qubits
    if isinstance(reservoir.feature_map, QasmCircuit):
        circuit = read_qasm(reservoir.feature_map.qasm)
        if qubits not in ("auto", circuit.qubits):
            message = f"The circuit has {circuit.qubits} qubits, not {qubits}."
            raise SpecError.at("reservoir.qubits", message)
        if inputs != len(circuit.inputs):
            message = f"The circuit has {len(circuit.inputs)} inputs, and the data gives {inputs}."
            raise SpecError.at("reservoir.feature_map.qasm", message)
        qubits = circuit.qubits
    elif qubits == "auto":
        # A step's cost grows as 4^qubits with feedback or noise, and 2^qubits without.
        costly = reservoir.recurrent or spec.backend.mixed
        qubits = 7 if inputs <= 3 or costly else 9 if inputs <= 12 else 11
    if reservoir.recurrent and qubits > _MAX_RECURRENT_QUBITS:
        message = f"A recurrent circuit has 2^qubits gates; use at most {_MAX_RECURRENT_QUBITS}."
        raise SpecError.at("reservoir.qubits", message)
    return qubits


def may_filter(spec: FittedJob, shape: Shape, split: Split) -> bool:
    """Whether the job leaves its whole model to be chosen, so that it may be a state-space one."""
    return (
        isinstance(spec, TrainedJob)
        and dict(spec.reservoir) == dict(Reservoir())
        and dict(spec.embedding) == dict(Embedding())
        and spec.ridge == "auto"
        and spec.backend.fused
        and shape.channels <= MAX_FILTER_CHANNELS
        and split.train_steps >= MIN_FILTER_ROWS
    )


def linear_delays(delays: int, lag: int, channels: int, whole_state: bool, max_span: int) -> int:
    """The linear baseline's: the model's own, and more where they may help and there is room."""
    wanted = 1 if whole_state else MAX_SEARCHED_INPUTS // channels
    return max(delays, min(wanted, 1 + max_span // (4 * lag)))


def delay_choices(spec: FittedJob, channels: int, whole_state: bool) -> list[int]:
    """The delay counts that a job may end up with. Raises SpecError."""
    delays, feature_map = spec.embedding.delays, spec.reservoir.feature_map
    if delays == "auto" and isinstance(feature_map, QasmCircuit):
        delays = max(1, len(read_qasm(feature_map.qasm).inputs) // channels)
    if delays == "auto":
        most = 1 if whole_state else MAX_SEARCHED_INPUTS // channels
        return [1] + [count for count in (2, 3, 4, 6, 9, 12) if count <= most]
    if delays * channels > MAX_INPUTS:
        message = f"{delays} copies of {channels} channels exceed the limit of {MAX_INPUTS} inputs."
        raise SpecError.at("embedding.delays", message)
    return [delays]


def check_exponent_count(spec: StabilitySpec, shape: Shape) -> None:
    """Raises SpecError if no model that the job could end with has so many exponents."""
    most = shape.channels * max(delay_choices(spec, shape.channels, shape.whole_state))
    if spec.reservoir.recurrent:
        most = feature_count(sized(spec, most), most)
    if (spec.exponent_count or 0) > most:
        message = f"A model of this data has at most {most} exponents. Ask for no more."
        raise SpecError.at("exponent_count", message)
