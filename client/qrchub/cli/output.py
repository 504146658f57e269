"""Results go to standard output, and everything else to standard error."""

import sys
from collections.abc import Iterable, Mapping, Sequence

from pydantic_core import to_json
from rich import box
from rich.cells import cell_len
from rich.table import Table

from qrchub.cli.narrow_encodings import spelled_out
from qrchub.terminal import plain_console
from qrchub_core.reporting.listing import Listing
from qrchub_core.reporting.wording import Cell, printable, text

_LONGEST_WORD = 24
_GAP = 2


def print_line(text: str = "") -> None:
    console = plain_console()
    console.print(spelled_out(printable(text), console.encoding), soft_wrap=True)


def note(text: str, style: str | None = None) -> None:
    console = plain_console(stderr=True)
    console.print(spelled_out(printable(text), console.encoding), style=style, soft_wrap=True)


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        note(f"Warning: {warning}", "yellow")


def print_json(value: object) -> None:
    sys.stdout.write(to_json(value, indent=2, ensure_ascii=True).decode() + "\n")


def table(headings: Sequence[str], rows: Iterable[Sequence[Cell]]) -> None:
    print_listing(Listing.of(headings, rows))


def print_listing(listing: Listing) -> None:
    """A table that is too wide is printed in parts. Each part repeats the first column."""
    console = plain_console()
    rows = (
        [spelled_out(cell, console.encoding) for cell in row]
        for row in (listing.headings, *listing.rows)
    )
    columns = list(zip(*rows, strict=True)) if listing.rows else []
    part: list[Sequence[str]] = []
    for column in columns:
        if len(part) > 1 and sum(map(_least_width, [*part, column])) > console.width:
            console.print(_grid(part, console.width))
            part = part[:1]
        part.append(column)
    if part:
        console.print(_grid(part, console.width))


def _least_width(column: Sequence[str]) -> int:
    longest = max((len(word) for cell in column for word in cell.split()), default=0)
    return min(longest, _LONGEST_WORD) + _GAP


def _grid(columns: Sequence[Sequence[str]], width: int) -> Table:
    grid = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    headings, *rows = zip(*columns, strict=True)
    for heading, column in zip(headings, columns, strict=True):
        fits_one_line = max(map(len, column)) + _GAP <= _least_width(column)
        grid.add_column(heading, overflow="fold", no_wrap=fits_one_line)
    needed = sum(max(map(cell_len, column)) + _GAP for column in columns)
    if needed <= width and not any("\n" in cell for row in rows for cell in row):
        # No cell wraps, so all rows can be the lines of one. Rich lays that out much faster.
        rows = [tuple("\n".join(column[1:]) for column in columns)]
    for row in rows:
        grid.add_row(*row)
    return grid


def facts(named: Mapping[str, Cell]) -> None:
    """One line for each value that is not None."""
    console, grid = plain_console(), Table.grid(padding=(0, 2))
    grid.add_column(style="bold", no_wrap=True)
    grid.add_column(overflow="fold")
    for name, value in named.items():
        if value is not None:
            grid.add_row(
                *(spelled_out(each, console.encoding) for each in (printable(name), text(value)))
            )
    console.print(grid)
