"""The sessions of the handshake revisions, bounded in number and in idle time."""

import asyncio
import secrets
import time
from collections import OrderedDict
from itertools import count

from ...server.service import Service
from ...server.session import ServerSession
from .streams import Stream

_FINISHED_STREAMS = 16


class HttpSession:
    def __init__(self, service: Service, caller: str | None, *, legacy: bool) -> None:
        self.id = secrets.token_urlsafe(32)
        self.legacy = legacy
        """Whether it is on HTTP+SSE, where one stream carries everything."""
        self.standing = Stream(None if legacy else "0", lasting=True)
        """The stream for what belongs to no request."""
        self.streams = {"0": self.standing}
        self.core = ServerSession(service, self.standing, caller)
        self.used = time.monotonic()
        self._numbers = count(1)

    def keep(self, stream: Stream) -> None:
        """Make a stream one that the client can resume."""
        finished = [name for name, other in self.streams.items() if other.ended]
        for name in finished[:-_FINISHED_STREAMS]:
            del self.streams[name]
        stream.name = str(next(self._numbers))
        self.streams[stream.name] = stream

    @property
    def in_use(self) -> bool:
        return self.core.connection.busy or self.standing.reader is not None

    async def close(self, grace: float = 0) -> None:
        if not self.legacy:
            self.standing.end()
        await self.core.close("The session has ended.", grace)
        self.standing.end()


class Sessions:
    def __init__(self, most: int, idle: float) -> None:
        self._most, self._idle = most, idle
        self._sessions: OrderedDict[str, HttpSession] = OrderedDict()
        self._closing: set[asyncio.Task[None]] = set()

    def add(self, session: HttpSession) -> bool:
        """Keep a session, in place of the longest idle if need be. Return whether it fits."""
        if len(self._sessions) >= self._most:
            idle = next((s for s in self._sessions.values() if not s.in_use), None)
            if idle is None:
                return False
            self.remove(idle)
        self._sessions[session.id] = session
        session.core.end = lambda: self.remove(session, 1)
        return True

    def find(self, id: str, caller: str | None) -> HttpSession | None:
        session = self._sessions.get(id)
        if session is None or session.core.caller != caller:
            return None
        self._sessions.move_to_end(id)
        session.used = time.monotonic()
        return session

    def remove(self, session: HttpSession, grace: float = 0) -> None:
        if self._sessions.pop(session.id, None):
            task = asyncio.ensure_future(session.close(grace))
            self._closing.add(task)
            task.add_done_callback(self._closing.discard)

    def expire(self) -> None:
        now = time.monotonic()
        for session in list(self._sessions.values()):
            if session.in_use:
                session.used = now
            elif now - session.used > self._idle:
                self.remove(session)

    async def close(self, grace: float) -> None:
        for session in list(self._sessions.values()):
            self.remove(session, grace)
        await asyncio.gather(*self._closing)
