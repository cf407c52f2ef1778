"""Where a connection writes."""

from typing import TypeAlias

from ..jsontext import Pieces
from ..protocol.data import JsonObject

Id: TypeAlias = str | int


class Outlet:
    """Where a connection writes: a whole pipe, or the reply to one HTTP request."""

    congested = False
    """Whether writers should `drain` before they send more."""

    def send(self, line: bytes, message: JsonObject | None = None) -> None:
        """Queue a line. `message` is its data, if it is a request or notification."""
        raise NotImplementedError

    def finish(self, line: bytes | None, error: int | None = None) -> None:
        """Take the last word on what came in: its answer and error code, or None."""
        if line is not None:
            self.send(line)

    def answer(self, pieces: Pieces) -> None:
        """Finish with a response that holds a result."""
        self.finish(b"".join(pieces))

    def abandon(self, id: Id) -> bool:
        """Stop waiting for an answer. Return whether that alone cancels the request."""
        return False

    def hang_up(self, retry: float) -> None:
        """Close the connection, if the client can come back for the rest."""

    def hurry(self) -> None:
        """Write the next line at once, as no other is about to follow it."""

    async def drain(self) -> None:
        """Wait until the outlet is no longer congested."""


class Batch(Outlet):
    """Gathers the answers to a batch into one."""

    def __init__(self, outlet: Outlet, size: int) -> None:
        self._outlet, self._open = outlet, size
        self._answers: list[bytes] = []

    def send(self, line: bytes, message: JsonObject | None = None) -> None:
        self._outlet.send(line, message)

    def finish(self, line: bytes | None, error: int | None = None) -> None:
        self._answers += [line] if line else []
        self._open -= 1
        if not self._open:
            self._outlet.finish(
                b"[%b]" % b",".join(self._answers) if self._answers else None
            )


class Nowhere(Outlet):
    def send(self, line: bytes, message: JsonObject | None = None) -> None:
        pass
