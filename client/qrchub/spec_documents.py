"""Converting a spec object or a dict to JSON."""

import re
import sys
from collections.abc import Mapping
from functools import cache
from typing import TYPE_CHECKING, Any, TypeGuard

from pydantic import BaseModel
from pydantic_core import PydanticSerializationError, to_json

from qrchub.errors import InvalidInput

if TYPE_CHECKING:
    from numpy.typing import NDArray

Document = dict[str, Any]

_INLINE_VALUES = re.compile(rb'values":\[[^"{}]*')


def is_array(value: object) -> "TypeGuard[NDArray[Any]]":
    """Whether it is a NumPy array. A command that has none does not load NumPy to find out."""
    return "numpy" in sys.modules and isinstance(value, sys.modules["numpy"].ndarray)


def split_off_array(spec: object) -> "tuple[Document, NDArray[Any] | None]":
    """The spec as a dict, and its `data` if that is an array."""
    document = _as_dict(spec, "The spec")
    single_spec = _as_dict(document["base"], "base") if "base" in document else document
    data = single_spec.get("data")
    return document, data if is_array(data) else None


def with_dataset(document: Document, dataset_id: str, **more: object) -> Document:
    """Change the source of the data. Fields that a dataset has too, such as `dt`, are kept."""
    if "base" in document:
        return document | {
            "base": with_dataset(_as_dict(document["base"], "base"), dataset_id, **more)
        }
    data = document.get("data")
    fields = {} if data is None or is_array(data) else _as_dict(data, "data")
    kept = {name: value for name, value in fields.items() if name not in _of_other_sources()}
    if "values" in fields:  # The labels of inline samples go with them.
        kept.pop("labels", None)
    return document | {"data": kept | {"dataset": dataset_id, **more}}


def encode(document: Document) -> bytes:
    """NaN in inline values becomes null, a gap. Elsewhere it stays, for the refusal to name."""
    try:
        text = to_json(document, inf_nan_mode="constants", fallback=_from_numpy)
    except PydanticSerializationError as error:
        raise InvalidInput(f"The spec cannot be written as JSON: {error}") from error
    return _INLINE_VALUES.sub(lambda rows: rows[0].replace(b"NaN", b"null"), text)


@cache
def _of_other_sources() -> set[str]:
    """The fields that a dataset lacks. Only commands that submit a job load the sources."""
    from qrchub_core.sources.source import SOURCES

    every = {name for source in SOURCES.values() for name in source.model_fields}
    return every - {*SOURCES["dataset"].model_fields}


def _as_dict(value: object, name: str) -> Document:
    if not isinstance(value, BaseModel | Mapping):
        raise InvalidInput(f"{name} must be an object with fields, not {type(value).__name__}.")
    if isinstance(value, BaseModel):
        # Send only the fields that the user set. The server derives some defaults from the data.
        given = value.model_fields_set | {"kind"}
        value = {field: content for field, content in value if field in given}
    return {k: _as_dict(v, k) if isinstance(v, BaseModel) else v for k, v in value.items()}


def _from_numpy(value: object) -> object:
    import numpy as np

    from qrchub_core.sources.inline import InlineValues

    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, InlineValues):
        return value[:]
    raise InvalidInput(f"A spec cannot hold a {type(value).__name__}.")
