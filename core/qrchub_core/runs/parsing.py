"""Parse a spec, with errors that name the field and the remedy."""

import difflib
from collections.abc import Iterator, Mapping
from functools import cache
from typing import get_args

from pydantic import TypeAdapter, ValidationError
from pydantic_core import ErrorDetails

from qrchub_core.errors import FieldProblem, SpecError
from qrchub_core.field_errors import InvalidField
from qrchub_core.reservoirs.family import FAMILIES, Reservoir
from qrchub_core.runs.kind import JobSpec, KindSpec, submittable
from qrchub_core.schema import Spec, field_names
from qrchub_core.sources.source import SOURCES, Source

MAX_PROBLEMS = 10


@cache
def spec_adapter() -> TypeAdapter[KindSpec]:
    """Return the validator of all specs. It is built once, which takes a tenth of a second."""
    return TypeAdapter(JobSpec)


def parse_spec(document: object) -> KindSpec:
    """Return the spec that a decoded JSON document describes. Raises SpecError.

    Example:
        parse_spec({"kind": "forecast", "data": {"system": "lorenz63"}}).seeds  # 8
    """
    try:
        return spec_adapter().validate_python(document)
    except ValidationError as error:
        # A default that depends on an invalid field is not a second error.
        details = [d for d in error.errors() if d["type"] != "default_factory_not_called"]
        raise SpecError(*map(_problem, details[:MAX_PROBLEMS])) from None


def _problem(error: ErrorDetails) -> FieldProblem:
    path, owner = _locate(error["loc"])
    if isinstance(cause := error.get("ctx", {}).get("error"), InvalidField):
        path.append(cause.field)
    names = [part for part in path if isinstance(part, str)]
    message = error["msg"].removeprefix("Value error, ").rstrip(".")
    if error["type"].startswith("union_tag_"):
        path.append("kind")
        message = f"Choose one of {', '.join(submittable(in_sweep=bool(names)))}."
    elif error["type"] == "unknown_choice" and "architecture" in field_names(error["input"]):
        path.append("architecture")
        message = f"Choose one of {', '.join(FAMILIES)}."
    elif owner is not None and error["type"] == "extra_forbidden":
        close = difflib.get_close_matches(names[-1], owner.model_fields, n=1)
        remedy = f"Did you mean {close[0]}?" if close else f"Use {', '.join(owner.model_fields)}."
        message = f"Unknown field. {remedy}"
        families = [name for name, family in FAMILIES.items() if names[-1] in family.model_fields]
        if families and issubclass(owner, Reservoir):
            message = f"Only the architecture {' or '.join(families)} has this field. Leave it out."
    else:
        field = owner.model_fields.get(names[-1]) if owner and names else None
        remedy = (field.description or "") if field and error["type"] != "value_error" else ""
        message = f"{message[:1].upper()}{message[1:]}. {remedy}".strip()
    return FieldProblem(".".join(map(str, path))[:200], message)


def _locate(location: tuple[int | str, ...]) -> tuple[list[int | str], type[Spec] | None]:
    """Return an error's path without union tags, and the spec class that holds its field."""
    path: list[int | str] = []
    owner: type[Spec] | None = None
    candidates: list[type[Spec]] = [KindSpec]
    unions: dict[type, Mapping[str, type[Spec]]]
    unions = {KindSpec: submittable(), Reservoir: FAMILIES, Source: SOURCES}
    for part in location:
        tag, members = str(part).strip("<>"), unions.get(candidates[0], {}) if candidates else {}
        if tag in members:
            candidates = [members[tag]]
        elif isinstance(part, str) and part.startswith("<"):
            candidates = [spec for spec in candidates if tag in _tags(spec)]
        else:
            path.append(part)
            if candidates:
                owner = candidates[0]
                field = owner.model_fields.get(str(part))
                candidates = list(_specs_in(field.annotation)) if field else []
    return path, owner


def _tags(spec: type[Spec]) -> list[object]:
    """Return what may select a class in a union: its fields' names, and their literal values."""
    fields = spec.model_fields
    return [*fields, *(value for field in fields.values() for value in get_args(field.annotation))]


def _specs_in(annotation: object) -> Iterator[type[Spec]]:
    if isinstance(annotation, type) and issubclass(annotation, Spec):
        yield annotation
    for argument in get_args(annotation):
        yield from _specs_in(argument)
