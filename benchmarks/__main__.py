"""Print the table of speeds: `python -m benchmarks [AREA ...]`. An area is a module of `benchmarks.speed`."""

import itertools
import pkgutil
import statistics
import sys
import warnings
from importlib import import_module

import scipy.linalg  # noqa: F401  (loaded first, so that its own BLAS is limited too)
from threadpoolctl import threadpool_limits

from benchmarks import harness, speed
from fa_cli import FaWarning


def seconds(value):
    return "not installed" if value is None else f"{value * 1000:.3g} ms" if value < 0.9995 else f"{value:.3g} s"


def show(group, rows):
    print(f"\n### {group}\n\n| Workload | fa | Peer | Peer's time | Ratio | MB | Answer |")
    print("|---|--:|---|--:|--:|--:|---|")
    ratios = []
    for row in rows:
        ratio = row.peer_seconds and row.peer_seconds / row.seconds
        ratios += [ratio] if ratio else []
        cells = [row.workload, seconds(row.seconds), row.peer, seconds(row.peer_seconds) if row.peer else ""]
        cells += [
            f"{ratio:.3g}" if ratio else "",
            f"{row.megabytes:.0f}" if row.megabytes else "",
            row.quality,
        ]
        print("| " + " | ".join(cells) + " |", flush=True)
    if ratios:
        mean = statistics.geometric_mean(ratios)
        verdict = f" Target {row.target:.3g}: {'met' if mean >= row.target else 'MISSED'}." if row.target else ""
        print(f"\nGeometric mean {mean:.3g}, least {min(ratios):.3g}.{verdict}")


def main():
    warnings.simplefilter("ignore", FaWarning)
    with threadpool_limits(1):
        for area in sys.argv[1:] or [module.name for module in pkgutil.iter_modules(speed.__path__)]:
            rows = import_module(f"benchmarks.speed.{area}").rows()
            for group, members in itertools.groupby(rows, lambda row: row.group):
                show(group, members)
    if harness.missing_peers:
        print("\nNot installed, so not timed:", ", ".join(sorted(harness.missing_peers)))


main()
