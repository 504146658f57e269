"""The client of qrchub.

>>> import qrchub
>>> with qrchub.Client() as client:
...     job = client.run({"kind": "stability", "data": {"system": "lorenz63"}})
...     exponents, jacobians = job.result.exponents, job.array("jacobians")
"""

from qrchub.client import Client
from qrchub.errors import (
    ApiError,
    InvalidInput,
    JobFailed,
    NotFinished,
    NotFound,
    QrchubError,
    ServerUnavailable,
    Unauthorized,
)
from qrchub.job import Job
from qrchub_core import __version__
from qrchub_core.data.options import ReadOptions
from qrchub_core.specs import (
    Backend,
    CleSweepResult,
    CleSweepSpec,
    DatasetData,
    Embedding,
    Encoding,
    Estimate,
    FeaturesResult,
    FeaturesSpec,
    ForecastResult,
    ForecastSpec,
    InlineData,
    JacobiansResult,
    JacobiansSpec,
    LabelledData,
    PredictResult,
    PredictSpec,
    QercResult,
    QercSpec,
    Reservoir,
    StabilityResult,
    StabilitySpec,
    SweepResult,
    SweepSpec,
    SystemData,
    Training,
    UnitaryReservoir,
    WeightsResult,
    WeightsSpec,
)
from qrchub_store.records import Circuits, Dataset, JobSummary, RemoteJob, State

__all__ = [
    "ApiError",
    "Backend",
    "Circuits",
    "CleSweepResult",
    "CleSweepSpec",
    "Client",
    "Dataset",
    "DatasetData",
    "Embedding",
    "Encoding",
    "Estimate",
    "FeaturesResult",
    "FeaturesSpec",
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
    "NotFinished",
    "NotFound",
    "PredictResult",
    "PredictSpec",
    "QercResult",
    "QercSpec",
    "QrchubError",
    "ReadOptions",
    "RemoteJob",
    "Reservoir",
    "ServerUnavailable",
    "StabilityResult",
    "StabilitySpec",
    "State",
    "SweepResult",
    "SweepSpec",
    "SystemData",
    "Training",
    "Unauthorized",
    "UnitaryReservoir",
    "WeightsResult",
    "WeightsSpec",
    "__version__",
]
