"""Printing text that others wrote."""

from rich.console import Console


def plain_console(*, stderr: bool = False) -> Console:
    """Takes no text for markup."""
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)
