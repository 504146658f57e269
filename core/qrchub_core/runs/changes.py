"""A spec made from another by changing some of its fields."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import product
from typing import Any, TypeVar, cast

from qrchub_core.errors import FieldProblem, SpecError
from qrchub_core.quantum.spec import HARDWARE
from qrchub_core.runs.dotted import KEYED_BY_FIELD, MAX_DEPTH, with_fields
from qrchub_core.runs.given import given_document
from qrchub_core.runs.kind import KindSpec
from qrchub_core.runs.parsing import parse_spec
from qrchub_core.schema import Parameters
from qrchub_core.sources.source import SOURCES

S = TypeVar("S", bound=KindSpec)


def point_spec(base: S, parameters: Parameters) -> S:
    """Return `base` with a point's values, given by dotted name. Raises SpecError."""
    document = with_fields(base, parameters)
    if document["kind"] != base.kind:
        raise SpecError.at("grid.kind", "A sweep keeps the kind of its base.")
    if "data.system" in parameters:
        message = "Each system has its own parameters and dt, so sweep the whole of data"
        raise SpecError.at("grid.data.system", f'{message}: "data": [{{"system": ...}}, ...].')
    with at_point(parameters):
        return cast(S, parse_spec(document))


@contextmanager
def at_point(parameters: Parameters) -> Iterator[None]:
    """Add the point of the grid to any SpecError that is raised inside."""

    def located(problem: FieldProblem) -> FieldProblem:
        where, field = json.dumps(parameters, ensure_ascii=False)[:200], problem.field
        swept = (f"grid.{name}" for name in parameters if f"{name}.".startswith(f"{field}."))
        return FieldProblem(next(swept, field), f"At {where}: {problem.message}")

    try:
        yield
    except SpecError as error:
        raise SpecError(*map(located, error.problems)) from None


def changed(spec: KindSpec, changes: object) -> dict[str, Any]:
    """Return the spec of a rerun: the fields that the user gave in `spec`, with these changes.

    Data from a new source keeps no field of the old data. A whole grid or search replaces the old
    one. A field that is given a value is removed from the grid or search, which would overwrite it.
    If it is the only field there, it stays, with that single value.

    Args:
        spec: The spec of the earlier job.
        changes: Nested or dotted. {"reservoir": {"leak": 0.3}} equals {"reservoir.leak": 0.3}.

    Returns:
        A document for `parse_spec`. Raises SpecError.
    """
    if not isinstance(changes, Mapping):
        raise SpecError.at("", 'Give the changes as an object, such as {"reservoir.leak": 0.3}.')
    document, values = given_document(spec), dict(_flattened(changes))
    before, prefix = dict(_flattened(document)), spec.base_prefix
    for name in (f"{prefix}data.{source}" for source in SOURCES):
        gains = not _has_group(before, name) and _has_group(values, name)
        if gains or (name in values and values[name] != before.get(name)):
            values = {f"{prefix}data": {}} | values
    for group, axes in _groups(spec).items():
        given = {n: values.pop(n) for n in list(values) if n.startswith(f"{group}.")}
        axes = values.get(group, axes)
        fixed = {} if group in values else _fixed_axes(axes, group, prefix, values | given)
        if (given or fixed) and isinstance(axes, dict):
            left = {name: axis for name, axis in axes.items() if name not in fixed}
            left |= {name.partition(".")[2]: axis for name, axis in given.items()}
            # An empty grid is refused, and an empty search stands for all the usual fields.
            values[group] = left or {name: [value] for name, value in fixed.items()}
    return with_fields(document, values)


def with_counts_from(spec: KindSpec, job_id: str) -> dict[str, Any]:
    """Return the spec of a rerun in which each hardware backend reuses the counts of a job."""
    grid = _groups(spec).get("grid", {})
    if "backend" not in grid:
        names = grid.get("backend.name", ())
        if all(name in HARDWARE for name in names):
            return changed(spec, {f"{spec.base_prefix}backend.counts_from": job_id})
        # A simulator refuses counts, so the grid has to give each backend as a whole.
        common = cast(Any, spec).base.backend.model_dump(mode="json", exclude_defaults=True)
        grid["backend.name"] = [common | {"name": name} for name in names]
        grid = {"backend" if name == "backend.name" else name: axis for name, axis in grid.items()}
    grid["backend"] = [
        each | {"counts_from": job_id} if each.get("name") in HARDWARE else each
        for each in grid["backend"]
    ]
    return changed(spec, {"grid": grid})


def refuse_ineffective_edits(old: KindSpec, edited: Mapping[str, Any], new: KindSpec) -> None:
    """Raise SpecError if `edited`, which parses to `new`, changes a field that is still swept."""
    whole = old.model_dump(mode="json")
    before, after = (dict(_flattened(each.get("base", each))) for each in (whole, edited))
    edits = [field for field, value in after.items() if value not in (before.get(field), "auto")]
    for group, axes in _groups(new).items():
        kept = [name for name, axis in axes.items() if axis == whole.get(group, {}).get(name)]
        for field, name in product(edits, kept):
            if field == name or _nested(field, name):
                message = f"{group}.{name} would overwrite this. Change or remove that entry."
                raise SpecError.at(new.base_prefix + field[:200], message)


def _groups(spec: KindSpec) -> dict[str, Any]:
    """Return the spec's grid or search, if it has one."""
    return spec.model_dump(mode="json", include=set(KEYED_BY_FIELD))


def _has_group(fields: Iterable[str], group: str) -> bool:
    return any(name.startswith(f"{group}.") for name in fields)


def _nested(one: str, other: str) -> bool:
    return one.startswith(f"{other}.") or other.startswith(f"{one}.")


def _fixed_axes(
    axes: Iterable[str], group: str, prefix: str, given: dict[str, Any]
) -> dict[str, Any]:
    """Return the values that are given for fields of a grid or search. Raises SpecError."""
    fixed = {}
    for name in axes:
        if f"{group}.{name}" in given:
            continue
        field = prefix + name
        for other in given:
            if _nested(field, other):
                remedy = f"Give a whole new {group}."
                raise SpecError.at(other[:200], f"{group}.{name} would overwrite this. {remedy}")
        if given.get(field, "auto") != "auto":
            fixed[name] = given[field]
    return fixed


def _flattened(changes: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in changes.items():
        if (prefix + name).count(".") >= MAX_DEPTH:
            message = f"The change is over {MAX_DEPTH} levels deep."
            raise SpecError.at((prefix + name).partition(".")[0][:200], message)
        if isinstance(value, dict) and not name.startswith(KEYED_BY_FIELD):
            yield from _flattened(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value
