"""Compile the kernels that most jobs need, by running the smallest jobs that use them.

A job that runs meanwhile in another process loads each kernel that is ready, and compiles those
that have not been started. The circuits come first, since they take longest. The systems are left
out, since a job begins with them.
"""

import gc
from itertools import accumulate
from typing import Any

_LOGISTIC = accumulate(range(400), lambda x, _: 3.9 * x * (1 - x), initial=0.3)
_DATA = {"values": list(_LOGISTIC)}
_FIT = {"data": _DATA, "embedding": {"delays": 1}, "ridge": 1e-8, "seeds": 1, "test_steps": 100}
_CIRCUIT = {"qubits": 5, "input_scale": 1, "leak": 0.5}

SPECS: list[dict[str, Any]] = [
    {"kind": "features", "data": _DATA, "reservoir": _CIRCUIT},
    # This one compiles the analysis, while a real job compiles its model's closed loop.
    {"kind": "stability", "reservoir": {"architecture": "ngrc", "input_scale": 1}} | _FIT,
    {"kind": "stability", "reservoir": _CIRCUIT} | _FIT,
]

if __name__ == "__main__":
    gc.disable()  # The process is short-lived, and collecting would only slow it.
    from qrchub_core.runs import local

    for spec in SPECS:
        local.run(spec)
