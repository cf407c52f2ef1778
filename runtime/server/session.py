"""A server's side of one connection, in either era."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import Any

from ..errors import (
    INTERNAL_ERROR,
    INVALID_PARAMS,
    INVALID_REQUEST,
    ProtocolError,
    TranslationError,
)
from ..jsontext import Pieces
from ..methods import Side
from ..protocol.data import JsonObject, as_data, dig, written
from ..protocol.input_required import InputRequired
from ..protocol.negotiation import (
    CLIENT_CAPABILITIES,
    CLIENT_INFO,
    DISCOVER,
    INITIALIZE,
    ServerNegotiation,
)
from ..protocol.peer_translation import Interpreter
from ..protocol.translation import ERROR
from ..session.connection import CANCELLED, PROGRESS, Connection, Work
from ..session.transport import Outlet
from .client_input import ask_now, input_required, resume
from .context import LOG, Context, LogLevel
from .service import Service
from .subscriptions import LISTEN


class ServerSession:
    peer: Side = "client"

    def __init__(
        self,
        service: Service,
        outlet: Outlet,
        caller: str | None = None,
        lasting: bool = True,
    ) -> None:
        self.lasting = lasting
        """Whether it is one client's, and not just one stateless request's."""
        self.end: Callable[[], object] = lambda: None
        """Asks the transport to close the session."""
        self.service = service
        self.catalog = service.catalog
        self.caller = caller
        self.loop = asyncio.get_running_loop()
        self.connection = Connection(self, outlet, service.limits, service.hook)
        self.connection.said = service.said
        self.interpreter = Interpreter(self.catalog, self.connection.warn_once)
        self.negotiation = ServerNegotiation.of(
            self.catalog, service.describe, revisions=service.revisions
        )
        self.log_level: LogLevel = "debug"
        self._metas: dict[str, JsonObject] = {}
        service.opened(self)

    async def close(self, reason: str, grace: float | None = None) -> None:
        """End the session, once its requests have finished or had `grace` seconds."""
        self.connection.close(reason)
        self.service.audience.dismiss(self)
        await self.connection.settle(grace)
        await self.service.closed(self)

    def meta_in(self, revision: str) -> JsonObject:
        """Return what the handshake said of the client, as a `_meta` of `revision` does."""
        agreed = self.negotiation.agreement
        if agreed is None or self.catalog.handshakes[revision]:
            return {}
        if revision not in self._metas:
            typed = partial(
                self.interpreter.translator.model,
                source=agreed.revision,
                target=revision,
            )
            self._metas[revision] = {
                CLIENT_CAPABILITIES: typed("ClientCapabilities", agreed.capabilities),
                CLIENT_INFO: typed("Implementation", agreed.info),
            }
        return self._metas[revision]

    # The role of a server in its connection

    def accept(self, request: JsonObject, outlet: Outlet) -> Work:
        if request["method"] in (INITIALIZE, DISCOVER):
            revision = self.negotiation.admit(request)
            return partial(self._introduce, Context(self, request, revision, outlet))
        return partial(self._respond, self._context(request, outlet))

    def notified(self, notification: JsonObject) -> None:
        if notification["method"] == CANCELLED:
            self.connection.cancel(dig(notification, "params", "requestId"))
        else:
            self.service.notified(self._context(notification, self.connection.outlet))

    def refusal(self, error: ProtocolError, request: Any) -> JsonObject:
        response = error.response()
        try:
            revision = self.negotiation.revision_of(request)
        except ProtocolError:
            return response
        return self.interpreter.translator.part(ERROR, response, revision, revision)

    def check_batch(self, batch: list[Any]) -> None:
        agreed = self.negotiation.agreement
        if agreed is None:
            raise ProtocolError(INVALID_REQUEST, "A batch must follow initialize.")
        self.catalog.codec(agreed.revision).check_batch(batch)

    def _context(self, message: JsonObject, outlet: Outlet) -> Context:
        context = Context(self, message, self.negotiation.revision_of(message), outlet)
        if self.catalog.is_core(message["method"], context.revision):
            context.typed, context.typed_in = self.interpreter.read_call(
                message, context.revision, "client"
            )
        elif not isinstance(message.get("params") or {}, dict):
            raise ProtocolError(INVALID_PARAMS, "params must be an object.")
        return context

    # Answering

    async def _introduce(self, context: Context) -> Pieces:
        method, revision = context.message["method"], context.revision
        description = (await self.service.bind(context)).describe(revision)
        return written(self.negotiation.result(method, revision, description))

    async def _respond(self, context: Context) -> Pieces:
        if self.service.binds:
            if not (context.stateless or self.negotiation.agreement):
                return written({})  # a ping before the handshake
            context.service = await self.service.bind(context)
        service = context.service
        try:
            if context.stateless:
                result = await self._respond_stateless(context)
                return service.stamped(result, context.revision)
            while True:
                try:
                    return written(await service.respond(context))
                except InputRequired as asking:
                    await ask_now(context, asking)
        except TranslationError as error:
            raise ProtocolError(INTERNAL_ERROR, str(error)) from None
        finally:
            context.over = True

    async def _respond_stateless(self, context: Context) -> Any:
        if context.message["method"] == LISTEN:
            return await context.service.audience.listen(context)
        params = context.message.get("params") or {}
        if context.typed and ("requestState" in params or "inputResponses" in params):
            resume(context, params)
        try:
            return await context.service.respond(context)
        except InputRequired as asking:
            return input_required(context, asking)

    # Speaking first

    async def notify(
        self, context: Context, method: str, params: Any, source: str | None
    ) -> None:
        """Send a notification, unless the client has no use for it."""
        message = {"jsonrpc": "2.0", "method": method}
        message |= {} if params is None else {"params": as_data(params)}
        if method == PROGRESS and context.over:
            return
        if method == LOG and not context.wants(dig(message, "params", "level")):
            return
        if method in self.catalog.homes:
            if not self.catalog.codec(context.revision).allows(method, "server"):
                return
            source = source or self.catalog.newest
            message = self.interpreter.outgoing(message, source, context.revision)
        if message:
            await self.connection.notify(message, context.outlet)
