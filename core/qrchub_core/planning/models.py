"""The stored model that a spec names, and the data that it is given."""

import math
from typing import TypeVar

from qrchub_core.errors import SpecError
from qrchub_core.planning.catalog import Catalog
from qrchub_core.planning.shape import Shape, shape_of
from qrchub_core.planning.split import system_train_steps
from qrchub_core.specs import JacobiansSpec, PredictSpec, SystemData
from qrchub_core.specs.data import Data
from qrchub_core.specs.forecast import ModelSummary
from qrchub_core.specs.qerc import ClassifierSummary

_Model = TypeVar("_Model", ModelSummary, ClassifierSummary)


def stored_model(job_id: str, catalog: Catalog) -> ModelSummary:
    model = getattr(catalog.job_result(job_id), "model", None)
    if not isinstance(model, ModelSummary):
        message = "Give the id of a job that has stored a model, or of an imported one."
        raise SpecError.at("model", f"There is no model {job_id!r}. {message}")
    return model


def array_shapes(summary: ModelSummary) -> dict[str, tuple[int, ...]]:
    members, features, inputs = summary.members, 1 << summary.qubits, summary.inputs
    return {
        "model.alpha": (members, summary.qubits),
        "model.weights": (members, features, inputs),
        "model.bias": (members, inputs),
        "model.offset": (len(summary.columns),),
        "model.gain": (len(summary.columns),),
        "model.state": (members, inputs + summary.reservoir.recurrent * features),
    }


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


def on_backend(model: _Model, spec: PredictSpec | JacobiansSpec) -> _Model:
    """The model, with any backend that the spec names in the place of its own."""
    return model.model_copy(update={"backend": spec.backend or model.backend})
