"""A client's request on its way through a relay, and the server's questions about it."""

import asyncio
import secrets
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from ..client.session import Reply
from ..errors import INTERNAL_ERROR, ProtocolError
from ..protocol.input_required import Question
from ..server.request import Request
from ..tasks.client import RemoteTask
from .outbox import Outbox


@dataclass(eq=False)
class OpenQuestion:
    question: Question
    answer: asyncio.Future[Reply] = field(default_factory=asyncio.Future)

    def refuse(self, reason: str) -> None:
        if not self.answer.done():
            self.answer.set_exception(ProtocolError(INTERNAL_ERROR, reason))


@dataclass(eq=False)
class RelayedCall:
    request: Request
    """The request of the latest round."""
    progress_token: Any = None
    """The token that the server knows."""
    outbox: Outbox | None = None
    """For the server's notifications about the call, once there are any."""
    work: asyncio.Task[Reply] | None = None
    """Waits for the server's result, if that may outlast the client's request."""
    task: RemoteTask | None = None
    """The server's task, if the call became one."""
    questions: dict[str, OpenQuestion] = field(default_factory=dict)
    news: asyncio.Future[None] | None = None
    is_held = False
    """Whether it waits for its client to come back with answers."""
    expiry: asyncio.TimerHandle | None = None

    def add_question(self, question: OpenQuestion) -> None:
        self.questions[secrets.token_hex(4)] = question
        self.wake()

    def wake(self, *_: object) -> None:
        if self.news and not self.news.done():
            self.news.set_result(None)


CURRENT_CALL: ContextVar[RelayedCall | None] = ContextVar("call", default=None)
"""Tells whose message it is, for those that are read on behalf of one call alone: those
on an HTTP request's own stream, and a polled task's questions."""
