"""The built-in systems. Each is a quadratic vector field, written as a table of terms."""

import math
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
    spread: tuple[float, ...] | float = 1.0
    typical_step: float = 0.01
    """A time step that resolves the motion, which sets the length of every long run."""
    escape_energy: float = math.inf
    """A run whose |x|²/2 passes this has left the chaotic set for good, and is discarded."""

    @property
    def transient(self) -> bool:
        return self.escape_energy < math.inf


@dataclass(frozen=True)
class System:
    build: Callable[..., Equations]
    defaults: Mapping[str, float]
    washout_time: float
    train_time: float
    test_time: float

    @property
    def dt(self) -> float:
        return self.build(**self.defaults).typical_step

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


def rossler(a: float, b: float, c: float) -> Equations:
    """x' = −y − z, y' = x + ay, z' = b + z(x − c)."""
    x, y, z = range(3)
    terms = (
        *(Term(x, -1.0, y), Term(x, -1.0, z)),
        *(Term(y, 1.0, x), Term(y, a, y)),
        *(Term(z, b), Term(z, 1.0, z, x), Term(z, -c, z)),
    )
    return Equations(("x", "y", "z"), terms, (0.0, -6.0, 0.0), (1.0, 1.0, 0.01), typical_step=0.05)


def shear_flow(reynolds: float) -> Equations:
    """The nine-mode model of Moehlis, Faisst and Eckhardt (2004), in a box of 4π by 2π."""
    if reynolds <= 0:
        raise ValueError("parameters.reynolds must be positive")
    al, be, ga, root6 = 0.5, math.pi / 2, 1.0, math.sqrt(6)
    k1, k2, k3 = math.hypot(al, ga), math.hypot(be, ga), math.hypot(al, be, ga)
    a, b, c = al / root6, 3 * be * ga / (root6 * k2), 3 * be * ga / (root6 * k3)
    g = 1 / (root6 * k1)
    p, q, h = g * al * be * ga / k2, g * al * be * ga / k3, g / (k2 * k3)
    wall = 4 * be**2 / 3
    decay = (
        be**2,
        wall + ga**2,
        k2**2,
        wall + al**2,
        al**2 + be**2,
        wall + k1**2,
        k3**2,
        k3**2,
        9 * be**2,
    )
    # For each mode, counted from 1: (coefficient, mode, mode). Mode 0 is the mean flow, a1 + a9.
    products = {
        1: [(b, 2, 3), (-c, 6, 8)],
        2: [(10 / 3 * g * ga**2, 4, 6), (-g * ga**2, 5, 7), (-q, 5, 8), (-b, 0, 3)],
        3: [
            (2 * p, 4, 7),
            (2 * p, 5, 6),
            (h * (be**2 * (3 * al**2 + ga**2) - 3 * ga**2 * k1**2), 4, 8),
        ],
        4: [
            (-a, 0, 5),
            (-10 / 3 * g * al**2, 2, 6),
            (-3 * p, 3, 7),
            (-3 * h * (al * be) ** 2, 3, 8),
        ],
        5: [(a, 0, 4), (g * al**2, 2, 7), (-q, 2, 8), (2 * p, 3, 6)],
        6: [(a, 0, 7), (c, 0, 8), (10 / 3 * g * (al**2 - ga**2), 2, 4), (-4 * p, 3, 5)],
        7: [(-a, 0, 6), (g * (ga**2 - al**2), 2, 5), (p, 3, 4)],
        8: [(2 * q, 2, 5), (h * ga**2 * (3 * al**2 - be**2 + 3 * ga**2), 3, 4)],
        9: [(b, 2, 3), (-c, 6, 8)],
    }
    terms = [Term(0, be**2 / reynolds), *(Term(i, -d / reynolds, i) for i, d in enumerate(decay))]
    for mode, parts in products.items():
        for coefficient, first, second in parts:
            factors = (first,) if first else (1, 9)
            terms += [Term(mode - 1, coefficient, factor - 1, second - 1) for factor in factors]
    return Equations(
        variables=tuple(f"a{mode}" for mode in range(1, 10)),
        terms=tuple(terms),
        centre=(1.0, 0.07066, -0.07066, 0.0, 0.005, 0.0, 0.0, 0.0, 0.0),
        spread=(0.0, 0.0, 0.0, 0.0, 0.002, 0.0, 0.0, 0.0, 0.0),
        typical_step=0.25,
        escape_energy=0.48,
    )


SYSTEMS = {
    "lorenz63": System(lorenz63, {"sigma": 10.0, "rho": 28.0, "beta": 8 / 3}, 5.5, 110.0, 220.0),
    "lorenz96": System(lorenz96, {"dimension": 10.0, "forcing": 8.0}, 8.3, 166.0, 50.0),
    "rossler": System(rossler, {"a": 0.2, "b": 0.2, "c": 5.7}, 30.0, 700.0, 1500.0),
    "shear_flow": System(shear_flow, {"reynolds": 400.0}, 150.0, 8000.0, 3000.0),
}
