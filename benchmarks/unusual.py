"""Large and odd messages on stdio, with plain handlers on every side."""

from collections.abc import Iterator
from functools import partial, reduce

from . import wire
from .harness import Row, in_turns
from .stdio import PEER, TYPESCRIPT, servers

NESTED = reduce(lambda inner, n: {"level": n, "in": [inner]}, range(60), {})
IMAGE = 20_000_000
WORK = {
    "arguments 120 levels deep": (
        300,
        ("tools/call", {"name": "echo", "arguments": {"text": "a", "tree": NESTED}}),
        lambda result: result["content"][0]["text"] == "a",
    ),
    "list 10,000 resources": (
        5,
        ("resources/list", {}),
        lambda result: len(result["resources"]) == 10_000,
    ),
    "a 20 MB image": (
        2,
        ("tools/call", {"name": "image", "arguments": {"size": IMAGE}}),
        lambda result: len(result["content"][0]["data"]) == IMAGE,
    ),
}


def seconds_each(peer: wire.Peer, what: str) -> float:
    count, request, is_right = WORK[what]
    seconds, results = peer.exchange([peer.request(*request) for _ in range(count)], 1)
    assert all(map(is_right, results)), (what, peer.process.args)
    return seconds / count


def measure() -> Iterator[Row]:
    commands = servers()
    for date in "2024-11-05", "2026-07-28":
        sides = {
            n: wire.Peer(commands[n], date) for n in ("handlers", PEER, TYPESCRIPT)
        }
        try:
            for side in sides.values():
                side.open()
            for what in WORK:
                jobs = {
                    n: partial(seconds_each, side, what) for n, side in sides.items()
                }
                times = in_turns(5, **jobs)
                for peer, target in (PEER, 1), (TYPESCRIPT, None):
                    title = f"stdio {date}: {what}"
                    yield Row(title, times["handlers"], peer, times[peer], target)
        finally:
            for side in sides.values():
                side.close()
