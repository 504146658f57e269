"""Series whose leading Lyapunov exponent is known, made without any of qrchub's code."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
from numba import njit
from scipy.signal import lfilter

_TRANSIENT = 1000
_TRUE_STEPS = 100_000
_NUDGE = 1e-7


@dataclass(frozen=True)
class Known:
    values: np.ndarray
    """(time, channel)."""
    dt: float
    nature: str
    """"chaotic", "regular" or "noise"."""
    exponent: float = 0.0

    def observed(self, channels: int | None = None, noise: float = 0, seed: int = 0) -> np.ndarray:
        """The first channels, with noise as a share of their standard deviations."""
        values = self.values[:, :channels]
        draws = np.random.default_rng(seed).standard_normal(values.shape)
        return values + noise * values.std(axis=0) * draws


@njit
def _iterate(step, state, parameters, rows):
    """An orbit, and the mean growth of its distance from a neighbour in a step."""
    orbit, growth = np.empty((rows, len(state))), 0.0
    gap = np.full(len(state), _NUDGE / np.sqrt(len(state)))
    for row in range(-_TRANSIENT, rows):
        other, state = step(state + gap, parameters), step(state, parameters)
        distance = np.sqrt(np.sum((other - state) ** 2))
        gap = (other - state) * _NUDGE / distance
        if row >= 0:
            orbit[row], growth = state, growth + np.log(distance / _NUDGE)
    return orbit, growth / rows


@cache
def _runge_kutta(slope):
    @njit
    def step(state, parameters):
        h, own = parameters[0] / 10, parameters[1:]
        for _ in range(10):
            a = slope(state, own)
            b = slope(state + h / 2 * a, own)
            c = slope(state + h / 2 * b, own)
            state = state + h / 6 * (a + 2 * b + 2 * c + slope(state + h * c, own))
        return state

    return step


def _known(step, start, parameters, dt, rows, channels=None):
    given = step, np.array(start, float), np.array(parameters, float)
    orbit, growth = _iterate(*given, max(rows, _TRUE_STEPS))
    chaotic = growth * _TRUE_STEPS > 30
    nature = "chaotic" if chaotic else "regular"
    return Known(orbit[:rows, :channels], dt, nature, chaotic * growth / dt)


def _flow(slope, start, parameters, dt, rows, channels=None):
    return _known(_runge_kutta(slope), start, [dt, *parameters], dt, rows, channels)


@njit
def _lorenz(s, p):
    return np.array([p[0] * (s[1] - s[0]), s[0] * (p[1] - s[2]) - s[1], s[0] * s[1] - p[2] * s[2]])


@njit
def _rossler(s, p):
    return np.array([-s[1] - s[2], s[0] + p[0] * s[1], p[1] + s[2] * (s[0] - p[2])])


@njit
def _duffing(s, p):
    return np.array([s[1], s[0] - s[0] ** 3 - 0.3 * s[1] + p[0] * np.cos(s[2]), 1.2])


@njit
def _chua(s, p):
    diode = -5 / 7 * s[0] - 3 / 14 * (abs(s[0] + 1) - abs(s[0] - 1))
    return np.array([p[0] * (s[1] - s[0] - diode), s[0] - s[1] + s[2], -p[1] * s[1]])


@njit
def _lorenz96(s, p):
    n = len(s)
    return np.array([(s[(i + 1) % n] - s[i - 2]) * s[i - 1] - s[i] + p[0] for i in range(n)])


@njit
def _brusselator(s, p):
    return np.array([1 + s[0] ** 2 * s[1] - (p[0] + 1) * s[0], p[0] * s[0] - s[0] ** 2 * s[1]])


@njit
def _mackey_glass(history, _):
    """One unit of time by Heun's method. The history has ten values a unit, the newest first."""
    later = np.concatenate((np.empty(10), history))
    for now in range(10, 0, -1):
        old, new = later[now + len(history) - 1], later[now + len(history) - 2]
        first = 0.2 * old / (1 + old**10) - 0.1 * later[now]
        second = 0.2 * new / (1 + new**10) - 0.1 * (later[now] + 0.1 * first)
        later[now - 1] = later[now] + 0.05 * (first + second)
    return later[: len(history)].copy()


@njit
def _logistic(s, p):
    return p * s * (1 - s)


@njit
def _henon(s, p):
    return np.array([1 - p[0] * s[0] ** 2 + s[1], p[1] * s[0]])


@njit
def _ikeda(s, p):
    turned = (s[0] + 1j * s[1]) * np.exp(1j * (0.4 - 6 / (1 + s[0] ** 2 + s[1] ** 2)))
    return np.array([1 + p[0] * turned.real, p[0] * turned.imag])


def lorenz(rows=10_000, dt=0.02, parameters=(10, 28, 8 / 3)):
    return _flow(_lorenz, [1, 2, 20], parameters, dt, rows)


def rossler(rows=10_000, parameters=(0.2, 0.2, 5.7)):
    return _flow(_rossler, [1, 2, 0], parameters, 0.15, rows)


def duffing(rows=10_000, force=0.5):
    """Position and velocity, without the forcing's phase."""
    return _flow(_duffing, [1, 0, 0], [force], 0.2, rows, channels=2)


def mackey_glass(rows=10_000, delay=17):
    return _known(_mackey_glass, np.full(10 * delay + 1, 1.2), [], 1.0, rows, channels=1)


def logistic(rows=4000, rates=(3.9,)):
    return _known(_logistic, np.full(len(rates), 0.3), rates, 1.0, rows)


def henon(rows=4000):
    return _known(_henon, [0.1, 0.1], [1.4, 0.3], 1.0, rows)


def resonance(rows=10_000, radius=0.97, period=25, seed=1):
    """White noise through a resonant filter."""
    poles = [1, -2 * radius * np.cos(2 * np.pi / period), radius**2]
    draws = np.random.default_rng(seed).standard_normal((rows, 1))
    return Known(lfilter([1], poles, draws, axis=0), 1.0, "noise")


def _tones():
    time = np.arange(10_000)[:, None]
    return Known(np.sin(0.17 * time) + 0.6 * np.sin(0.17 * np.sqrt(3) * time), 1.0, "regular")


def _surrogate(known):
    """The same power spectrum, with random phases."""
    spectrum = np.fft.rfft(known.values[:, :1], axis=0)
    spectrum *= np.exp(2j * np.pi * np.random.default_rng(2).random(spectrum.shape))
    return Known(np.fft.irfft(spectrum, axis=0), known.dt, "noise")


def _wandering_cycle():
    phases = np.cumsum(0.2 + 0.02 * np.random.default_rng(3).standard_normal(10_000))
    return Known(np.column_stack([np.cos(phases) ** 3, np.sin(phases)]), 1.0, "noise")


SERIES: dict[str, Callable[[], Known]] = {
    "Lorenz-63": lorenz,
    "Lorenz-63 at (16, 45.92, 4)": lambda: lorenz(dt=0.015, parameters=(16, 45.92, 4)),
    "Rössler": rossler,
    "Rössler at (0.15, 0.2, 10)": lambda: rossler(parameters=(0.15, 0.2, 10)),
    "forced Duffing": duffing,
    "Chua": lambda: _flow(_chua, [0.7, 0, 0], [15.6, 28], 0.04, 10_000),
    "Lorenz-96, 5 sites": lambda: _flow(_lorenz96, [8.1, 8, 8, 8, 8], [8], 0.04, 10_000),
    "Mackey-Glass at 17": mackey_glass,
    "Mackey-Glass at 23": lambda: mackey_glass(delay=23),
    "logistic": logistic,
    "Hénon": henon,
    "Ikeda": lambda: _known(_ikeda, [0.1, 0.1], [0.9], 1.0, 4000),
    "Lorenz-63 on a cycle": lambda: lorenz(dt=0.01, parameters=(10, 160, 8 / 3)),
    "Mackey-Glass at 13": lambda: mackey_glass(delay=13),
    "Brusselator": lambda: _flow(_brusselator, [1, 1], [3], 0.15, 10_000),
    "two tones": _tones,
    "resonant noise": resonance,
    "cubed resonant noise": lambda: Known(resonance(radius=0.99).values ** 3, 1.0, "noise"),
    "surrogate of Mackey-Glass": lambda: _surrogate(mackey_glass()),
    "cycle with a wandering phase": _wandering_cycle,
}
