"""A sweep's points, and how they are grouped into units of work."""

import json
import math
from itertools import product
from typing import Any, cast

from pydantic import JsonValue
from pydantic_core import to_json

from qrchub_core.errors import FieldProblem, SpecError
from qrchub_core.specs import CleSweepSpec, InlineData, QercSpec, SweepSpec, parse_spec
from qrchub_core.specs.base import Spec
from qrchub_core.specs.sweep import Parameters, SingleSpec

_WANTED_UNITS = 8
_MAX_UNIT_POINTS = 16
_LEAST_QERC_UNIT_POINTS = 4
_CHECKED_POINTS = 256
_MAX_PARAMETER_BYTES = 64 * 2**20

# The circuits that a job runs on its series do not depend on these fields.
SHARING_FIELDS = frozenset(
    {
        "reservoir.leak",
        "ridge",
        "threshold",
        "starts",
        "events",
        "events.threshold",
        "horizon_steps",
        "tolerance",
        "exponent_count",
        "lambda_star",
        "covariant_vectors",
        "finite_time_steps",
    }
)


def grid_points(spec: SweepSpec | CleSweepSpec) -> list[Parameters]:
    return _points(spec.grid)


def telling_points(spec: SweepSpec | CleSweepSpec) -> list[Parameters]:
    """Those that admission checks. In a large grid, the longest axes of numbers keep their ends.

    A field's valid numbers form a range, and the memory is largest at one end of it.
    """
    grid = dict(spec.grid)
    for name in sorted(grid, key=lambda name: -len(grid[name])):
        if math.prod(map(len, grid.values())) > _CHECKED_POINTS:
            grid[name] = _ends(grid[name])
    return _points(grid)


def refuse_bulky_points(spec: SweepSpec | CleSweepSpec) -> None:
    """Raises SpecError. Each point of the result repeats its values."""
    points = math.prod(map(len, spec.grid.values()))
    sizes = {name: len(to_json(axis)) * points // len(axis) for name, axis in spec.grid.items()}
    if (total := sum(sizes.values())) > _MAX_PARAMETER_BYTES:
        raise SpecError.at(
            f"grid.{max(sizes, key=sizes.__getitem__)}",
            f"The points' values come to {total >> 20:,} MiB, and the limit is "
            f"{_MAX_PARAMETER_BYTES >> 20}. Upload series as datasets, or take fewer points.",
        )


def _points(grid: dict[str, list[JsonValue]]) -> list[Parameters]:
    return [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]


def _ends(values: list[JsonValue]) -> list[JsonValue]:
    """With all that is no number, and one fraction, which a field of integers would refuse."""
    numbers: list[Any] = [value for value in values if type(value) in (int, float)]
    others = [value for value in values if type(value) not in (int, float)]
    if not numbers:
        return others
    fraction = next((number for number in numbers if number % 1), numbers[0])
    return [*sorted({min(numbers), fraction, max(numbers)}), *others]


def point_spec(base: SingleSpec, parameters: Parameters) -> SingleSpec:
    """The base with a point's values. Raises SpecError, naming the grid."""
    document: dict[str, Any] = dict(base)
    # A group comes before its fields, so that it does not overwrite them.
    for name, value in sorted(parameters.items()):
        *parents, last = name.split(".")
        holder = document
        for parent in parents:
            part = holder.get(parent)
            if part is None and parent in holder:  # An optional group, such as the noise.
                part = {}
            if not isinstance(part, dict | Spec):
                raise SpecError.at(f"grid.{name}", f"A {base.kind} spec has no group {parent!r}.")
            holder[parent] = dict(part)
            holder = holder[parent]
        holder[last] = value
    if document["kind"] != base.kind:
        raise SpecError.at("grid.kind", "A sweep keeps the kind of its base.")
    if "data.system" in parameters:
        message = "Each system has its own parameters and dt, so sweep the whole of data"
        raise SpecError.at("grid.data.system", f'{message}: "data": [{{"system": ...}}, ...].')
    try:
        return cast(SingleSpec, _parse_keeping_values(document, base))
    except SpecError as error:
        raise at_point(error, parameters) from None


def _parse_keeping_values(document: dict[str, Any], base: SingleSpec) -> Spec:
    """Inline values that a point leaves alone are not checked and copied again."""
    data, original = document.get("data"), getattr(base, "data", None)
    if not (isinstance(original, InlineData) and isinstance(data, dict)):
        return parse_spec(document)
    if data.get("values") is not original.values:
        return parse_spec(document)
    spec: Any = parse_spec({**document, "data": {**data, "values": original.values[:1]}})
    whole = spec.data.model_copy(update={"values": original.values})
    return cast(Spec, spec.model_copy(update={"data": whole}))


def at_point(error: SpecError, parameters: Parameters) -> SpecError:
    where = json.dumps(parameters, ensure_ascii=False)[:200]
    return SpecError(
        *(
            FieldProblem(
                f"grid.{p.field}" if p.field in parameters else p.field, f"At {where}: {p.message}"
            )
            for p in error.problems
        )
    )


def group_points(points: list[Parameters]) -> list[list[int]]:
    """The points of each unit. Those of one unit run the same circuits.

    Groups are cut so that even a small sweep spreads over workers and loses little in a crash.
    """
    groups: dict[str, list[int]] = {}
    for index, point in enumerate(points):
        key = json.dumps([value for name, value in point.items() if name not in SHARING_FIELDS])
        groups.setdefault(key, []).append(index)
    size = min(math.ceil(len(points) / _WANTED_UNITS), _MAX_UNIT_POINTS)
    return [group[i : i + size] for group in groups.values() for i in range(0, len(group), size)]


def units_of(base: SingleSpec, points: list[Parameters]) -> list[list[int]]:
    return _group_classifiers(points) if isinstance(base, QercSpec) else group_points(points)


def _group_classifiers(points: list[Parameters]) -> list[list[int]]:
    """Points of one unit share their PCA, and those that share features too are neighbours."""

    def key(point: Parameters, *starts: str) -> str:
        return json.dumps([value for name, value in point.items() if name.startswith(starts)])

    groups: dict[str, dict[str, list[int]]] = {}
    for index, point in enumerate(points):
        by_features = groups.setdefault(key(point, "data", "encoding.standardise"), {})
        by_features.setdefault(key(point, "encoding", "reservoir", "backend", "seed"), []).append(
            index
        )
    # Loading and the PCA cost as much as a point does, so a unit takes several.
    size = min(
        max(math.ceil(len(points) / _WANTED_UNITS), _LEAST_QERC_UNIT_POINTS), _MAX_UNIT_POINTS
    )
    units: list[list[int]] = []
    for by_features in groups.values():
        units.append([])
        for same in by_features.values():
            for first in range(0, len(same), _MAX_UNIT_POINTS):
                if len(units[-1]) >= size:
                    units.append([])
                units[-1] += same[first : first + _MAX_UNIT_POINTS]
    return units
