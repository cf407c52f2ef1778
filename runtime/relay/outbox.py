"""Notifications on their way through a relay."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable

from ..errors import McpError
from ..session.background import Background
from ..session.logs import Notices, log

_MOST_WAITING = 100_000


class Outbox:
    """Sends notifications in their order, each when its receiver has room for it."""

    def __init__(self, background: Background, notices: Notices) -> None:
        self._background, self._notices = background, notices
        self._waiting: deque[Callable[[], Awaitable[object]]] = deque()
        self._sending: asyncio.Task[None] | None = None

    def add(self, send: Callable[[], Awaitable[object]]) -> None:
        if len(self._waiting) >= _MOST_WAITING:
            return self._notices.warn("Notifications come faster than they are read.")
        self._waiting.append(send)
        if self._sending is None or self._sending.done():
            self._sending = self._background.spawn(self._send_all())

    async def _send_all(self) -> None:
        while self._waiting:
            try:
                await self._waiting.popleft()()
            except (McpError, ValueError, OSError) as error:
                self._notices.inform(f"A notification was not passed on. {error}")
            except Exception:
                log.exception("The hook failed.")

    async def flush(self) -> None:
        if self._sending and not self._sending.done():
            await asyncio.wait([self._sending])
