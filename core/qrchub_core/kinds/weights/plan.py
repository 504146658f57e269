"""The plan of a `weights` job."""

from collections.abc import Iterator

from qrchub_core.classification.work import decomposition_work
from qrchub_core.kinds.weights.spec import WeightsSpec
from qrchub_core.numerics.sizes import extra_bytes
from qrchub_core.numerics.work import Work
from qrchub_core.runs.plan import MemoryNeed, Plan


class WeightsPlan(Plan[WeightsSpec]):
    @property
    def spectrum_bytes(self) -> int:
        return 7 * 16 << 2 * self.spec.reservoir.qubits

    def memory(self) -> Iterator[MemoryNeed]:
        self.spec.reservoir.check_upload(self.catalog)
        one, others = self.spectrum_bytes, self.spec.realisations + len(self.spec.at_periods) - 1
        size = one + min(extra_bytes(one), others * one)
        yield MemoryNeed(size, "reservoir.qubits", "Lower the qubits.")

    def work(self) -> list[Work]:
        """A chain's matrices are real, and without fields they split into four sectors. Other
        models are also drawn first."""
        spec, reservoir = self.spec, self.spec.reservoir
        chain = 1 if reservoir.model == "ddtc" and reservoir.disorder else 1 / 5
        count = (
            spec.realisations * (chain if reservoir.is_circuit else 4) + len(spec.at_periods) / 8
        )
        return [count * decomposition_work(reservoir.qubits)]
