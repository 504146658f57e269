"""The simulators on one thread, beside their bounds and their peers. Outputs must agree."""

import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import machine
import numpy as np
import peers
from job_specs import MEMBERS, NOISE
from peers import agree, agree_statistically
from timing import Row, duration, times

from qrchub_core.arrays import Floats
from qrchub_core.numerics.lanes import WIDTH
from qrchub_core.quantum.backends.density.engine import DensityMatrix
from qrchub_core.quantum.backends.sampled import Sampled
from qrchub_core.quantum.backends.simulator.engine import Simulator
from qrchub_core.quantum.backends.simulator.program import PASS_QUBITS, compile_program
from qrchub_core.quantum.circuits.circuit import FeatureMap
from qrchub_core.reservoirs.circuit.circuits import reservoir_circuit
from qrchub_core.reservoirs.closed_loop import ClosedLoop
from qrchub_core.reservoirs.driving import Driver
from qrchub_core.reservoirs.readout import Readout

LEAK = 0.21
MAX_RECURRENT_QUBITS = 14
MIN_ORBIT_STEPS = 64
"""Each call arranges its readouts once, so an orbit of a few steps would time mostly that."""
SHOTS = (100, 1000, 10_000, 1_000_000)
random = np.random.default_rng(0)

Measure = Callable[[Floats], Floats]


class Ensemble:
    """Ten random members. The peers run the first, since each of theirs takes as long."""

    def __init__(self, qubits: int, inputs: int, recurrent: bool = False) -> None:
        uploads, gain = (1, 1.0) if recurrent else (2, None)
        self.circuit = circuit = reservoir_circuit(qubits, inputs, uploads, feedback_gain=gain)
        alpha = random.uniform(0, 4 * np.pi, (MEMBERS, qubits))
        weights = random.random((MEMBERS, circuit.features, inputs))
        readout = Readout(weights, random.random((MEMBERS, inputs)))
        self.loop = ClosedLoop(Simulator(circuit), LEAK, alpha, readout)
        self.starts = random.random((MEMBERS, inputs + circuit.feedback))
        self.qulacs = peers.Qulacs.fastest(circuit, alpha[0])
        gates = len(circuit.circuit.gates)
        self.steps = max(1, min(20_000, 2**28 // (gates * circuit.features)))
        self.series = random.random((self.steps, inputs))

    def open_loop(self) -> tuple[float, dict[str, float]]:
        """Seconds a step: ours, and each peer's. Without feedback they need not even leak."""
        driver = Driver(self.loop.engine, self.loop.constants[0], LEAK)
        ours = least_seconds(lambda: driver.warm_up(self.series, np.zeros(driver.features)))
        # Aer pays for each call, so it gets enough rows to hide that.
        rows = max(1, self.steps // 100) if self.circuit.feedback else max(8, self.steps // 10)
        sample = self.series[: min(rows, 200)]
        driven = partial(self._driven, sample, self.qulacs.probabilities)
        rivals: dict[str, Callable[[], Floats]] = {"Qulacs": driven}
        expected = next(driver.states(sample, np.zeros(driver.features)))[1]
        if not self.circuit.feedback:
            agree(expected, driven())
            expected = driver.engine.probabilities(sample, driver.constants)
            rivals["Qulacs"] = partial(self.qulacs.probabilities, sample)
            rivals["Aer"] = partial(peers.aer(self.circuit, driver.constants), sample)
        theirs = {name: checked(rival, expected) / len(sample) for name, rival in rivals.items()}
        return ours / self.steps, theirs

    def closed_loop(self) -> tuple[float, float]:
        """Seconds for a step of all members: ours, and Qulacs's."""
        long = max(1 if self.circuit.feedback else MIN_ORBIT_STEPS, self.steps // 4)
        short = max(1, self.steps // 100)
        ours = least_seconds(partial(self.loop.run, self.starts, long)) / long
        expected = self.loop.run(self.starts, short)[1][0]
        theirs = partial(self._free, short, self.qulacs.probabilities)
        return ours, MEMBERS * checked(theirs, expected) / short

    def with_jacobians(self) -> tuple[float, float]:
        loop, long, short = self.loop, self.steps // 8, max(2, self.steps // 400)

        def ours(steps: int) -> Floats:
            orbits, _ = loop.run(self.starts, steps)
            return np.array([loop.jacobians(member, orbits[member]) for member in range(MEMBERS)])

        def theirs() -> Floats:
            point, readout, slopes = self.starts[0], loop.member_readout(0), []
            for _ in range(short):
                probabilities, derivatives = self.qulacs.with_derivatives(point)
                slopes.append(readout.weights.T @ derivatives)
                point = (1 - LEAK) * point + LEAK * (probabilities @ readout.weights + readout.bias)
            return (1 - LEAK) * np.eye(loop.size) + LEAK * np.array(slopes)

        their_seconds = MEMBERS * checked(theirs, ours(short)[0]) / short
        return least_seconds(partial(ours, long)) / long, their_seconds

    def under_shots(self, shots: int) -> tuple[float, float, float, float]:
        """Seconds for an open-loop step and for a closed-loop step of all members: ours, theirs."""
        exact, alpha, feedback = self.loop.engine, self.loop.constants[0], self.circuit.feedback
        assert isinstance(exact, Simulator)
        engine = Sampled(exact, shots, 0, None)
        loop, driver = replace(self.loop, engine=engine), Driver(engine, alpha, LEAK)
        long = max(4 if feedback else MIN_ORBIT_STEPS, self.steps // 40)
        short = min(100, max(1 if feedback else 4, self.steps // 100))
        series = random.random((max(long, self.steps), loop.size))
        points = random.random((short, self.starts.shape[1]))
        expected = exact.probabilities(points, alpha)
        agree_statistically(engine.probabilities(points, alpha), expected, shots)
        self._check_loop(loop, shots)

        def by_numpy(rows: Floats) -> Floats:
            return random.multinomial(shots, self.qulacs.probabilities(rows)) / shots

        ways = [by_numpy, partial(self.qulacs.sampled, shots=shots)][: 1 + (shots <= 10_000)]
        for way in ways:
            agree_statistically(way(points), expected, shots)
        their_open = min(
            least_seconds(
                partial(self._driven, series[:short], way) if feedback else partial(way, points)
            )
            for way in ways
        )
        return (
            least_seconds(lambda: driver.warm_up(series, np.zeros(driver.features))) / len(series),
            their_open / short,
            least_seconds(partial(loop.run, self.starts, long)) / long,
            MEMBERS * min(least_seconds(partial(self._free, short, way)) for way in ways) / short,
        )

    def _check_loop(self, loop: ClosedLoop, shots: int) -> None:
        """A step under shots strays from the exact one as far as it should."""
        starts, members = self.starts[:1].repeat(200, axis=0), np.zeros(200, np.int64)
        exact = self.loop.engine.probabilities(starts[:1], self.loop.constants[0])[0]
        weights = self.loop.readout.weights[0, :, 0]
        spread = LEAK * np.sqrt((exact @ weights**2 - (exact @ weights) ** 2) / shots)
        mean = self.loop.run(starts[:1], 1, members[:1])[1][0, 0]
        errors = (loop.run(starts, 1, members)[1][:, 0] - mean) / spread
        assert abs(errors.mean()) < 0.4 and 0.7 < errors.std() < 1.3

    def _driven(self, rows: Floats, measure: Measure) -> Floats:
        states = np.zeros((len(rows) + 1, self.circuit.features))
        for step, row in enumerate(rows):
            probabilities = measure(np.append(row, states[step])[None])[0]
            states[step + 1] = (1 - LEAK) * states[step] + LEAK * probabilities
        return states[1:]

    def _free(self, steps: int, measure: Measure) -> Floats:
        point, readout = self.starts[0].copy(), self.loop.member_readout(0)
        for _ in range(steps):
            probabilities = measure(point[None])[0]
            target = probabilities @ readout.weights + readout.bias
            if self.circuit.feedback:
                target = np.append(target, probabilities)
            point += LEAK * (target - point)
        return point


def least_seconds(work: Callable[[], object]) -> float:
    """The least processor time of two to eight runs, for us and the peers alike.

    Short work varies most, so it is repeated until it has taken a tenth of a second.
    """
    runs: list[float] = []
    while len(runs) < 2 or (len(runs) < 8 and sum(runs[1:]) < 0.1):
        start = time.process_time()
        work()
        runs.append(time.process_time() - start)
    return min(runs)


def checked(peer: Callable[[], Floats], expected: Floats) -> float:
    """The peer's seconds, once its output agrees with ours."""
    outputs: list[Floats] = []
    seconds = least_seconds(lambda: outputs.append(peer()))
    agree(expected, outputs[0])
    return seconds


def bound_seconds(circuit: FeatureMap) -> float:
    """For an open-loop step: the longer of its arithmetic and its trips through the cache.

    An amplitude takes one multiply-add for each rotation of a pass that covers it, one product to
    square and three to leak. It is read and written in each of those passes, when it is squared and
    when it leaks, and is first set to zero.
    """
    passes = compile_program(circuit).sizes.sum() / circuit.features
    arithmetic = (PASS_QUBITS * passes + 4) * machine.fma_seconds()
    trips = (passes + 3) * machine.sweep_seconds(8 * WIDTH * circuit.features)
    return float(circuit.features / WIDTH * max(arithmetic, trips))


def rates() -> Iterator[Row]:
    yield "One core", "Rate"
    yield "float64 multiply-adds", f"{2 * WIDTH / machine.fma_seconds() / 1e9:.0f} GFLOP/s"
    for name, size in {"32 KiB": 2**15, "512 KiB": 2**19, "8 MiB": 2**23, "256 MiB": 2**28}.items():
        rate = 8 * WIDTH / machine.sweep_seconds(size) / 1e9
        yield f"reading {name} and writing it back", f"{rate:.0f} GB/s"


def open_loop() -> Iterator[Row]:
    yield "n, D", "Step", "Share of the bound", "Against Qulacs", "Against Aer"
    for qubits, inputs in [(4, 1), (7, 3), (9, 10), (11, 6), (13, 20), (15, 40)]:
        ensemble = Ensemble(qubits, inputs)
        ours, theirs = ensemble.open_loop()
        share = f"{bound_seconds(ensemble.circuit) / ours:.0%}"
        ratios = [times(seconds / ours) for seconds in theirs.values()]
        yield f"{qubits}, {inputs}", duration(ours), share, *ratios


def grid() -> Iterator[Row]:
    """Times as fast as the faster peer, for 1, 6 and 40 inputs."""
    yield "n", "Open loop", "Closed loop", "Recurrent, open", "Recurrent, closed"
    for qubits in range(4, 16):
        cells = []
        for recurrent in (False, True)[: 1 + (qubits <= MAX_RECURRENT_QUBITS)]:
            ratios = []
            for inputs in (1, 6, 40):
                ensemble = Ensemble(qubits, inputs, recurrent)
                (ours, theirs), (closed, qulacs) = ensemble.open_loop(), ensemble.closed_loop()
                ratios.append((min(theirs.values()) / ours, qulacs / closed))
            cells += [" / ".join(f"{ratio:.0f}" for ratio in each) for each in np.transpose(ratios)]
        yield qubits, *cells, *[""] * (4 - len(cells))


def jacobians() -> Iterator[Row]:
    yield "n, D", "Closed-loop step with its Jacobian", "Against Qulacs"
    for qubits, inputs in [(4, 1), (7, 3), (11, 6)]:
        ours, theirs = Ensemble(qubits, inputs).with_jacobians()
        yield f"{qubits}, {inputs}", duration(ours), times(theirs / ours)


def aer_noisy_seconds(qubits: int, inputs: int) -> float:
    """For one circuit, with or without gate fusion, in a batch that hides the cost of a call."""
    circuit, alpha = reservoir_circuit(qubits, inputs), random.uniform(0, 4 * np.pi, qubits)
    sample = random.random((max(8, 2**16 // 4**qubits), inputs))
    expected = DensityMatrix(circuit, NOISE).probabilities(sample, alpha)
    rivals = [peers.aer(circuit, alpha, NOISE.p, fusion) for fusion in (True, False)]
    return min(checked(partial(rival, sample), expected) for rival in rivals) / len(sample)


def noise() -> Iterator[Row]:
    yield "n, D", "Step with depolarising noise", "Against Aer"
    for qubits, inputs in [(4, 6), (7, 10)]:
        engine = DensityMatrix(reservoir_circuit(qubits, inputs), NOISE)
        alpha, series = random.uniform(0, 4 * np.pi, qubits), random.random((128, inputs))
        ours = least_seconds(partial(engine.probabilities, series, alpha)) / len(series)
        yield f"{qubits}, {inputs}", duration(ours), times(aer_noisy_seconds(qubits, inputs) / ours)


def shots() -> Iterator[Row]:
    """Times as fast as the peer, for each number of shots."""
    yield "n, D", "Step, µs", "Open loop", "Closed loop", "Recurrent, open", "Recurrent, closed"
    for qubits, inputs in [(4, 1), (7, 3), (9, 10), (11, 6), (13, 20)]:
        columns = []
        for recurrent in (False, True):
            ensemble = Ensemble(qubits, inputs, recurrent)
            ours, theirs, closed, qulacs = np.transpose([ensemble.under_shots(n) for n in SHOTS])
            if not recurrent:
                columns.append([f"{float(f'{1e6 * seconds:.2g}'):g}" for seconds in ours])
            columns += [
                [f"{ratio:.0f}" for ratio in each] for each in (theirs / ours, qulacs / closed)
            ]
        yield f"{qubits}, {inputs}", *map(" / ".join, columns)


CASES = [rates, open_loop, grid, jacobians, noise, shots]
