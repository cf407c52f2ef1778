"""Carries a client's negotiation over its connection."""

import asyncio
from operator import itemgetter

from ..errors import ProtocolError
from ..protocol.data import JsonObject
from ..protocol.negotiation import Agreement, ClientNegotiation
from ..session.connection import Connection
from ..session.limits import FOREVER


async def negotiate(
    connection: Connection,
    negotiation: ClientNegotiation,
    outgoing: list[JsonObject],
    first_wait: float,
) -> tuple[Agreement, list[JsonObject]]:
    """Send `outgoing` and all that follows from it. Return what is yet to be sent."""
    asking: set[asyncio.Future[JsonObject]] = set()
    wait = first_wait
    # The opening requests must not be cancelled, and an old server may die of it.
    cancels = connection.sends_cancellations
    connection.sends_cancellations = False
    try:
        while negotiation.agreement is None:
            for request in outgoing:
                asking.add(
                    asyncio.ensure_future(response_to(connection, request, FOREVER))
                )
            done = await connection.pending.first_of(asking, wait)
            asking -= done
            if failures := list(filter(None, [task.exception() for task in done])):
                raise failures[0]
            replies = sorted((task.result() for task in done), key=itemgetter("id"))
            if replies:
                outgoing = [m for reply in replies for m in negotiation.receive(reply)]
            else:
                outgoing = negotiation.timeout()
            wait = connection.limits.timeout
    finally:
        for task in asking:
            task.cancel()
        await asyncio.gather(*asking, return_exceptions=True)
        connection.sends_cancellations = cancels
    return negotiation.agreement, outgoing


async def response_to(
    connection: Connection, request: JsonObject, timeout: float | None
) -> JsonObject:
    try:
        result = await connection.request(request, timeout)
    except ProtocolError as error:
        return error.response() | {"id": request["id"]}
    return {"jsonrpc": "2.0", "id": request["id"], "result": result}
