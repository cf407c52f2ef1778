"""What a server says in one HTTP reply, or in several if the client resumes it."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeAlias

from ...protocol.data import JsonObject
from ...session.transport import Outlet
from ..headers import EVENTS, JSON

Send: TypeAlias = Callable[[Any], Awaitable[None]]
Receive: TypeAlias = Callable[[], Awaitable[Any]]
Headers: TypeAlias = list[tuple[bytes, bytes]]

REPLAY_BYTES = 1 << 20
"""What a stream keeps for a client that comes back, besides its last event."""
KEEP_ALIVE = 15
_STALL = 10
_EVENT_HEADERS = [
    (b"content-type", EVENTS.encode()),
    (b"cache-control", b"no-store"),
    (b"x-accel-buffering", b"no"),
]


async def reply(
    send: Send, status: int, body: bytes = b"", headers: Headers | None = None
) -> None:
    stated = [(b"content-length", b"%d" % len(body)), *(headers or [])]
    if body:
        stated.append((b"content-type", JSON.encode()))
    await send({"type": "http.response.start", "status": status, "headers": stated})
    await send({"type": "http.response.body", "body": body})


class Stream(Outlet):
    """Numbered events, of which at most one reader at a time is sent the new ones."""

    def __init__(self, name: str | None = None, *, lasting: bool = False) -> None:
        self.name = name
        """What its event ids start with, if it can be resumed."""
        self.lasting = lasting
        """Whether it outlives the requests that it answers."""
        self.events: deque[bytes] = deque()
        self.ended = False
        self.polled = False
        """Whether its client comes back if the server hangs up."""
        self._answered = False
        self.error: int | None = None
        self.reader: object | None = None
        self.retry: float | None = None
        self.sent = 0
        self._dropped = self._size = self._unsent = 0
        self._news: asyncio.Future[None] | None = None
        self._clear: asyncio.Event | None = None

    def send(self, line: bytes, message: JsonObject | None = None) -> None:
        if not self.ended:
            self.events.append(line)
            self._size += len(line)
            self._unsent += len(line)
            self._trim()
            self.wake()

    def finish(self, line: bytes | None, error: int | None = None) -> None:
        if line is not None:
            self.send(line)
        if not self.lasting:
            self._answered, self.error = line is not None, error
            self.end()

    @property
    def sole_answer(self) -> bytes | None:
        """The answer, if it has come and nothing came before it."""
        alone = self._answered and len(self.events) == 1 and not self._dropped
        return self.events[0] if alone else None

    def end(self) -> None:
        self.ended = True
        self.wake()

    def hang_up(self, retry: float) -> None:
        if self.polled:
            self.retry = retry
            self.wake()

    def wake(self) -> None:
        if self._news and not self._news.done():
            self._news.set_result(None)

    async def news(self, timeout: float) -> bool:
        """Wait until something happens to the stream. Return whether it did in time."""
        self._news = news = asyncio.get_running_loop().create_future()
        return bool((await asyncio.wait([news], timeout=timeout))[0])

    def _trim(self) -> None:
        while self._size > REPLAY_BYTES:
            is_unsent = self._dropped >= self.sent
            if is_unsent and (self.reader or len(self.events) == 1):
                break
            size = len(self.events.popleft())
            self._size -= size
            self._unsent -= size if is_unsent else 0
            self._dropped += 1
        self.congested = self.reader is not None and self._unsent > REPLAY_BYTES
        if self._clear and not self.congested:
            self._clear.set()

    async def drain(self) -> None:
        """Wait for the reader, but let one that has stalled hold nobody up for long."""
        if self._clear is None or self._clear.is_set():
            self._clear = asyncio.Event()
        try:
            await asyncio.wait_for(self._clear.wait(), _STALL)
        except TimeoutError:
            self.release(self.reader)

    def release(self, reader: object) -> None:
        if self.reader is reader:
            self.reader = None
            self._trim()
            self.wake()

    def can_resume(self, after: int) -> bool:
        return self._dropped <= after <= self._dropped + len(self.events)

    async def play(
        self,
        send: Send,
        reader: object,
        after: int,
        headers: Headers,
        opening: bytes = b"",
    ) -> None:
        """Send the events past `after` as they come, for as long as `reader` has the stream."""

        async def write(data: bytes, more: bool = True) -> None:
            await send({"type": "http.response.body", "body": data, "more_body": more})

        self.sent = max(after, self._dropped)
        self._unsent = sum(map(len, list(self.events)[self.sent - self._dropped :]))
        with suppress(OSError):
            headers = _EVENT_HEADERS + headers
            await send(
                {"type": "http.response.start", "status": 200, "headers": headers}
            )
            await write(opening or b":\n\n")
            while self.reader is reader:
                if self.sent < self._dropped + len(self.events):
                    line = self.events[self.sent - self._dropped]
                    self.sent += 1
                    self._unsent -= len(line)
                    self._trim()
                    id = f"id: {self.name}-{self.sent}\n".encode() if self.name else b""
                    await write(b"%bevent: message\ndata: %b\n\n" % (id, line))
                elif self.retry is not None:
                    retry, self.retry = self.retry, None
                    return await write(b"retry: %d\n\n" % (retry * 1000), more=False)
                elif self.ended:
                    break
                elif not await self.news(KEEP_ALIVE):
                    await write(b":\n\n")
            await write(b"", more=False)

    @contextmanager
    def read_by(self, receive: Receive) -> Iterator[object]:
        """Make a reader that holds the stream until its client disconnects."""

        async def watch() -> None:
            while (await receive())["type"] != "http.disconnect":
                pass
            self.release(reader)

        self.reader = reader = asyncio.ensure_future(watch())
        self.wake()
        try:
            yield reader
        finally:
            reader.cancel()
            self.release(reader)
