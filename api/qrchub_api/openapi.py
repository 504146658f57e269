"""OpenAPI descriptions of raw bytes and stored JSON, and the names in the document."""

import json
import re
from functools import cache
from typing import Any, Union

from fastapi import FastAPI, Response
from pydantic import BaseModel, RootModel, create_model

from qrchub_core.kinds.model.spec import ModelImport
from qrchub_core.runs import kind
from qrchub_core.runs.presets import PRESETS
from qrchub_store.records import JobDetail


class JobSpec(RootModel[Any], defer_build=True):
    """A job's settings. `kind` says which fields there are."""

    root: kind.JobSpec


_RESULTS: Any = Union[*(each for k in kind.KINDS.values() for each in k.result_types), None]

JobResponse = create_model(
    "Job",
    __base__=JobDetail,
    __doc__="A job. It has a result once it has succeeded.",
    spec=(JobSpec | ModelImport, ...),
    result=(_RESULTS, ...),
)

SPEC_EXAMPLES: dict[str, dict[str, Any]] = {
    **{preset.title: preset.spec for preset in PRESETS.values()},
    "Forecast of an uploaded file": {"kind": "forecast", "data": {"dataset": "DATASET_ID"}},
    "Reservoir states for given angles": {
        "kind": "features",
        "data": {"values": [[0.1, 0.2], [0.3, 0.4]]},
        "reservoir": {"qubits": 3},
        "scale": False,
    },
}

_FILE = {"schema": {"type": "string", "format": "binary"}}
FILE_BODY = {"requestBody": {"required": True, "content": {"application/octet-stream": _FILE}}}


def file_answer(*media_types: str) -> dict[str, Any]:
    """The options of a route that answers with a file."""
    content = dict.fromkeys(media_types, _FILE)
    return {"response_class": Response, "responses": {200: {"content": content}}}


def json_body(schema: dict[str, Any], **more: Any) -> dict[str, Any]:
    content = {"application/json": {"schema": schema, **more}}
    return {"requestBody": {"required": True, "content": content}}


def body_of(model: type[BaseModel]) -> dict[str, Any]:
    return json_body(model.model_json_schema())


SPEC_BODY = json_body(
    {"$ref": "#/components/schemas/JobSpec"},
    examples={title: {"value": spec} for title, spec in SPEC_EXAMPLES.items()},
)
CHANGES_BODY = json_body(
    {
        "type": "object",
        "description": "New values for fields of the job's spec, by dotted name or nested. The "
        "other fields keep the values that were given. A new source of `data` drops the other "
        "fields of `data`. A whole `grid` replaces the old one, and a field that gets a value "
        "leaves the `grid` or `search`. Without a body, nothing changes.",
    },
    examples={
        "One field": {"value": {"reservoir.leak": 0.3}},
        "Nested fields": {"value": {"reservoir": {"leak": 0.3, "qubits": 6}, "seeds": 4}},
        "Other data": {"value": {"data": {"dataset": "DATASET_ID"}}},
    },
)
CHANGES_BODY["requestBody"]["required"] = False

_REFERENCE = re.compile(r'"#/components/schemas/([^"]+)"')
_PAGE = re.compile(r"\bPage[_\[](\w+?)[_\]](?=\")")


def install(app: FastAPI) -> None:
    generate = app.openapi
    app.openapi = cache(lambda: _for_readers(generate()))  # type: ignore[method-assign]


def _for_readers(generated: dict[str, Any]) -> dict[str, Any]:
    """Remove the base classes and the names that only the Python code needs."""
    document: dict[str, Any] = json.loads(_PAGE.sub(r"\1Page", json.dumps(generated)))
    for operation in (each for methods in document["paths"].values() for each in methods.values()):
        operation["summary"] = operation["summary"].capitalize()
    schemas = document["components"]["schemas"]
    schemas["JsonValue"] = {"description": "Any JSON value."}
    used, pending = set[str](), [document["paths"]]
    while pending:
        found = set(_REFERENCE.findall(json.dumps(pending.pop()))) - used
        used |= found
        pending += [schemas[name] for name in found]
    document["components"]["schemas"] = {name: schemas[name] for name in sorted(used)}
    return document
