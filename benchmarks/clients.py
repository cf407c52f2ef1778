"""Both of our clients and their peers, all calling our server."""

import shutil
from collections.abc import Iterator
from functools import partial
from subprocess import DEVNULL

from tests.support import node, peers
from tests.support.sessions import listening

from .harness import FLOOR, HERE, PYTHON, TYPESCRIPT, WORK, Row, in_turns

WORKLOADS = {
    "serial call": (1, 20),
    "call, 50 at once": (50, 20),
    "1 MiB call": (1, 1 << 20),
}
"""For each, the calls at once and the size of their text."""


def measure() -> Iterator[Row]:
    python = peers.python_with(*peers.SDK["2026-07-28"], "uvicorn[standard]", "aiohttp")
    server = python, shutil.copy(HERE / "server.py", WORK)
    loop = python, shutil.copy(HERE / "programs/client_loop.py", WORK)
    typescript = shutil.copy(
        HERE / "programs/ts_client_loop.mjs", node.packages(*node.SDK)
    )
    clients = {
        "ours": (*loop, "ours"),
        "blocking": (*loop, "blocking"),
        PYTHON: (*loop, "sdk"),
        TYPESCRIPT: (node.node(), typescript),
        FLOOR: (*loop, "floor"),
    }

    def seconds(side: str, *arguments: object) -> float:
        return float(peers.run(*clients[side], *arguments))

    with listening(*server, stderr=DEVNULL) as http:
        for transport, target in ("stdio", server), ("HTTP", [http.url]):
            for what, load in WORKLOADS.items():
                is_serial, is_stdio = what == "serial call", transport == "stdio"
                sides = ["ours", PYTHON, TYPESCRIPT]
                sides += ["blocking"] * is_serial + [FLOOR] * (is_serial and is_stdio)
                jobs = {side: partial(seconds, side, *load, *target) for side in sides}
                times = in_turns(9 if is_stdio else 4, jobs)
                aim = 3 if is_stdio and what != "1 MiB call" else 1
                row = partial(Row, f"{transport} client: {what}", times["ours"])
                yield row(PYTHON, times[PYTHON], aim)
                yield from (row(p, times[p]) for p in (TYPESCRIPT, FLOOR) if p in times)
                if is_serial:
                    title = f"{transport} blocking client: {what}"
                    yield Row(title, times["blocking"], PYTHON, times[PYTHON], 1)
