"""Results go to standard output, and all else to standard error."""

import sys
from collections.abc import Iterable, Sequence
from datetime import datetime

from pydantic import ByteSize
from pydantic_core import to_json
from rich import box
from rich.table import Table

from qrchub.terminal import plain_console, printable

Cell = str | float | None


def say(text: str = "") -> None:
    plain_console().print(printable(text), soft_wrap=True)


def note(text: str, style: str | None = None) -> None:
    plain_console(stderr=True).print(printable(text), style=style, soft_wrap=True)


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        note(f"Warning: {warning}", "yellow")


def print_json(value: object) -> None:
    sys.stdout.write(to_json(value, indent=2, ensure_ascii=True).decode() + "\n")


def text(cell: Cell) -> str:
    if isinstance(cell, float):
        return f"{cell:.4g}"
    return "" if cell is None else printable(str(cell))


def size(count: int) -> str:
    return ByteSize(count).human_readable(separator=" ")


def local_time(time: datetime) -> str:
    return f"{time.astimezone():%Y-%m-%d %H:%M:%S}"


def table(headings: Sequence[str], rows: Iterable[Sequence[Cell]]) -> None:
    """Columns with nothing in them are left out."""
    cells = [[text(cell) for cell in row] for row in rows]
    used = [index for index in range(len(headings)) if any(row[index] for row in cells)]
    grid = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for index in used:
        grid.add_column(printable(headings[index]), overflow="fold")
    for row in cells:
        grid.add_row(*(row[index] for index in used))
    if cells:
        plain_console().print(grid)


def facts(named: dict[str, Cell]) -> None:
    """One line for each value that is not None."""
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="bold", no_wrap=True)
    grid.add_column(overflow="fold")
    for name, value in named.items():
        if value is not None:
            grid.add_row(printable(name), text(value))
    plain_console().print(grid)
