"""What the page's form cannot tell from the schema alone, because it follows from other fields."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from qrchub_core.errors import FieldProblem, SpecError
from qrchub_core.runs.given import given_document
from qrchub_core.runs.kind import KindSpec
from qrchub_core.runs.parsing import parse_spec
from qrchub_core.schema import Record, Spec

_MOST_CHECKED_FIELDS = 32


class Review(Record):
    defaults: dict[str, int | float | str]
    """The value that each empty field takes, by dotted name."""
    swept: dict[str, str]
    """The fields that are set at each point, each with its entry in the `grid` or `search`."""
    ignored: list[FieldProblem]
    """The given values that such an entry overwrites."""


def review(spec: KindSpec) -> Review:
    swept = {
        spec.base_prefix + name: f"{group}.{name}"
        for group in ("grid", "search")
        for name in getattr(spec, group, ())
    }
    settings = list(_settings(spec))
    overwritten = (
        (field, value, entry)
        for field, value, given in settings
        for name, entry in swept.items()
        if given and value != "auto" and f"{field}.".startswith(f"{name}.")
    )
    return Review(
        defaults={f: v for f, v, given in settings if not given and type(v) in (int, float, str)},
        swept=swept,
        ignored=[
            FieldProblem(field, f"{entry} overwrites this. Clear this field, or remove that entry.")
            for field, value, entry in islice(overwritten, _MOST_CHECKED_FIELDS)
            if _can_be_cleared(spec, field, value)
        ],
    )


def _settings(group: Spec, prefix: str = "") -> Iterator[tuple[str, object, bool]]:
    """Yield each field's dotted name and value, and whether the user gave it."""
    for name, value in group:
        if isinstance(value, Spec):
            yield from _settings(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value, name in group.model_fields_set


def _can_be_cleared(spec: KindSpec, field: str, value: object) -> bool:
    """A sweep's base must be valid by itself, so it may need a value that no point uses."""
    document = given_document(spec)
    *parents, last = field.split(".")
    holder: Any = document
    for parent in parents:
        holder = holder.get(parent, {})
    holder.pop(last, None)
    try:
        cleared = parse_spec(document)
    except SpecError:
        return False
    # A menu cannot be empty, so there the default counts as no value.
    is_choice = isinstance(value, str | bool | None)
    return not (is_choice and any(each[:2] == (field, value) for each in _settings(cleared)))
