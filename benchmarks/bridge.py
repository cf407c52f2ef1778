"""What the bridge adds to a serial call to the official Python SDK's server."""

from collections.abc import Iterator
from functools import partial

from tests.support import peers

from . import wire
from .harness import HERE, MCPGEN, Row, in_turns


def serial(command: str, date: str) -> float:
    peer = wire.Peer(command, date)
    try:
        peer.open()
        peer.echo_rate(300, 1, 20)
        return 1 / peer.echo_rate(1500, 1, 20)
    finally:
        peer.close()


def measure() -> Iterator[Row]:
    server = f"{peers.python_with(*peers.SDK['2026-07-28'])} {HERE / 'programs/sdk_server.py'}"
    for date in "2025-11-25", "2026-07-28":
        times = in_turns(
            5,
            # The bridge speaks 2026-07-28 to this server, whatever the client does.
            direct=partial(serial, server, "2026-07-28"),
            bridged=partial(serial, f"{MCPGEN} bridge -- {server}", date),
        )
        added = times["bridged"] - times["direct"]
        yield Row(
            f"bridge from {date}: added to a call",
            added,
            "the SDK server's call",
            times["direct"],
            3,
        )
