"""What a run function is handed: its context, with the data and backends behind it."""

from dataclasses import dataclass
from functools import partial

from qrchub_core import __version__
from qrchub_core.arrays import Floats
from qrchub_core.backends.choice import engine_for
from qrchub_core.backends.classical import EchoStateNetwork, Polynomial
from qrchub_core.backends.device.engines import measured_map
from qrchub_core.backends.engine import Expansion
from qrchub_core.circuits.reservoirs import circuit_of
from qrchub_core.data.series import Series
from qrchub_core.errors import HardwareError
from qrchub_core.memo import Memo, digest
from qrchub_core.planning.recordings import load_recording
from qrchub_core.planning.shape import Shape
from qrchub_core.progress import Progress
from qrchub_core.reservoirs.model import Model
from qrchub_core.runs.context import RunContext
from qrchub_core.runs.device_session import MAP_ARRAY, DeviceSession
from qrchub_core.specs.base import Provenance
from qrchub_core.specs.data import Data, SystemData
from qrchub_core.specs.fitting import ModelSummary
from qrchub_core.specs.reservoir import Backend, Reservoir
from qrchub_core.streams import Purpose, stream
from qrchub_core.systems.equations import SYSTEMS
from qrchub_core.systems.flow import Flow

_SPREAD_ROWS = 10_000


@dataclass(frozen=True)
class EnginePlan:
    reservoir: Reservoir
    """With its size settled."""
    backend: Backend
    seed: int
    rows: int
    """Roughly how many circuits each member will run."""


@dataclass(frozen=True)
class Workspace:
    context: RunContext
    progress: Progress
    memo: Memo
    device: DeviceSession | None = None
    """Present in a run that was planned for hardware."""

    def engine(self, plan: EnginePlan, inputs: int) -> Expansion:
        reservoir = plan.reservoir
        if reservoir.architecture == "esn":
            return EchoStateNetwork(reservoir.units, inputs, reservoir.feedback_gain)
        if reservoir.architecture == "ngrc":
            return Polynomial(inputs, int(reservoir.degree))
        circuit = circuit_of(reservoir, int(reservoir.qubits), inputs)
        if plan.backend.on_hardware:
            if self.device is None:
                raise HardwareError("This kind of job cannot run on hardware.")
            return self.device.engine(circuit, reservoir, plan.seed, self.memo)
        return engine_for(plan.backend, circuit, seed=plan.seed, rows=plan.rows, memo=self.memo)

    def series(self, data: Data, shape: Shape, rows: int, *, by_length: bool = False) -> Series:
        """The chosen columns: `rows` of a system, or all of a recording, prepared."""

        def load() -> Series:
            if not isinstance(data, SystemData):
                return load_recording(data, shape, self.context, by_length=by_length)
            values = _observed(data, rows)
            if list(shape.positions) != list(range(values.shape[1])):
                values = values.take(shape.positions, axis=1)
            return Series(values, shape.columns, shape.dt)

        return self.memo.get(load, "series", data.model_dump_json(), rows, *shape.positions)

    def model(
        self, job_id: str, summary: ModelSummary, rows: int, backend: Backend | None = None
    ) -> Model:
        """`backend` takes the place of the model's own."""
        engine: Expansion
        array = partial(self.context.job_array, job_id)
        if backend is None and summary.backend.route == "map":
            circuit = circuit_of(summary.reservoir, int(summary.reservoir.qubits), summary.inputs)
            engine = measured_map(circuit, array("model.alpha"), array(MAP_ARRAY), self.memo)
        else:
            plan = EnginePlan(summary.reservoir, backend or summary.backend, summary.seed, rows)
            engine = self.engine(plan, summary.inputs)
        return Model.restore(summary, engine, array)


def flow_of(data: SystemData) -> Flow:
    return Flow(SYSTEMS[data.system].build(**data.parameters), data.dt / data.substeps)


def _observed(data: SystemData, rows: int) -> Floats:
    flow = flow_of(data)
    values = flow.trajectory(rows, data.substeps, data.seed)
    if data.noise:
        # From a fixed length, so that a longer test part leaves the training part as it is.
        spread = flow.trajectory(_SPREAD_ROWS, data.substeps, data.seed).std(axis=0)
        draws = stream(Purpose.OBSERVATION_NOISE, data.seed).standard_normal(values.shape)
        draws *= data.noise * spread
        values += draws
    return values


def provenance(series: Series | None = None, seed: int = 0, members: int = 0) -> Provenance:
    return Provenance(
        version=__version__,
        data_sha256=digest(series.values) if series else None,
        seeds=[(seed, member) for member in range(members)],
    )
