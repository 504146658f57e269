"""The set of job kinds, and parsing with errors that name the field and the remedy."""

import difflib
from collections.abc import Iterator
from typing import Annotated, get_args

from pydantic import ConfigDict, Field, TypeAdapter, ValidationError
from pydantic_core import ErrorDetails

from qrchub_core.errors import FieldProblem, SpecError
from qrchub_core.specs.base import KindSpec, Result, Spec
from qrchub_core.specs.imported import ModelResult
from qrchub_core.specs.sweep import CleSweepSpec, SingleSpec, SweepSpec
from qrchub_core.specs.tune import TuneSpec

MAX_PROBLEMS = 10

AnySpec = SingleSpec | SweepSpec | CleSweepSpec | TuneSpec
JobSpec = Annotated[AnySpec, Field(discriminator="kind")]

KINDS: dict[str, type[KindSpec]] = {
    spec.model_fields["kind"].default: spec for spec in get_args(AnySpec)
}

RESULTS: dict[str, type[Result]] = {kind: spec.result_type for kind, spec in KINDS.items()}
RESULTS["model"] = ModelResult  # Imported, so it is not among the kinds that can be submitted.

_ADAPTER: TypeAdapter[AnySpec] = TypeAdapter(JobSpec, config=ConfigDict(defer_build=True))


def parse_spec(document: object) -> AnySpec:
    """The spec that a decoded JSON document describes. Raises SpecError."""
    try:
        return _ADAPTER.validate_python(document)
    except ValidationError as error:
        # A default that follows from a faulty field is not a second fault.
        details = [d for d in error.errors() if d["type"] != "default_factory_not_called"]
        raise SpecError(*map(_problem, details[:MAX_PROBLEMS])) from None


def _problem(error: ErrorDetails) -> FieldProblem:
    path, owner = _locate(error["loc"])
    names = [part for part in path if isinstance(part, str)]
    message = error["msg"].removeprefix("Value error, ").rstrip(".")
    if error["type"].startswith("union_tag_"):
        path.append("kind")
        choices = [
            kind for kind, spec in KINDS.items() if not names or spec in get_args(SingleSpec)
        ]
        message = f"Choose one of {', '.join(choices)}."
    elif owner is not None and error["type"] == "extra_forbidden":
        close = difflib.get_close_matches(names[-1], owner.model_fields, n=1)
        remedy = f"Did you mean {close[0]}?" if close else f"Use {', '.join(owner.model_fields)}."
        message = f"Unknown field. {remedy}"
    else:
        field = owner.model_fields.get(names[-1]) if owner and names else None
        remedy = (field.description or "") if field and error["type"] != "value_error" else ""
        message = f"{message[:1].upper()}{message[1:]}. {remedy}".strip()
    return FieldProblem(".".join(map(str, path))[:200], message)


def _locate(location: tuple[int | str, ...]) -> tuple[list[int | str], type[Spec] | None]:
    """The location as the user wrote it, without union tags, and the spec that holds its field."""
    path: list[int | str] = []
    owner: type[Spec] | None = None
    candidates: list[type[Spec]] = list(KINDS.values())
    for part in location:
        if len(candidates) > 1 and part in KINDS:
            candidates = [KINDS[str(part)]]
        elif isinstance(part, str) and part.startswith("<"):
            candidates = [spec for spec in candidates if part.strip("<>") in spec.model_fields]
        else:
            path.append(part)
            if candidates:
                owner = candidates[0]
                field = owner.model_fields.get(str(part))
                candidates = list(_specs_in(field.annotation)) if field else []
    return path, owner


def _specs_in(annotation: object) -> Iterator[type[Spec]]:
    if isinstance(annotation, type) and issubclass(annotation, Spec):
        yield annotation
    for argument in get_args(annotation):
        yield from _specs_in(argument)
