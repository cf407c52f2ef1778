"""A client in the revisions that open with `initialize`, where the session holds state."""

from collections.abc import Collection

from ..envelope import Id
from ..protocol.data import JsonObject
from ..protocol.names import PING, SET_LEVEL, SUBSCRIBE, UNSUBSCRIBE
from ..protocol.notifications import LogLevel
from .session import Call, ClientSession, Era


class HandshakeEra(Era):
    def __init__(self, session: ClientSession) -> None:
        self._session = session
        self._level: LogLevel | None = None
        self._uris: set[str] = set()

    async def _call(
        self, method: str, params: JsonObject, timeout: float | None = None
    ) -> None:
        await self._session.call(Call(method, params, self._session.revision, timeout))

    async def ping(self, timeout: float | None = None) -> None:
        await self._call(PING, {}, timeout)

    async def set_level(self, level: LogLevel) -> None:
        await self._call(SET_LEVEL, {"level": level})
        self._level = level

    async def subscribe(self, uri: str) -> None:
        await self._call(SUBSCRIBE, {"uri": uri})
        self._uris.add(uri)

    async def unsubscribe(self, uri: str) -> None:
        await self._call(UNSUBSCRIBE, {"uri": uri})
        self._uris.discard(uri)

    async def restore(self) -> None:
        """Give a new session the log level and subscriptions of the last."""
        if self._level:
            await self.set_level(self._level)
        for uri in list(self._uris):
            await self.subscribe(uri)

    async def opt_in(self, notifications: Collection[str]) -> None:
        """The server sends them unasked."""

    def cancelled(self, id: Id | None) -> None:
        self._session.connection.cancel(id)

    def consumes(self, notification: JsonObject) -> bool:
        return False
