"""A client's calls and callbacks for an extension."""

from collections.abc import Callable, Mapping
from typing import Any

from ..errors import InvalidReply, NotNegotiated, ProtocolError
from ..protocol.capabilities import has_extension
from ..protocol.data import JsonObject, with_meta
from ..protocol.extensions import Extension
from ..protocol.names import CLIENT_CAPABILITIES
from .blocking import BlockingClient
from .client import Client
from .session import Call, ClientSession


def declaring(
    extension: Extension, session: ClientSession, params: JsonObject
) -> JsonObject:
    """Return params whose request declares the extension."""
    meta = session.meta | (params.get("_meta") or {})
    declared = extension.added_to(meta[CLIENT_CAPABILITIES])
    return with_meta(params, {CLIENT_CAPABILITIES: declared})


async def send(
    extension: Extension,
    session: ClientSession,
    method: str,
    params: Mapping[str, Any],
    timeout: float | None = None,
) -> Any:
    """Send a request and return its typed result, or send a notification."""
    offered = has_extension(session.agreement.capabilities, extension.identifier)
    if not (session.stateless and offered):
        text = f"The server did not declare the extension {extension.identifier}."
        raise NotNegotiated(text)
    data = extension.own_params(method, params)
    if extension.methods[method].kind == "notification":
        return await session.notify(method, data, None)
    call = Call(method, declaring(extension, session, data), None, timeout)
    result = await session.send(call)
    try:
        return extension.read_result(method, result)
    except ProtocolError as error:
        raise InvalidReply(error.code, error.message) from None


def register(
    extension: Extension, client: Client | BlockingClient, method: str
) -> Callable[[Any], object]:
    """Return the decorator for the callback of one of the extension's notifications."""
    inner = client._client if isinstance(client, BlockingClient) else client

    def decorate(callback: Callable[[Any], Any]) -> object:
        client.handle(method)(
            lambda params: callback(extension.read_params(method, params))
        )
        owner = inner._callbacks
        owner.more_capabilities = extension.added_to(owner.more_capabilities)
        return callback

    return decorate
