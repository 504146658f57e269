"""What a run function is handed: its context, with the data and backends behind it."""

from dataclasses import dataclass

import numpy as np

from qrchub_core import __version__
from qrchub_core.arrays import Floats
from qrchub_core.backends.choice import engine_for
from qrchub_core.backends.engine import Engine
from qrchub_core.circuits.reservoirs import reservoir_circuit
from qrchub_core.data.series import Series
from qrchub_core.memo import Memo, digest
from qrchub_core.planning.shape import Shape
from qrchub_core.progress import Progress
from qrchub_core.reservoirs.model import Model
from qrchub_core.runs.context import RunContext
from qrchub_core.specs.base import Provenance
from qrchub_core.specs.data import Data, DatasetData, SystemData
from qrchub_core.specs.forecast import ModelSummary
from qrchub_core.specs.reservoir import Backend, Reservoir
from qrchub_core.systems.equations import SYSTEMS
from qrchub_core.systems.flow import Flow


@dataclass(frozen=True)
class EnginePlan:
    reservoir: Reservoir
    backend: Backend
    seed: int
    rows: int
    """Roughly how many circuits each member will run."""


@dataclass(frozen=True)
class Workspace:
    context: RunContext
    progress: Progress
    memo: Memo

    def engine(self, plan: EnginePlan, qubits: int, inputs: int) -> Engine:
        reservoir = plan.reservoir
        gain = reservoir.feedback_gain if reservoir.recurrent else None
        circuit = reservoir_circuit(
            qubits, inputs, reservoir.upload_count, reservoir.feature_map, gain
        )
        return engine_for(plan.backend, circuit, seed=plan.seed, rows=plan.rows, memo=self.memo)

    def series(self, data: Data, shape: Shape, rows: int) -> Series:
        """The first `rows` of the chosen columns."""

        def load() -> Floats:
            if isinstance(data, SystemData):
                return flow_of(data).trajectory(rows, data.substeps, data.seed)
            if isinstance(data, DatasetData):
                return self.context.dataset(data.dataset).values
            return np.array(data.values)

        values = self.memo.get(load, "series", data.model_dump_json(), rows)
        chosen = np.ascontiguousarray(values[:rows, shape.positions], np.float64)
        return Series(chosen, shape.columns, shape.dt)

    def model(self, job_id: str, summary: ModelSummary, rows: int) -> Model:
        plan = EnginePlan(summary.reservoir, summary.backend, summary.seed, rows)
        engine = self.engine(plan, summary.qubits, summary.inputs)
        return Model.restore(summary, engine, lambda n: self.context.job_array(job_id, n))


def flow_of(data: SystemData) -> Flow:
    return Flow(SYSTEMS[data.system].build(**data.parameters), data.dt / data.substeps)


def provenance(series: Series | None = None, seed: int = 0, members: int = 0) -> Provenance:
    return Provenance(
        version=__version__,
        data_sha256=digest(series.values) if series else None,
        seeds=[(seed, member) for member in range(members)],
    )
