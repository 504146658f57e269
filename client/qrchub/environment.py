"""Reading settings, with errors that name the variable."""

from typing import TypeVar

from pydantic import ValidationError

from qrchub.errors import QrchubError
from qrchub_core.errors import FieldProblem
from qrchub_store.settings import Settings

S = TypeVar("S", bound=Settings)


def read_settings(kind: type[S]) -> S:
    try:
        return kind()
    except ValidationError as error:
        # Pydantic's own text would repeat the values, passwords included.
        problems = (
            FieldProblem(
                "".join(kind.variable(str(name)) for name in detail["loc"][:1]),
                detail["msg"].removeprefix("Value error, "),
            )
            for detail in error.errors()
        )
        raise QrchubError("\n".join(map(str, problems))) from None
