"""Numbers, units, and text that others wrote."""

import math
import re
from collections.abc import Mapping, Sequence
from datetime import datetime

from pydantic import ByteSize, JsonValue
from pydantic_core import to_json

from qrchub_core.specs.fitting import ModelSummary

Cell = str | float | None

TIME_UNITS = {"lyapunov_times": "Lyapunov times", "time": "time units", "steps": "steps"}

# Control characters other than the line feed, those that reverse the direction of writing, and
# those that XML forbids.
_UNSAFE = re.compile(
    "[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
_SUBSCRIPTS = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")


def printable(text: str) -> str:
    """With escapes spelled out, so that a terminal or a document shows them and obeys none."""
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text)


def shortened(words: object, most: int) -> str:
    """One printable line. Both ends are kept, since similar names tend to differ at the last."""
    line = printable(str(words)).replace("\n", " ")
    return line if len(line) <= most else f"{line[: most - most // 3 - 1]}…{line[-(most // 3) :]}"


def text(cell: Cell, digits: int = 4) -> str:
    if isinstance(cell, float):
        return {math.inf: "∞", -math.inf: "−∞"}.get(cell, f"{cell:.{digits}g}")
    return "" if cell is None else printable(str(cell))


def with_error(value: float | None, error: float | None) -> str | None:
    if value is None:
        return None
    return text(value) if error is None else f"{text(value)} ± {text(error, 2)}"


def size(count: int) -> str:
    return ByteSize(count).human_readable(separator=" ")


def local_time(time: datetime) -> str:
    return f"{time.astimezone():%Y-%m-%d %H:%M:%S}"


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def column_name(name: str, most: int = 40) -> str:
    """A column without a heading is named by its position, which alone would read as a value."""
    return shortened(f"column {name}" if name.isdecimal() else name, most)


def listed(names: Sequence[str], most: int = 8) -> str:
    shown = ", ".join(column_name(name) for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def indexed(symbol: str, index: int) -> str:
    return symbol + str(index).translate(_SUBSCRIPTS)


def time_unit(model: ModelSummary) -> str:
    return TIME_UNITS["steps" if model.dt is None else "time"]


def rate_unit(model: ModelSummary) -> str:
    return "per step" if model.dt is None else "per unit time"


def setting(value: JsonValue) -> str:
    """A swept or searched value, much as a spec would give it."""
    return text(value) if isinstance(value, float | str) else to_json(value).decode()


def settings(values: Mapping[str, JsonValue]) -> str:
    return ", ".join(f"{name} = {shortened(setting(value), 40)}" for name, value in values.items())
