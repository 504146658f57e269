"""A run's only access to hardware. It follows the plan, and refuses any other measurement."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from qrchub_core.arrays import Floats, Ints
from qrchub_core.errors import HardwareError, ScienceError
from qrchub_core.numerics.memo import Memo
from qrchub_core.quantum.backends.device import readout_errors
from qrchub_core.quantum.backends.device.check import draw_counts, ideal_probabilities
from qrchub_core.quantum.backends.device.engines import UNPLANNED_CIRCUITS, Live
from qrchub_core.quantum.backends.device.requests import Measurement, Request, mean_shots
from qrchub_core.quantum.backends.engine import Engine
from qrchub_core.quantum.circuits.circuit import FeatureMap
from qrchub_core.quantum.spec import MAX_HARDWARE_SHOTS
from qrchub_core.reporting.wording import counted
from qrchub_core.runs.hardware import claims
from qrchub_core.runs.hardware.judging import Counted, judge
from qrchub_core.runs.hardware.map_table import MapTable
from qrchub_core.runs.kind import DeviceCheck, HardwareUse, MeasuredCircuits
from qrchub_core.runs.purposes import CHECK
from qrchub_core.runs.stages import HardwarePlan, Stage

_COMPARED_ROWS = 256


class OtherShots(Exception):
    """The first counts do not have the shots that the run assumes, so it must start again."""

    def __init__(self, shots: int) -> None:
        super().__init__(shots)
        self.shots = shots


class DeviceSession:
    """The measurements of one run.

    Args:
        plan: What may be measured.
        answer: Gives the counts for requests.
        shots: The shots per circuit that the run assumes.
    """

    def __init__(
        self,
        plan: HardwarePlan,
        answer: Callable[[Sequence[Request]], list[Measurement]],
        shots: int,
    ) -> None:
        self.plan, self._answer, self.shots = plan, answer, shots
        self._rounds = ((stage, round_) for stage in plan.stages for round_ in range(stage.rounds))
        self._confusions: Floats | None = None
        self._done: list[tuple[Stage, Measurement, Counted]] = []
        self._calibrations: list[tuple[Stage, Measurement]] = []
        self._circuit: FeatureMap | None = None
        self._live: Live | None = None
        self._stopped = False
        self.map: MapTable | None = None
        """None on the route "live", and before the map is measured."""
        self.map_check: DeviceCheck | None = None

    @property
    def key(self) -> str:
        """Sessions with equal keys get the same frequencies for their first stage."""
        return (self.plan.calibration or self.plan.stages[0]).key

    def require_planned(self, circuit: FeatureMap) -> None:
        if circuit.circuit != self.plan.stages[0].circuit:
            raise HardwareError(
                "The circuit is not the one that was estimated, as happens when a column is "
                "constant in training. Leave such a column out, with data.columns."
            )
        self._circuit = circuit

    def engine(self, circuit: FeatureMap, drawn: Callable[[int], Floats], memo: Memo) -> Engine:
        """Return the engine that runs the circuit. `drawn` gives each member's constants."""
        self.require_planned(circuit)
        if self.plan.route == "live":
            self._live = self._live or Live(circuit, self.measure, self.key)
            return self._live
        if self.map is None:
            constants = np.array([drawn(member) for member in range(self.plan.members)])
            self.map = MapTable.measure(circuit, constants, self._measure_map)
            self.map_check = self._judged()
            if self.map_check.passed is False:
                # Frozen noise is a good set of features, so any model would succeed on it.
                self.map = replace(self.map, on_grid=np.zeros_like(self.map.on_grid))
        return self.map.engine(memo)

    def measure(self, angles: Floats) -> Floats:
        """Measure the plan's next round, and return the frequencies of the outcomes, (rows, N)."""
        stage, round_ = next(self._rounds, (None, 0))
        if stage is None or angles.shape != (stage.rows, stage.circuit.columns):
            raise HardwareError(UNPLANNED_CIRCUITS)
        if not np.isfinite(angles).all():
            raise HardwareError(f"An angle of {stage.purpose} is not finite, so it was not sent.")
        shape = stage.rows, 1 << stage.circuit.qubits
        if round_ == 0 and self._done and stage.backend.like_ibm and not self._stopped:
            check = self._judged()
            self._stopped = check.passed is False and check.error is not None
        if self._stopped:  # The result will make no claim, so more circuits would be wasted.
            return np.full(shape, 1 / shape[1])
        requests, frequencies = stage.requests(round_, angles), np.full(shape, np.nan)
        for number, answer in enumerate(self._answers(stage, requests)):
            given = slice(first := number * stage.rows_per_job, first + len(answer.counts))
            frequencies[given] = self._frequencies(answer.counts)
            batch = Counted(angles[given], answer.counts, stage.fresh[given])
            self._done.append((stage, answer, batch))
        return frequencies

    def _measure_map(self, angles: Floats) -> Floats:
        """Measure the map, unless a simulation shows that no device could pass the check."""
        stage, is_first_run = self.plan.stages[0], self.shots == self.plan.stages[0].shots
        if self._circuit and is_first_run and len(angles) == stage.rows:
            counts = draw_counts(ideal_probabilities(stage.circuit, angles), self.shots, seed=1)
            check = judge(self._circuit, [Counted(angles, counts, stage.fresh)], is_map=True)
            if check.passed is False:
                raise ScienceError(
                    f"With {counted(self.shots, 'shot')}, even a device without errors would fail "
                    "the check of its map, so the map was not measured. Raise backend.shots, or "
                    "lower the qubits."
                )
        return self.measure(angles)

    def _answers(self, stage: Stage, requests: list[Request]) -> list[Measurement]:
        """Any readout calibration goes with the first requests, so that it runs close in time."""
        if self._done:
            return self._answer(requests)
        extra = []
        if calibration := self.plan.calibration:
            angles = readout_errors.calibration_angles(stage.circuit.qubits, calibration.rows)
            extra = calibration.requests(0, angles, calibrates=stage.circuit)
        answers = self._answer(requests + extra)
        if (shots := min(mean_shots(answers[0].counts), MAX_HARDWARE_SHOTS)) != self.shots:
            raise OtherShots(shots)
        if calibration:
            self._calibrations = [(calibration, each) for each in answers[len(requests) :]]
            counts = np.concatenate([each.counts for _, each in self._calibrations])
            self._confusions = readout_errors.confusions_from(counts)
        return answers[: len(requests)]

    def _frequencies(self, counts: Ints) -> Floats:
        found: Floats = counts / counts.sum(axis=1, keepdims=True)
        if self._confusions is None:
            return found
        return readout_errors.mitigated(found, self._confusions)

    def use(self) -> HardwareUse:
        """Describe what ran on hardware and what did not."""
        batches = [(stage, answer) for stage, answer, _ in self._done] + self._calibrations
        answers, measured = [answer for _, answer in batches], list(self._measured())
        devices = sorted({answer.device or "external hardware" for answer in answers})
        summary = claims.summary(measured, devices, [self.plan.route], self._stopped)
        return HardwareUse(
            summary=summary + claims.suppression(self.plan.backend),
            route=self.plan.route,
            devices=devices,
            remote_jobs=sorted(each.number for each in answers if each.number is not None),
            distance_from_ideal=self._distance_from_ideal(),
            measured=measured,
            check=self.map_check or self._judged(),
        )

    def _judged(self) -> DeviceCheck:
        assert self._circuit
        batches = (batch for _, _, batch in self._done)
        return judge(self._circuit, batches, is_map=self.plan.route == "map")

    def _measured(self) -> Iterator[MeasuredCircuits]:
        parts: dict[tuple[str, str], list[tuple[bool, Ints]]] = {}
        batches = [(stage, answer, batch.fresh) for stage, answer, batch in self._done]
        batches += [(s, each, np.zeros(len(each.counts), bool)) for s, each in self._calibrations]
        for stage, answer, fresh in batches:
            for purpose, rows in ((stage.purpose, ~fresh), (CHECK, fresh)):
                if len(shots := answer.counts[rows].sum(axis=1)):
                    parts.setdefault((stage.key, purpose), []).append((answer.reused, shots))
        for (key, purpose), each in parts.items():
            shots = np.concatenate([rows for _, rows in each])
            yield MeasuredCircuits(
                purpose=purpose,
                circuits=len(shots),
                reused_circuits=sum(len(rows) for reused, rows in each if reused),
                least_shots=shots.min(),
                most_shots=shots.max(),
                key=key,
            )

    def _distance_from_ideal(self) -> float:
        """Return the mean total variation distance over a sample of the first remote job."""
        stage, _, (angles, counts, _) = self._done[0]
        sample = slice(None, None, -(-len(angles) // _COMPARED_ROWS))
        ideal = ideal_probabilities(stage.circuit, angles[sample])
        errors = self._frequencies(counts[sample]) - ideal
        return float(np.abs(errors).sum(axis=1).mean() / 2)
