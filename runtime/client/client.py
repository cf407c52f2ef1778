"""`Client`: calls written for one revision, reaching servers of every built one."""

import asyncio
import inspect
import os
from collections.abc import (
    AsyncIterator,
    Awaitable,
    Callable,
    Iterable,
    Mapping,
    Sequence,
)
from functools import partial
from typing import TYPE_CHECKING, Any, Self, TypeAlias, TypeVar

from ..catalog import Catalog
from ..errors import (
    INTERNAL_ERROR,
    INVALID_PARAMS,
    METHOD_NOT_FOUND,
    InvalidReply,
    ProtocolError,
    TranslationError,
    quote,
)
from ..model import Model
from ..protocol.data import JsonObject, as_data, custom_result, method_of, wire_params
from ..protocol.input_required import round_members
from ..protocol.negotiation import Agreement
from ..protocol.peer_translation import translator_of
from ..server.context import LOG, TOOLS_CHANGED, LogLevel
from ..server.memory import Link, MemoryLink
from ..server.service import Service
from ..session.hooks import Hook
from ..session.limits import Limits
from ..session.threads import awaitable
from ..tasks import unmarked
from ..tasks.client import RemoteTask
from ..tasks.handles import TaskHandle, start
from .session import ClientSession, connect
from .stdio import Child, Command
from .tool_cache import OutputSchemas

if TYPE_CHECKING:
    from ..http.endpoint import Http
    from ..protocol.extensions import Extension

Function = TypeVar("Function", bound=Callable[..., Any])
Params = TypeVar("Params")
Result = TypeVar("Result")
Callback: TypeAlias = Callable[[Params], Awaitable[Result] | Result]
Target: TypeAlias = "Service | Command | Http | str | Sequence[str | os.PathLike[str]]"

_DECLARED = {"elicitation": {"form": {}}, "roots": {"listChanged": True}}


def reaching(target: Target) -> tuple[Callable[[], Link], bool]:
    """Return what makes a link to `target`, and whether each link is a new process."""
    if isinstance(target, Service):
        return partial(MemoryLink, target), False
    if isinstance(target, Command):
        return partial(Child, target), True
    if isinstance(target, Sequence) and not isinstance(target, str):
        if not target:
            raise ValueError("The command is empty.")
        return partial(Child, Command(target)), True
    from ..http.client.transport import HttpLink

    return partial(HttpLink, target), False


class Client:
    """A connection to one server. Register callbacks, then enter it with `async with`.

    A call may raise RemoteError, InvalidReply, NotNegotiated, TranslationError,
    TimeoutError or ConnectionClosed.
    """

    catalog: Catalog

    def __init__(
        self,
        target: Target,
        *,
        name: str = "mcpgen-client",
        version: str = "0",
        info: Mapping[str, Any] | None = None,
        capabilities: Mapping[str, Any] | None = None,
        revisions: Iterable[str] | None = None,
        probe_timeout: float = 3,
        cancellations: bool = True,
        hook: Hook | None = None,
        limits: Limits | None = None,
    ) -> None:
        """`info` and `capabilities` add wire members to what the client says of itself."""
        self.revisions = self.catalog.select(revisions)
        self.limits, self.hook = limits or Limits(), hook
        self.info = {"name": name, "version": version, **(info or {})}
        self._reach, self._restarts = reaching(target)
        self._more_capabilities = dict(capabilities or {})
        self._probe_timeout, self._cancellations = probe_timeout, cancellations
        self._callbacks: dict[str, Callable[..., Any]] = {}
        self._session: ClientSession | None = None
        self._outputs = OutputSchemas(self)

    def handle(self, method: str) -> Callable[[Function], Function]:
        """Register a callback by its method's name. A custom one takes and returns a dict."""
        if self._session:
            raise RuntimeError(
                "Register callbacks before connecting: capabilities follow them."
            )

        def register(function: Function) -> Function:
            self._callbacks[method] = function
            return function

        return register

    def declare(self, extension: "Extension") -> None:
        self._more_capabilities = extension.added_to(self._more_capabilities)

    async def __aenter__(self) -> Self:
        if self._session:
            raise RuntimeError("This client is already connected.")
        try:
            session = await connect(
                self, self._reach, self._probe_timeout, self._restarts, self._prepare
            )
            if session.stateless:
                await self._opt_in(session)
        except BaseException:
            await self.__aexit__()
            raise
        return self

    def _prepare(self, session: ClientSession) -> None:
        self._session = session  # a server may speak as soon as it has answered
        session.connection.sends_cancellations = self._cancellations

    async def _opt_in(self, session: ClientSession) -> None:
        """Ask a stateless server for what an older one sends unasked."""
        if LOG in self._callbacks:
            await session.set_level("debug")
        await session.subscriptions.watch_lists(self._callbacks)

    async def __aexit__(self, *_: object) -> None:
        session, self._session = self._session, None
        self._outputs.forget()
        if session:
            await session.close()

    @property
    def session(self) -> ClientSession:
        if self._session is None:
            raise RuntimeError(
                "The client is not connected: enter it with `async with`."
            )
        return self._session

    @property
    def server(self) -> Agreement:
        """The agreed `revision`, and the server's `info`, `capabilities` and `instructions`."""
        return self.session.agreement

    # Calls that differ between the eras

    async def ping(self, *, timeout: float | None = None) -> None:
        """Check that the server answers."""
        await self.session.ping(timeout)

    async def set_level(self, level: LogLevel) -> None:
        """Ask for log messages of this severity and above."""
        await self.session.set_level(level)

    async def subscribe(self, uri: str) -> None:
        """Have `on_resource_updated` called whenever this resource changes."""
        await self.session.subscriptions.watch(uri, True)

    async def unsubscribe(self, uri: str) -> None:
        await self.session.subscriptions.watch(uri, False)

    # Any call

    async def notify(
        self, method: str, params: Model | Mapping[str, Any] | None = None
    ) -> None:
        """Send a notification by its method's name."""
        home = self.catalog.homes.get(method)
        await self.session.notify(method, wire_params(params), home)

    async def request(
        self,
        method: str,
        params: Model | Mapping[str, Any] | None = None,
        *,
        timeout: float | None = None,
        on_progress: Callable[[Any], object] | None = None,
    ) -> Any:
        """Make a call by its method's name. The result of a custom one is a dict."""
        revision, home = self.session.revision, self.catalog.homes.get(method)
        if home and not self.catalog.is_core(method, revision):
            raise TranslationError(method, revision, [home])
        data = wire_params(params)
        outcome = await self.exchange(method, data, home, timeout, on_progress)
        if not isinstance(outcome, tuple):  # the server made a task of it
            try:
                outcome = await asyncio.wait_for(
                    outcome.wait(), timeout or self.limits.longest_wait
                )
            except BaseException:
                await outcome.abandon()
                raise
        if home is None:
            return outcome[0]
        return await self.deliver(method, data.get("name"), *outcome)

    async def exchange(
        self,
        method: str,
        params: JsonObject,
        source: str | None,
        timeout: float | None,
        on_progress: Any,
    ) -> Any:
        """Make a call through its rounds. Return its result and revision, or its task."""
        session = self.session
        progressed: Any = partial(self._tell, on_progress) if on_progress else None
        if method == "tools/call":  # it may run long, and only progress keeps it alive
            progressed = progressed or _ignore
        more: JsonObject = {}
        for _ in range(self.limits.rounds + 1):
            result, revision = await session.call(
                method, params | more, source, timeout, progressed
            )
            if method == "tools/call" and (task := session.task_of(result)):
                return task
            if not source or result.__dict__.get("result_type") != "input_required":
                return result, revision
            answers = await session.answer_all(result.input_requests or {}, revision)
            if not answers:
                await asyncio.sleep(0.05)  # the server is only asking for time
            more = round_members(answers, result.request_state)
            params, source = session.respell(method, params, source), session.revision
        text = f"The server asked for input more than {self.limits.rounds} times."
        raise InvalidReply(INTERNAL_ERROR, text)

    async def deliver(
        self, method: str, name: str | None, result: Any, revision: str
    ) -> Any:
        """Check a result, and return it as the user's code sees it."""
        session, home = self.session, self.catalog.homes[method]
        if name and "structured_content" in result.__pydantic_fields_set__:
            await self._outputs.check(name, result)
        if revision == home:
            return result
        if method == "tools/list" and "tasks" in session.agreement.capabilities:
            result = unmarked(as_data(result))
        return session.interpreter.result(method, result, revision, home)

    async def _start(self, params: JsonObject) -> TaskHandle[Any]:
        return await start(self, wire_params(params))

    def _task(self, id: str) -> TaskHandle[Any]:
        return TaskHandle(self, RemoteTask(self.session, id), None)

    async def pages(
        self, method: str, member: str, **options: Any
    ) -> AsyncIterator[Any]:
        """Yield the items under `member` of every page of a list."""
        cursor, seen = None, set()
        while True:
            page = await self.request(method, {"cursor": cursor}, **options)
            for item in getattr(page, member):
                yield item
            if not (cursor := page.next_cursor):
                return
            if cursor in seen:
                raise InvalidReply(
                    INVALID_PARAMS, f"{method} gave the cursor {quote(cursor)} twice."
                )
            seen.add(cursor)

    # What the session asks of it

    def describe(self, revision: str) -> tuple[JsonObject, JsonObject]:
        capabilities: JsonObject = {}
        for method in self._callbacks:
            path = self.catalog.capabilities.get(method)
            if path and "." not in path and not method.startswith("notifications/"):
                capabilities[path] = _DECLARED.get(path, {})
        capabilities |= self._more_capabilities
        fit, newest = translator_of(self.catalog).part, self.catalog.newest
        info = fit("Implementation", self.info, newest, revision)
        return info, fit("ClientCapabilities", capabilities, newest, revision)

    async def answer(self, request: Any, revision: str) -> Any:
        method = method_of(request)
        if method not in self._callbacks:
            raise ProtocolError(
                METHOD_NOT_FOUND, f"This client has no {quote(method)}."
            )
        callback = awaitable(self._callbacks[method])
        result = as_data(await callback(self._params(request, revision)))
        if isinstance(request, dict):
            return custom_result(result)
        return self.session.interpreter.answer(method, result, self.session.revision)

    def notified(self, notification: Any, revision: str) -> None:
        method = method_of(notification)
        if method == TOOLS_CHANGED:
            self._outputs.forget()
        if callback := self._callbacks.get(method):
            self._tell(callback, notification, revision)

    def _tell(
        self, callback: Callable[[Any], Any], notification: Any, revision: str
    ) -> None:
        if inspect.iscoroutine(work := callback(self._params(notification, revision))):
            self.session.connection.spawn(work)

    def _params(self, message: Any, revision: str) -> Any:
        if isinstance(message, dict):
            return message.get("params") or {}
        return self.session.interpreter.params(message, revision)


def _ignore(*_: object) -> None:
    pass
