"""Who wants to hear of which change, in either era."""

import asyncio
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any
from weakref import WeakSet

from ..errors import INVALID_PARAMS, ProtocolError
from ..protocol.capabilities import declares
from ..protocol.data import JsonObject, with_meta
from .context import FILTERS, UPDATED, URIS, Context

if TYPE_CHECKING:
    from .session import ServerSession

_MOST_URIS = 10_000
LISTEN = "subscriptions/listen"
ACKNOWLEDGED = "notifications/subscriptions/acknowledged"
SUBSCRIBE, UNSUBSCRIBE = "resources/subscribe", "resources/unsubscribe"
SUBSCRIPTION_ID = "io.modelcontextprotocol/subscriptionId"


@dataclass(eq=False)
class Listener:
    context: Context
    methods: set[str]
    uris: set[str] = field(default_factory=set)
    dismissed: asyncio.Event = field(default_factory=asyncio.Event)

    @property
    def meta(self) -> JsonObject:
        """What its notifications and its result have in their `_meta`."""
        context = self.context
        return {SUBSCRIPTION_ID: context.message["id"]} if context.stateless else {}


class Audience:
    """The listeners of one service: whole sessions, or `subscriptions/listen` requests."""

    def __init__(self) -> None:
        self._listeners: dict[ServerSession, list[Listener]] = {}
        self._parts: WeakSet[Audience] = WeakSet()

    def _offered(self, context: Context) -> set[str]:
        capabilities = context.service.describe(context.revision)[1]
        rows = context.session.catalog.codec(context.revision).methods
        return {
            m
            for m in FILTERS
            if m in rows and declares(capabilities, rows[m].capability)
        }

    def of_session(self, context: Context) -> Listener:
        """Return the listener of a handshake session, which hears all that was offered."""
        listeners = self._listeners.setdefault(context.session, [])
        for listener in listeners:
            if not listener.context.stateless:
                return listener
        listeners.append(Listener(context.standing(), self._offered(context)))
        return listeners[-1]

    def subscribe(self, context: Context, uri: str, wanted: bool) -> None:
        uris = self.of_session(context).uris
        if wanted and len(uris) >= _MOST_URIS:
            raise ProtocolError(
                INVALID_PARAMS, f"A session may watch {_MOST_URIS} resources."
            )
        (uris.add if wanted else uris.discard)(uri)

    async def listen(self, context: Context) -> JsonObject:
        """Serve `subscriptions/listen` until the client or the server ends it."""
        service = context.service
        asked = context.message["params"]["notifications"]
        methods = {
            method for method in self._offered(context) if asked.get(FILTERS[method])
        }
        granted = {
            key: asked[key] for method, key in FILTERS.items() if method in methods
        }
        listener = Listener(context, methods)
        try:
            for uri in dict.fromkeys(granted.get(URIS, [])):
                await service.watch(context, uri, True)
                listener.uris.add(uri)
            await context.notify(
                ACKNOWLEDGED,
                with_meta({"notifications": granted}, listener.meta),
                context.revision,
            )
            if not context.session.connection.closed:
                await self._attend(listener)
        finally:
            for uri in listener.uris:
                await service.watch(context, uri, False)
        return with_meta({}, listener.meta)

    async def _attend(self, listener: Listener) -> None:
        session = listener.context.session
        listeners = self._listeners.setdefault(session, [])
        listeners.append(listener)
        try:
            await listener.dismissed.wait()
        finally:
            listeners.remove(listener)
            if not listeners:
                self._listeners.pop(session, None)

    def apart(self) -> "Audience":
        """Return an audience with changes of its own, which is dismissed with this one."""
        self._parts.add(part := Audience())
        return part

    def dismiss_all(self) -> None:
        for session in list(self._listeners):
            self.dismiss(session)

    def dismiss(self, session: "ServerSession") -> None:
        for part in self._parts:
            part.dismiss(session)
        for listener in self._listeners.pop(session, []):
            listener.dismissed.set()

    async def announce(
        self, method: str, params: Any = None, revision: str | None = None
    ) -> None:
        """Send a change to all who asked for it."""
        params = params or {}
        sends = [
            listener.context.session.notify(
                listener.context,
                method,
                with_meta(params, listener.meta) or None,
                revision,
            )
            for listeners in self._listeners.values()
            for listener in listeners
            if method in listener.methods
            and (method != UPDATED or covers(listener.uris, params["uri"]))
        ]
        await asyncio.gather(*sends)


def covers(uris: set[str], uri: str) -> bool:
    """An update may name a part of the resource that was subscribed to."""
    return uri in uris or any(uri.startswith(whole.rstrip("/") + "/") for whole in uris)
