"""Servers and clients on stdio, beside the official Python SDK's low-level server."""

import shutil
import statistics
from collections.abc import Iterator
from functools import partial

from tests.support import peers

from . import wire
from .harness import HERE, WORK, Row, in_turns

PEER = "Python SDK"
FIGURES = {
    "serial_calls_per_s": ("serial call", 5),
    "pipelined_calls_per_s": ("pipelined call", 20),
    "list_200_tools_per_s": ("list 200 tools", 10),
    "echo_1mb_per_s": ("1 MiB call", 1),
    "first_result_ms": ("first result", 1 / 0.4),
    "resident_mb": ("memory", 1 / 0.65),
}


def cost(figure: str, value: float) -> float:
    return (
        1 / value
        if figure.endswith("per_s")
        else value / 1000 if figure.endswith("ms") else value
    )


def measure() -> Iterator[Row]:
    python = peers.python_with(*peers.SDK["2026-07-28"])
    server = shutil.copy(HERE / "server.py", WORK)
    commands = {
        "ours": f"{python} {server}",
        "handlers": f"env HANDLERS=1 {python} {server}",
        "sdk": f"{python} {HERE / 'programs/sdk_server.py'}",
    }
    for date in "2024-11-05", "2025-11-25", "2026-07-28":
        rounds = [
            {name: wire.measure(c, date) for name, c in commands.items()}
            for _ in range(3)
        ]
        for figure, (what, target) in FIGURES.items():
            costs = {
                n: cost(figure, statistics.median(r[n][figure] for r in rounds))
                for n in commands
            }
            unit = "MB" if figure.endswith("mb") else ""
            yield Row(
                f"stdio {date}: {what}", costs["ours"], PEER, costs["sdk"], target, unit
            )
            if figure.startswith(("pipelined", "list")):
                yield Row(
                    f"stdio {date}: {what}, plain handlers",
                    costs["handlers"],
                    PEER,
                    costs["sdk"],
                )
    loop = shutil.copy(HERE / "programs/client_loop.py", WORK)
    for what, at_once in ("serial call", 1), ("call, 50 at once", 50):

        def client(side: str, at_once: int = at_once) -> float:
            return float(peers.run(python, loop, side, at_once, python, server))

        times = in_turns(3, ours=partial(client, "ours"), sdk=partial(client, "sdk"))
        yield Row(f"stdio client: {what}", times["ours"], PEER, times["sdk"], 3)
