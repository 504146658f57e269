"""A spec made from another by changing some of its fields."""

from collections.abc import Iterator, Mapping
from itertools import product
from typing import Any

from qrchub_core.errors import SpecError
from qrchub_core.specs.base import Spec

# Their keys are dotted names themselves.
_KEYED_BY_FIELD = ("grid", "search")
_SOURCES = ("system", "dataset", "values")
_MAX_DEPTH = 32


def changed(document: Mapping[str, Any], changes: object) -> dict[str, Any]:
    """Changes are nested or dotted: {"reservoir": {"leak": 0.3}} is {"reservoir.leak": 0.3}.

    All else stays, except that data from a new source keeps nothing of the old, and that a grid or
    search that is given whole replaces the old one. A field that gets a value leaves the grid or
    the search, which would overwrite it. The last one stays, with only that value.
    """
    if not isinstance(changes, Mapping):
        raise SpecError.at("", 'Give the changes as an object, such as {"reservoir.leak": 0.3}.')
    result = _changed(document, changes, ())
    given = dict(_flattened(changes))
    for group in (document.keys() - changes.keys()) & set(_KEYED_BY_FIELD):
        fixed = _fixed_axes(document, group, given)
        left = {name: axis for name, axis in _group(result, group).items() if name not in fixed}
        # An empty grid is refused, and an empty search stands for all the usual fields.
        result[group] = left or {name: [value] for name, value in fixed.items()}
    return result


def refuse_idle_edits(old: Mapping[str, Any], edited: Mapping[str, Any], new: Spec) -> None:
    """Raises SpecError if `edited`, which parses to `new`, changes a field that is still swept."""
    before, after = (dict(_flattened(each.get("base", each))) for each in (old, edited))
    edits = [field for field, value in after.items() if value not in (before.get(field), "auto")]
    for group in type(new).model_fields.keys() & set(_KEYED_BY_FIELD):
        axes = new.model_dump(mode="json", include={group})[group]
        kept = [name for name, axis in axes.items() if axis == _group(old, group).get(name)]
        for field, name in product(edits, kept):
            if field == name or _nested(field, name):
                message = f"{group}.{name} would overwrite this. Change it there, or drop it there."
                raise SpecError.at(_prefix(edited) + field[:200], message)


def _nested(one: str, other: str) -> bool:
    return one.startswith(f"{other}.") or other.startswith(f"{one}.")


def _prefix(document: Mapping[str, Any]) -> str:
    return "base." if "base" in document else ""


def _fixed_axes(document: Mapping[str, Any], group: str, given: dict[str, Any]) -> dict[str, Any]:
    """The values that are given for a grid's or a search's fields. Raises SpecError."""
    fixed = {}
    for name in _group(document, group):
        if f"{group}.{name}" in given:
            continue
        field = _prefix(document) + name
        for other in given:
            if _nested(field, other):
                remedy = f"Give the whole {group} anew."
                raise SpecError.at(other[:200], f"{group}.{name} would overwrite this. {remedy}")
        if given.get(field, "auto") != "auto":
            fixed[name] = given[field]
    return fixed


def _flattened(changes: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in changes.items():
        if isinstance(value, dict) and not name.startswith(_KEYED_BY_FIELD):
            yield from _flattened(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def _changed(
    document: Mapping[str, Any], changes: Mapping[str, Any], path: tuple[str, ...]
) -> dict[str, Any]:
    if len(path) >= _MAX_DEPTH:
        raise SpecError.at(path[0][:200], f"The change is over {_MAX_DEPTH} levels deep.")
    result, groups = dict(document), dict[str, dict[str, Any]]()
    axes = dict[str, dict[str, Any]]()
    for dotted, value in changes.items():
        name, _, rest = dotted.partition(".")
        if rest and name in _KEYED_BY_FIELD:
            axes.setdefault(name, {})[rest] = value
        elif rest:
            groups.setdefault(name, {})[rest] = value
        elif isinstance(value, dict) and name not in _KEYED_BY_FIELD:
            groups.setdefault(name, {}).update(value)
        else:
            result[name] = value
    for name, given in axes.items():
        result[name] = {**_group(result, name), **given}
    for name, group in groups.items():
        old = _group(result, name)
        is_new = name == "data" and any(group[s] != old.get(s) for s in _SOURCES if s in group)
        result[name] = _changed({} if is_new else old, group, (*path, name))
    return result


def _group(document: Mapping[str, Any], name: str) -> Mapping[str, Any]:
    value = document.get(name)
    return value if isinstance(value, Mapping) else {}
