"""The points of a large sweep, of which only the small values are held in memory."""

from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cached_property
from typing import Any, TypeVar

from pydantic import BaseModel

from qrchub_core.runs.points import Point
from qrchub_core.runs.report import report_of

M = TypeVar("M", bound=BaseModel)

_NO_FIELDS: frozenset[str] = frozenset()


class PointStream:
    """Stands in for a result's list of points. Each pass over it reads them again.

    Args:
        read: Starts a pass, in grid order.

    Example:
        result.model_copy(update={"points": PointStream(partial(read_points, job_id))})
    """

    def __init__(self, read: Callable[[], Iterator[Point]]) -> None:
        self._read = read

    def __iter__(self) -> Iterator[Point]:
        return self._read()

    @cached_property
    def _first_pass(self) -> tuple[list[Point], list[str]]:
        briefs, names = [], dict[str, None]()
        for point in self:
            briefs.append(brief(point))
            names |= dict.fromkeys(table_names([point]))
        return briefs, list(names)


def briefs_of(points: list[Point] | PointStream) -> list[Point]:
    """Return the points with at least the fields that `brief` keeps."""
    return points._first_pass[0] if isinstance(points, PointStream) else points


def table_names(points: Iterable[Point]) -> list[str]:
    """Return the name of each table that the result of some point has."""
    if isinstance(points, PointStream):
        return points._first_pass[1]
    reports = (report_of(point.result) for point in points if point.result)
    return list(dict.fromkeys(name for report in reports for name in report.tables()))


def brief(point: Point) -> Point:
    """Return the point without its result's lists, apart from the report's `sweep_lists`.

    Reading one of the others raises AttributeError, so it cannot be mistaken for an empty list.
    """
    lists = {"warnings", *point.result.report_type().sweep_lists} if point.result else ()
    return _without_lists(point, {f"result.{name}" for name in lists}, "")


def _without_lists(record: M, kept: Collection[str], prefix: str) -> M:
    values: dict[str, Any] = {}
    for name, value in vars(record).items():
        if isinstance(value, list):
            if (path := prefix + name) in kept:
                values[name] = [
                    _without_lists(each, kept, f"{path}.") if isinstance(each, BaseModel) else each
                    for each in value
                ]
        elif isinstance(value, BaseModel):
            values[name] = _without_lists(value, kept, f"{prefix}{name}.")
        else:
            values[name] = value
    # `model_construct` would fill in defaults, and a set of names that outweighs the values.
    copy = object.__new__(type(record))
    copy.__setstate__({"__dict__": values, "__pydantic_fields_set__": _NO_FIELDS})
    return copy
