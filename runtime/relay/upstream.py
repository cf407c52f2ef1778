"""A relay's connection to its server, and what that server says unasked.

An older server's requests name no call. For a stateless client they wait here until a
call that can carry them comes by, and that call is then held open for the answers.
"""

import asyncio
import secrets
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from ..client.session import ClientSession
from ..errors import (
    INTERNAL_ERROR,
    METHOD_NOT_FOUND,
    NotNegotiated,
    ProtocolError,
    RemoteError,
)
from ..protocol.capabilities import declares
from ..protocol.data import JsonObject, as_data, dig, with_meta, without
from ..protocol.input_required import Question
from ..protocol.negotiation import CLIENT_CAPABILITIES, CLIENT_INFO, PROTOCOL_VERSION
from ..server.client_input import ask
from ..server.context import FILTERS, LOG, LOG_LEVEL, Context, LogLevel, is_as_severe
from ..server.subscriptions import SUBSCRIPTION_ID
from ..session.connection import PROGRESS
from ..session.limits import FOREVER
from ..tasks.client import RemoteTask

if TYPE_CHECKING:
    from .downstream import Leg

LINK_KEYS = (PROTOCOL_VERSION, CLIENT_INFO, CLIENT_CAPABILITIES, LOG_LEVEL)
"""What a stateless client's `_meta` says of its own link."""


@dataclass(eq=False)
class Call:
    """A client's request, on its way through."""

    context: Context | None
    """None while it is held for input."""
    token: Any
    """The progress token that the server knows."""
    task: "asyncio.Future[tuple[Any, str]] | None" = None
    asks: dict[str, "Ask"] = field(default_factory=dict)


@dataclass(eq=False)
class Ask:
    question: Question
    answer: asyncio.Future[Any]


def without_meta(params: Any, *keys: str) -> JsonObject:
    """Return params without the `_meta` keys that belong to one link alone."""
    rest, meta = without(params or {}, "_meta"), dig(params, "_meta")
    return with_meta(rest, without(meta, *keys)) if isinstance(meta, dict) else rest


class Upstream:
    session: ClientSession

    def __init__(self, leg: "Leg") -> None:
        self.leg, relay = leg, leg.relay
        self.catalog, self.revisions = relay.catalog, relay.server_revisions
        self.limits, self.hook = relay.limits, relay.hook
        self.calls: list[Call] = []
        self.asks: dict[str, Ask] = {}
        self._sleepers: set[asyncio.Future[None]] = set()
        self.farewells: set[asyncio.Task[None]] = set()
        """Cancellations of the server's tasks, which must arrive before the link closes."""
        self.name = secrets.token_hex(4)
        self.leased = True
        self._level: LogLevel | None = None

    def describe(self, revision: str) -> tuple[JsonObject, JsonObject]:
        return self.leg.introduce(self.leg.client, "ClientCapabilities", revision)

    def finish(self, call: Call, *, cleanly: bool) -> None:
        self.calls.remove(call)
        self.refuse(call.asks, "The call has ended.")
        if call.task and not call.task.cancel() and not call.task.cancelled():
            call.task.exception()  # nobody is left to hear it
        if not self.leg.shared:
            return
        if cleanly:
            self.leg.relay.release(self)
        else:  # it may yet speak of a call that is not the next client's
            self.leg.discard(self)

    def _context(self) -> Context | None:
        """Return the client's request that the server is most likely speaking of."""
        contexts = (call.context for call in reversed(self.calls) if call.context)
        return next(contexts, self.leg.standing)

    async def answer(self, request: Any, revision: str) -> Any:
        data = as_data(request)
        question = Question(data["method"], data.get("params"), revision)
        try:
            if self.leg.standing is None:
                return await self._wait_for_a_call(question)
            await self.leg.client_ready.wait()
            context = self._context() or self.leg.standing
            return await ask(context, question, FOREVER)
        except ProtocolError as error:
            raise ProtocolError(error.code, error.message, error.data) from None
        except (NotNegotiated, OSError) as error:
            raise ProtocolError(
                INTERNAL_ERROR, f"The client gave no answer. {error}"
            ) from None

    async def _wait_for_a_call(self, question: Question) -> Any:
        row = self.catalog.codec(self.leg.client.revision).methods.get(question.method)
        if not (row and row.embedded and self.leased):
            raise ProtocolError(
                METHOD_NOT_FOUND, "A stateless client cannot be asked this now."
            )
        key = secrets.token_hex(4)
        self.asks[key] = waiting = Ask(
            question, asyncio.get_running_loop().create_future()
        )
        for sleeper in self._sleepers:
            _wake(sleeper)
        try:
            return await asyncio.wait_for(waiting.answer, self.limits.longest_wait)
        finally:
            self.asks.pop(key, None)

    async def until_asked(self, answer: asyncio.Future[Any]) -> None:
        """Wait until the server asks something, or else gives this answer."""
        self._sleepers.add(sleeper := asyncio.get_running_loop().create_future())
        answer.add_done_callback(lambda _: _wake(sleeper))
        try:
            await sleeper
        finally:
            self._sleepers.remove(sleeper)

    async def want_logs(self, level: LogLevel) -> None:
        """An older server has one level for all calls, so it gets the lowest asked for."""
        if not declares(self.session.agreement.capabilities, "logging"):
            return
        if self._level is None or not is_as_severe(level, self._level):
            self._level = level
            with suppress(RemoteError):
                await self.session.set_level(level)

    def abandon(self, id: str) -> None:
        """Cancel one of the server's tasks."""
        farewell = self.session.connection.spawn(RemoteTask(self.session, id).abandon())
        self.farewells.add(farewell)
        farewell.add_done_callback(self.farewells.discard)

    def refuse(self, asks: dict[str, Ask], reason: str) -> None:
        for waiting in asks.values():
            if not waiting.answer.done():
                waiting.answer.set_exception(ProtocolError(INTERNAL_ERROR, reason))

    def notified(self, notification: Any, revision: str) -> None:
        data = as_data(notification)
        method = data["method"]
        params = without_meta(data.get("params"), SUBSCRIPTION_ID)
        leg, context = self.leg, self._context()
        if method in FILTERS:
            return leg.later(lambda: leg.audience.announce(method, params, revision))
        if method == PROGRESS:
            token = params["progressToken"]
            call = next((call for call in self.calls if call.token == token), None)
            context = call.context if call else leg.standing
            if call and context:  # a later round has a token of its own
                params = params | {"progressToken": context.meta.get("progressToken")}
            if params["progressToken"] is None:
                return None
        elif leg.shared and not self.session.stateless:
            if method == LOG:
                leg.relay.say(
                    "An older server's logs name no call, so stateless HTTP clients get none."
                )
            return None
        elif method == LOG and leg.standing is None:
            wanting = (
                c.context for c in self.calls if c.context and c.context.log_level
            )
            context = next(wanting, None)
        if context:
            leg.later(lambda: context.notify(method, params or None, revision))


def _wake(sleeper: asyncio.Future[None]) -> None:
    if not sleeper.done():
        sleeper.set_result(None)
