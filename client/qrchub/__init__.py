"""The client of qrchub.

>>> import qrchub
>>> with qrchub.Client() as client:
...     job = client.run({"kind": "stability", "data": {"system": "lorenz63"}})
...     exponents, jacobians = job.result.exponents, job.array("jacobians")
"""

import sys
from importlib import import_module
from typing import TYPE_CHECKING

from qrchub.errors import (
    ApiError,
    Conflict,
    Forbidden,
    InvalidInput,
    JobFailed,
    NotFinished,
    NotFound,
    NotInstalled,
    OverLimit,
    QrchubError,
    ServerUnavailable,
    Unauthorized,
)
from qrchub_core import __version__

if TYPE_CHECKING:
    from qrchub.client import Client
    from qrchub.in_process import LocalJob, run
    from qrchub.job import Job
    from qrchub_core.classification.data_spec import LabelledData
    from qrchub_core.classification.spec import Encoding, Training
    from qrchub_core.classification.unitary_spec import UnitaryReservoir
    from qrchub_core.data.options import ReadOptions
    from qrchub_core.kinds.benchmark.spec import BenchmarkResult, BenchmarkSpec
    from qrchub_core.kinds.cle_sweep.spec import CleSweepResult, CleSweepSpec
    from qrchub_core.kinds.diagnostics.spec import DiagnosticsResult, DiagnosticsSpec
    from qrchub_core.kinds.features.spec import FeaturesResult, FeaturesSpec
    from qrchub_core.kinds.forecast.spec import Events, ForecastResult, ForecastSpec
    from qrchub_core.kinds.jacobians.spec import JacobiansResult, JacobiansSpec
    from qrchub_core.kinds.model.spec import ModelResult
    from qrchub_core.kinds.predict.spec import PredictResult, PredictSpec
    from qrchub_core.kinds.qerc.spec import QercResult, QercSpec
    from qrchub_core.kinds.regression.spec import RegressionResult, RegressionSpec
    from qrchub_core.kinds.stability.spec import StabilityResult, StabilitySpec
    from qrchub_core.kinds.sweep.spec import SweepResult, SweepSpec
    from qrchub_core.kinds.tune.spec import RegressionTuneResult, TuneResult, TuneSpec
    from qrchub_core.kinds.validate.spec import ValidateResult, ValidateSpec
    from qrchub_core.kinds.weights.spec import WeightsResult, WeightsSpec
    from qrchub_core.learning.settings import Baseline, Embedding
    from qrchub_core.quantum.spec import Backend
    from qrchub_core.reservoirs.family import Reservoir
    from qrchub_core.runs.hardware.records import Estimate
    from qrchub_core.sources.dataset import DatasetData
    from qrchub_core.sources.equations import EquationData
    from qrchub_core.sources.generated import SystemData
    from qrchub_core.sources.inline import InlineData
    from qrchub_store.lab_records import Member, Status
    from qrchub_store.records import Circuits, Dataset, JobSummary, RemoteJob, State
else:
    _MODULES = {
        "Client": "qrchub.client",
        "Job": "qrchub.job",
        "ReadOptions": "qrchub_core.data.options",
        "Estimate": "qrchub_core.runs.hardware.records",
        **dict.fromkeys(("Member", "Status"), "qrchub_store.lab_records"),
        **dict.fromkeys(
            ("Circuits", "Dataset", "JobSummary", "RemoteJob", "State"), "qrchub_store.records"
        ),
        "run": "qrchub.in_process",
        "LocalJob": "qrchub.in_process",
        "LabelledData": "qrchub_core.classification.data_spec",
        "Encoding": "qrchub_core.classification.spec",
        "Training": "qrchub_core.classification.spec",
        "UnitaryReservoir": "qrchub_core.classification.unitary_spec",
        "Baseline": "qrchub_core.learning.settings",
        "Embedding": "qrchub_core.learning.settings",
        "Backend": "qrchub_core.quantum.spec",
        "Reservoir": "qrchub_core.reservoirs.family",
        "DatasetData": "qrchub_core.sources.dataset",
        "EquationData": "qrchub_core.sources.equations",
        "SystemData": "qrchub_core.sources.generated",
        "InlineData": "qrchub_core.sources.inline",
    }

    def __getattr__(name: str) -> object:
        """Load each name on first use. Most commands need few, and a slot's process none."""
        if name in _MODULES:
            return getattr(import_module(_MODULES[name]), name)
        if name == "estimators":
            return import_module("qrchub.estimators")
        if name in __all__:
            for kind in import_module("qrchub_core.runs.kind").KINDS.values():
                if found := getattr(sys.modules[kind.spec.__module__], name, None):
                    return found
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})


__all__ = [
    "ApiError",
    "Backend",
    "Baseline",
    "BenchmarkResult",
    "BenchmarkSpec",
    "Circuits",
    "CleSweepResult",
    "CleSweepSpec",
    "Client",
    "Conflict",
    "Dataset",
    "DatasetData",
    "DiagnosticsResult",
    "DiagnosticsSpec",
    "Embedding",
    "Encoding",
    "EquationData",
    "Estimate",
    "Events",
    "FeaturesResult",
    "FeaturesSpec",
    "Forbidden",
    "ForecastResult",
    "ForecastSpec",
    "InlineData",
    "InvalidInput",
    "JacobiansResult",
    "JacobiansSpec",
    "Job",
    "JobFailed",
    "JobSummary",
    "LabelledData",
    "LocalJob",
    "Member",
    "ModelResult",
    "NotFinished",
    "NotFound",
    "NotInstalled",
    "OverLimit",
    "PredictResult",
    "PredictSpec",
    "QercResult",
    "QercSpec",
    "QrchubError",
    "ReadOptions",
    "RegressionResult",
    "RegressionSpec",
    "RegressionTuneResult",
    "RemoteJob",
    "Reservoir",
    "ServerUnavailable",
    "StabilityResult",
    "StabilitySpec",
    "State",
    "Status",
    "SweepResult",
    "SweepSpec",
    "SystemData",
    "Training",
    "TuneResult",
    "TuneSpec",
    "Unauthorized",
    "UnitaryReservoir",
    "ValidateResult",
    "ValidateSpec",
    "WeightsResult",
    "WeightsSpec",
    "__version__",
    "run",
]
