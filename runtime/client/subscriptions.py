"""A client's subscriptions: requests of a session, or from 2026-07-28 streams of changes."""

import asyncio
from collections.abc import Collection
from typing import TYPE_CHECKING, Any

from ..errors import INVALID_REQUEST, InvalidReply, NotNegotiated, ProtocolError
from ..protocol.capabilities import declares
from ..protocol.data import JsonObject, dig
from ..server.context import FILTERS, UPDATED, URIS
from ..server.subscriptions import (
    LISTEN,
    SUBSCRIBE,
    SUBSCRIPTION_ID,
    UNSUBSCRIBE,
    covers,
)
from ..session.limits import FOREVER
from ..session.transport import Id

if TYPE_CHECKING:
    from .session import ClientSession


class Subscriptions:
    def __init__(self, session: "ClientSession") -> None:
        self._session = session
        self._uris: set[str] = set()
        """What a handshake session watches."""
        self._streams: dict[str, tuple[Id, asyncio.Task[Any]]] = {}
        """The request that watches each resource in a stateless revision."""
        self._acknowledgements: dict[Id, asyncio.Future[JsonObject]] = {}
        self._turn = asyncio.Lock()

    async def watch(self, uri: str, wanted: bool) -> None:
        """Start or stop hearing of the updates of one resource."""
        session = self._session
        if not session.stateless:
            method = SUBSCRIBE if wanted else UNSUBSCRIBE
            await session.call(method, {"uri": uri}, session.revision)
            return (self._uris.add if wanted else self._uris.discard)(uri)
        async with self._turn:
            _, stream = self._streams.get(uri, (None, None))
            if stream and not wanted:
                del self._streams[uri]
                stream.cancel()
                await asyncio.wait([stream])
            elif wanted and (stream is None or stream.done()):
                await self._open_stream(uri)

    async def _open_stream(self, uri: str) -> None:
        if not declares(self._session.agreement.capabilities, "resources.subscribe"):
            raise NotNegotiated("The server did not declare resources.subscribe.")
        granted = await self._listen({URIS: [uri]}, uri)
        if uri not in (granted.get(URIS) or []):
            self._streams.pop(uri)[1].cancel()
            raise NotNegotiated(f"The server does not report updates of {uri}.")

    async def restore(self) -> None:
        """Give a new handshake session the subscriptions of the last."""
        for uri in list(self._uris):
            await self.watch(uri, True)

    async def watch_lists(self, methods: Collection[str]) -> None:
        """Ask a stateless server for those of these list changes that it offers."""
        offered = self._session.agreement.capabilities
        needs = self._session.catalog.capabilities
        wanted = {
            member: True
            for method, member in FILTERS.items()
            if method in methods
            and method != UPDATED
            and declares(offered, needs[method])
        }
        if wanted:
            await self._listen(wanted)

    async def _listen(self, filter: JsonObject, uri: str | None = None) -> JsonObject:
        """Open a stream of changes, for `uri` if given. Return what the server will send."""
        session, connection = self._session, self._session.connection
        id = next(connection.ids)
        request = session.phrase(
            LISTEN, {"notifications": filter}, session.revision, id
        )
        acknowledged: asyncio.Future[JsonObject] = asyncio.Future()
        self._acknowledgements[id] = acknowledged

        async def stream() -> None:
            try:
                await connection.request(request, FOREVER)
                raise InvalidReply(
                    INVALID_REQUEST, "The server ended the subscription."
                )
            except (ProtocolError, OSError) as end:
                if not acknowledged.done():
                    acknowledged.set_exception(end)
                elif not connection.closed:
                    connection.warn_once(f"No more changes will arrive. {end}")

        task = connection.spawn(stream())
        if uri is not None:
            self._streams[uri] = id, task
        try:
            patience = connection.limits.timeout
            if not await connection.pending.first_of({acknowledged}, patience):
                raise TimeoutError(f"No answer to {LISTEN} in {patience:.3g} s.")
            return acknowledged.result()
        except BaseException:
            acknowledged.cancel()
            task.cancel()
            raise
        finally:
            del self._acknowledgements[id]

    def acknowledged(self, params: JsonObject) -> None:
        waiting = self._acknowledgements.get(dig(params, "_meta", SUBSCRIPTION_ID))
        if waiting and not waiting.done():
            waiting.set_result(params["notifications"])

    def is_news(self, update: JsonObject) -> bool:
        """Say whether an update came on a live stream, and the nearest of those that have it."""
        id = dig(update, "_meta", SUBSCRIPTION_ID)
        having = [uri for uri in self._streams if covers({uri}, update["uri"])]
        sources = [max(having, key=len)] if having else self._streams
        return id is None or any(self._streams[uri][0] == id for uri in sources)
