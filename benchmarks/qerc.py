"""Time QERC at 10 qubits on full MNIST beside plain NumPy and Qulacs, on one thread."""

import os

# The peers read these when they load.
os.environ.update({f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "QULACS")})

import time
from collections.abc import Callable
from functools import partial

import numpy as np
import qerc_peers
from rich import box
from rich.console import Console
from rich.table import Table
from timing import best_seconds

from qrchub_core.data.builtin import load_built_in
from qrchub_core.memo import Memo
from qrchub_core.progress import Progress
from qrchub_core.qerc.components import Components
from qrchub_core.qerc.encoding import bloch_angles
from qrchub_core.qerc.measuring import meter_for
from qrchub_core.qerc.quantum import reservoir_features
from qrchub_core.qerc.reservoirs import kicked_chain
from qrchub_core.runs import local

DEFAULT_JOB = {"kind": "qerc", "data": {"dataset": "mnist"}, "controls": False}
PAPER_JOB = DEFAULT_JOB | {"training": {"protocol": "paper"}}
QULACS_SAMPLE = 300


def fastest_of_two(work: Callable[[], float]) -> tuple[float, float]:
    """CPU seconds, which other load disturbs least, and the test accuracy."""
    seconds = []
    for _ in range(2):
        start, accuracy = time.process_time(), work()
        seconds.append(time.process_time() - start)
    return min(seconds), accuracy


def main() -> None:
    model = local.run(DEFAULT_JOB | {"data": {"dataset": "digits"}}).result.model
    chain = kicked_chain(model.reservoir, np.random.default_rng(0))
    table = Table("Work", "qrchub", "Peer", "Peer's time", "Ratio", box=box.MARKDOWN)

    def add(work: str, ours: float, peer: str, theirs: float) -> None:
        table.add_row(work, f"{ours:.1f} s", peer, f"{theirs:.1f} s", f"{theirs / ours:.1f}x")

    plain, accuracy = fastest_of_two(partial(qerc_peers.plain_paper_protocol, chain))
    numpy = f"NumPy, paper's protocol (test {accuracy:.4f})"
    for name, spec in {"Paper's protocol": PAPER_JOB, "Default job": DEFAULT_JOB}.items():
        seconds, accuracy = fastest_of_two(lambda spec=spec: local.run(spec).result.test_accuracy)
        add(f"{name} (test {accuracy:.4f})", seconds, numpy, plain)

    _, scaled = Components.fit(load_built_in("mnist").values, standardise=False)
    features = partial(reservoir_features, scaled, model, chain, 0, Memo(), Progress())
    ours = best_seconds(features, 2, time.process_time)
    angles = bloch_angles(scaled[:QULACS_SAMPLE], chain.qubits, model.encoding)
    meter = meter_for(chain, model.backend, seed=0, member=0, rows=len(angles), memo=Memo())
    for way, circuit in qerc_peers.qulacs_circuits(chain).items():
        peer = partial(qerc_peers.qulacs_probabilities, circuit, angles)
        np.testing.assert_allclose(peer(), meter.probabilities(angles), atol=1e-5)
        theirs = best_seconds(peer, 3, time.process_time) * len(scaled) / len(angles)
        add("70,000 feature vectors", ours, f"Qulacs, {way}", theirs)
    Console(width=140).print(table)


if __name__ == "__main__":
    main()
