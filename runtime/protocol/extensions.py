"""An extension's methods on a session: negotiated, validated and typed like the core's."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from ..codec import read_result, validate
from ..errors import InvalidReply, NotNegotiated, ProtocolError, missing
from ..methods import Method
from ..server.context import Context
from ..session.threads import awaitable
from .capabilities import has_extension
from .data import JsonObject, as_data, wire_params, with_meta
from .negotiation import CLIENT_CAPABILITIES

if TYPE_CHECKING:
    from ..client.blocking import BlockingClient
    from ..client.client import Client
    from ..client.session import ClientSession
    from ..server.server import Server


class Extension:
    def __init__(self, identifier: str, methods: Mapping[str, Method]) -> None:
        self.identifier, self.methods = identifier, methods

    def added_to(self, capabilities: JsonObject) -> JsonObject:
        return capabilities | {
            "extensions": {self.identifier: {}, **capabilities.get("extensions", {})}
        }

    def demand(self, context: Context) -> None:
        """Raise -32021 unless the client declared the extension with this request."""
        if not has_extension(context.client_capabilities, self.identifier):
            raise missing("extensions", self.identifier)

    def params(self, method: str, params: Any) -> Any:
        """Type the params of a message, or raise -32602."""
        row = self.methods[method]
        message = {"jsonrpc": "2.0", "method": method, "params": params or {}}
        return validate(
            row.message, message | ({"id": 0} if row.results else {}), method
        ).params

    def _outgoing(self, method: str, params: Mapping[str, Any]) -> JsonObject:
        # None means "not given", except for a member that must be there.
        fields = getattr(self.methods[method].params, "model_fields", {})
        optional = {f.alias or n for n, f in fields.items() if not f.is_required()}
        data = dict.fromkeys(params.keys() - optional - {"_meta"}) | wire_params(params)
        try:
            self.params(method, data)
        except ProtocolError as mistake:
            raise ValueError(mistake.message) from None
        return data

    # A client's part

    def declaring(self, session: "ClientSession", params: JsonObject) -> JsonObject:
        """Return params whose request declares the extension."""
        meta = params.get("_meta") or {}
        declared = self.added_to((session.meta | meta)[CLIENT_CAPABILITIES])
        return with_meta(params, {CLIENT_CAPABILITIES: declared})

    async def call(
        self,
        session: "ClientSession",
        method: str,
        params: Mapping[str, Any],
        timeout: float | None = None,
    ) -> Any:
        offered = has_extension(session.agreement.capabilities, self.identifier)
        if not (session.stateless and offered):
            raise NotNegotiated(
                f"The server did not declare the extension {self.identifier}."
            )
        row, data = self.methods[method], self._outgoing(method, params)
        if not row.results:
            return await session.notify(method, data, session.revision)
        result, _ = await session.call(
            method, self.declaring(session, data), session.revision, timeout
        )
        try:
            return read_result(row, {"resultType": "complete"} | result, method)
        except ProtocolError as error:
            raise InvalidReply(error.code, error.message) from None

    async def send(
        self,
        client: "Client",
        method: str,
        params: Mapping[str, Any],
        timeout: float | None = None,
    ) -> Any:
        return await self.call(client.session, method, params, timeout)

    def hear(
        self, client: "Client | BlockingClient", method: str
    ) -> Callable[[Any], object]:
        def register(callback: Callable[[Any], Any]) -> object:
            client.handle(method)(lambda params: callback(self.params(method, params)))
            client.declare(self)
            return callback

        return register

    # A server's part

    def handle(self, server: "Server", method: str) -> Callable[[Any], object]:
        def register(handler: Callable[..., Any]) -> object:
            run, row = awaitable(handler), self.methods[method]

            async def serve(context: Context, params: JsonObject) -> Any:
                if not row.results:
                    return await run(context, self.params(method, params))
                self.demand(context)
                result = as_data(await run(context, self.params(method, params)))
                try:
                    return read_result(
                        row, {"resultType": "complete"} | (result or {}), method
                    )
                except ProtocolError as mistake:
                    raise TypeError(mistake.message) from None

            server.extend(self, method, serve)
            return handler

        return register

    async def notify(
        self, context: Context, method: str, params: Mapping[str, Any]
    ) -> None:
        """Send a notification, if the client declared the extension."""
        data = self._outgoing(method, params)
        if has_extension(context.client_capabilities, self.identifier):
            await context.notify(method, data)
