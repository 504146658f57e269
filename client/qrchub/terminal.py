"""Printing text that others wrote."""

import re

from rich.console import Console

# Control characters other than the line feed, and those that reverse the direction of writing.
_UNSAFE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """With escapes spelled out, so that a terminal shows them and does not obey them."""
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text)


def plain_console(*, stderr: bool = False) -> Console:
    """Takes no text for markup."""
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)
