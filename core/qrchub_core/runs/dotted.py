"""Setting the fields of a spec's document by their dotted names."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from qrchub_core.errors import SpecError
from qrchub_core.schema import Spec

if TYPE_CHECKING:
    from qrchub_core.reservoirs.family import Reservoir

# The keys inside these fields are dotted names themselves.
KEYED_BY_FIELD = ("grid", "search")
MAX_DEPTH = 32


def with_dotted_fields(document: Mapping[str, Any], values: Mapping[str, Any]) -> dict[str, Any]:
    """Return the document of a spec, which may be incomplete, with `values` at their dotted names.

    Example:
        with_dotted_fields({"kind": "sweep"}, {"base.seeds": 2, "grid.reservoir.leak": [0.3, 1]})
    """
    fields: dict[str, Any] = {}
    for name, value in values.items():
        group, _, axis = name.partition(".")
        if axis and group in KEYED_BY_FIELD:
            axes = _as_group(group, fields.get(group, document.get(group)), name)
            name, value = group, axes | {axis: value}
        fields[name] = value
    return with_fields(document, fields)


def with_fields(original: Spec | Mapping[str, Any], values: Mapping[str, Any]) -> dict[str, Any]:
    """Return a document with these values at their dotted names. Unchanged groups are shared."""
    document = dict(original)
    # A group comes before its fields, and a reservoir's family before its other fields.
    for name in sorted(values, key=lambda name: (name.count("."), "architecture" not in name)):
        *parents, last = name.split(".", MAX_DEPTH)
        holder = document
        for parent in parents:
            holder[parent] = _as_group(parent, holder.get(parent), name)
            holder = holder[parent]
        if last == "architecture" and (family := _families().get(str(values[name]))):
            for unused in holder.keys() - family.model_fields.keys():
                del holder[unused]
        holder[last] = values[name]
    return document


def _as_group(field: str, value: object, changed: str) -> dict[str, Any]:
    """Return a copy of a field's value, as a group in which `changed` can be set."""
    if value is None or isinstance(value, dict):
        return dict(value or {})
    keys = (family.named_groups.get(field) for family in _families().values())
    if (key := next(filter(None, keys), None)) is None:
        return dict(value) if isinstance(value, Spec) else {}
    if isinstance(value, Spec):  # Its defaults would not suit a group of another name.
        return value.model_dump(include={key, *value.model_fields_set})
    if isinstance(value, str):
        return {key: value}
    raise SpecError.at(changed[:200], f"The {field} is a list, so it has no such setting.")


def _families() -> "Mapping[str, type[Reservoir]]":
    from qrchub_core.reservoirs.family import FAMILIES  # Few commands need them.

    return FAMILIES
