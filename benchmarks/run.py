"""Time qrchub beside Qulacs and Aer, on one thread, after checking that the outputs agree.

Arguments choose the cases by name: open_loop, closed_loop, recurrent, noisy, whole_jobs.
"""

import os

# The peers read these when they load.
os.environ.update({f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "QULACS", "RAYON")})

import sys
from collections.abc import Iterator
from functools import partial

import numpy as np
import peers
from rich import box
from rich.console import Console
from rich.table import Table
from timing import best_seconds, one_thread_server

from qrchub_core.arrays import Floats
from qrchub_core.backends.density.engine import DensityMatrix
from qrchub_core.backends.simulator.engine import Simulator
from qrchub_core.circuits.reservoirs import reservoir_circuit
from qrchub_core.reservoirs.closed_loop import ClosedLoop
from qrchub_core.reservoirs.driving import Driver
from qrchub_core.reservoirs.ridge import Readout
from qrchub_core.runs import local
from qrchub_core.specs.reservoir import Noise

Row = tuple[str, float, str, float]
"""The work, our seconds, the peer, and its seconds."""

LEAK = 0.21
MEMBERS = 10
PAPER_JOB = {
    "kind": "stability",
    "data": {"system": "lorenz63"},
    "reservoir": {"qubits": 7, "leak": LEAK},
    "washout_steps": 550,
    "train_steps": 2200,
    "test_steps": 5500,
    "ridge": 1e-12,
    "seeds": MEMBERS,
}
NOISE = Noise(channel="depolarizing", p=0.01)
random = np.random.default_rng(0)


def agree(ours: Floats, theirs: Floats) -> None:
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-11)


def open_loop(qubits: int, inputs: int) -> Iterator[Row]:
    """We give leaky states, block by block. The peers only have to give probabilities."""
    feature_map = reservoir_circuit(qubits, inputs)
    alpha = random.uniform(0, 4 * np.pi, qubits)
    series = random.random((min(20_000, 2**24 // feature_map.features), inputs))
    driver = Driver(Simulator(feature_map), alpha, LEAK)

    def drive() -> None:
        for _ in driver.states(series, np.zeros(driver.features)):
            pass

    ours, sample = best_seconds(drive) / len(series), series[: len(series) // 20]
    rivals = {
        "Qulacs": peers.Qulacs.fastest(feature_map, alpha).probabilities,
        "Aer": peers.aer(feature_map, alpha),
    }
    for name, probabilities in rivals.items():
        agree(driver.engine.probabilities(sample, alpha), probabilities(sample))
        theirs = best_seconds(partial(probabilities, sample), 3) / len(sample)
        yield f"Open-loop step, n={qubits}, D={inputs}", ours, name, theirs


def closed_loop(qubits: int, inputs: int) -> Iterator[Row]:
    feature_map = reservoir_circuit(qubits, inputs)
    alpha = random.uniform(0, 4 * np.pi, (MEMBERS, qubits))
    weights = random.standard_normal((MEMBERS, feature_map.features, inputs))
    bias, starts = random.random((2, MEMBERS, inputs))
    loop = ClosedLoop(Simulator(feature_map), LEAK, alpha, Readout(weights, bias))
    fusion = peers.Qulacs.fastest(feature_map, alpha[0]).fusion
    rivals = [peers.Qulacs(feature_map, angles, fusion) for angles in alpha]

    def ours(steps: int) -> Floats:
        orbits, _ = loop.run(starts, steps)
        return np.array([loop.jacobians(member, orbits[member]) for member in range(MEMBERS)])

    def theirs(steps: int) -> Floats:
        jacobians = np.empty((MEMBERS, steps, inputs, inputs))
        for member, rival in enumerate(rivals):
            point = starts[member]
            for step in range(steps):
                probabilities, slopes = rival.with_derivatives(point)
                jacobians[member, step] = weights[member].T @ slopes
                point = (1 - LEAK) * point + LEAK * (probabilities @ weights[member] + bias[member])
        return (1 - LEAK) * np.eye(inputs) + LEAK * jacobians

    long, short = 2**19 // feature_map.features, max(2, 2**12 // feature_map.features)
    agree(ours(short), theirs(short))
    work = f"Closed-loop step and Jacobian, n={qubits}, D={inputs}, {MEMBERS} members"
    their_seconds = best_seconds(partial(theirs, short), 3) / short
    yield work, best_seconds(partial(ours, long)) / long, "Qulacs", their_seconds


def recurrent(qubits: int, inputs: int) -> Iterator[Row]:
    """In open loop, where training runs the members one by one, and in closed loop."""
    feature_map = reservoir_circuit(qubits, inputs, uploads=1, feedback_gain=1.0)
    alpha, features = random.uniform(0, 4 * np.pi, (MEMBERS, qubits)), feature_map.features
    weights, bias = random.random((MEMBERS, features, inputs)), random.random((MEMBERS, inputs))
    loop = ClosedLoop(Simulator(feature_map), LEAK, alpha, Readout(weights, bias))
    fusion = peers.Qulacs.fastest(feature_map, alpha[0]).fusion
    rivals = [peers.Qulacs(feature_map, angles, fusion) for angles in alpha]
    series = random.random((2**24 // features**2, inputs))

    def ours(steps: int, closed: bool) -> Floats:
        if closed:
            return loop.run(np.zeros((MEMBERS, inputs + features)), steps)[1][:, inputs:]
        states = np.zeros((MEMBERS, features))
        for angles, state in zip(alpha, states, strict=True):
            loop.engine.drive(series[:steps], angles, LEAK, state)
        return states

    def theirs(steps: int, closed: bool) -> Floats:
        points = np.zeros((MEMBERS, inputs + features))
        for member, (rival, point) in enumerate(zip(rivals, points, strict=True)):
            for row in series[:steps]:
                if not closed:
                    point[:inputs] = row
                probabilities = rival.probabilities(point[None])[0]
                target = np.append(probabilities @ weights[member] + bias[member], probabilities)
                point += LEAK * (target - point)
        return points[:, inputs:]

    long, short = len(series), max(2, len(series) // 20)
    for closed, name in ((False, "open"), (True, "closed")):
        agree(ours(short, closed), theirs(short, closed))
        work = f"Recurrent step, {name} loop, n={qubits}, D={inputs}, {MEMBERS} members"
        their_seconds = best_seconds(partial(theirs, short, closed), 3) / short
        yield work, best_seconds(partial(ours, long, closed)) / long, "Qulacs", their_seconds


def aer_noisy_seconds(qubits: int, inputs: int) -> float:
    """For one circuit, with or without gate fusion."""
    feature_map, alpha = reservoir_circuit(qubits, inputs), random.uniform(0, 4 * np.pi, qubits)
    sample = random.random((16, inputs))
    rivals = [peers.aer(feature_map, alpha, NOISE.p, fusion) for fusion in (True, False)]
    for rival in rivals:
        agree(DensityMatrix(feature_map, NOISE).probabilities(sample, alpha), rival(sample))
    return min(best_seconds(partial(rival, sample), 2) for rival in rivals) / len(sample)


def noisy(qubits: int, inputs: int) -> Iterator[Row]:
    engine = DensityMatrix(reservoir_circuit(qubits, inputs), NOISE)
    alpha, series = random.uniform(0, 4 * np.pi, qubits), random.random((128, inputs))
    ours = best_seconds(partial(engine.probabilities, series, alpha)) / len(series)
    yield f"Noisy step, n={qubits}, D={inputs}", ours, "Aer", aer_noisy_seconds(qubits, inputs)


def whole_jobs() -> Iterator[Row]:
    """Peers are timed on a sample of the circuits for training, the orbit and its Jacobians."""
    rival = peers.Qulacs.fastest(reservoir_circuit(7, 3), random.uniform(0, 4 * np.pi, 7))
    sample = random.random((10_000, 3))
    circuits = MEMBERS * (550 + 2200 + 5500 * rival.circuits_with_derivatives)
    qulacs = best_seconds(partial(rival.probabilities, sample)) / len(sample)
    noisy_job = PAPER_JOB | {"backend": {"noise": NOISE.model_dump()}}
    with one_thread_server() as client:
        for name, spec, peer, each in (
            ("Stability job", PAPER_JOB, "Qulacs", qulacs),
            ("Noisy stability job", noisy_job, "Aer", aer_noisy_seconds(7, 3)),
        ):
            served = partial(client.run, spec, progress=False)
            if served().result != local.run(spec).result:
                raise AssertionError("the service and the library disagree")
            for way, work in (("submit to result", served), ("library", partial(local.run, spec))):
                yield f"{name}, {way}", best_seconds(work), f"{peer}, circuits", each * circuits


def duration(seconds: float) -> str:
    unit, scale = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)
    return f"{seconds * scale:.3g} {unit}"


def main() -> None:
    cases = [
        *(open_loop(*size) for size in [(7, 3), (9, 10), (13, 20), (4, 1), (11, 6), (15, 40)]),
        *(closed_loop(*size) for size in [(7, 3), (4, 1), (11, 6)]),
        *(recurrent(*size) for size in [(7, 3), (4, 1), (9, 6)]),
        *(noisy(*size) for size in [(7, 10), (4, 6)]),
        whole_jobs(),
    ]
    wanted = [case for case in cases if any(map(case.__name__.startswith, sys.argv[1:] or [""]))]
    table = Table("Work", "qrchub", "Peer", "Peer's time", "Ratio", box=box.MARKDOWN)
    for case in wanted:
        for work, ours, peer, theirs in case:
            table.add_row(work, duration(ours), peer, duration(theirs), f"{theirs / ours:.0f}x")
    Console(width=140).print(table)


if __name__ == "__main__":
    main()
