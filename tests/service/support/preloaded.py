"""What the fork server loads once, for all slots and commands. It must leave no thread running."""

import gc
import os
from importlib import import_module

gc.disable()
os.environ.update(OPENBLAS_NUM_THREADS="1", USAGE_DATA_OPT_OUT="True")
for name in (
    "rig.guard.sitecustomize",
    "qrchub.cli",
    "qrchub.service.assembly",
    "qrchub_api.app",
    "qrchub_core.kinds.forecast.run",
    "qrchub_worker.hardware.connection",
    "qiskit_ibm_runtime.executor_sampler",
    "support.commands",
    "support.scripts",
):
    import_module(name)
# Numba sets itself up when it loads its first kernel.
import_module("qrchub_core.runs.local").run(import_module("support.service").FEATURES)
gc.freeze()
gc.enable()
