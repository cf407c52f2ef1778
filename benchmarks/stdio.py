"""Servers and clients on stdio, beside the official Python SDK's low-level server."""

import shutil
import statistics
from collections.abc import Iterator
from functools import partial

from tests.support import node, peers

from . import wire
from .harness import HERE, WORK, Row, in_turns

PEER, TYPESCRIPT, FASTMCP, FLOOR = "Python SDK", "TypeScript SDK", "FastMCP", "floor"
FIGURES = {
    "serial_calls_per_s": ("serial call", {PEER: 5, TYPESCRIPT: 1}),
    "pipelined_calls_per_s": ("pipelined call", {PEER: 20, TYPESCRIPT: 2}),
    "list_200_tools_per_s": ("list 200 tools", {PEER: 10, TYPESCRIPT: 1}),
    "echo_prose_per_s": ("10,000 characters of four scripts", {PEER: 1}),
    "echo_1mb_per_s": ("1 MiB call", {PEER: 2}),
    "first_result_ms": ("first result", {PEER: 2.5, TYPESCRIPT: 1}),
    "resident_mb": ("memory", {PEER: 1 / 0.65}),
}
"""For each figure, its name and the ratios aimed at."""


def cost(figure: str, value: float) -> float:
    return (
        1 / value
        if figure.endswith("per_s")
        else value / 1000 if figure.endswith("ms") else value
    )


def servers() -> dict[str, str]:
    """Install each side, and return its command."""
    python = peers.python_with(*peers.SDK["2026-07-28"])
    server = shutil.copy(HERE / "server.py", WORK)
    typescript = node.packages(*node.SDK) / "bench.mjs"
    shutil.copy(HERE / "programs/ts_server.mjs", typescript)
    fastmcp = peers.python_with(peers.FASTMCP)
    return {
        "ours": f"{python} {server}",
        "handlers": f"env HANDLERS=1 {python} {server}",
        PEER: f"{python} {HERE / 'programs/sdk_server.py'}",
        TYPESCRIPT: f"{node.node()} {typescript}",
        FASTMCP: f"{fastmcp} {HERE / 'programs/fastmcp_server.py'}",
        FLOOR: f"{python} {HERE / 'programs/floor_server.py'}",
    }


def measure() -> Iterator[Row]:
    commands = servers()
    for date in "2024-11-05", "2025-11-25", "2026-07-28":
        # FastMCP is slow to time, and the floor is the same in each revision.
        further = [FASTMCP, FLOOR] if date == "2026-07-28" else []
        others = [PEER, TYPESCRIPT, *further]
        sides = ["ours", "handlers", *others]
        rounds = [
            {name: wire.measure(commands[name], date, name != FLOOR) for name in sides}
            for _ in range(3)
        ]
        for figure, (what, targets) in FIGURES.items():
            costs = {
                name: cost(figure, statistics.median(r[name][figure] for r in rounds))
                for name in sides
                if figure in rounds[0][name]
            }
            title, unit = f"stdio {date}: {what}", "MB" * figure.endswith("_mb")
            for peer in filter(costs.__contains__, others):
                target = targets.get(peer, 1 if peer == FASTMCP else None)
                yield Row(title, costs["ours"], peer, costs[peer], target, unit)
            if figure.startswith(("pipelined", "list")):
                title += ", plain handlers"
                yield Row(title, costs["handlers"], PEER, costs[PEER])
    python, server = commands["ours"].split()
    loop = shutil.copy(HERE / "programs/client_loop.py", WORK)
    for what, at_once in ("serial call", 1), ("call, 50 at once", 50):

        def client(side: str, at_once: int = at_once) -> float:
            return float(peers.run(python, loop, side, at_once, python, server))

        times = in_turns(3, ours=partial(client, "ours"), sdk=partial(client, "sdk"))
        yield Row(f"stdio client: {what}", times["ours"], PEER, times["sdk"], 3)
        if at_once == 1:
            blocking = in_turns(3, ours=partial(client, "blocking"))["ours"]
            yield Row("stdio client: blocking call", blocking, PEER, times["sdk"], 1)
