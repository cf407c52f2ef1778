"""A client's side of one connection, in either era."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, Protocol

from .. import tasks
from ..catalog import Catalog
from ..codec import as_id, validate
from ..errors import (
    HEADER_MISMATCH,
    INTERNAL_ERROR,
    INVALID_REQUEST,
    METHOD_NOT_FOUND,
    ConnectionClosed,
    InvalidReply,
    NotNegotiated,
    ProtocolError,
    RemoteError,
    TranslationError,
)
from ..jsontext import Pieces
from ..methods import Side
from ..protocol.capabilities import declares, missing_capability
from ..protocol.data import JsonObject, as_data, dig, under_meta, written
from ..protocol.input_required import all_of
from ..protocol.negotiation import DISCOVER, Agreement, ClientNegotiation
from ..protocol.peer_translation import Interpreter
from ..server.context import LOG_LEVEL, SET_LEVEL, TOOLS_CHANGED, UPDATED, LogLevel
from ..server.memory import Link
from ..server.subscriptions import (
    ACKNOWLEDGED,
)
from ..session.connection import CANCELLED, Connection, Work
from ..session.hooks import Hook
from ..session.limits import Limits
from ..session.transport import Id, Outlet
from ..tasks.client import RemoteTask
from .negotiation import negotiate, response_to
from .subscriptions import Subscriptions

_MOST_CALLS = 1024
_MOST_PAGES = 1000


class Owner(Protocol):
    """Whom a session works for: a `Client`, or a relay."""

    catalog: Catalog
    revisions: list[str]
    limits: Limits
    hook: Hook | None

    def describe(self, revision: str) -> tuple[JsonObject, JsonObject]:
        """Return the client's identity and capabilities in `revision`."""
        ...

    async def answer(self, request: Any, revision: str) -> Any:
        """Answer a server's request, typed in `revision`, in the agreed revision."""

    def notified(self, notification: Any, revision: str) -> None:
        """Take a notification: a model of `revision`, or data if it is a custom one."""


class ClientSession:
    peer: Side = "server"
    agreement: Agreement

    def __init__(self, owner: Owner, link: Link) -> None:
        self.owner, self.link, self.catalog = owner, link, owner.catalog
        self.connection = Connection(self, Outlet(), owner.limits, owner.hook)
        self.interpreter = Interpreter(self.catalog, self.connection.warn_once)
        self.negotiation = self._negotiation(owner.revisions)
        self.subscriptions = Subscriptions(self)
        self.revision = owner.revisions[-1]
        self.meta: JsonObject = {}
        """What each request has in its `_meta`."""
        link.shake_hands, link.restore = self._shake_hands, self._restore
        self._level: LogLevel | None = None
        self._task_support: dict[str, str | None] = {}
        self._room = asyncio.Semaphore(_MOST_CALLS)
        self._opened = asyncio.Event()

    @property
    def stateless(self) -> bool:
        return not self.catalog.handshakes[self.revision]

    # Opening and closing

    def _negotiation(self, revisions: list[str]) -> ClientNegotiation:
        return ClientNegotiation.of(
            self.catalog,
            self.owner.describe,
            revisions=revisions,
            ids=self.connection.ids,
        )

    async def open(self, probe_timeout: float | None) -> None:
        """Reach the server and agree on a revision. No timeout means no probe."""
        await self.link.open(self.connection)
        self.connection.outlet = self.link.outlet
        outgoing = self.negotiation.start(probe=probe_timeout is not None)
        wait = self.owner.limits.timeout
        is_probe = outgoing[0]["method"] == DISCOVER and self.negotiation.handshakes
        if is_probe and probe_timeout is not None and not self.link.always_answers:
            wait = probe_timeout
        self.agreement, outgoing = await negotiate(
            self.connection, self.negotiation, outgoing, wait
        )
        self.revision = self.agreement.revision
        self.meta = self.negotiation.meta(self.revision)
        self.link.agreed(self.revision, not self.stateless)
        for notification in outgoing:
            await self.connection.notify(notification)
        self._opened.set()

    async def _shake_hands(self) -> None:
        again = self._negotiation([self.revision])
        [hello] = again.start()
        for notification in again.receive(
            await response_to(self.connection, hello, None)
        ):
            await self.connection.notify(notification)
        self.agreement = again.agreement or self.agreement

    async def _restore(self) -> None:
        if self._level:
            await self.set_level(self._level)
        await self.subscriptions.restore()

    async def close(self) -> None:
        self.connection.close("The client was closed.")
        try:
            await self.connection.settle(0)
        finally:
            await self.link.close()

    # Calling

    def phrase(
        self, method: str, params: JsonObject, source: str | None, id: Id | None
    ) -> JsonObject:
        """Return a message in the agreed revision, or `{}` if that has no use for it.

        `source` is the revision of `params`, or None if they need no check.
        """
        message: JsonObject = {"jsonrpc": "2.0", "id": id, "method": method}
        if id is None:
            del message["id"]
        elif self.meta:
            params = under_meta(params, self.meta)
        if params:
            message["params"] = params
        if not self.catalog.is_core(method, self.revision):
            return message
        codec = self.catalog.codec(self.revision)
        if id is not None:
            declared = self.agreement.capabilities
        elif codec.allows(method, "client"):
            declared = self.owner.describe(self.revision)[1]
        else:
            return {}
        row = codec.methods.get(method)
        if row and (path := missing_capability(row, params, declared)):
            text = f"{method} needs the capability {path}, which was not declared."
            raise NotNegotiated(text)
        if source is None:
            return message
        if row is None or source != self.revision:
            return self.interpreter.outgoing(message, source, self.revision)
        try:
            validate(row.message, message, method)
        except ProtocolError as mistake:
            raise ValueError(mistake.message) from None
        return message

    def respell(
        self, method: str, params: JsonObject, source: str | None
    ) -> JsonObject:
        """Return params in the agreed revision, which alone has the members of a round."""
        return dict(self.phrase(method, params, source, 0)["params"])

    async def call(
        self,
        method: str,
        params: JsonObject,
        source: str | None,
        timeout: float | None = None,
        on_progress: Callable[[Any, str], None] | None = None,
    ) -> tuple[Any, str]:
        """Make one request, written in `source`. Return its result and that one's revision."""
        is_tool, offered = method == "tools/call", self.agreement.capabilities
        if is_tool and "tasks" in offered and await self._needs_task(params):
            params, source = await self.as_task(params, source)
        try:
            return await self._call(method, params, source, timeout, on_progress)
        except RemoteError as error:
            # With these errors the tool did not run, so it may be called in another way.
            if is_tool and error.code == HEADER_MISMATCH:
                await self._find_tool(params["name"])  # its schema names the headers
            elif is_tool and tasks.is_demanded(error, offered):
                params, source = await self.as_task(params, source)
            else:
                raise
        return await self._call(method, params, source, timeout, on_progress)

    async def as_task(
        self, params: JsonObject, source: str | None
    ) -> tuple[JsonObject, str | None]:
        """Return a tool call in the form that lets it become a task, if it has one."""
        if not tasks.offered(self.agreement.capabilities):
            return params, source
        spelled = self.respell("tools/call", params, source)
        if self.stateless:
            extension = tasks.extension_of(self.catalog)
            return extension.declaring(self, spelled), self.revision
        if await self._task_support_of(spelled["name"]) in ("optional", "required"):
            return {"task": {}} | spelled, self.revision
        return params, source

    async def _needs_task(self, params: JsonObject) -> bool:
        if self.stateless or "task" in params:
            return False
        return await self._task_support_of(params.get("name")) == "required"

    async def _task_support_of(self, name: Any) -> str | None:
        """Return what the list of tools says about running one as a core task."""
        if name not in self._task_support:
            with suppress(RemoteError):  # a tool may be callable without a list
                if tool := as_data(await self._find_tool(name)):
                    self._task_support[name] = dig(tool, "execution", "taskSupport")
        return self._task_support.get(name)

    async def _find_tool(self, name: str) -> Any:
        cursor: JsonObject = {}
        for _ in range(_MOST_PAGES):
            page, _revision = await self._call(
                "tools/list", cursor, self.revision, None, None
            )
            found = next((tool for tool in page.tools if tool.name == name), None)
            if found or not page.next_cursor:
                return found
            cursor = {"cursor": page.next_cursor}
        return None

    def task_of(self, result: Any) -> RemoteTask | None:
        """Return the task that the result of a tool call announces, or None."""
        if type(result) is not dict and "task" not in vars(result):
            return None
        id = result.get("taskId") if isinstance(result, dict) else result.task.task_id
        if not isinstance(id, str):
            raise InvalidReply(INVALID_REQUEST, "A task needs a taskId.")
        return RemoteTask(self, id)

    async def answer_all(self, questions: JsonObject, revision: str) -> JsonObject:
        return await all_of({k: self.answer(q, revision) for k, q in questions.items()})

    async def _call(
        self,
        method: str,
        params: JsonObject,
        source: str | None,
        timeout: float | None,
        on_progress: Callable[[Any, str], None] | None,
    ) -> tuple[Any, str]:
        id, progressed = next(self.connection.ids), None
        if on_progress:
            progressed = partial(self._progressed, on_progress)
            params = under_meta(params, {"progressToken": id})
        request = self.phrase(method, params, source, id)
        if self._room.locked():
            patience = timeout or self.owner.limits.timeout
            await asyncio.wait_for(self._room.acquire(), patience)
        else:
            await self._room.acquire()
        try:
            result = await self.connection.request(request, timeout, progressed)
        finally:
            self._room.release()
        is_task = (
            result.get("resultType") == "task"
            and method == "tools/call"
            and self.revision in self.catalog.extended
        )
        if is_task or not self.catalog.is_core(method, self.revision):
            return result, self.revision
        return self.read_result(method, result, id)

    def read_result(
        self, method: str, result: Any, id: Id | None = None
    ) -> tuple[Any, str]:
        try:
            return self.interpreter.read_result(method, result, self.revision)
        except ProtocolError as error:
            raise InvalidReply(error.code, error.message, id=id) from None

    def _progressed(
        self, callback: Callable[[Any, str], None], report: JsonObject
    ) -> None:
        callback(*self.interpreter.read_call(report, self.revision, "server"))

    async def notify(self, method: str, params: JsonObject, source: str | None) -> None:
        if message := self.phrase(method, params, source, None):
            await self.connection.notify(message)

    async def ping(self, timeout: float | None = None) -> None:
        await self.call(
            DISCOVER if self.stateless else "ping", {}, self.revision, timeout
        )

    async def set_level(self, level: LogLevel) -> None:
        if self.stateless:
            self.meta = self.meta | {LOG_LEVEL: level}
        else:
            await self.call(SET_LEVEL, {"level": level}, self.revision)
            self._level = level

    # The role of a client in its connection

    def accept(self, request: JsonObject, outlet: Outlet) -> Work:
        return partial(self._respond, request)

    async def _respond(self, request: JsonObject) -> Pieces:
        if request["method"] == "ping":
            return written({})
        await self._opened.wait()
        if request["method"] not in self.catalog.homes:
            return written(await self.owner.answer(request, self.revision))
        typed = self.interpreter.read_call(request, self.revision, "server")
        with self.connection.pending.patient():  # a person may be answering
            return written(await self.answer(*typed))

    def refusal(self, error: ProtocolError, request: Any) -> JsonObject:
        return error.response()

    def check_batch(self, batch: list[Any]) -> None:
        self.catalog.codec(self._speaking()).check_batch(batch)

    def _speaking(self) -> str:
        """A server may speak before `open` has seen the end of negotiation."""
        if self.negotiation.agreement or not self.negotiation.handshakes:
            return self.revision
        return self.negotiation.handshakes[-1]

    async def answer(self, request: Any, revision: str) -> Any:
        """Answer a request of the protocol, be it a message or part of a result."""
        row = self.catalog.codec(revision).methods[request.method]
        declared = self.owner.describe(revision)[1]
        if path := missing_capability(row, as_data(request.params), declared):
            raise ProtocolError(
                METHOD_NOT_FOUND, f"This client did not declare {path}."
            )
        try:
            return as_data(await self.owner.answer(request, revision))
        except TranslationError as error:
            raise ProtocolError(INTERNAL_ERROR, str(error)) from None

    def notified(self, notification: JsonObject) -> None:
        method = notification["method"]
        params: Any = notification.get("params")
        if method == CANCELLED:
            return self._cancelled(as_id(dig(params, "requestId")))
        if method not in self.catalog.homes:
            return self.owner.notified(notification, self.revision)
        typed = self.interpreter.read_call(notification, self._speaking(), "server")
        if method == ACKNOWLEDGED:
            return self.subscriptions.acknowledged(params)
        if (
            method == UPDATED
            and self.stateless
            and not self.subscriptions.is_news(params)
        ):
            return None
        if method == TOOLS_CHANGED:
            self._task_support.clear()
        path, agreed = self.catalog.capabilities.get(method), self.negotiation.agreement
        is_ours = path == "elicitation.url"
        if agreed and not is_ours and not declares(agreed.capabilities, path):
            self.connection.warn_once(
                f"The server sent {method} without declaring {path}."
            )
        self.owner.notified(*typed)

    def _cancelled(self, id: Id | None) -> None:
        if not self.stateless:
            self.connection.cancel(id)
        elif id is not None:  # it is one of our subscriptions
            error = RemoteError(INTERNAL_ERROR, "The server ended it.")
            self.connection.pending.fail(id, error)


async def connect(
    owner: Owner,
    reach: Callable[[], Link],
    probe_timeout: float | None,
    restarts: bool,
    prepare: Callable[[ClientSession], None] = lambda _: None,
) -> ClientSession:
    """Open a session. Some old servers die of the probe, and get a second start without."""
    session = ClientSession(owner, reach())
    prepare(session)
    try:
        await session.open(probe_timeout)
    except BaseException as error:
        await session.close()
        has_both_eras = 0 < len(session.negotiation.handshakes) < len(owner.revisions)
        was_probed = probe_timeout is not None and has_both_eras
        if restarts and was_probed and isinstance(error, ConnectionClosed):
            return await connect(owner, reach, None, restarts, prepare)
        raise
    return session
