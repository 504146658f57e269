"""How many cores a run may use. That can change while it runs, so results must not depend on it."""

from collections.abc import Callable

_allowance: Callable[[], int] | None = None


def lend(allowance: Callable[[], int]) -> None:
    """From now on, runs in this process use as many cores as `allowance` says at each moment."""
    global _allowance
    _allowance = allowance


def available() -> int:
    return _allowance() if _allowance else 1
