"""The plan of a `diagnostics` job."""

from collections.abc import Iterator

from qrchub_core.kinds.diagnostics.spec import DiagnosticsSpec
from qrchub_core.learning.sizes import AUTO_RIDGES, summary_bytes
from qrchub_core.numerics.sizes import block_rows, extra_bytes
from qrchub_core.numerics.work import Work
from qrchub_core.quantum.spec import Backend
from qrchub_core.runs.catalog import CachingCatalog
from qrchub_core.runs.plan import MemoryNeed
from qrchub_core.runs.series.driven_plan import DrivenPlan
from qrchub_core.runs.stages import HardwarePlan, check_one_batch


class DiagnosticsPlan(DrivenPlan[DiagnosticsSpec]):
    def __init__(self, spec: DiagnosticsSpec, catalog: CachingCatalog) -> None:
        super().__init__(spec, catalog, spec.steps)

    @property
    def longest_delay(self) -> int:
        """The longest delay to fit. Without a leak or a state, nothing earlier can be recalled."""
        remembers = self.reservoir.leak < 1 or self.reservoir.state_size(self.shape.channels) > 0
        return remembers * self.spec.max_delay

    def noise_rows(self, washout: int) -> int:
        """Return the number of random inputs that measure the memory, with their warm-up."""
        return self.spec.max_delay + min(washout, self.spec.steps) + self.spec.steps

    def measurements(self, backend: Backend) -> HardwarePlan:
        circuit = self.circuit(self.shape.channels)
        check_one_batch(self.spec, backend, circuit)
        rows = min(self.rows, self.input.exact_shape().rows or self.rows)
        rows += self.noise_rows(self.reservoir.leak_washout)
        return HardwarePlan(
            self.spec, "live", [self.measure_series(circuit, rows, 1, self.origin())]
        )

    def work(self) -> list[Work]:
        member = self.member((self.longest_delay + 1) * self.shape.channels)
        rank = self.member(0).regression(self.rows, searches_ridge=False)
        return [self.input.work() + rank + member.regression(self.spec.steps, searches_ridge=True)]

    def memory(self) -> Iterator[MemoryNeed]:
        steps, shape, block = self.spec.steps, self.shape, block_rows(self.features)
        outputs = (self.longest_delay + 1) * shape.channels
        size = self.features + outputs
        readouts = 3 * len(AUTO_RIDGES) * outputs * size
        solver = 8 * size * min(size, steps) + 4 * block * size
        solver += 6 * self.features**2 * bool(self.spec.backend.shots)
        recording = 7 * (shape.rows or steps) * shape.width
        fitting = 8 * (solver + readouts + recording + 4 * block * outputs)
        summary = summary_bytes(self.features, 1 + size)
        others = min(extra_bytes(summary), steps // (2 * block) * summary)
        total = self.driving_bytes(min(steps, block)) + fitting + others
        yield MemoryNeed(total, "reservoir.qubits", "Lower the qubits, the steps or max_delay.")
        yield self.input.loading()
