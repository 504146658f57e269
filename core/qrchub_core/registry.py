"""Lookup by name of job kinds, reservoir families, built-in systems and data sources."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from importlib import import_module
from pkgutil import resolve_name
from typing import Annotated, Any, TypeVar, Union

from pydantic import Discriminator, GetCoreSchemaHandler, Tag
from pydantic_core import CoreSchema

T = TypeVar("T")


class Registry(Mapping[str, T]):
    """The members that a package lists in its `REGISTERED`, each imported on first use.

    Args:
        package: Its `REGISTERED` maps names to "module:attribute" within it.

    Example:
        Registry("qrchub_core.systems")["lorenz63"]
    """

    def __init__(self, package: str) -> None:
        self._package, self._loaded = package, dict[str, T]()

    def __getitem__(self, name: str) -> T:
        if name not in self._loaded:
            self._loaded[name] = resolve_name(f"{self._package}.{self._paths[name]}")
        return self._loaded[name]

    def __contains__(self, name: object) -> bool:
        return name in self._paths  # Mapping's own method would import the member.

    def __iter__(self) -> Iterator[str]:
        return iter(self._paths)

    def __len__(self) -> int:
        return len(self._paths)

    @property
    def _paths(self) -> dict[str, str]:
        places: dict[str, str] = import_module(self._package).REGISTERED
        return places


@dataclass(frozen=True)
class Deferred:
    """An annotation that validates as the type that `resolve` returns on first use.

    A union of a registry's members needs it, since they import the module that declares the union.
    """

    resolve: Callable[[], Any]

    def __get_pydantic_core_schema__(self, _: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        return handler.generate_schema(self.resolve())


def tagged_union(
    members: Mapping[str, Any], tag_of: Callable[[Any], str | None], error: str
) -> Any:
    """Build a union of spec classes, in which one function chooses the class of a value.

    Args:
        members: The classes by name.
        tag_of: Returns the name of the class for a value.
        error: The message if that name is not among `members`.
    """
    tagged = tuple(Annotated[member, Tag(f"<{name}>")] for name, member in members.items())
    choice = Discriminator(
        lambda value: f"<{tag_of(value)}>",
        custom_error_type="unknown_choice",
        custom_error_message=error,
    )
    return Annotated[Union[tagged], choice]  # noqa: UP007
