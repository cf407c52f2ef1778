"""Holds an older server's call open while a stateless client fetches its input."""

import asyncio
import secrets
from collections.abc import Callable
from functools import partial
from typing import Any

from ..errors import INVALID_PARAMS, ProtocolError
from ..protocol.data import JsonObject
from ..protocol.input_required import InputRequired
from ..server.context import Context
from .upstream import Call, Upstream


class HeldCalls:
    def __init__(self, patience: float) -> None:
        self._patience = patience
        self._calls: dict[str, tuple[Upstream, Call, asyncio.TimerHandle]] = {}

    async def until_asked(
        self,
        context: Context,
        upstream: Upstream,
        call: Call,
        answer: asyncio.Future[Any],
    ) -> Any:
        """Return the server's answer, or raise InputRequired if it asks something first."""
        while not answer.done():
            for key in list(upstream.asks):
                ask = upstream.asks.pop(key)
                if context.can_ask(ask.question):
                    call.asks[key] = ask
                else:
                    upstream.refuse({key: ask}, "The client cannot answer this.")
            call.asks = {
                k: ask for k, ask in call.asks.items() if not ask.answer.done()
            }
            if call.asks:
                state = self.hold(upstream, call)
                if_task_is_cancelled(context, partial(self._expire, state["held"]))
                raise InputRequired(
                    {k: a.question for k, a in call.asks.items()}, state
                )
            await upstream.until_asked(answer)
        return answer.result()

    def hold(self, upstream: Upstream, call: Call) -> JsonObject:
        """Set a call aside, and return the state that resumes it."""
        key, call.context = secrets.token_urlsafe(12), None
        expiry = asyncio.get_running_loop().call_later(
            self._patience, self._expire, key
        )
        self._calls[key] = upstream, call, expiry
        return {"held": key}

    def resume(self, context: Context) -> tuple[Upstream, Call]:
        if context.state["held"] not in self._calls:
            text = "That round of the call is over, or has expired."
            raise ProtocolError(INVALID_PARAMS, text)
        upstream, call = self._take(context.state["held"])
        call.context = context
        for key, ask in call.asks.items():
            if key in context.answers and not ask.answer.done():
                ask.answer.set_result(context.answers[key])
        return upstream, call

    def _take(self, key: str) -> tuple[Upstream, Call]:
        upstream, call, expiry = self._calls.pop(key)
        expiry.cancel()
        return upstream, call

    def _expire(self, key: str) -> None:
        if key in self._calls:
            upstream, call = self._take(key)
            upstream.finish(call, cleanly=False)

    def expire_all(self) -> None:
        for key in list(self._calls):
            self._expire(key)


def if_task_is_cancelled(context: Context, undo: Callable[[], None]) -> None:
    """A task waits for input outside the leg, which would miss its cancellation there."""
    if context.is_task and (runner := asyncio.current_task()):
        runner.add_done_callback(lambda _: undo() if runner.cancelled() else None)
