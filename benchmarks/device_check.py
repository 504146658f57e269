"""How often working and broken devices pass the check of a measured map, and what Lorenz-63 gives.

python benchmarks/device_check.py
"""

from collections.abc import Callable
from itertools import product

import numpy as np

from qrchub_core.arrays import Floats, Ints
from qrchub_core.errors import ScienceError
from qrchub_core.quantum.backends.device.check import ideal_probabilities
from qrchub_core.quantum.backends.device.requests import Request
from qrchub_core.runs.local import run

RANDOM = np.random.default_rng(0)
SEEDS = range(10)
DEVICES: dict[str, Callable[[Floats], Floats]] = {
    "ideal": lambda p: p,
    "60% depolarised": lambda p: 0.4 * p + 0.6 / p.shape[1],
    "fully depolarised": np.ones_like,
    "ignores the input": lambda p: p[[0] * len(p)],
    "random": lambda p: RANDOM.random(p.shape),
}


def counts_of(name: str) -> Callable[[Request], Ints]:
    def answer(request: Request) -> Ints:
        weights = DEVICES[name](ideal_probabilities(request.circuit, request.angles).clip(0))
        return RANDOM.multinomial(request.backend.shots or 0, weights / weights.sum(1)[:, None])

    return answer


def passes(name: str, shots: int) -> str:
    backend, passed = {"name": "external", "route": "map", "shots": shots}, []
    for qubits, inputs, seed in product((2, 4, 7), (1, 2, 3), SEEDS):
        data, reservoir = {"values": np.eye(4)[:, :inputs]}, {"qubits": qubits}
        spec = {"kind": "features", "data": data, "reservoir": reservoir, "seed": seed}
        try:
            result = run(spec | {"backend": backend}, device=counts_of(name)).result
        except ScienceError:  # With too few shots for any device, the map is not measured.
            continue
        passed.append(not result.device_failed)
    return f"{sum(passed)} of {len(passed)} measured maps pass at {shots} shots"


def main() -> None:
    for name in DEVICES:
        print(name, *(passes(name, shots) for shots in (32, 128, 1024)), sep="; ")
    spec = {"kind": "stability", "data": {"system": "lorenz63"}, "seeds": 1}
    fake = {"name": "aer", "device": "fake_fez", "shots": 1024}
    for name in ("fake_fez", *DEVICES):
        backend = {"name": "external"} if name in DEVICES else fake
        outcome = run(spec | {"backend": backend}, device=counts_of(name))
        print(f"\n{name}: {outcome.verdict}\n{outcome.result.model_dump()['hardware']['check']}")


if __name__ == "__main__":
    main()
