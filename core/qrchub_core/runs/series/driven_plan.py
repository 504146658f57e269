"""The plan of a job that drives one member with a series, and fits no readout to it."""

from typing import TypeVar

from qrchub_core.learning.work import Member
from qrchub_core.numerics.sizes import on_all_cores
from qrchub_core.numerics.work import Work
from qrchub_core.runs.catalog import CachingCatalog
from qrchub_core.runs.series.plan import SeriesInput, SeriesPlan, default_rows
from qrchub_core.runs.series.spec import ReservoirJob

J = TypeVar("J", bound=ReservoirJob, covariant=True)


class DrivenPlan(SeriesPlan[J]):
    """The plan of a job that drives one member with at most `steps` rows."""

    def __init__(self, spec: J, catalog: CachingCatalog, steps: int | str) -> None:
        super().__init__(spec, catalog)
        rows = steps if isinstance(steps, int) else default_rows(spec.data, self.shape)
        self.rows = min(rows, self.shape.rows or rows)
        self.input = SeriesInput(spec.data, self.shape, catalog, rows, sort_runs=False)
        self.reservoir = spec.reservoir.sized(self.shape.channels, spec.backend)
        self.features = self.reservoir.feature_count(self.shape.channels)

    def member(self, outputs: int) -> Member:
        return Member(self.reservoir, self.spec.backend, self.shape.channels, outputs, self.rows)

    def work(self) -> list[Work]:
        member, storing = self.member(0), self.features * Work(elements=5, fresh_bytes=8)
        return [self.input.work() + member.setup + self.rows * (member.feature_step + storing)]

    def driving_bytes(self, rows: int) -> int:
        engine = self.reservoir.work_floats(self.shape.channels, self.spec.backend, rows, 0)
        tables = self.reservoir.member_floats(self.shape.channels, self.spec.backend)
        return 8 * (tables + rows * (self.features + 4 * self.shape.width)) + on_all_cores(engine)
