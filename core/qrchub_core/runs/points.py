"""The points of a sweep or a search, and the work units that hold them."""

import json
from collections.abc import Iterable
from functools import lru_cache
from operator import itemgetter
from typing import Annotated, Any

from qrchub_core.registry import Deferred, tagged_union
from qrchub_core.runs.kind import Result, kind_name, submittable
from qrchub_core.schema import Parameters, Record, Spec, field_names


class Unit(Spec):
    """The points of a sweep that one worker computes together."""

    points: list[Parameters]


@lru_cache(maxsize=64)
def _kind_with_fields(names: frozenset[str]) -> str:
    """Find the kind whose result has these fields. A stored result does not name its kind."""
    fields = {name: spec.result_type.model_fields for name, spec in submittable(True).items()}
    return min(fields, key=lambda kind: (len(names - {*fields[kind]}), len(fields[kind])))


def _any_result() -> Any:
    def kind(result: Any) -> str:
        if isinstance(result, Result):
            return kind_name(type(result))
        return _kind_with_fields(frozenset(field_names(result)))

    results = {name: spec.result_type for name, spec in submittable(True).items()}
    return tagged_union(results, kind, "This is not the result of a single job")


class Point(Record):
    """One combination of the grid's values. It has a result or an error."""

    parameters: Parameters
    result: Annotated[Result, Deferred(_any_result)] | None = None
    error: str | None = None


class UnitResult(Result):
    points: list[Point]


def point_key(parameters: Parameters) -> str:
    """Return a text that is equal for equal points."""
    return json.dumps(parameters, sort_keys=True)


def in_position_order(numbered: Iterable[tuple[int, Point]]) -> list[Point]:
    return [point for _, point in sorted(numbered, key=itemgetter(0))]
