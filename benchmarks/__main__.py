"""python -m benchmarks [SUITE]..."""

import sys
from importlib import import_module

from .harness import Row, prepare

SUITES = (
    "codec",
    "commands",
    "stdio",
    "unusual",
    "bridge",
    "http",
    "validate",
    "snapshots",
    "soak",
)


def amount(value: float, unit: str) -> str:
    if unit:
        return f"{value:.0f} {unit}"
    scale, unit = (
        (1, "s") if value >= 1 else (1e3, "ms") if value >= 1e-3 else (1e6, "µs")
    )
    return f"{value * scale:.3g} {unit}"


def line(row: Row) -> str:
    ratio = row.theirs / row.ours
    target = (
        f"{row.target:.3g}x{' missed' * (ratio < row.target)}" if row.target else ""
    )
    ours, theirs = amount(row.ours, row.unit), amount(row.theirs, row.unit)
    return f"| {row.what} | {ours} | {row.peer} | {theirs} | {ratio:.{1 if ratio >= 0.95 else 2}f}x | {target} |"


prepare()
print("| Work | mcpgen | Peer | Peer's | Ratio | Target |\n|---|--:|---|--:|--:|--:|")
for suite in sys.argv[1:] or SUITES:
    for row in import_module(f"benchmarks.{suite}").measure():
        print(line(row), flush=True)
