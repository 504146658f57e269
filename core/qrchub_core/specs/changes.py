"""A spec made from another by changing some of its fields."""

from collections.abc import Iterator, Mapping
from typing import Any

from qrchub_core.errors import SpecError

# Their keys are dotted names themselves.
_KEYED_BY_FIELD = ("grid", "search")
_SOURCES = ("system", "dataset", "values")
_MAX_DEPTH = 32


def changed(document: Mapping[str, Any], changes: object) -> dict[str, Any]:
    """Changes are nested or dotted: {"reservoir": {"leak": 0.3}} is {"reservoir.leak": 0.3}.

    All else stays, except that data from a new source keeps nothing of the old, and that a grid or
    search that is given whole replaces the old one. A field that gets a value leaves the grid or
    the search, which would overwrite it.
    """
    if not isinstance(changes, Mapping):
        raise SpecError.at("", 'Give the changes as an object, such as {"reservoir.leak": 0.3}.')
    result = _changed(document, changes, ())
    given = dict(_flattened(changes))
    for group in (result.keys() - changes.keys()) & set(_KEYED_BY_FIELD):
        prefix = "base." if "base" in result else ""
        result[group] = {
            name: axis
            for name, axis in _group(result, group).items()
            if given.get(prefix + name, "auto") == "auto" or f"{group}.{name}" in given
        }
    return result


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
