"""Who hears of which change: whole sessions, or `subscriptions/listen` requests."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any

from ..errors import INVALID_PARAMS, ProtocolError
from ..protocol.capabilities import missing_capability
from ..protocol.data import JsonObject, with_meta
from ..protocol.names import ACKNOWLEDGED, RESOURCE_UPDATED, SUBSCRIPTION_ID
from ..protocol.notifications import FILTERS, RESOURCE_FILTER, covers
from ..session.background import first_of
from .request import Request
from .state import Description, SessionState

_MOST_URIS = 10_000
_MOST_CHARACTERS = 2_000_000


@dataclass(eq=False)
class _Listener:
    request: Request
    methods: set[str]
    meta: JsonObject
    """What its notifications have in their `_meta`."""
    uris: set[str] = field(default_factory=set)
    characters: int = 0
    ended: asyncio.Event = field(default_factory=asyncio.Event)

    def check_room(self, uri: str) -> None:
        characters = self.characters + len(uri)
        is_full = len(self.uris) >= _MOST_URIS or characters > _MOST_CHARACTERS
        if is_full and uri not in self.uris:
            raise ProtocolError(
                INVALID_PARAMS,
                f"A client may watch {_MOST_URIS} resources, "
                f"with {_MOST_CHARACTERS} characters in their URIs.",
            )

    def set_watching(self, uri: str, wanted: bool) -> None:
        if wanted != (uri in self.uris):
            self.uris ^= {uri}
            self.characters += len(uri) if wanted else -len(uri)

    def hears(self, method: str, params: JsonObject) -> bool:
        if method != RESOURCE_UPDATED:
            return method in self.methods
        # The update may name a part of what was subscribed to, with rules of its own.
        uri, access = params["uri"], self.request.session.access
        is_wanted = method in self.methods and covers(self.uris, uri)
        return is_wanted and (access is None or access.may_read(uri))


class Subscriptions:
    """The listeners of one service."""

    def __init__(
        self,
        describe: Callable[[str], Description],
        watch: Callable[[Request, str, bool], Awaitable[None]],
    ) -> None:
        self._describe, self._watch = describe, watch
        self._listeners: dict[SessionState, list[_Listener]] = {}

    def __bool__(self) -> bool:
        return bool(self._listeners)

    def _offered(self, request: Request) -> set[str]:
        capabilities = self._describe(request.revision)[1]
        rows = request.session.catalog.codec(request.revision).methods
        return {
            method
            for method in FILTERS
            if method in rows
            and not missing_capability(rows[method], None, capabilities)
        }

    def add_session(self, request: Request) -> _Listener:
        """Return the listener of a handshake session, which hears all that was offered."""
        listeners = self._listeners.setdefault(request.session, [])
        for listener in listeners:
            if not listener.request.stateless:
                return listener
        listeners.append(_Listener(request.of_session(), self._offered(request), {}))
        return listeners[-1]

    async def subscribe(self, request: Request, uri: str, wanted: bool) -> None:
        """Serve `resources/subscribe` or `resources/unsubscribe`."""
        await self._set_watching(self.add_session(request), request, uri, wanted)

    async def _set_watching(
        self, listener: _Listener, request: Request, uri: str, wanted: bool
    ) -> None:
        if wanted:
            listener.check_room(uri)
        await self._watch(request, uri, wanted)
        if wanted:
            listener.check_room(uri)  # other requests may have filled it meanwhile
        listener.set_watching(uri, wanted)

    async def listen(self, request: Request) -> JsonObject:
        """Serve `subscriptions/listen` until the client, the server or its token ends it."""
        asked = request.params["notifications"]
        methods = {m for m in self._offered(request) if asked.get(FILTERS[m])}
        granted = {key: asked[key] for m, key in FILTERS.items() if m in methods}
        listener = _Listener(request, methods, {SUBSCRIPTION_ID: request.message["id"]})
        try:
            for uri in dict.fromkeys(granted.get(RESOURCE_FILTER, [])):
                await self._set_watching(listener, request, uri, True)
            params = with_meta({"notifications": granted}, listener.meta)
            await request.notify(ACKNOWLEDGED, params, request.revision)
            if not request.session.connection.closed:
                await self._keep_open(listener)
        finally:
            for uri in listener.uris:
                await self._watch(request, uri, False)
        return with_meta({}, listener.meta)

    async def _keep_open(self, listener: _Listener) -> None:
        session, access = listener.request.session, listener.request.access
        listeners = self._listeners.setdefault(session, [])
        listeners.append(listener)
        try:
            await first_of(listener.ended.wait(), *[access.expired()] if access else [])
        finally:
            listeners.remove(listener)
            if not listeners:
                self._listeners.pop(session, None)

    def end(self, session: SessionState) -> None:
        for listener in self._listeners.pop(session, []):
            listener.ended.set()

    def end_all(self) -> None:
        for session in list(self._listeners):
            self.end(session)

    async def announce(
        self, method: str, params: Any = None, source: str | None = None
    ) -> None:
        """Send a change to all who asked for it, and may know of it."""
        params = params or {}
        sends = [
            each.request.notify(method, with_meta(params, each.meta) or None, source)
            for listeners in self._listeners.values()
            for each in listeners
            if each.hears(method, params)
        ]
        await asyncio.gather(*sends)
