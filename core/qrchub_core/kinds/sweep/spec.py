"""The spec and the result of a `sweep` job."""

import math
from collections.abc import Mapping, Sized
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, JsonValue, model_validator

from qrchub_core.runs.kind import KindSpec, Result, SingleSpec
from qrchub_core.runs.points import Point
from qrchub_core.schema import Name, as_list

MAX_POINTS = 10_000


def grid_size(grid: Mapping[str, Sized]) -> int:
    return math.prod(map(len, grid.values()))


def _within_point_limit(grid: dict[str, list[JsonValue]]) -> dict[str, list[JsonValue]]:
    if (points := grid_size(grid)) > MAX_POINTS:
        raise ValueError(f"the grid has {points:,} points, and the limit is {MAX_POINTS:,}")
    return grid


Grid = Annotated[
    dict[Name, Annotated[list[JsonValue], Field(min_length=1), BeforeValidator(as_list)]],
    Field(
        min_length=1,
        max_length=16,
        description='Values for dotted field names, such as {"reservoir.leak": [0.1, 0.5]}.',
    ),
    AfterValidator(_within_point_limit),
]


class SweepResult(Result):
    """The points in grid order, the last field changing fastest. Their arrays are not kept."""

    points: list[Point]
    failed: int


class SweepSpec(KindSpec):
    """Run a spec of any kind over a grid of values for its fields."""

    result_type = SweepResult
    base_prefix = "base."

    kind: Literal["sweep"] = "sweep"
    base: SingleSpec
    """The spec that is run at each point, including its kind."""
    grid: Grid

    @model_validator(mode="after")
    def _share_defaults(self) -> Self:
        self._fill("base", self.base.for_grid(self.grid))
        return self

    @property
    def point_count(self) -> int:
        return grid_size(self.grid)
