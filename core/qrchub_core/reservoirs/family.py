"""The interface of a reservoir family, and the registry of families."""

import math
from collections.abc import Callable, Hashable, Mapping
from functools import cache
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self, cast

import numpy as np
from pydantic import Field, model_validator

from qrchub_core.arrays import Floats
from qrchub_core.errors import SpecError
from qrchub_core.numerics.memo import Memo
from qrchub_core.numerics.reservoir_map import ReservoirMap
from qrchub_core.numerics.sizes import block_rows
from qrchub_core.numerics.streams import Purpose, stream
from qrchub_core.numerics.work import Work
from qrchub_core.quantum.circuits.circuit import FeatureMap
from qrchub_core.quantum.spec import Backend
from qrchub_core.registry import Deferred, Registry, tagged_union
from qrchub_core.reservoirs.search_range import Ranges, Span
from qrchub_core.schema import OrAuto, Spec

MAX_CLASSICAL_FEATURES = 16_384
Angle = Annotated[float, Field(ge=-1e6, le=1e6)]

MIN_SEARCHED_LEAK = 0.05
_ASSUMED_FORGETTING_STEPS = 300

# Specs stored under database schema 0002 may hold all of these, whatever their family.
_STORED_FIELDS = frozenset({"architecture", "alpha", "units", "degree", "feedback_gain", "uploads"})

# The keys of stored hardware counts depend on this order.
_KEY_ORDER = (
    *("architecture", "feature_map", "qubits", "leak", "uploads"),
    *("input_scale", "input_offset", "feedback_gain"),
)


class BuildContext(NamedTuple):
    """What a family may use to build its map."""

    backend: Backend
    seed: int
    run_circuit: Callable[[FeatureMap], ReservoirMap]
    """Returns the map that runs a circuit without memory on the job's backend."""
    tables: Callable[[Hashable], Memo]
    """Returns a cache that all maps with this key share, for what is costly to derive."""


class Reservoir(Spec):
    """The settings of a reservoir, whose features follow r ← (1 − leak) r + leak · outputs.

    A family is a subclass with its own `architecture` and fields, listed in `REGISTERED`. It must
    define `feature_count` and `build`. The other methods have defaults.

    Sizes may be "auto". Call `sized` before any method that depends on them. In all methods,
    `inputs` is the number of inputs D, which is the channels times the delays.

    Example:
        reservoir = Reservoir(architecture="esn", units=100).sized(3, Backend())
        reservoir.feature_count(3)  # 100
    """

    recurrent: ClassVar[bool] = False
    """Whether the reservoir also reads its previous features r. Any memory is separate."""
    random: ClassVar[bool] = True
    """Whether the members of an ensemble can differ."""
    quantum: ClassVar[bool] = False
    """Whether the reservoir runs on a backend."""
    has_circuit: ClassVar[bool] = False
    input_range: ClassVar[tuple[float, float]] = (-math.inf, math.inf)
    """The scaled inputs that the reservoir can take."""
    leak_under_shots: ClassVar[float] = 0.1
    """The default leak when a readout is trained under shots."""
    wider_scales: ClassVar[tuple[float, ...]] = ()
    """The values above `input_scales` to try under shots, since they raise the signal."""
    named_groups: ClassVar[Mapping[str, str]] = {}
    """The groups of fields that may be given by a name alone, each with the field that it sets."""
    tuned: ClassVar[tuple[str, ...]] = ("leak", "input_scale")
    """What `tune` searches by default. If input_scale is listed, other jobs choose it too."""

    architecture: str
    leak: float = Field(default=1.0, ge=1e-6, le=1)
    """The leak rate ε; 1 keeps no memory. With shots, training defaults to 0.1 to average them."""
    input_scale: OrAuto[Annotated[float, Field(ge=1e-6, le=1000)]] = "auto"
    """The range of each scaled input, in radians. With "auto", validation chooses it if ridge is
    "auto" too. Otherwise it is 1."""
    input_offset: OrAuto[Angle] = "auto"
    """The lowest angle of each scaled input; "auto" is 0. If input_scale is "auto" too and below
    1, the range is centred on ½."""

    def __new__(cls, /, **fields: Any) -> Self:
        family = FAMILIES.get(_architecture(fields)) if cls is Reservoir else cls
        if family is None:
            raise ValueError(f"architecture must be one of {', '.join(FAMILIES)}")
        return cast(Self, super().__new__(family))

    @model_validator(mode="before")
    @classmethod
    def _without_unused_fields(cls, given: Any) -> Any:
        """Drop other families' fields that hold their defaults. `parse_spec` refuses the rest."""
        if not isinstance(given, dict) or given.keys() <= cls.model_fields.keys():
            return given
        stored = given.keys() >= _STORED_FIELDS

        def is_unused(name: str) -> bool:
            others = (each.model_fields.get(name) for each in FAMILIES.values())
            return any(field and (stored or given[name] == field.default) for field in others)

        return {n: value for n, value in given.items() if n in cls.model_fields or not is_unused(n)}

    def feature_count(self, inputs: int) -> int:
        """Return the number of features N."""
        raise NotImplementedError

    def build(self, inputs: int, context: BuildContext) -> ReservoirMap:
        """Return the map of one step, for D `inputs`.

        Import kernels inside this method, so that specs load without them.
        """
        raise NotImplementedError

    def sized(self, inputs: int, backend: Backend) -> Self:
        """Return a copy in which every "auto" size is resolved. Raises SpecError."""
        return self

    def constant_count(self, inputs: int) -> int:
        """Return how many random constants a member has."""
        return 0

    def draw(self, inputs: int, random: "np.random.Generator") -> Floats:
        """Draw one member's constants, (constant_count)."""
        return random.uniform(-1, 1, self.constant_count(inputs))

    def constants(self, inputs: int, seed: int, member: int) -> Floats:
        """Return a member's random constants, such as a circuit's mixing angles."""
        return self.draw(inputs, stream(Purpose.MIXING_ANGLES, seed, member))

    @property
    def has_memory(self) -> bool:
        """Whether the reservoir has a memory besides its features. It then needs no delays."""
        return False

    @property
    def reads_probabilities(self) -> bool:
        """Whether the outputs are probabilities of outcomes, which shots turn into frequencies."""
        return getattr(self, "observables", None) == "probabilities"

    def memory_size(self, inputs: int) -> int:
        """Return the number of components of that memory."""
        return 0

    def state_size(self, inputs: int) -> int:
        """Return the size of the state that is fed back: the memory, and N if it is recurrent."""
        return self.recurrent * self.feature_count(inputs) + self.memory_size(inputs)

    def circuit(self, inputs: int) -> FeatureMap | None:
        """Return the circuit of one step, for hardware and diagrams.

        None if there is no circuit.
        """
        return None

    def work_floats(self, inputs: int, backend: Backend, rows: int, tangents: int) -> int:
        """Return an upper limit on the floats in use for these numbers of rows and tangents."""
        features, memory = self.feature_count(inputs), self.memory_size(inputs)
        blocks = min(rows, block_rows(features)) * features * (4 + 3 * tangents)
        # Validation runs 17 forecasts for each of 18 ridges, and holds a few copies of them.
        return blocks + memory * (2 * min(rows, channel_block_rows(memory)) + 4 * 17 * 18)

    def step_work(self, inputs: int, backend: Backend, rows: int, closed: bool) -> Work:
        """Estimate the work of a step along a series of `rows` steps, or of a `closed` loop."""
        features = self.feature_count(inputs)
        return Work(flops=4 * features * inputs, elements=12 * features)

    def setup_work(self, inputs: int, backend: Backend, rows: int) -> Work:
        """Estimate the work of making one member's constants and tables."""
        return Work()

    def expansion_size(self, inputs: int, backend: Backend) -> int:
        """Return how many basis functions replace the features in a readout, or 0 if none do."""
        return 0

    def rank_bound(self, inputs: int, backend: Backend) -> int:
        """Return how many features can be linearly independent. A fit's work grows with it."""
        return self.feature_count(inputs)

    def member_floats(self, inputs: int, backend: Backend) -> int:
        """Return the size of the tables that are kept for each member."""
        return 0

    @property
    def fixed_inputs(self) -> int | None:
        """The number of inputs, or None if the reservoir adapts to the data."""
        return None

    @property
    def members_differ(self) -> bool:
        return self.random

    @property
    def washout(self) -> int:
        """The steps to forget the initial state. With a memory, a run measures them instead."""
        return max(self.leak_washout, _ASSUMED_FORGETTING_STEPS * self.has_memory)

    @property
    def leak_washout(self) -> int:
        """The steps to forget the initial features. Feedback is assumed to take 4 times as many."""
        return forgetting_steps(self.leak / (4 if self.recurrent else 1))

    @property
    def input_scales(self) -> tuple[float, ...]:
        """The values that an "auto" `input_scale` is chosen from, in descending order."""
        return 2.0, 1.0, 0.5, 0.25, 0.125, 0.03, 0.008

    @property
    def default_scale(self) -> float:
        """The `input_scale` that is given, or else the one to use if none is chosen."""
        return 1.0 if self.input_scale == "auto" else self.input_scale

    def offset_at(self, scale: float) -> float:
        if self.input_offset != "auto":
            return self.input_offset
        # Near angle 0 the CX gates hardly act, so some products of inputs would be missing.
        return max(0.0, (1 - scale) / 2) if self.input_scale == "auto" else 0.0

    def searched_fields(self) -> list[str]:
        """Return the fields in `tuned` that the user left out or set to "auto"."""
        given = self.model_fields_set
        return [name for name in self.tuned if name not in given or getattr(self, name) == "auto"]

    def search_ranges(self, inputs: int, train_steps: int) -> Ranges:
        """Return the range that `tune` searches for each field. Sizes may still be "auto"."""
        return {
            "leak": Span(low=MIN_SEARCHED_LEAK, high=1.0, log=True),
            "input_scale": Span(low=0.01, high=4.0, log=True),
            "input_offset": Span(low=-0.3, high=0.7),
        }

    @property
    def whole_state_delays(self) -> int:
        """The most delays that `tune` tries on data with all of a system's variables."""
        return 1

    def identity(self) -> dict[str, Any]:
        """Return the fields that differ from their defaults, for the key of hardware counts."""
        fields = self.model_dump(exclude_defaults=True)
        return {name: fields[name] for name in _KEY_ORDER if name in fields} | fields

    def stored_fields(self) -> dict[str, Any]:
        """Return the fields that a stored model keeps, besides its members' constants."""
        return self.model_dump(mode="json")

    @classmethod
    def restore(cls, stored: Mapping[str, Any]) -> Self:
        """Rebuild the reservoir from a model's summary, which includes its `stored_fields`."""
        return cls(**{n: v for n, v in stored.items() if n in cls.model_fields and v is not None})


FAMILIES: Registry[type[Reservoir]] = Registry("qrchub_core.reservoirs")


def _architecture(reservoir: Any) -> str:
    fields = reservoir if isinstance(reservoir, dict) else getattr(reservoir, "__dict__", {})
    return str(fields.get("architecture", next(iter(FAMILIES))))


def _any_family() -> Any:
    choices = f"Give an object whose architecture is one of {', '.join(FAMILIES)}"
    return tagged_union(FAMILIES, _architecture, choices)


AnyReservoir = Annotated[Reservoir, Deferred(_any_family)]
Architecture = Annotated[str, Deferred(lambda: Literal[*FAMILIES])]


@cache
def default_reservoir() -> Reservoir:
    family: Any = next(iter(FAMILIES.values()))
    return cast(Reservoir, family.model_construct())  # Validating would slow every import.


def check_memory_backend(backend: Backend) -> None:
    """Raise SpecError if a reservoir with quantum memory cannot run on this backend."""
    if backend.on_hardware or backend.device:
        raise SpecError.at(
            "backend.name" if backend.on_hardware else "backend.device",
            "This reservoir keeps its memory in the quantum state, which a device loses between "
            "circuits. The whole series would have to be one circuit. Simulate it instead.",
        )
    if backend.shots and backend.jacobians != "exact":
        message = "With quantum memory, the derivatives can only be exact."
        raise SpecError.at("backend.jacobians", message)


def channel_block_rows(memory: int) -> int:
    """Return how many steps of a memory to hold at once: enough for BLAS, and few for the cache."""
    return max(64, min(2000, 2**17 // (memory + 1)))


def forgetting_steps(leak: float) -> int:
    """Return the number of steps after which the initial state has a weight below 1e-12."""
    return math.ceil(math.log(1e-12) / math.log1p(-leak)) if leak < 1 else 0
