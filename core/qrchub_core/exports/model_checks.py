"""What a model from outside must satisfy. The kernels check no bounds, so all is checked here."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from qrchub_core.circuits.degrees import point_count
from qrchub_core.circuits.reservoirs import circuit_of
from qrchub_core.errors import DataError
from qrchub_core.planning.backends import check_runnable
from qrchub_core.planning.layout import delay_choices, sized
from qrchub_core.planning.models import array_shapes
from qrchub_core.specs import Embedding, ForecastSpec, InlineData, LabelledData, QercSpec
from qrchub_core.specs.fitting import FilterSummary, ModelSummary
from qrchub_core.specs.labelled import MAX_FEATURES, MAX_LABEL_LENGTH
from qrchub_core.specs.qerc import ClassifierSummary
from qrchub_core.specs.unitary import MAX_QERC_QUBITS

Summary = ModelSummary | ClassifierSummary

_MAX_COMPONENTS = 2 * MAX_QERC_QUBITS


class Form(NamedTuple):
    """An array's shape and type."""

    shape: tuple[int, ...]
    dtype: type[np.generic] = np.float64

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * np.dtype(self.dtype).itemsize

    def __str__(self) -> str:
        return f"{np.dtype(self.dtype).name} of shape {self.shape}"


def check_settings(model: Summary) -> None:
    """Builds a spec that would train the model, so that the specs' own limits apply.

    Raises ValidationError, SpecError or DataError.
    """
    if isinstance(model, ModelSummary):
        _check_series(model)
    else:
        _check_classifier(model)


def forms(model: Summary, components: int = _MAX_COMPONENTS) -> dict[str, Form]:
    """The arrays of a model with sound settings. A classifier's are the largest that it can have,
    unless the number of its principal `components` is given."""
    if isinstance(model, ClassifierSummary):
        return _classifier_forms(model, components)
    found = {name: Form(shape) for name, shape in array_shapes(model).items()}
    if model.backend.route == "map":
        found["model.map"] = Form((model.members, _map_points(model), model.features))
    return found


def check_arrays(model: Summary, arrays: Mapping[str, NDArray[Any]]) -> None:
    """`arrays` has every name in `forms`. Raises DataError."""
    components = arrays["model.pca.low"].size if isinstance(model, ClassifierSummary) else 0
    for name, form in forms(model, min(max(components, 1), _MAX_COMPONENTS)).items():
        found = Form(arrays[name].shape, arrays[name].dtype.type)
        _require(found == form, name, f"{form} for these settings, not {found}")
        _require(np.isfinite(arrays[name]).all(), name, "finite")
    # Both are divided by.
    if isinstance(model, ModelSummary):
        _require(arrays["model.gain"].all(), "model.gain", "other than 0")
        for name in ("model.intervals", "model.filter.noise"):
            _require(name not in arrays or (arrays[name] > 0).all(), name, "positive")
    else:
        spread = arrays["model.pca.high"] > arrays["model.pca.low"]
        _require(spread.all(), "model.pca.high", "above model.pca.low")


def _require(holds: object, name: str, wanted: str) -> None:
    if not holds:
        raise DataError(f"{name} must be {wanted}.")


def _check_series(model: ModelSummary) -> None:
    spec = ForecastSpec(
        data=InlineData(values=[[0]]),
        reservoir=model.reservoir,
        embedding=Embedding(delays=model.delays, lag=model.lag, jitter=model.jitter),
        backend=model.backend,
        seeds=model.members,
        seed=model.seed,
    )
    delay_choices(spec, len(model.columns), whole_state=False)
    sized(spec, model.inputs)
    check_runnable(model.backend, None)
    kept = sorted(set(model.kept) & set(range(model.members)))
    _require(kept and kept == model.kept, "kept", f"some of 0 to {model.members - 1}, in order")
    _require(model.dt is None or 0 < model.dt < math.inf, "dt", "positive, or null")
    _require(not (model.lead and model.targets), "lead", "absent in a regression")
    if model.filter:
        _check_filter(model, model.filter)


def _check_filter(model: ModelSummary, state_filter: FilterSummary) -> None:
    plain = (model.architecture, model.leak, model.delays, model.targets)
    wanted = "absent, but in a recurrence-free forecast at leak 1 with no delays"
    _require(plain == ("recurrence-free", 1, 1, []), "filter", wanted)
    angles = [angle.column for angle in state_filter.angles]
    once = all(angles.count(name) == model.columns.count(name) == 1 for name in angles)
    _require(once, "filter.angles", "different columns of the model")
    _require(len(state_filter.noise) == len(model.columns), "filter.noise", "one for each column")
    observed = len(model.columns) + len(angles)
    _require(state_filter.states >= observed, "filter.states", f"at least {observed}")


def _map_points(model: ModelSummary) -> int:
    points = model.qubits and point_count(circuit_of(model.reservoir, model.qubits, model.inputs))
    _require(points, "backend.route", '"live" for this circuit, whose map cannot be measured')
    return points or 0


def _check_classifier(model: ClassifierSummary) -> None:
    data = LabelledData(dataset="samples", classes=model.classes)
    QercSpec(data=data, reservoir=model.reservoir, backend=model.backend, seed=model.seed)
    check_runnable(model.backend, model.reservoir)
    _require(model.backend.route != "map", "backend.route", '"live" in a classifier')
    _require(0 < len(model.columns) <= MAX_FEATURES, "columns", f"1 to {MAX_FEATURES} names")
    short = all(len(str(label)) <= MAX_LABEL_LENGTH for label in model.classes)
    _require(short, "classes", f"at most {MAX_LABEL_LENGTH} characters each")
    labels = np.array(model.classes)
    distinct = labels.dtype != object and len(np.unique(labels)) == len(labels)
    _require(distinct, "classes", "different texts, or different numbers that fit in 64 bits")


def _classifier_forms(model: ClassifierSummary, components: int) -> dict[str, Form]:
    reservoir, columns, classes = model.reservoir, len(model.columns), len(model.classes)
    size = 1 << reservoir.qubits
    features = min(components, 2 * reservoir.qubits) if reservoir.model == "pca" else size
    found = {
        "model.pca.mean": Form((columns,)),
        "model.pca.axes": Form((columns, components)),
        "model.pca.low": Form((components,)),
        "model.pca.high": Form((components,)),
        "model.pca.variances": Form((components,)),
        "model.pca.total_variance": Form((1,)),
        "model.pca.standardised": Form((1,), np.bool_),
        "model.weights": Form((classes, features), np.float32),
        "model.bias": Form((classes,), np.float32),
    }
    if reservoir.is_circuit:
        found["model.fields"] = Form((reservoir.qubits,))
    elif reservoir.model != "pca":
        found["model.unitary"] = Form((size, size), np.complex64)
    return found
