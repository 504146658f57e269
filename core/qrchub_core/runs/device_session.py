"""A run's only way to hardware. It walks the plan, and lets nothing else through."""

import numpy as np

from qrchub_core.arrays import Floats
from qrchub_core.backends.by_angles import ByAngles
from qrchub_core.backends.device.engines import UNPLANNED, Live, measure_members, measured_map
from qrchub_core.backends.device.requests import Measurement, Request
from qrchub_core.backends.engine import Engine
from qrchub_core.backends.interpolation import grid
from qrchub_core.backends.simulator.engine import Simulator
from qrchub_core.circuits.circuit import Circuit, Encoder, FeatureMap, Term
from qrchub_core.errors import HardwareError
from qrchub_core.memo import Memo
from qrchub_core.planning.hardware.stages import Plan
from qrchub_core.reservoirs.driving import mixing_angles
from qrchub_core.runs.context import RunContext
from qrchub_core.specs.reservoir import Reservoir

MAP_ARRAY = "model.map"
_COMPARED_ROWS = 256


class DeviceSession:
    def __init__(self, plan: Plan, context: RunContext) -> None:
        self.plan, self._context = plan, context
        self._rounds = ((stage, round_) for stage in plan.stages for round_ in range(stage.rounds))
        self._seconds_to_finish = sum(
            s.qpu_seconds(s.remote_jobs, s.rounds * s.rows) for s in plan.stages
        )
        self.measurements: list[Measurement] = []
        self.map: Floats | None = None
        """(members, points, N), once it has been measured."""
        self._first: tuple[Circuit, Floats, Floats] | None = None

    @property
    def key(self) -> str:
        """Sessions with equal keys get the same counts for their first stage."""
        return self.plan.stages[0].key

    def require_planned(self, circuit: FeatureMap) -> None:
        if circuit.circuit != self.plan.stages[0].circuit:
            raise HardwareError(
                "The circuit is not the one that was estimated, as happens when a column is "
                "constant in training. Leave such a column out, with data.columns."
            )

    def engine(self, circuit: FeatureMap, reservoir: Reservoir, seed: int, memo: Memo) -> Engine:
        self.require_planned(circuit)
        if self.plan.route == "live":
            return Live(circuit, self.measure, self.key)
        qubits, members = circuit.circuit.qubits, range(self.plan.members)
        alpha = np.array([mixing_angles(reservoir, qubits, seed, member) for member in members])
        if self.map is None:
            self.map = measure_members(ByAngles(circuit, self.measure), grid(circuit), alpha)
        return measured_map(circuit, alpha, self.map, memo)

    def measure(self, angles: Floats) -> Floats:
        """The frequencies of the outcomes in the plan's next round."""
        stage, round_ = next(self._rounds, (None, 0))
        if stage is None or angles.shape != (stage.rows, stage.circuit.columns):
            raise HardwareError(UNPLANNED)
        if not np.isfinite(angles).all():
            raise HardwareError(f"An angle of {stage.purpose} is not finite, so it was not sent.")
        purpose = stage.purpose
        if stage.rounds > 1:
            purpose += f", step {round_ + 1} of {stage.rounds}"
        requests = []
        for key, part in stage.parts(round_).items():
            rows = angles[part]
            cost = stage.qpu_seconds(1, len(rows)), self._seconds_to_finish
            requests.append(Request(key, purpose, stage.backend, stage.circuit, rows, *cost))
            self._seconds_to_finish -= cost[0]
        answers = self._context.measure(requests)
        self.measurements += answers
        counts = np.concatenate([answer.counts for answer in answers])
        frequencies: Floats = counts / counts.sum(axis=1, keepdims=True)
        if self._first is None:
            sample = slice(None, None, -(-len(angles) // _COMPARED_ROWS))
            self._first = stage.circuit, angles[sample], frequencies[sample]
        return frequencies

    def distance_from_ideal(self) -> float | None:
        """Over a sample of the first round."""
        if self._first is None:
            return None
        circuit, angles, frequencies = self._first
        own_columns = tuple((Term(1.0, column),) for column in range(circuit.columns))
        ideal = Simulator(FeatureMap(circuit, Encoder(circuit.columns, 0, own_columns)))
        errors = np.abs(frequencies - ideal.probabilities(angles, np.empty(0)))
        return float(errors.sum(axis=1).mean() / 2)
