"""One client's way through a relay: what it is shown of the server, and when that ends."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Hashable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from .. import tasks
from ..client.session import ClientSession
from ..errors import (
    INTERNAL_ERROR,
    METHOD_NOT_FOUND,
    ConnectionClosed,
    InvalidReply,
    NotNegotiated,
    ProtocolError,
    RemoteError,
    TranslationError,
)
from ..protocol.data import JsonObject, without
from ..protocol.negotiation import (
    INITIALIZED,
    Agreement,
)
from ..protocol.peer_translation import translator_of
from ..server.context import FILTERS, Context
from ..server.service import Service
from .forward import pass_on
from .held_calls import HeldCalls
from .upstream import LINK_KEYS, Upstream, without_meta

if TYPE_CHECKING:
    from .relay import Relay


class Leg(Service):
    """The real server, as one client sees it."""

    def __init__(self, relay: "Relay", key: Hashable, context: Context) -> None:
        self.catalog = relay.catalog
        super().__init__(relay.revisions, relay.limits, relay.hook, None)
        self.relay, self.key = relay, key
        self.client = Agreement(
            context.revision, context.client_capabilities, context.client_info
        )
        self.audience = relay.audience.apart()
        self._session = context.session
        self.shared = not context.session.lasting
        self.standing = None if context.stateless else context.standing()
        """Where what belongs to no call goes, if the client's era has such a place."""
        self.client_ready = asyncio.Event()
        if context.stateless:
            self.client_ready.set()
        self.upstreams: list[Upstream] = []
        self.held = HeldCalls(self.limits.longest_wait)
        self._watchers: Counter[str] = Counter()
        self._tasks: set[asyncio.Task[None]] = set()
        self.ready = asyncio.ensure_future(self._open())

    async def _open(self) -> None:
        try:
            upstream = await self.lease()
        except ProtocolError:
            self._end()
            raise
        self.server = upstream.session.agreement
        self.has_tasks = tasks.offered(self.server.capabilities)
        self._unflagged = await self._probe(upstream.session)
        if self.shared:
            self.relay.release(upstream)

    async def lease(self, name: str | None = None) -> Upstream:
        known = list(self.upstreams)
        upstream = await self.relay.lease(self, name)
        session = upstream.session
        if upstream not in known and session.stateless and not (self.shared and known):
            # An older client is sent these unasked, and a stateless one may ask any time.
            if self.standing:
                await session.set_level("debug")
            with suppress(ProtocolError, OSError):
                await session.subscriptions.watch_lists(FILTERS)
        return upstream

    async def _probe(self, session: ClientSession) -> JsonObject:
        """The first revision has completion but no capability for it, so try it."""
        method, offered = "completion/complete", session.agreement.capabilities
        row = self.catalog.codec(session.revision).methods.get(method)
        if not row or row.capability:
            return {}
        if not offered.keys() & {"prompts", "resources"}:
            return {}
        params = {
            "ref": {"type": "ref/prompt", "name": ""},
            "argument": {"name": "", "value": ""},
        }
        try:
            await session.call(method, params, session.revision, 2)
        except (ProtocolError, OSError) as error:
            if getattr(error, "code", METHOD_NOT_FOUND) == METHOD_NOT_FOUND:
                return {}
        return {"completions": {}}

    def introduce(
        self, peer: Agreement, name: str, revision: str
    ) -> tuple[JsonObject, JsonObject]:
        """Return what both revisions define of a peer's identity and capabilities."""
        fit = translator_of(self.catalog).part

        def carried(name: str, data: JsonObject) -> JsonObject:
            own = fit(name, data, peer.revision, peer.revision)
            return fit(name, own, peer.revision, revision)

        info = peer.info or {"name": "unknown", "version": "0"}
        capabilities = without(peer.capabilities, "tasks")  # each link has its own
        return carried("Implementation", info), carried(name, capabilities)

    def describe(self, revision: str) -> tuple[JsonObject, JsonObject, str | None]:
        name, fit = "ServerCapabilities", translator_of(self.catalog).part
        info, capabilities = self.introduce(self.server, name, revision)
        capabilities = capabilities | fit(name, self._unflagged, revision, revision)
        if self.has_tasks:
            capabilities = tasks.declaring(capabilities, self.catalog, revision)
        return info, capabilities, self.server.instructions

    def typed_in(self, method: str, revision: str) -> str:
        return self.server.revision

    def later(self, work: Callable[[], Awaitable[Any]]) -> None:
        """Pass something on in its turn, once both sides are ready for it."""

        async def run() -> None:
            with suppress(ProtocolError):
                await asyncio.shield(self.ready)
                await self.client_ready.wait()
                try:
                    await work()
                except (NotNegotiated, TranslationError, ValueError, OSError) as error:
                    self.relay.say(f"A notification was not passed on. {error}")

        self._tasks.add(task := asyncio.ensure_future(run()))
        task.add_done_callback(self._tasks.discard)

    # Ending

    def discard(self, upstream: Upstream) -> None:
        if upstream in self.upstreams:
            self.upstreams.remove(upstream)
            self.relay.stop(upstream)
        if not self.upstreams:
            self.relay.forget(self)
            self.audience.dismiss_all()

    def lose(self, upstream: Upstream) -> None:
        if upstream in self.upstreams:
            connection = upstream.session.connection
            fate = str(connection.closed).partition("\n")[0]
            self.relay.fail(
                f"{fate} The last message sent to it was {connection.last_sent}."
            )
            self.discard(upstream)
            if not self.shared:
                self._end()

    def _end(self) -> None:
        self.relay.forget(self)
        if not self.shared:
            self._session.end()

    async def close(self) -> None:
        self.relay.forget(self)
        for task in self.ready, *self._tasks:
            task.cancel()
        await asyncio.gather(self.ready, *self._tasks, return_exceptions=True)
        self.held.expire_all()
        for upstream in list(self.upstreams):
            self.discard(upstream)
        await self.relay.stopped()

    # From the client

    def notified(self, context: Context) -> None:
        method = context.message["method"]
        params = without_meta(context.message.get("params"), *LINK_KEYS)

        async def forward() -> None:
            if method == INITIALIZED:
                context.service = self
                self.audience.of_session(context)
            else:
                await self.first().session.notify(method, params, context.typed_in)

        self.client_ready.set()
        self.later(forward)

    def first(self) -> Upstream:
        if not self.upstreams:
            raise ConnectionClosed("The server has gone.")
        return self.upstreams[0]

    async def watch(self, context: Context, uri: str, wanted: bool) -> None:
        self._watchers[uri] += 1 if wanted else -1
        try:
            if self._watchers[uri] == wanted and (wanted or self.upstreams):
                await self.first().session.subscriptions.watch(uri, wanted)
        except BaseException as error:
            self._watchers[uri] -= wanted
            raise _for_the_client(error) from None
        finally:
            if not self._watchers[uri]:
                del self._watchers[uri]

    async def respond(self, context: Context) -> Any:
        self.client_ready.set()
        try:
            return await pass_on(self, context)
        except Exception as error:
            raise _for_the_client(error) from None


def _for_the_client(error: BaseException) -> BaseException:
    """Turn each way in which a call to the server fails into the client's error."""
    if isinstance(error, RemoteError):
        return ProtocolError(error.code, error.message, error.data)
    if isinstance(error, NotNegotiated):
        return ProtocolError(METHOD_NOT_FOUND, str(error))
    if isinstance(error, InvalidReply | OSError | ValueError):
        return ProtocolError(INTERNAL_ERROR, str(error).partition("\n")[0])
    return error
