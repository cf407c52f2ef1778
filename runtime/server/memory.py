"""How a client reaches a server: what every transport offers, and the one in memory."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack

from ..session.connection import Connection
from ..session.framing import LineReader, LineWriter
from ..session.transport import Outlet
from .service import Service
from .session import ServerSession


class Link:
    """One attempt to reach a server."""

    outlet: Outlet
    always_answers = False
    """Whether even an old server answers the probe, so that silence shows nothing."""
    shake_hands: Callable[[], Awaitable[None]]
    """Opens a new session in place of one that the server has lost."""
    restore: Callable[[], Awaitable[None]]
    """Gives a new session the subscriptions and log level of the last."""

    async def open(self, connection: Connection) -> None:
        """Set `outlet`, and from now on feed `connection`."""
        raise NotImplementedError

    def agreed(self, revision: str, handshake: bool) -> None:
        """Take the news that negotiation has ended."""

    async def close(self) -> None:
        raise NotImplementedError


class MemoryLink(Link):
    """Reaches a server in this process, through the same bytes as any other link."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._stack = AsyncExitStack()

    async def open(self, connection: Connection) -> None:
        await self._stack.enter_async_context(self._service.running())
        soon = asyncio.get_running_loop().call_soon
        to_client = LineReader(connection).feed
        session = ServerSession(
            self._service, LineWriter(lambda data: soon(to_client, bytes(data)))
        )
        to_server = LineReader(session.connection).feed
        self.outlet = LineWriter(lambda data: soon(to_server, bytes(data)))
        self._stack.push_async_callback(session.close, "The client has left.", 0)

    async def close(self) -> None:
        await self._stack.aclose()
