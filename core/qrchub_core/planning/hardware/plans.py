"""Each kind's plan for hardware."""

from typing import Any

import numpy as np

from qrchub_core.backends.parameter_shift import circuits_per_row
from qrchub_core.circuits.chain import chain_circuit
from qrchub_core.circuits.circuit import Circuit, FeatureMap
from qrchub_core.circuits.degrees import point_count
from qrchub_core.circuits.reservoirs import circuit_of
from qrchub_core.errors import SpecError
from qrchub_core.planning.catalog import Catalog, Remembered
from qrchub_core.planning.grid import SHARING_FIELDS, at_point, grid_points, point_spec
from qrchub_core.planning.hardware.exam import longest_warmup, room_in_test
from qrchub_core.planning.hardware.stages import Plan, Stage
from qrchub_core.planning.labelled import sample_source_info
from qrchub_core.planning.layout import delay_choices, qubits_for
from qrchub_core.planning.models import prediction_shape, stored_model
from qrchub_core.planning.qerc import stored_classifier
from qrchub_core.planning.recordings import as_prepared, load_recording
from qrchub_core.planning.shape import shape_of
from qrchub_core.planning.split import feature_rows, plan_split
from qrchub_core.specs import (
    AnySpec,
    Backend,
    CleSweepSpec,
    DatasetData,
    FeaturesSpec,
    ForecastSpec,
    InlineData,
    JacobiansSpec,
    PredictSpec,
    QercSpec,
    StabilitySpec,
    SweepSpec,
    SystemData,
    TuneSpec,
    UnitaryReservoir,
)
from qrchub_core.specs.forecast import Events
from qrchub_core.specs.reservoir import QasmCircuit, Reservoir
from qrchub_core.specs.sweep import Parameters, SingleSpec

MAX_HARDWARE_POINTS = 1000
_AUTO_INPUTS = 3
_AUTO_LIVE_HORIZON = 20
_SCORING = frozenset({"threshold", *(f"events.{name}" for name in Events.model_fields)})


def hardware_plans(spec: AnySpec, catalog: Catalog) -> list[Plan]:
    """One for each point that measures anything. Raises SpecError."""
    if isinstance(spec, TuneSpec):
        return []
    if not isinstance(spec, SweepSpec | CleSweepSpec):
        return [plan] if (plan := plan_of(spec, catalog)) else []
    base, catalog, plans = spec.base, Remembered(catalog), []
    if not _hardware_of(base) and spec.grid.keys().isdisjoint({"backend", "backend.name"}):
        return []
    for parameters in grid_points(spec):
        point = point_spec(base, parameters)
        try:
            plans += hardware_plans(point, catalog)
        except SpecError as error:
            raise at_point(error, parameters) from None
        if len(plans) > MAX_HARDWARE_POINTS:
            raise SpecError.at("grid", f"At most {MAX_HARDWARE_POINTS} points may use hardware.")
    return plans


def plan_of(spec: SingleSpec, catalog: Catalog) -> Plan | None:
    """None unless the spec itself names hardware. Raises SpecError."""
    if (backend := _hardware_of(spec)) is None:
        return None
    match spec:
        case FeaturesSpec():
            return _features(spec, catalog)
        case ForecastSpec() | StabilitySpec():
            return _trained(spec, catalog)
        case QercSpec():
            rows = spec.seeds * catalog.sample_count(spec.data)
            return _samples(spec, backend, spec.reservoir, rows, catalog)
        case PredictSpec(data=DatasetData() | InlineData() as data) if model := stored_classifier(
            spec.model, catalog
        ):
            rows = (
                len(data.values)
                if isinstance(data, InlineData)
                else sample_source_info(data.dataset, catalog).rows
            )
            return _samples(spec, backend, model.reservoir, rows, catalog)
        case PredictSpec() | JacobiansSpec():
            return _stored(spec, backend, catalog)
    raise SpecError.at("backend.name", f"A {spec.kind} job cannot run on hardware.")


def _hardware_of(spec: SingleSpec) -> Backend | None:
    backend = getattr(spec, "backend", None)
    return backend if isinstance(backend, Backend) and backend.on_hardware else None


def _features(spec: FeaturesSpec, catalog: Catalog) -> Plan:
    shape = as_prepared(spec.data, shape_of(spec.data, catalog), catalog)
    inputs = len(shape.columns)
    circuit = circuit_of(spec.reservoir, qubits_for(spec, inputs), inputs)
    if spec.backend.route == "map":
        return _by_map(spec, circuit, 1, {})
    rows, origin = feature_rows(spec.data, spec.steps, shape), _origin(spec, catalog)
    return Plan(spec, "live", [_series(spec.backend, circuit, rows, 1, origin)])


def _trained(spec: ForecastSpec | StabilitySpec, catalog: Catalog) -> Plan:
    shape, series = shape_of(spec.data, catalog), None
    if not isinstance(spec.data, SystemData):
        series = load_recording(spec.data, shape, catalog, by_length=True)
        shape = shape.of_series(series)
    backend, members = spec.backend, spec.seeds
    _require_distinct_members(spec.reservoir, members)
    channels, split = len(shape.columns), plan_split(spec, shape)
    choices = delay_choices(spec, channels, shape.whole_state)
    delays = choices[0] if len(choices) == 1 else max(1, _AUTO_INPUTS // channels)
    settled: Parameters = {"embedding.delays": delays} if len(choices) > 1 else {}
    circuit = circuit_of(spec.reservoir, qubits_for(spec, delays * channels), delays * channels)
    if isinstance(spec, StabilitySpec) and backend.route == "live":
        raise SpecError.at(
            "backend.route",
            'A spectrum takes thousands of closed-loop steps, so it needs the route "map". '
            "A jacobians job measures Jacobians along a stretch of its orbit.",
        )
    rows = split.washout_steps + split.train_steps + split.test_steps
    cheaper = backend.route == "auto" and (point_count(circuit) or rows + 1) <= rows
    if isinstance(spec, StabilitySpec) or backend.route == "map" or cheaper:
        room_in_test(spec, series, split, split.washout_steps)
        return _by_map(spec, circuit, members, settled)

    if spec.embedding.jitter not in ("auto", 0):
        message = "Live, each row is measured once, and the shots are its jitter. Leave this out."
        raise SpecError.at("embedding.jitter", message)
    room = room_in_test(spec, series, split, longest_warmup(spec, shape, split, delays))
    horizon = spec.horizon_steps
    if horizon == "auto":
        horizon = settled["horizon_steps"] = int(np.clip(room.max() // 2, 1, _AUTO_LIVE_HORIZON))
    starts = min(spec.starts, int((room >= horizon).sum()))
    if starts < spec.starts:
        # The run's own warm-up may be shorter, and leave it more rows than were estimated.
        settled["starts"] = starts
    if spec.reservoir.input_scale == "auto":
        settled["reservoir.input_scale"] = 1.0
    if delays > 1:
        settled["embedding.jitter"] = 0.0
    if delays > 1 and spec.embedding.lag == "auto":
        settled["embedding.lag"] = 1
    origin = _without(_origin(spec, catalog), _SCORING) | {"split": split}
    stages = [
        _series(backend, circuit, rows, members, _without(origin, frozenset({"baselines"}))),
        # The first step of a forecast comes with the series.
        Stage("the closed loop", backend, circuit.circuit, members * starts, horizon - 1, origin),
    ]
    return Plan(spec, "live", [stage for stage in stages if stage.rounds], members, settled)


def _stored(spec: PredictSpec | JacobiansSpec, backend: Backend, catalog: Catalog) -> Plan:
    if backend.route == "map":
        message = "A model's map is measured as it is trained. To use that, leave backend out."
        raise SpecError.at("backend.route", message)
    model, origin = stored_model(spec.model, catalog), _origin(spec, catalog)
    circuit = circuit_of(model.reservoir, int(model.reservoir.qubits), model.inputs)
    if isinstance(spec, JacobiansSpec):
        if circuit.feedback:
            raise SpecError.at("backend", "A recurrent model's Jacobians can only be simulated.")
        rows = spec.steps * circuits_per_row(circuit)
        stage = Stage("the parameter shifts", backend, circuit.circuit, rows, 1, origin)
        return Plan(spec, "live", [stage])
    stages, steps = [], spec.steps
    if spec.data is not None:
        shape, rows = prediction_shape(spec.data, model, catalog)
        rows = as_prepared(spec.data, shape, catalog).rows or rows
        stages, steps = [_series(backend, circuit, rows, model.members, origin)], steps + 1
    loop = Stage("the closed loop", backend, circuit.circuit, model.members, steps, origin)
    return Plan(spec, "live", stages if model.targets else [*stages, loop], model.members)


def _samples(
    spec: QercSpec | PredictSpec,
    backend: Backend,
    reservoir: UnitaryReservoir,
    rows: int,
    catalog: Catalog,
) -> Plan:
    if backend.route == "map":
        raise SpecError.at("backend.route", "QERC measures each sample. Leave the route out.")
    origin = _origin(spec, catalog)
    origin = {k: v for k, v in origin.items() if not k.startswith(("training", "controls"))}
    return Plan(spec, "live", [Stage("the samples", backend, _chain(reservoir), rows, 1, origin)])


def _chain(reservoir: UnitaryReservoir) -> Circuit:
    """Its gates depend only on which of the couplings and fields are zero."""
    size, ising = reservoir.qubits, reservoir.model == "ising"
    pairs = np.eye(size, k=1) if ising else np.triu(np.ones((size, size)), 1)
    fields = np.full(size, reservoir.disorder * (reservoir.model == "ddtc"))
    strength = reservoir.time if ising else reservoir.coupling
    return chain_circuit(1, strength * pairs, fields, reservoir.depth).circuit


def _by_map(
    spec: FeaturesSpec | ForecastSpec | StabilitySpec,
    circuit: FeatureMap,
    members: int,
    settled: Parameters,
) -> Plan:
    if (points := point_count(circuit)) is None:
        raise SpecError.at(
            "backend.route",
            "This reservoir's map cannot be measured. That takes a recurrence-free circuit whose "
            "angles are plain inputs, and few of them: there are (2 · uploads + 1)^inputs points. "
            'A forecast or features job can take the route "live".',
        )
    origin = circuit.encoder, spec.reservoir.alpha or spec.seed
    stage = Stage("the feature map", spec.backend, circuit.circuit, members * points, 1, origin)
    return Plan(spec, "map", [stage], members, settled)


def _series(
    backend: Backend, circuit: FeatureMap, rows: int, members: int, origin: dict[str, Any]
) -> Stage:
    if circuit.feedback:
        origin = _without(origin, SHARING_FIELDS - {"reservoir.leak"})
        return Stage("the series", backend, circuit.circuit, members, rows, origin)
    origin = _without(origin, SHARING_FIELDS)
    return Stage("the series", backend, circuit.circuit, members * rows, 1, origin)


def _require_distinct_members(reservoir: Reservoir, members: int) -> None:
    unmixed = isinstance(reservoir.feature_map, QasmCircuit) and not reservoir.feature_map.mix
    if members > 1 and (reservoir.alpha or unmixed):
        raise SpecError.at("seeds", "Every member would measure the same circuit. Set seeds to 1.")


def _origin(spec: SingleSpec, catalog: Catalog) -> dict[str, Any]:
    """The spec by dotted names. An upload counts by its content, since each gets a new id."""
    data = getattr(spec, "data", None)
    if isinstance(data, InlineData):  # A sweep's points share these, and a dump would copy them.
        bare = spec.model_copy(update={"data": data.model_copy(update={"values": []})})
        return _dotted(bare) | {"data.values": data.values}
    fields = _dotted(spec)
    if dataset := fields.get("data.dataset"):
        fields["data.dataset"] = getattr(catalog.dataset_info(dataset), "sha256", dataset)
    return fields


def _dotted(spec: SingleSpec) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for name, value in spec.model_dump(exclude={"backend"}, exclude_defaults=True).items():
        parts = value.items() if isinstance(value, dict) else [("", value)]
        fields |= {f"{name}.{part}".rstrip("."): content for part, content in parts}
    return fields


def _without(fields: dict[str, Any], names: frozenset[str]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if name not in names}
