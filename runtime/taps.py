"""Watching what passes on a connection, without changing it."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeAlias

from . import jsontext
from .data import JsonObject, dig
from .errors import ProtocolError, quote
from .outlet import Id, Outlet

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

    def flush(self) -> None:
        self._outlet.flush()

    async def drain(self) -> None:
        await self._outlet.drain()


def describe_line(line: bytes) -> str:
    """Name a message without showing what it holds."""
    with suppress(ProtocolError):
        message = jsontext.parse(line)
        method, id = dig(message, "method"), dig(message, "id")
        what = quote(method) if method else "an answer"
        return what if id is None else f"{what} with id {quote(id)}"
    return "none"
