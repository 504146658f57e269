"""What a run function is handed: its context, with the data and backends behind it."""

from dataclasses import dataclass

import numpy as np

from qrchub_core import __version__
from qrchub_core.arrays import Floats
from qrchub_core.backends.simulator.engine import Simulator
from qrchub_core.circuits.reservoirs import recurrence_free
from qrchub_core.data.series import Series
from qrchub_core.memo import Memo, digest
from qrchub_core.planning.admission import stored_model
from qrchub_core.planning.shape import Shape
from qrchub_core.progress import Progress
from qrchub_core.reservoirs.model import Model
from qrchub_core.runs.context import RunContext
from qrchub_core.specs.base import Provenance
from qrchub_core.specs.data import Data, DatasetData, SystemData
from qrchub_core.specs.forecast import ModelSummary
from qrchub_core.specs.reservoir import Backend
from qrchub_core.systems.equations import SYSTEMS
from qrchub_core.systems.flow import Flow

_ENGINES = {"simulator": Simulator}


@dataclass(frozen=True)
class Workspace:
    context: RunContext
    progress: Progress
    memo: Memo

    def engine(self, backend: Backend, qubits: int, inputs: int, uploads: int) -> Simulator:
        return _ENGINES[backend.name](recurrence_free(qubits, inputs, uploads))

    def series(self, data: Data, shape: Shape, rows: int) -> Series:
        """The first `rows` of the chosen columns."""

        def load() -> Floats:
            if isinstance(data, SystemData):
                return flow_of(data).trajectory(rows, data.substeps, data.seed)
            if isinstance(data, DatasetData):
                return self.context.dataset(data.dataset).values
            return np.array(data.values)

        values = self.memo.get(load, "series", data.model_dump_json(), rows)
        return Series(np.ascontiguousarray(values[:rows, shape.positions]), shape.columns, shape.dt)

    def model(self, job_id: str) -> tuple[ModelSummary, Model]:
        summary = stored_model(job_id, self.context).model
        inputs = len(summary.columns) * summary.delays
        engine = self.engine(summary.backend, summary.qubits, inputs, summary.uploads)
        return summary, Model.restore(summary, engine, lambda n: self.context.job_array(job_id, n))


def flow_of(data: SystemData) -> Flow:
    return Flow(SYSTEMS[data.system].build(**data.parameters), data.dt / data.substeps)


def provenance(series: Series | None = None, seed: int = 0, members: int = 0) -> Provenance:
    return Provenance(
        version=__version__,
        data_sha256=digest(series.values) if series else None,
        seeds=[(seed, member) for member in range(members)],
    )
