"""What a handler knows of its request, and can do while it runs."""

import asyncio
from collections.abc import Coroutine, Mapping
from contextvars import ContextVar
from copy import copy
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypeVar, get_args

from .. import jsontext
from ..errors import ProtocolError, TranslationError
from ..model import Model
from ..protocol.data import JsonObject, as_data, dig, wire_params
from ..protocol.input_required import Question, Round
from ..protocol.negotiation import CLIENT_CAPABILITIES, CLIENT_INFO
from ..session.connection import PROGRESS
from ..session.transport import Outlet
from .client_input import ask, phrase

if TYPE_CHECKING:
    from .caller import Caller
    from .session import ServerSession

Value = TypeVar("Value")
LogLevel: TypeAlias = Literal[
    "debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"
]
LOG_LEVELS = get_args(LogLevel)
LOG_LEVEL = "io.modelcontextprotocol/logLevel"
LOG = "notifications/message"
SET_LEVEL = "logging/setLevel"

TOOLS_CHANGED = "notifications/tools/list_changed"
UPDATED = "notifications/resources/updated"
URIS = "resourceSubscriptions"
FILTERS = {
    TOOLS_CHANGED: "toolsListChanged",
    "notifications/prompts/list_changed": "promptsListChanged",
    "notifications/resources/list_changed": "resourcesListChanged",
    UPDATED: URIS,
}
"""The member of a subscription's filter that asks for each notification."""

CALLER: "ContextVar[Caller | None]" = ContextVar("caller", default=None)
"""Set for each HTTP request, since those of one session may bring different tokens."""

_FIRST_ROUND = Round()


def is_as_severe(level: LogLevel, other: LogLevel) -> bool:
    return LOG_LEVELS.index(level) >= LOG_LEVELS.index(other)


class Context:
    """One request or notification from a client."""

    __slots__ = (
        "_arguments",
        "answers",
        "caller",
        "is_task",
        "message",
        "outlet",
        "over",
        "revision",
        "round",
        "service",
        "session",
        "stateless",
        "typed",
        "typed_in",
    )

    def __init__(
        self,
        session: "ServerSession",
        message: JsonObject,
        revision: str,
        outlet: Outlet,
    ) -> None:
        self.session = session
        self.service = session.service
        # A server in memory must not inherit the caller of a handler that calls it.
        self.caller = CALLER.get() if session.caller else None
        """Who sent this, and with which scopes, if the endpoint has `auth`."""
        self.message = message
        """The message as it came."""
        self.revision = revision
        """The revision that the client speaks."""
        self.stateless = not session.catalog.handshakes[revision]
        self.outlet = outlet
        self.typed: Any = None
        """The message as a model of `typed_in`, unless its method is a custom one."""
        self.typed_in = revision
        self._arguments: bytes | None = None
        self.over = False
        self.is_task = False
        self.round = _FIRST_ROUND
        self.answers: Mapping[str, Any] = {}
        """The client's answers in this call so far, by the keys of their questions."""

    def remember_arguments(self) -> None:
        """A tool is given the message's own lists and dicts, and may change them."""
        arguments = self.message["params"].get("arguments") or {}
        for value in arguments.values():
            if type(value) is dict or type(value) is list:
                self._arguments = jsontext.write(arguments)
                break

    def rewind(self) -> None:
        """Undo what the handler did to its params, for the next round."""
        if self._arguments:
            arguments = {"arguments": jsontext.parse(self._arguments)}
            self.message = self.message | {"params": self.message["params"] | arguments}
        if self.typed:
            read = self.session.interpreter.read_call
            self.typed, self.typed_in = read(self.message, self.revision, "client")

    def standing(self) -> "Context":
        """Return the context for what belongs to this session, but to no request."""
        context = Context(
            self.session, {}, self.revision, self.session.connection.outlet
        )
        context.service = self.service
        return context

    def detached(self, outlet: Outlet) -> "Context":
        """Return the context of a task that goes on after this request is answered."""
        context = copy(self)
        context.outlet, context.is_task = outlet, True
        return context

    @property
    def state(self) -> Any:
        """The state that this handler gave to `InputRequired` last time, or None."""
        return self.round.state

    def answer(self, key: str, model: type[Value]) -> Value | None:
        """Return the answer under `key`, typed as `model`, if there is such a one yet."""
        answer = self.answers.get(key)
        return answer if isinstance(answer, model) else None

    @property
    def meta(self) -> JsonObject:
        """The request's `_meta`."""
        return dig(self.message, "params", "_meta") or {}

    @property
    def client_capabilities(self) -> JsonObject:
        agreed = self.session.negotiation.agreement
        if self.stateless or agreed is None:
            return self.meta.get(CLIENT_CAPABILITIES, {})  # type: ignore[no-any-return]
        return agreed.capabilities

    @property
    def client_info(self) -> JsonObject | None:
        agreed = self.session.negotiation.agreement
        if self.stateless or agreed is None:
            return self.meta.get(CLIENT_INFO)
        return agreed.info

    @property
    def log_level(self) -> LogLevel | None:
        """The least severe level that the client wants, if it wants any."""
        return self.meta.get(LOG_LEVEL) if self.stateless else self.session.log_level

    def wants(self, level: LogLevel) -> bool:
        """Say whether the client wants log messages of this level."""
        if level not in LOG_LEVELS:
            raise ValueError(f"The level {level!r} is not one of {LOG_LEVELS}.")
        least = self.log_level
        return least is not None and is_as_severe(level, least)

    def can_ask(self, question: Question) -> bool:
        """Say whether this client could answer `question`."""
        try:
            phrase(self, question)
        except (ProtocolError, TranslationError):
            return False
        return True

    async def progress(
        self, progress: float, total: float | None = None, message: str | None = None
    ) -> None:
        """Report progress, if the client asked for that."""
        if (token := self.meta.get("progressToken")) is not None:
            params = {"progress": progress, "total": total, "message": message}
            await self.notify(PROGRESS, {"progressToken": token} | wire_params(params))

    async def log(self, level: LogLevel, data: Any, logger: str | None = None) -> None:
        """Send a log message, if the client wants that level."""
        await self.notify(LOG, {"level": level, "data": data, "logger": logger})

    async def notify(
        self,
        method: str,
        params: Model | JsonObject | None = None,
        revision: str | None = None,
    ) -> None:
        """Send a notification that belongs to this request."""
        if method in FILTERS:  # a change goes to whoever asked for it
            await self.service.audience.announce(method, as_data(params), revision)
        else:
            await self.session.notify(self, method, params, revision)

    async def request(
        self,
        method: str,
        params: Model | JsonObject | None = None,
        timeout: float | None = None,
    ) -> Any:
        """Send a request, such as a custom one. Stateless revisions have none from servers."""
        return await ask(self, Question(method, params), timeout)

    def hang_up(self, retry: float = 1) -> None:
        """On HTTP in 2025-11-25, free the connection: the client resumes in `retry` seconds."""
        if not self.stateless:
            self.outlet.hang_up(retry)

    def from_thread(self, call: Coroutine[Any, Any, Value]) -> Value:
        """Run one of this context's calls from a sync handler, and wait for it."""
        return asyncio.run_coroutine_threadsafe(call, self.session.loop).result()
