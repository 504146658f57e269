"""Reading settings, with errors that name the variable."""

from typing import TypeVar

from pydantic import ValidationError
from pydantic_settings import BaseSettings

from qrchub.errors import QrchubError
from qrchub_core.errors import FieldProblem

Settings = TypeVar("Settings", bound=BaseSettings)


def read_settings(kind: type[Settings]) -> Settings:
    prefix = kind.model_config["env_prefix"]
    try:
        return kind()
    except ValidationError as error:
        # Pydantic's own text would repeat the values, passwords included.
        problems = (
            FieldProblem(
                "".join(f"{prefix}{name}".upper() for name in detail["loc"][:1]),
                detail["msg"].removeprefix("Value error, "),
            )
            for detail in error.errors()
        )
        raise QrchubError("\n".join(map(str, problems))) from None
