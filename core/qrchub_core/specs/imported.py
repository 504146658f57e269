"""The `model` kind: a model that came from a file. It is imported, and never submitted."""

from typing import Annotated, Any, Literal

from pydantic import Discriminator, Tag

from qrchub_core.specs.base import KindSpec, Result
from qrchub_core.specs.fitting import ModelSummary
from qrchub_core.specs.qerc import ClassifierSummary


def _family(model: Any) -> str:
    fields = model if isinstance(model, dict) else getattr(model, "__dict__", ())
    return "<classifier>" if "classes" in fields else "<series>"


class ModelResult(Result):
    """Arrays: the model. The other fields are those of the job that it was exported from."""

    model: Annotated[
        Annotated[ModelSummary, Tag("<series>")]
        | Annotated[ClassifierSummary, Tag("<classifier>")],
        Discriminator(_family),
    ]


class ModelImport(KindSpec):
    """The file that a model was imported from."""

    result_type = ModelResult

    kind: Literal["model"] = "model"
    filename: str
    sha256: str
    """Of the file's bytes."""
