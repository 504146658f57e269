"""The stored model that a spec names, and the data that it is given."""

import math
from typing import TypeVar

from qrchub_core.errors import SpecError
from qrchub_core.planning.catalog import Catalog
from qrchub_core.planning.layout import feature_count
from qrchub_core.planning.shape import Shape, shape_of
from qrchub_core.planning.sizes import ESN_LINKS, FILTER_LANDMARKS, INTERVAL_LEADS
from qrchub_core.planning.split import system_train_steps
from qrchub_core.specs import JacobiansSpec, PredictSpec, SystemData
from qrchub_core.specs.data import Data
from qrchub_core.specs.fitting import ModelSummary
from qrchub_core.specs.qerc import ClassifierSummary

_Model = TypeVar("_Model", ModelSummary, ClassifierSummary)


def stored_model(job_id: str, catalog: Catalog) -> ModelSummary:
    model = getattr(catalog.job_result(job_id), "model", None)
    if not isinstance(model, ModelSummary):
        message = "Give the id of a job that has stored a model, or of an imported one."
        raise SpecError.at("model", f"There is no model {job_id!r}. {message}")
    return model


def array_shapes(summary: ModelSummary) -> dict[str, tuple[int, ...]]:
    """The arrays of a model with these settings. Raises SpecError if they contradict each other."""
    members, features, inputs = summary.members, summary.features, summary.inputs
    reservoir, outputs = summary.reservoir, len(summary.targets) or inputs
    size = reservoir.degree if summary.architecture == "ngrc" else summary.qubits
    is_sized = summary.architecture == "esn" or isinstance(size, int)
    if not is_sized or features != feature_count(reservoir, inputs):
        raise SpecError.at("model", "Its feature count does not follow from its settings.")
    links = {"esn": features * (1 + inputs + ESN_LINKS), "ngrc": 0}
    levels = sum(column in summary.differenced for column in summary.columns)
    shapes = {
        "model.alpha": (members, links.get(summary.architecture, summary.qubits or 0)),
        "model.weights": (members, features, outputs),
        "model.bias": (members, outputs),
        "model.offset": (inputs // summary.delays,),
        "model.gain": (inputs // summary.delays,),
    }
    if summary.lead:
        shapes["model.intervals"] = (len(INTERVAL_LEADS), len(summary.columns))
    if summary.filter:
        shapes["model.filter.error"] = (inputs, inputs)
        shapes["model.filter.noise"] = (len(summary.columns) + len(summary.filter.angles),)
        shapes["model.filter.landmarks"] = (FILTER_LANDMARKS, inputs)
        shapes["model.filter.extremes"] = (2, inputs)
    state = {"model.state": (members, inputs + reservoir.recurrent * features + levels)}
    return shapes if summary.targets else shapes | state


def prediction_shape(data: Data, model: ModelSummary, catalog: Catalog) -> tuple[Shape, int]:
    """The columns of `data` that feed a model, and how many rows to take."""
    shape = shape_of(data, catalog, preferred=model.columns)
    if len(shape.columns) != len(model.columns):
        wanted = f"The model takes {len(model.columns)} columns ({', '.join(model.columns)})"
        raise SpecError.at("data.columns", f"{wanted}, but {len(shape.columns)} are given.")
    dt = model.dt and model.dt / model.averaged
    if shape.dt and dt and not math.isclose(shape.dt, dt, rel_tol=0.01):
        message = f"The model was trained at dt {dt:g}, but this data has dt {shape.dt:g}."
        raise SpecError.at("data.dt", f"{message} Set data.subsample or data.dt, or resample it.")
    return shape, system_train_steps(data) if isinstance(data, SystemData) else shape.rows or 0


def on_backend(model: _Model, spec: PredictSpec | JacobiansSpec) -> _Model:
    """The model, with any backend that the spec names in the place of its own."""
    return model.model_copy(update={"backend": spec.backend or model.backend})
