"""Results go to standard output, and all else to standard error."""

import sys
from collections.abc import Iterable, Mapping, Sequence

from pydantic_core import to_json
from rich import box
from rich.table import Table

from qrchub.terminal import plain_console
from qrchub_core.summaries.listings import Listing
from qrchub_core.summaries.wording import Cell, printable, text


def say(text: str = "") -> None:
    plain_console().print(printable(text), soft_wrap=True)


def note(text: str, style: str | None = None) -> None:
    plain_console(stderr=True).print(printable(text), style=style, soft_wrap=True)


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        note(f"Warning: {warning}", "yellow")


def print_json(value: object) -> None:
    sys.stdout.write(to_json(value, indent=2, ensure_ascii=True).decode() + "\n")


def table(headings: Sequence[str], rows: Iterable[Sequence[Cell]]) -> None:
    print_listing(Listing.of(headings, rows))


def print_listing(listing: Listing) -> None:
    grid = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for heading in listing.headings:
        grid.add_column(heading, overflow="fold")
    for row in listing.rows:
        grid.add_row(*row)
    if listing.rows:
        plain_console().print(grid)


def facts(named: Mapping[str, Cell]) -> None:
    """One line for each value that is not None."""
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="bold", no_wrap=True)
    grid.add_column(overflow="fold")
    for name, value in named.items():
        if value is not None:
            grid.add_row(printable(name), text(value))
    plain_console().print(grid)
