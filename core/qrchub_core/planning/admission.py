"""Refuse, before any work is done, a job that does not suit its data or cannot fit in memory."""

import math
from dataclasses import dataclass
from functools import cache

from qrchub_core.errors import SpecError
from qrchub_core.planning import memory, qerc
from qrchub_core.planning.catalog import Catalog
from qrchub_core.planning.grid import at_point, grid_points, point_spec
from qrchub_core.planning.shape import Shape, shape_of
from qrchub_core.planning.sizes import MEMO_BYTES
from qrchub_core.planning.split import feature_rows, plan_split, system_train_steps
from qrchub_core.specs import (
    AnySpec,
    CleSweepSpec,
    FeaturesSpec,
    ForecastResult,
    JacobiansSpec,
    PredictResult,
    PredictSpec,
    QercSpec,
    StabilityResult,
    SweepSpec,
    SystemData,
    WeightsSpec,
)
from qrchub_core.specs.data import Data
from qrchub_core.specs.forecast import ModelSummary
from qrchub_core.specs.sweep import SingleSpec

MAX_JACOBIAN_BYTES = 2**31


def admit(spec: AnySpec, catalog: Catalog, memory_limit_bytes: int) -> int:
    """The job's estimated peak memory in bytes. Raises SpecError."""
    if not isinstance(spec, SweepSpec | CleSweepSpec):
        return _admit_single(spec, catalog, memory_limit_bytes, memory.PROCESS_BYTES)
    base, remembered, peak = spec.base, _Remembered(catalog), 0
    overhead = memory.PROCESS_BYTES + MEMO_BYTES
    for parameters in grid_points(spec):
        point = point_spec(base, parameters)
        try:
            peak = max(peak, _admit_single(point, remembered, memory_limit_bytes, overhead))
        except SpecError as error:
            raise at_point(error, parameters) from None
    return peak


def stored_model(job_id: str, catalog: Catalog) -> ModelSummary:
    result = catalog.job_result(job_id)
    if not isinstance(result, ForecastResult | PredictResult) or result.model is None:
        message = "Give the id of a forecast, stability, predict or qerc job that has succeeded."
        raise SpecError.at("model", f"There is no model {job_id!r}. {message}")
    return result.model


def prediction_shape(data: Data, model: ModelSummary, catalog: Catalog) -> tuple[Shape, int]:
    """The columns of `data` that feed a model, and how many rows to take."""
    shape = shape_of(data, catalog, preferred=model.columns)
    if len(shape.columns) != len(model.columns):
        wanted = f"The model takes {len(model.columns)} columns ({', '.join(model.columns)})"
        raise SpecError.at("data.columns", f"{wanted}, but {len(shape.columns)} are given.")
    if shape.dt and model.dt and not math.isclose(shape.dt, model.dt, rel_tol=0.01):
        message = f"The model was trained at dt {model.dt:g}, but this data has dt {shape.dt:g}."
        raise SpecError.at("data.dt", f"{message} Resample it, or train another model.")
    return shape, system_train_steps(data) if isinstance(data, SystemData) else shape.rows or 0


class _Remembered:
    """Asks the catalog once for what thousands of points refer to."""

    def __init__(self, catalog: Catalog) -> None:
        self.dataset_info = cache(catalog.dataset_info)
        self.job_result = cache(catalog.job_result)


@dataclass(frozen=True)
class _Need:
    size: int
    field: str
    remedy: str


def _admit_single(spec: SingleSpec, catalog: Catalog, limit: int, overhead: int) -> int:
    need = _need(spec, catalog)
    total = need.size + overhead
    if total > limit:
        amounts = f"about {total / 2**30:,.1f} GiB of memory, and the limit is {limit / 2**30:,.1f}"
        raise SpecError.at(need.field, f"The job needs {amounts} GiB. {need.remedy}")
    return total


def _need(spec: SingleSpec, catalog: Catalog) -> _Need:
    if isinstance(spec, JacobiansSpec):
        return _Need(_jacobians_bytes(spec, catalog), "steps", "Ask for fewer steps.")
    if isinstance(spec, QercSpec):
        remedy = "Lower the qubits or data.train_samples. Circuits need less than matrices."
        return _Need(qerc.qerc_bytes(spec, catalog), "reservoir.qubits", remedy)
    if isinstance(spec, WeightsSpec):
        return _Need(qerc.weights_bytes(spec, catalog), "reservoir.qubits", "Lower the qubits.")
    if isinstance(spec, PredictSpec):
        if classifier := qerc.stored_classifier(spec.model, catalog):
            size = qerc.classifying_bytes(spec, classifier, catalog)
            return _Need(size, "data", "Give fewer rows.")
        model, rows, width = stored_model(spec.model, catalog), 0, 0
        if spec.data is not None:
            shape, rows = prediction_shape(spec.data, model, catalog)
            width = shape.width
        size = memory.predict_bytes(model, rows, spec.steps, width)
        return _Need(size, "steps", "Give fewer rows or steps.")
    shape = shape_of(spec.data, catalog)
    if isinstance(spec, FeaturesSpec):
        size = memory.features_bytes(spec, shape, feature_rows(spec, shape))
        return _Need(size, "reservoir.qubits", "Lower the qubits or the steps.")
    size = memory.trained_bytes(spec, plan_split(spec, shape), shape)
    return _Need(size, "reservoir.qubits", "Lower the qubits, the seeds or the steps.")


def _jacobians_bytes(spec: JacobiansSpec, catalog: Catalog) -> int:
    stored_model(spec.model, catalog)
    result = catalog.job_result(spec.model)
    if not isinstance(result, StabilityResult):
        raise SpecError.at("model", "That job has no orbit. Give the id of a stability job.")
    if spec.member >= result.model.members:
        raise SpecError.at("member", f"The members are 0 to {result.model.members - 1}.")
    if spec.start + spec.steps > result.stored_steps:
        raise SpecError.at("steps", f"The stored orbit has steps 0 to {result.stored_steps - 1}.")
    most = MAX_JACOBIAN_BYTES // (2 * 8 * 4**result.model.qubits)
    if spec.steps > most:
        limit = f"One job stores at most {MAX_JACOBIAN_BYTES >> 30} GiB of Jacobians"
        raise SpecError.at("steps", f"{limit}: {most} steps at {result.model.qubits} qubits.")
    return memory.jacobians_bytes(result.model, result.stored_steps, spec.steps)
