"""The built-in systems. Each is a quadratic vector field, written as a table of terms."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

ONE = -1
MAX_DIMENSION = 100


class Term(NamedTuple):
    """dx[target]/dt += coefficient * x[first] * x[second], where x[ONE] is 1."""

    target: int
    coefficient: float
    first: int = ONE
    second: int = ONE


@dataclass(frozen=True)
class Equations:
    variables: tuple[str, ...]
    terms: tuple[Term, ...]
    centre: tuple[float, ...]
    """Initial conditions are drawn around this point."""


@dataclass(frozen=True)
class System:
    build: Callable[..., Equations]
    defaults: Mapping[str, float]
    washout_time: float
    train_time: float
    test_time: float

    def complete(self, parameters: Mapping[str, float]) -> dict[str, float]:
        """The parameters with defaults filled in. Raises ValueError for ones that do not suit."""
        for name in parameters.keys() - self.defaults.keys():
            raise ValueError(f"unknown parameter {name!r}; use {', '.join(self.defaults)}")
        completed = {**self.defaults, **parameters}
        self.build(**completed)
        return completed


def lorenz63(sigma: float, rho: float, beta: float) -> Equations:
    """x' = σ(y − x), y' = x(ρ − z) − y, z' = xy − βz."""
    x, y, z = range(3)
    terms = (
        *(Term(x, sigma, y), Term(x, -sigma, x)),
        *(Term(y, rho, x), Term(y, -1.0, x, z), Term(y, -1.0, y)),
        *(Term(z, 1.0, x, y), Term(z, -beta, z)),
    )
    return Equations(("x", "y", "z"), terms, (0.0, 0.0, rho))


def lorenz96(dimension: float, forcing: float) -> Equations:
    """x[i]' = (x[i+1] − x[i−2]) x[i−1] − x[i] + F, on a ring."""
    if dimension % 1 or not 4 <= dimension <= MAX_DIMENSION:
        raise ValueError(f"parameters.dimension must be a whole number from 4 to {MAX_DIMENSION}")
    size = int(dimension)
    terms = tuple(
        term
        for i in range(size)
        for term in (
            Term(i, 1.0, (i + 1) % size, (i - 1) % size),
            Term(i, -1.0, (i - 2) % size, (i - 1) % size),
            Term(i, -1.0, i),
            Term(i, forcing),
        )
    )
    return Equations(tuple(f"x{i}" for i in range(size)), terms, (forcing,) * size)


SYSTEMS = {
    "lorenz63": System(lorenz63, {"sigma": 10.0, "rho": 28.0, "beta": 8 / 3}, 5.5, 110.0, 220.0),
    "lorenz96": System(lorenz96, {"dimension": 10.0, "forcing": 8.0}, 8.3, 166.0, 50.0),
}
