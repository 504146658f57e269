"""A spec made from another by changing some of its fields."""

from collections.abc import Iterator, Mapping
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
    before = dict(_flattened(old))
    edits = {name: value for name, value in _flattened(edited) if value != before.get(name)}
    for group in old.keys() & type(new).model_fields.keys() & set(_KEYED_BY_FIELD):
        axes = new.model_dump(mode="json", include={group})[group]
        kept = {name: axis for name, axis in axes.items() if axis == _group(old, group).get(name)}
        for name in _fixed_axes({**old, group: kept}, group, edits):
            message = f"The {group} would overwrite this. Change its values there, or drop them."
            raise SpecError.at(_prefix(old) + name, message)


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
            if other.startswith(f"{field}.") or field.startswith(f"{other}."):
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
