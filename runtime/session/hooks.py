"""Seeing what passes on a connection: hooks, which may step in, and taps, which cannot."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from ..methods import Side
from ..protocol.data import JsonObject
from .transport import Id, Outlet


@dataclass(frozen=True, slots=True)
class Exchange:
    """A request or notification, as a hook sees it."""

    direction: Literal["in", "out"]
    message: JsonObject
    """As it is on the wire."""
    peer: Side
    """Who is at the other end. A relay has both kinds."""


Hook: TypeAlias = Callable[[Exchange, Callable[[], Awaitable[Any]]], Awaitable[Any]]
"""Runs round each message: `await proceed()` returns the result, as JSON data, or None."""

Tap: TypeAlias = Callable[[str, Any], None]
"""Is given each message's sender, and the message as JSON data or as bytes."""

Recorder: TypeAlias = Callable[[str, str | None, Any], None]
"""Like a tap, with the name of the link first. A sender of None says that it has ended."""


class Tapped(Outlet):
    def __init__(self, outlet: Outlet, tap: Tap, sender: str) -> None:
        self._outlet, self._tap, self._sender = outlet, tap, sender

    @property
    def congested(self) -> bool:  # type: ignore[override]
        return self._outlet.congested

    def send(self, line: bytes, message: JsonObject | None = None) -> None:
        self._tap(self._sender, line)
        self._outlet.send(line, message)

    def finish(self, line: bytes | None, error: int | None = None) -> None:
        if line is not None:
            self._tap(self._sender, line)
        self._outlet.finish(line, error)

    def abandon(self, id: Id) -> bool:
        return self._outlet.abandon(id)

    def hang_up(self, retry: float) -> None:
        self._outlet.hang_up(retry)

    def hurry(self) -> None:
        self._outlet.hurry()

    async def drain(self) -> None:
        await self._outlet.drain()
