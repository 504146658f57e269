"""Refuse, before any work is done, a job that does not suit its data, the memory or its budget."""

import math
from dataclasses import dataclass

from qrchub_core.errors import FieldProblem, SpecError
from qrchub_core.planning import memory, qerc
from qrchub_core.planning.backends import check_backend
from qrchub_core.planning.catalog import Catalog, Remembered
from qrchub_core.planning.grid import at_point, point_spec, refuse_bulky_points, telling_points
from qrchub_core.planning.hardware.estimate import estimate
from qrchub_core.planning.layout import check_exponent_count
from qrchub_core.planning.models import on_backend, prediction_shape, stored_model
from qrchub_core.planning.search import search_spaces
from qrchub_core.planning.shape import event_position, job_shape, shape_of
from qrchub_core.planning.sizes import MEMO_BYTES
from qrchub_core.planning.split import feature_rows, plan_split
from qrchub_core.specs import (
    AnySpec,
    CleSweepSpec,
    DiagnosticsSpec,
    FeaturesSpec,
    JacobiansSpec,
    PredictSpec,
    QercSpec,
    StabilityResult,
    StabilitySpec,
    SweepSpec,
    TuneSpec,
    WeightsSpec,
)
from qrchub_core.specs.estimate import Estimate
from qrchub_core.specs.forecast import TrainedJob
from qrchub_core.specs.reservoir import ReservoirJob
from qrchub_core.specs.sweep import SingleSpec
from qrchub_core.specs.tune import MAX_TRIALS

MAX_JACOBIAN_BYTES = 2**31


@dataclass(frozen=True)
class Needs:
    """What a job takes from the lab."""

    memory_bytes: int = 0
    """The estimated peak."""
    points: int = 1
    qpu_seconds: float = 0
    """At IBM."""


def admit(spec: AnySpec, catalog: Catalog, memory_limit_bytes: int) -> Needs:
    """Raises SpecError."""
    cost = quote(spec, catalog, memory_limit_bytes)
    if cost.refusals:
        raise SpecError(*cost.refusals)
    return Needs(cost.memory_bytes, cost.points, cost.ibm_seconds)


def point_count(spec: AnySpec) -> int:
    if isinstance(spec, SweepSpec | CleSweepSpec):
        return math.prod(map(len, spec.grid.values()))
    if not isinstance(spec, TuneSpec):
        return 1
    lists = [len(axis) for axis in spec.search.values() if isinstance(axis, list)]
    own = min(math.prod(lists), MAX_TRIALS) if spec.method == "grid" else spec.trials
    return own + spec.trials * len(spec.baselines)


def quote(spec: AnySpec, catalog: Catalog, memory_limit_bytes: int) -> Estimate:
    """Like `admit`, but a job that costs too much gets its estimate, with the refusals in it."""
    remembered = Remembered(catalog)
    peak = _peak_memory(spec, remembered, memory_limit_bytes)
    needs = {"memory_bytes": peak, "points": point_count(spec)}
    return estimate(spec, remembered).model_copy(update=needs)


def _peak_memory(spec: AnySpec, catalog: Catalog, memory_limit_bytes: int) -> int:
    if isinstance(spec, TuneSpec):
        return _tuning_memory(spec, catalog, memory_limit_bytes)
    if not isinstance(spec, SweepSpec | CleSweepSpec):
        return _admit_single(spec, catalog, memory_limit_bytes, memory.PROCESS_BYTES)
    refuse_bulky_points(spec)
    base, peak = spec.base, 0
    overhead = memory.PROCESS_BYTES + MEMO_BYTES
    for parameters in telling_points(spec):
        point = point_spec(base, parameters)
        try:
            peak = max(peak, _admit_single(point, catalog, memory_limit_bytes, overhead))
        except SpecError as error:
            raise at_point(error, parameters) from None
    return peak


def _tuning_memory(spec: TuneSpec, catalog: Catalog, limit: int) -> int:
    """That of the largest forecast that the search could end in."""
    peak = _admit_single(spec.forecast, catalog, limit, memory.PROCESS_BYTES)
    alone = spec.forecast.model_copy(update={"baselines": []})
    for space in search_spaces(spec, shape_of(spec.data, catalog)):
        for corner in space.corners():
            try:
                point = point_spec(alone, corner)
                peak = max(peak, _admit_single(point, catalog, limit, memory.PROCESS_BYTES))
            except SpecError as error:
                problems = [FieldProblem("search", str(problem)) for problem in error.problems]
                raise SpecError(*problems) from None
    return peak


@dataclass(frozen=True)
class _Need:
    size: int
    field: str
    remedy: str


def _admit_single(spec: SingleSpec, catalog: Catalog, limit: int, overhead: int) -> int:
    check_backend(spec, catalog)
    need = max(_need(spec, catalog), _loading(spec, catalog), key=lambda need: need.size)
    total = need.size + overhead
    if total > limit:
        amounts = f"about {total / 2**30:,.1f} GiB of memory, and the limit is {limit / 2**30:,.1f}"
        raise SpecError.at(need.field, f"The job needs {amounts} GiB. {need.remedy}")
    return total


def _loading(spec: SingleSpec, catalog: Catalog) -> _Need:
    size = 0
    if isinstance(spec, ReservoirJob):
        size = memory.loading_bytes(job_shape(spec, catalog))
    elif (
        isinstance(spec, PredictSpec)
        and spec.data
        and not qerc.stored_classifier(spec.model, catalog)
    ):
        shape, _ = prediction_shape(spec.data, stored_model(spec.model, catalog), catalog)
        size = memory.loading_bytes(shape)
    return _Need(size, "data", "Choose fewer columns, or upload a smaller file.")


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
            size = qerc.classifying_bytes(spec, on_backend(classifier, spec), catalog)
            return _Need(size, "data", "Give fewer rows.")
        model, rows, width = stored_model(spec.model, catalog), 0, 0
        if model.targets and spec.steps:
            raise SpecError.at("steps", "A regression cannot forecast. Give data alone.")
        if spec.data is not None:
            shape, rows = prediction_shape(spec.data, model, catalog)
            width = shape.width
        size = memory.predict_bytes(on_backend(model, spec), rows, spec.steps, width)
        return _Need(size, "steps", "Give fewer rows or steps.")
    shape = job_shape(spec, catalog)
    if isinstance(spec, TrainedJob) and spec.events:
        event_position(spec.events, shape.columns)
    if isinstance(spec, DiagnosticsSpec):
        size = memory.diagnostics_bytes(spec, shape)
        return _Need(size, "reservoir.qubits", "Lower the qubits, the steps or max_delay.")
    if isinstance(spec, FeaturesSpec):
        rows = feature_rows(spec.data, spec.steps, shape)
        if spec.steps not in ("auto", rows):
            raise SpecError.at("steps", f"The data has only {rows} rows.")
        size = memory.features_bytes(spec, shape, rows)
        return _Need(size, "reservoir.qubits", "Lower the qubits or the steps.")
    if isinstance(spec, StabilitySpec):
        check_exponent_count(spec, shape)
    size = memory.trained_bytes(spec, plan_split(spec, shape), shape)
    return _Need(size, "reservoir.qubits", "Lower the qubits, the seeds or the steps.")


def _jacobians_bytes(spec: JacobiansSpec, catalog: Catalog) -> int:
    stored_model(spec.model, catalog)
    result = catalog.job_result(spec.model)
    if not isinstance(result, StabilityResult):
        raise SpecError.at("model", "That job has no orbit. Give the id of a stability job.")
    if spec.member != "auto" and spec.member >= result.model.members:
        raise SpecError.at("member", f"The members are 0 to {result.model.members - 1}.")
    if spec.start + spec.steps > result.stored_steps:
        raise SpecError.at("steps", f"The stored orbit has steps 0 to {result.stored_steps - 1}.")
    most = MAX_JACOBIAN_BYTES // (2 * 8 * result.model.features**2)
    if spec.steps > most:
        limit = f"One job stores at most {MAX_JACOBIAN_BYTES >> 30} GiB of Jacobians"
        raise SpecError.at("steps", f"{limit}: {most} steps at this size.")
    return memory.jacobians_bytes(on_backend(result.model, spec), result.stored_steps, spec.steps)
