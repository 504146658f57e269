"""A flag for each of the reader's options, on every command that takes a file."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any, get_origin

import typer
from pydantic import ValidationError
from pydantic.fields import FieldInfo

from qrchub_core.data.options import ReadOptions


def with_read_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Put the flags in place of the command's parameter `reading`, a ReadOptions."""

    @functools.wraps(command)
    def with_flags(**arguments: Any) -> None:
        flags = {name: arguments.pop(name) for name in ReadOptions.model_fields}
        command(**arguments, reading=_checked(flags))

    signature = inspect.signature(command)
    own = [each for each in signature.parameters.values() if each.name != "reading"]
    flags = [_flag(name, field) for name, field in ReadOptions.model_fields.items()]
    vars(with_flags)["__signature__"] = signature.replace(parameters=own + flags)
    with_flags.__annotations__ = {each.name: each.annotation for each in own + flags}
    return with_flags


def _flag(name: str, field: FieldInfo) -> inspect.Parameter:
    """Flags come as text, and the model converts them as it does a URL's."""
    repeats = get_origin(field.annotation) is list
    option = typer.Option(
        f"--{name.replace('_', '-')}",
        help=f"{field.description}{' Can be repeated.' * repeats}",
        metavar="VALUE",
    )
    kind: Any = list[str] if repeats else str
    return inspect.Parameter(
        name,
        inspect.Parameter.KEYWORD_ONLY,
        default=None,
        annotation=Annotated[kind | None, option],
    )


def _checked(flags: dict[str, Any]) -> ReadOptions:
    try:
        return ReadOptions(**{name: value for name, value in flags.items() if value is not None})
    except ValidationError as error:
        first = error.errors()[0]
        flag = f"--{str(first['loc'][0]).replace('_', '-')}"
        raise typer.BadParameter(first["msg"], param_hint=flag) from None
