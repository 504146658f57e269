"""The plan of a `benchmark` job."""

from collections.abc import Iterator

from qrchub_core.data.narma import narma
from qrchub_core.errors import SpecError
from qrchub_core.kinds.benchmark.spec import BenchmarkSpec
from qrchub_core.learning.sizes import AUTO_RIDGES, Parts
from qrchub_core.learning.work import Member
from qrchub_core.numerics.sizes import block_rows, extra_bytes
from qrchub_core.numerics.work import Work
from qrchub_core.quantum.spec import Backend
from qrchub_core.reservoirs.family import MAX_CLASSICAL_FEATURES, channel_block_rows
from qrchub_core.runs.catalog import CachingCatalog
from qrchub_core.runs.plan import MemoryNeed, Plan
from qrchub_core.runs.stages import (
    HardwarePlan,
    check_members,
    check_one_batch,
    hardware_circuit,
    series_stage,
)
from qrchub_core.schema import Parameters

BATCH_TERMS, BATCH_ROWS = 256, 4096
"""The polynomials of the processing capacity are evaluated in blocks of this size."""
MAX_DEGREE = 30
LONGEST_WASHOUT = 20_000
_MIN_WASHOUT = 400
"""This is enough for the slowest leak of the echo state network."""
_AUTO_PARITY_DELAY = 20
_ROWS_PER_FEATURE = 20
_FOLLOWED_ROWS = 256
_TYPICAL_TRIALS = 12
"""The settings that the three models try for one task, together."""
_TYPICAL_TERMS = 10
"""The polynomials of the processing capacity that are tried, for each feature."""


class BenchmarkPlan(Plan[BenchmarkSpec]):
    def __init__(self, spec: BenchmarkSpec, catalog: CachingCatalog) -> None:
        super().__init__(spec, catalog)
        self.reservoir = spec.reservoir.sized(spec.delays, spec.backend)
        self.features = features = self.reservoir.feature_count(spec.delays)
        if features > MAX_CLASSICAL_FEATURES:
            limit = f"the classical models beside it can have {MAX_CLASSICAL_FEATURES:,}"
            raise SpecError.at("reservoir", f"It has {features:,} features, and {limit}.")
        if "capacity" in spec.tasks and spec.capacity_steps < _ROWS_PER_FEATURE * features:
            least = f"{features:,} features need at least {_ROWS_PER_FEATURE * features:,} steps"
            raise SpecError.at("capacity_steps", f'{least}. Raise it, or leave "capacity" out.')
        automatic = min(max(2 * features, 50), 300)
        self.max_delay = automatic if spec.max_delay == "auto" else spec.max_delay
        self.parity_delay = _AUTO_PARITY_DELAY if spec.max_delay == "auto" else spec.max_delay
        self.linear_inputs = max(features, spec.delays)
        self.noise_steps = spec.capacity_steps if "capacity" in spec.tasks else spec.train_steps
        """The rows of uniform noise on which the independent features are counted."""

    def parts(self, forgetting: int) -> Parts:
        """Divide the rows of each task, for a reservoir that forgets in this many steps."""
        spec, washout = self.spec, min(max(forgetting, _MIN_WASHOUT), LONGEST_WASHOUT)
        train = washout + max(self.max_delay, self.linear_inputs)
        test = train + spec.train_steps + spec.train_steps // 4
        return Parts(train, train + spec.train_steps, test, test + spec.test_steps)

    def noise_rows(self, parts: Parts) -> int:
        """Return the rows of uniform noise that serve the rank, the capacity and the memory."""
        for_rank = parts.train + self.noise_steps + self.noise_steps // 4
        return max(for_rank, parts.stop * ("memory" in self.spec.tasks))

    def measurements(self, backend: Backend) -> HardwarePlan:
        """Plan one batch with the noise, and with each other signal that a task reads."""
        spec, parts = self.spec, self.parts(self.reservoir.leak_washout)
        circuit = hardware_circuit(spec.reservoir, spec.delays, backend)
        check_one_batch(spec, backend, circuit)
        check_members(spec.reservoir, spec.seeds)
        # The orders of NARMA share their input, unless one diverges for it.
        orders = set(spec.narma_orders) if "narma" in spec.tasks else ()
        signals = len({narma(order, parts.stop, spec.seed)[0, 0] for order in orders})
        signals += len({"parity", "mackey_glass"} & set(spec.tasks))
        rows = self.noise_rows(parts) + signals * parts.stop
        origin = self.origin(reservoir=spec.reservoir.identity())
        origin.pop("ridge", None)
        stage = series_stage(backend, circuit, rows, spec.seeds, origin)
        automatic = spec.reservoir.input_scale == "auto"
        resolved: Parameters = {"reservoir.input_scale": 1.0} if automatic else {}
        return HardwarePlan(spec, "live", [stage], spec.seeds, resolved)

    @property
    def member_bytes(self) -> int:
        """The peak memory of one member of any of the three models, on any task."""
        spec, features = self.spec, self.linear_inputs
        # An "auto" scale is always chosen for the memory, which has an output for each delay.
        by_delay = spec.reservoir.input_scale == "auto" or {*spec.tasks} - {"narma", "mackey_glass"}
        outputs = self.max_delay + 1 if by_delay else 1
        size, noise = features + outputs, self.noise_steps * 5 // 4
        block = min(block_rows(features), max(spec.train_steps, spec.test_steps))
        readouts = 3 * len(AUTO_RIDGES) * outputs * (features + 1)
        fitting = 3 * size**2 + 5 * features**2 + 4 * block * size + readouts
        # The features, their whitened copy, and the Legendre polynomials of the noise.
        capacity = noise * (2 * features + MAX_DEGREE // 2) + 8 * features**2
        capacity += 4 * min(block_rows(features), noise) * features + BATCH_TERMS * BATCH_ROWS
        engine = self.reservoir.work_floats(spec.delays, spec.backend, noise, 0)
        return 8 * (max(fitting, capacity) + engine)

    def memory(self) -> Iterator[MemoryNeed]:
        spec, member = self.spec, self.member_bytes
        series = 8 * 16 * (2 * spec.train_steps + spec.test_steps + LONGEST_WASHOUT)
        # The conditional exponent follows a stretch of every member's states at once.
        reservoir, inputs = self.reservoir, spec.delays
        followed = min(_FOLLOWED_ROWS, channel_block_rows(reservoir.memory_size(inputs)))
        tables = reservoir.member_floats(inputs, spec.backend)
        states = 8 * spec.seeds * (3 * followed * reservoir.state_size(inputs) + tables)
        size = series + states + member + min(extra_bytes(member), (spec.seeds - 1) * member)
        yield MemoryNeed(size, "reservoir", "Lower its features, capacity_steps or max_delay.")

    def work(self) -> list[Work]:
        """The classical models have as many features, so their fits take as long."""
        spec, rows = self.spec, self.parts(0).stop
        fits = _TYPICAL_TRIALS * min(spec.seeds, 3) + 3 * spec.seeds
        outputs = {"memory": [self.max_delay], "parity": [self.parity_delay], "capacity": []}
        outputs |= {"narma": [1] * len(spec.narma_orders), "mackey_glass": [1] * len(spec.horizons)}
        total = Work()
        for count in (count for task in spec.tasks for count in outputs[task]):
            member = Member(self.reservoir, spec.backend, spec.delays, count, rows)
            total += fits * member.regression(rows, searches_ridge=True)
        terms = _TYPICAL_TERMS * self.features * ("capacity" in spec.tasks)
        member = Member(self.reservoir, spec.backend, spec.delays, terms, self.noise_steps)
        row = member.step + Work(flops=4 * member.fitted**2, elements=10 * terms)
        return [total + 3 * spec.seeds * self.noise_steps * row]
