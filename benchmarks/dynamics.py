"""Score the default `stability` job on series whose answer is known, beside nolds.

python benchmarks/dynamics.py all:0 one:0.01 [--only NAME]

A condition is all the channels or the first one, and the noise as a share of their spread.
"""

import argparse
import time
import warnings

import nolds
import numpy as np
from known_series import SERIES, Known

from qrchub_core.learning.scales import change_time
from qrchub_core.runs.local import run


def rosenstein(values: np.ndarray, known: Known) -> float:
    """nolds' estimate from the first channel: the nearest to the truth of six settings."""
    lag = max(1, round(3 * change_time(values[:, :1], 100)))
    settings = [(size, steps * lag) for size in (3, 5) for steps in (3, 6, 20)]
    with warnings.catch_warnings(action="ignore"):
        found = [
            nolds.lyap_r(values[:, 0], size, lag, 8 * lag, trajectory_len=steps, fit="poly")
            for size, steps in settings
        ]
    return min(np.array(found) / known.dt, key=lambda value: abs(value - known.exponent))


def score(name: str, known: Known, condition: str, peer: bool) -> dict:
    channels, noise = condition.split(":")
    values = known.observed(1 if channels == "one" else None, float(noise))
    start = time.process_time()
    result = run({"kind": "stability", "data": {"values": values, "dt": known.dt}}).result
    seconds, chaotic = time.process_time() - start, known.nature == "chaotic"
    row = {"seconds": seconds, "coverage": result.coverage, "nature": known.nature}
    row |= {"said": result.dynamics}
    line = f"{name:30} {known.nature:8} {result.dynamics:13}"
    if chaotic and result.exponents:
        value, error = result.exponents[0], result.exponent_errors[0]
        row |= {"off": abs(value / known.exponent - 1), "error": error / known.exponent}
        line += f" {value:.4g} ± {error:.2g}, true {known.exponent:.4g}"
    if chaotic and peer:
        theirs = rosenstein(values, known)
        row |= {"nolds": abs(theirs / known.exponent - 1)}
        line += f", nolds {theirs:.4g}"
    print(f"{line} ({seconds:.1f} s)", flush=True)
    return row


def tally(rows: list[dict]) -> dict:
    given = [row for row in rows if "off" in row]
    chaotic, others = ([r for r in rows if (r["nature"] == "chaotic") == c] for c in (True, False))
    return {
        "chaotic": len(chaotic),
        "within 10%": sum(row["said"] == "chaotic" and row["off"] <= 0.1 for row in given),
        "nolds within 10%": sum(row.get("nolds", 1) <= 0.1 for row in chaotic),
        "wrong": sum(row["said"] == "regular" for row in chaotic)
        + sum(row["off"] > max(0.25, 3 * row["error"]) for row in given),
        "given": len(given),
        "within two errors": sum(row["off"] <= 2 * row["error"] for row in given),
        "false chaos": sum(row["said"] == "chaotic" for row in others),
        "regular missed": sum(row["nature"] == "regular" != row["said"] for row in others),
        "coverage": round(float(np.mean([row["coverage"] for row in rows])), 3),
        "median seconds": round(float(np.median([row["seconds"] for row in rows])), 1),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("conditions", nargs="+")
    parser.add_argument("--only", default="", help="take the series with this in their name")
    parser.add_argument("--no-peer", action="store_true", help="leave nolds out")
    options = parser.parse_args()
    series = {name: make() for name, make in SERIES.items() if options.only in name}
    for condition in options.conditions:
        rows = [score(*each, condition, not options.no_peer) for each in series.items()]
        print(condition, ", ".join(f"{name} {value}" for name, value in tally(rows).items()))


if __name__ == "__main__":
    main()
