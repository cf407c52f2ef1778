"""Messages as lines on a byte stream: splitting what comes in, batching what goes out."""

import asyncio
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from .connection import Connection
from .data import JsonObject
from .errors import INVALID_REQUEST, ProtocolError
from .outlet import Outlet
from .salvage import ENDS

_WORTH_A_WRITE = 1 << 16
"""The size at which a copy costs more than a system call."""


def widen(pipe: Any) -> None:
    """Let a pipe hold a large message at once, where the system allows that."""
    if sys.platform == "linux":
        import fcntl

        with suppress(OSError):
            fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, 1 << 20)


class LineReader:
    """Splits on LF alone, whatever the chunks, and keeps no more than one message."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._limit = connection.limits.message_bytes
        self._parts: list[bytes] = []
        self._size = 0

    def feed(self, chunk: bytes) -> None:
        start = 0
        while (end := chunk.find(b"\n", start)) >= 0:  # `split` looks at each byte
            line, start = chunk[start:end], end + 1
            if self._size or len(line) > self._limit:
                self._hold(line)
                self.end()
            elif line and not line.isspace():
                self._connection.receive_line(line)
        if start < len(chunk):
            self._hold(chunk[start:])

    def _hold(self, part: bytes) -> None:
        self._parts.append(part)
        self._size += len(part)
        if self._size > self._limit:  # its ends are enough to find its id
            held = b"".join(self._parts)
            self._parts = [held[:ENDS], held[-ENDS:]]

    def end(self) -> None:
        """Take what is held as a whole line."""
        line, size = b"".join(self._parts), self._size
        self._parts, self._size = [], 0
        if size > self._limit:
            error = ProtocolError(INVALID_REQUEST, self._connection.limits.too_large)
            self._connection.unreadable(line, error)
        elif line and not line.isspace():
            self._connection.receive_line(line)


class LineWriter(Outlet):
    """Writes the lines of one turn of the event loop at once."""

    def __init__(self, write: Callable[[bytes], object]) -> None:
        self._write = write
        self._loop = asyncio.get_running_loop()
        self._lines: list[bytes] = []
        self._size = 0
        self._scheduled = self._hurried = False
        self._clear = asyncio.Event()

    def hurry(self) -> None:
        self._hurried = True

    def send(self, line: bytes, message: JsonObject | None = None) -> None:
        if len(line) > _WORTH_A_WRITE:
            self.flush()
            self._write(line)
            line = b""
        self._lines.append(line)
        self._size += len(line)
        if self._hurried or self._size > _WORTH_A_WRITE or not line:
            self._hurried = False
            self.flush()
        elif not self._scheduled:
            self._scheduled = True
            self._loop.call_soon(self._flush_when_due)

    def _flush_when_due(self) -> None:
        self._scheduled = False
        self.flush()

    def flush(self) -> None:
        if self._lines:
            data = b"\n".join([*self._lines, b""])
            self._lines, self._size = [], 0
            self._write(data)

    def pause(self) -> None:
        self.congested = True
        self._clear.clear()

    def resume(self) -> None:
        self.congested = False
        self._clear.set()

    async def drain(self) -> None:
        while self.congested:
            await self._clear.wait()
