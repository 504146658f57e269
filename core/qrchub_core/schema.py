"""The base classes and field types of all specs and records."""

import ast
import inspect
import sys
from collections.abc import Collection
from functools import cache
from itertools import pairwise
from typing import Annotated, Any, Literal, Self, TypeAlias, TypeVar

from pydantic import BaseModel, ConfigDict, Discriminator, Field, JsonValue, Tag

MAX_STEPS = 20_000_000
MAX_QUBITS = 24
MAX_INPUTS = 256
T = TypeVar("T")


def _auto_or_value(value: Any) -> str:
    return "<auto>" if value == "auto" else "<value>"


# Tagged, so that a bad value gives one error instead of one for each side of the union.
OrAuto: TypeAlias = Annotated[
    Annotated[T, Tag("<value>")] | Annotated[Literal["auto"], Tag("<auto>")],
    Discriminator(_auto_or_value),
]
Name = Annotated[str, Field(min_length=1, max_length=200)]

Seed = Annotated[int, Field(ge=0, lt=2**53)]
Parameters = dict[str, JsonValue]
"""New values for a spec's fields, by dotted name."""


@cache
def _field_docstrings(module: str) -> dict[tuple[str, str], str]:
    """By the names of the class and the field."""
    try:
        statements = ast.parse(inspect.getsource(sys.modules[module])).body
    except (KeyError, OSError, TypeError):  # It has no source, as in a notebook.
        return {}
    found = {}
    for owner in (each for each in statements if isinstance(each, ast.ClassDef)):
        for pair in pairwise(owner.body):
            match pair:
                case ast.AnnAssign(ast.Name(field)), ast.Expr(ast.Constant(str(text))):
                    found[owner.name, field] = inspect.cleandoc(text)
    return found


class _Model(BaseModel):
    # Building every model as it is imported would take longer than most commands do.
    model_config = ConfigDict(frozen=True, defer_build=True)

    @classmethod
    def __pydantic_init_subclass__(cls, **_: Any) -> None:
        """Describe each field by its docstring.

        Pydantic's `use_attribute_docstrings` would search all loaded modules for each class, which
        is a seventh of a command's time.
        """
        docstrings = _field_docstrings(cls.__module__)
        for name, field in cls.model_fields.items():
            field.description = docstrings.get((cls.__name__, name), field.description)


class Spec(_Model):
    """Immutable settings. Unknown fields are refused, so that a typo is not silently ignored."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    def _fill(self, name: str, value: object) -> None:
        """Set a default from inside a validator, without marking the field as given by the user."""
        object.__setattr__(self, name, value)
        if not isinstance(value, Spec):  # A group keeps its own record of what was given.
            self.model_fields_set.discard(name)

    def filled(self, **defaults: object) -> Self:
        """Return a copy with these values, which do not count as given by the user."""
        copy = self.model_copy()
        for name, value in defaults.items():
            copy._fill(name, value)
        return copy


class Record(_Model):
    """A part of a result. In JSON, infinities and NaN are strings such as "-Infinity"."""

    model_config = ConfigDict(ser_json_inf_nan="strings")


def field_names(value: object) -> Collection[str]:
    """Return the keys of a dict or the fields of a model, for the discriminator of a union."""
    return value if isinstance(value, dict) else getattr(value, "__dict__", ())


def as_list(values: Any) -> Any:
    return values.tolist() if hasattr(values, "tolist") else values
