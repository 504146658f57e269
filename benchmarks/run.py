"""Time qrchub beside Qulacs and Aer, on one thread, after checking that the outputs agree."""

import os

# The peers read these when they load.
os.environ.update({f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "QULACS", "RAYON")})

from collections.abc import Iterator
from functools import partial

import numpy as np
import peers
from rich import box
from rich.console import Console
from rich.table import Table
from timing import best_seconds, one_thread_server

from qrchub_core.arrays import Floats
from qrchub_core.backends.simulator.engine import Simulator
from qrchub_core.circuits.reservoirs import recurrence_free
from qrchub_core.reservoirs.closed_loop import ClosedLoop
from qrchub_core.reservoirs.driving import Driver
from qrchub_core.reservoirs.ridge import Readout
from qrchub_core.runs import local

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
random = np.random.default_rng(0)


def agree(ours: Floats, theirs: Floats) -> None:
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-11)


def open_loop(qubits: int, inputs: int) -> Iterator[Row]:
    """We give leaky states, block by block. The peers only have to give probabilities."""
    feature_map = recurrence_free(qubits, inputs)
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
    feature_map = recurrence_free(qubits, inputs)
    alpha = random.uniform(0, 4 * np.pi, (MEMBERS, qubits))
    weights = random.standard_normal((MEMBERS, feature_map.features, inputs))
    bias, starts = random.random((2, MEMBERS, inputs))
    loop = ClosedLoop(Simulator(feature_map), LEAK, alpha, Readout(weights, bias))
    fusion = peers.Qulacs.fastest(feature_map, alpha[0]).fusion
    rivals = [peers.Qulacs(feature_map, angles, fusion) for angles in alpha]

    def ours(steps: int) -> Floats:
        orbits = loop.forecast(starts, steps)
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


def whole_job() -> Iterator[Row]:
    """Qulacs is timed on a sample of the circuits for training, the orbit and its Jacobians."""
    rival = peers.Qulacs.fastest(recurrence_free(7, 3), random.uniform(0, 4 * np.pi, 7))
    sample = random.random((10_000, 3))
    circuits = MEMBERS * (550 + 2200 + 5500 * rival.circuits_with_derivatives)
    theirs = best_seconds(partial(rival.probabilities, sample)) / len(sample) * circuits
    with one_thread_server() as client:
        served = client.run(PAPER_JOB, progress=False).result
        if served != local.run(PAPER_JOB).result:
            raise AssertionError("the service and the library disagree")
        ours = best_seconds(lambda: client.run(PAPER_JOB, progress=False).result, 10)
    yield "Stability job, submit to result", ours, "Qulacs, circuits alone", theirs
    library = best_seconds(partial(local.run, PAPER_JOB), 10)
    yield "Stability job, in the library", library, "Qulacs, circuits alone", theirs


def duration(seconds: float) -> str:
    unit, scale = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)
    return f"{seconds * scale:.3g} {unit}"


def main() -> None:
    cases = [
        *(open_loop(*size) for size in [(7, 3), (9, 10), (13, 20), (4, 1), (11, 6), (15, 40)]),
        *(closed_loop(*size) for size in [(7, 3), (4, 1), (11, 6)]),
        whole_job(),
    ]
    table = Table("Work", "qrchub", "Peer", "Peer's time", "Ratio", box=box.MARKDOWN)
    for case in cases:
        for work, ours, peer, theirs in case:
            table.add_row(work, duration(ours), peer, duration(theirs), f"{theirs / ours:.0f}x")
    Console(width=140).print(table)


if __name__ == "__main__":
    main()
