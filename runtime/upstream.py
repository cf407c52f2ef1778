"""A relay's connection to its server, and what that server says unasked.

An older server's requests name no call. For a stateless client they wait here until a
call that can carry them comes by, and that call is then held open for the answers.
"""

import asyncio
import secrets
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from .calling import ClientSession
from .changes import SUBSCRIPTION_ID
from .connection import FOREVER, PROGRESS
from .context import FILTERS, LOG, Context
from .data import JsonObject, as_data, dig
from .errors import INTERNAL_ERROR, METHOD_NOT_FOUND, NotNegotiated, ProtocolError
from .inputs import Question
from .tasks.following import RemoteTask

if TYPE_CHECKING:
    from .leg import Leg


@dataclass(eq=False)
class Call:
    """A client's request, on its way through."""

    context: Context | None
    """None while it is held for input."""
    token: Any
    """The progress token that the server knows."""
    task: "asyncio.Future[tuple[Any, str]] | None" = None
    asks: dict[str, "Ask"] = field(default_factory=dict)
    expiry: asyncio.TimerHandle | None = None


@dataclass(eq=False)
class Ask:
    question: Question
    answer: asyncio.Future[Any]


def without_meta(params: Any, *keys: str) -> JsonObject:
    """Return params without the `_meta` keys that belong to one link alone."""
    rest: JsonObject = {k: v for k, v in (params or {}).items() if k != "_meta"}
    meta = dig(params, "_meta")
    kept = (
        {k: v for k, v in meta.items() if k not in keys}
        if isinstance(meta, dict)
        else None
    )
    return rest | {"_meta": kept} if kept else rest


class Upstream:
    session: ClientSession

    def __init__(self, leg: "Leg") -> None:
        self.leg, relay = leg, leg.relay
        self.catalog, self.revisions = relay.catalog, relay.server_revisions
        self.limits, self.hook = relay.limits, relay.hook
        self.calls: list[Call] = []
        self.asks: dict[str, Ask] = {}
        self.asked = asyncio.Event()
        self.farewells: set[asyncio.Task[None]] = set()
        """Cancellations of the server's tasks, which must arrive before the link closes."""
        self.name = secrets.token_hex(4)
        self.leased = True
        self.level: str | None = None

    def describe(self, revision: str) -> tuple[JsonObject, JsonObject]:
        leg = self.leg
        # A client's own tasks do not cross the relay.
        capabilities = {
            k: v for k, v in leg.client.capabilities.items() if k != "tasks"
        }
        return (
            leg.carried(
                "Implementation",
                leg.client.info or {"name": "unknown", "version": "0"},
                leg.client.revision,
                revision,
            ),
            leg.carried(
                "ClientCapabilities",
                capabilities,
                leg.client.revision,
                revision,
            ),
        )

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
            return await context.session.request(context, question, FOREVER)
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
        self.asks[key] = ask = Ask(question, asyncio.get_running_loop().create_future())
        self.asked.set()
        try:
            return await asyncio.wait_for(ask.answer, self.limits.longest_wait)
        finally:
            self.asks.pop(key, None)

    def abandon(self, id: str) -> None:
        """Cancel one of the server's tasks."""
        farewell = self.session.connection.spawn(RemoteTask(self.session, id).abandon())
        self.farewells.add(farewell)
        farewell.add_done_callback(self.farewells.discard)

    def refuse(self, asks: dict[str, Ask], reason: str) -> None:
        for ask in asks.values():
            if not ask.answer.done():
                ask.answer.set_exception(ProtocolError(INTERNAL_ERROR, reason))

    def notified(self, notification: Any, revision: str) -> None:
        data = as_data(notification)
        method, params = data["method"], without_meta(
            data.get("params"), SUBSCRIPTION_ID
        )
        leg, context = self.leg, self._context()
        if method in FILTERS:
            return leg.later(lambda: leg.audience.announce(method, params, revision))
        if method == PROGRESS:
            call = next(
                (c for c in self.calls if c.token == params["progressToken"]), None
            )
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
