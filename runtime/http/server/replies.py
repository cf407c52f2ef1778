"""How the answer to a POST goes out: as JSON or as events, and with which status."""

import asyncio
from typing import Any

from ...errors import (
    HEADER_MISMATCH,
    METHOD_NOT_FOUND,
    MISSING_CAPABILITY,
    UNSUPPORTED_VERSION,
)
from .requests import Request
from .sessions import HttpSession
from .streams import KEEP_ALIVE, Headers, Stream, reply

STATUS = {
    METHOD_NOT_FOUND: 404,
    HEADER_MISMATCH: 400,
    MISSING_CAPABILITY: 400,
    UNSUPPORTED_VERSION: 400,
}
"""The status of these errors in a stateless revision."""

_RESUMABLE_AFTER = 0.1
_UNPRIMED = ("2024-11-05", "2025-03-26", "2025-06-18")
"""Their clients take an event without data for a broken message, and do not poll."""


async def serve_in_session(
    request: Request, data: Any, session: HttpSession, headers: Headers
) -> None:
    stream, agreed = Stream(), session.core.negotiation.agreement
    stream.polled = agreed is not None and agreed.revision not in _UNPRIMED
    session.core.connection.receive(data, stream)
    await answer(request, stream, session, headers)


async def answer(
    request: Request, stream: Stream, session: HttpSession | None, headers: Headers
) -> None:
    """Reply with JSON if the answer comes alone and soon, and else with events."""
    if stream.ended:
        return await _answer_unserved(request, stream, session)
    stream.reader = request  # nothing may be dropped before it is sent
    await asyncio.sleep(0)
    if not (body := stream.sole_answer):
        with stream.read_by(request.receive) as reader:
            if not (stream.events or stream.ended or stream.retry is not None):
                await stream.news(_RESUMABLE_AFTER if session else KEEP_ALIVE)
            if not (body := stream.sole_answer):
                opening = _priming(stream, session) if session else b""
                return await stream.play(request.send, reader, 0, headers, opening)
    status = 200 if session else STATUS.get(stream.error or 0, 200)
    await reply(request.send, status, body, headers)


async def _answer_unserved(
    request: Request, stream: Stream, session: HttpSession | None
) -> None:
    """Reply where there was no request, or it was refused unread."""
    if (body := stream.sole_answer) is None:
        return await reply(request.send, 202)
    if session is None:
        status = STATUS.get(stream.error or 0, 400)
    else:  # an older client hears an error to its request only with a 200
        status = 400 if body.startswith(b'{"jsonrpc":"2.0","id":null') else 200
    await reply(request.send, status, body)


def _priming(stream: Stream, session: HttpSession) -> bytes:
    """Give the client an event id at once, so that it can resume from the very start."""
    session.keep(stream)
    if not stream.polled:
        return b""
    return f"id: {stream.name}-0\nretry: 1000\ndata:\n\n".encode()


async def play(
    request: Request, stream: Stream, after: int, opening: bytes = b""
) -> None:
    with stream.read_by(request.receive) as reader:
        await stream.play(request.send, reader, after, [], opening)
