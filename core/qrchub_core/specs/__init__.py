"""Each job kind's spec and result. This package needs pydantic and nothing heavier."""

from qrchub_core.specs.base import Result
from qrchub_core.specs.data import DatasetData, InlineData, SystemData
from qrchub_core.specs.diagnostics import DiagnosticsResult, DiagnosticsSpec
from qrchub_core.specs.estimate import Estimate
from qrchub_core.specs.features import FeaturesResult, FeaturesSpec
from qrchub_core.specs.fitting import Baseline, Embedding
from qrchub_core.specs.forecast import Events, ForecastResult, ForecastSpec
from qrchub_core.specs.imported import ModelImport, ModelResult
from qrchub_core.specs.jacobians import JacobiansResult, JacobiansSpec
from qrchub_core.specs.kinds import KINDS, RESULTS, AnySpec, JobSpec, parse_spec
from qrchub_core.specs.labelled import LabelledData
from qrchub_core.specs.predict import PredictResult, PredictSpec
from qrchub_core.specs.qerc import Encoding, QercResult, QercSpec, Training
from qrchub_core.specs.regression import RegressionResult, RegressionSpec
from qrchub_core.specs.reservoir import Backend, Reservoir
from qrchub_core.specs.stability import StabilityResult, StabilitySpec
from qrchub_core.specs.sweep import CleSweepResult, CleSweepSpec, SweepResult, SweepSpec, Unit
from qrchub_core.specs.tune import TuneResult, TuneSpec
from qrchub_core.specs.unitary import UnitaryReservoir
from qrchub_core.specs.validate import ValidateResult, ValidateSpec
from qrchub_core.specs.weights import WeightsResult, WeightsSpec

__all__ = [
    "KINDS",
    "RESULTS",
    "AnySpec",
    "Backend",
    "Baseline",
    "CleSweepResult",
    "CleSweepSpec",
    "DatasetData",
    "DiagnosticsResult",
    "DiagnosticsSpec",
    "Embedding",
    "Encoding",
    "Estimate",
    "Events",
    "FeaturesResult",
    "FeaturesSpec",
    "ForecastResult",
    "ForecastSpec",
    "InlineData",
    "JacobiansResult",
    "JacobiansSpec",
    "JobSpec",
    "LabelledData",
    "ModelImport",
    "ModelResult",
    "PredictResult",
    "PredictSpec",
    "QercResult",
    "QercSpec",
    "RegressionResult",
    "RegressionSpec",
    "Reservoir",
    "Result",
    "StabilityResult",
    "StabilitySpec",
    "SweepResult",
    "SweepSpec",
    "SystemData",
    "Training",
    "TuneResult",
    "TuneSpec",
    "Unit",
    "UnitaryReservoir",
    "ValidateResult",
    "ValidateSpec",
    "WeightsResult",
    "WeightsSpec",
    "parse_spec",
]
