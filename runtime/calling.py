"""A client's side of one connection, in either era: opening it, calls and subscriptions."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Any, Protocol

from . import jsontext
from .capabilities import declares, missing_capability
from .catalog import Catalog
from .changes import (
    ACKNOWLEDGED,
    LISTEN,
    SUBSCRIBE,
    SUBSCRIPTION_ID,
    UNSUBSCRIBE,
    covers,
)
from .codec import validate
from .connection import CANCELLED, FOREVER, Connection, Hook, Limits, ready
from .context import LOG_LEVEL, TOOLS_CHANGED, UPDATED, URIS, LogLevel
from .data import JsonObject, as_data, dig
from .errors import (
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
from .interpreter import Interpreter
from .links import Link
from .negotiation import DISCOVER, Agreement, ClientNegotiation
from .outlet import Id, Outlet
from .table import Side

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
        self.connection.answers_noise = False
        self.interpreter = Interpreter(self.catalog, self.connection.warn_once)
        self.negotiation = ClientNegotiation.of(
            self.catalog,
            owner.describe,
            revisions=owner.revisions,
            ids=self.connection.ids,
        )
        self.revision = owner.revisions[-1]
        self.meta: JsonObject = {}
        """What each request has in its `_meta`."""
        link.shake_hands, link.restore = self._shake_hands, self._restore
        self._level: LogLevel | None = None
        self._uris: set[str] = set()
        self._task_support: dict[str, str | None] = {}
        self._room = asyncio.Semaphore(_MOST_CALLS)
        self._acknowledgements: dict[Id, asyncio.Future[JsonObject]] = {}
        self._streams: dict[str, tuple[Id, asyncio.Task[Any]]] = {}
        self._subscribing = asyncio.Lock()
        self._opened = asyncio.Event()

    @property
    def stateless(self) -> bool:
        return not self.catalog.handshakes[self.revision]

    # Opening and closing

    async def open(self, probe_timeout: float | None) -> None:
        """Reach the server and agree on a revision. No timeout means no probe."""
        await self.link.open(self.connection)
        self.connection.outlet = self.link.outlet
        negotiation = self.negotiation
        asking: set[asyncio.Future[JsonObject]] = set()
        outgoing = negotiation.start(probe=probe_timeout is not None)
        can_fall_back = not self.link.always_answers and any(
            self.catalog.handshakes[r] for r in self.owner.revisions
        )
        patience = (
            probe_timeout
            if can_fall_back and outgoing[0]["method"] == DISCOVER
            else None
        )
        # The opening requests must not be cancelled, and an old server may die of it.
        cancels, self.connection.sends_cancellations = (
            self.connection.sends_cancellations,
            False,
        )
        try:
            while negotiation.agreement is None:
                asking |= {asyncio.ensure_future(self._opening(m)) for m in outgoing}
                done = await self.connection.first_of(
                    asking, self.owner.limits.timeout if patience is None else patience
                )
                asking -= done
                failures = [task.exception() for task in done]
                if failure := next(filter(None, failures), None):
                    raise failure
                replies: list[JsonObject] = [task.result() for task in done]
                replies.sort(key=lambda reply: reply["id"])
                outgoing = (
                    [m for r in replies for m in negotiation.receive(r)]
                    if done
                    else negotiation.timeout()
                )
                patience = None
        finally:
            for task in asking:
                task.cancel()
            await asyncio.gather(*asking, return_exceptions=True)
            self.connection.sends_cancellations = cancels
        self.agreement, self.revision = (
            negotiation.agreement,
            negotiation.agreement.revision,
        )
        self.meta = negotiation.meta(self.revision)
        self.link.agreed(self.revision, not self.stateless)
        for notification in outgoing:
            await self.connection.notify(notification)
        self._opened.set()

    async def _shake_hands(self) -> None:
        again = ClientNegotiation.of(
            self.catalog,
            self.owner.describe,
            revisions=[self.revision],
            ids=self.connection.ids,
        )
        [hello] = again.start()
        for notification in again.receive(await self._opening(hello, None)):
            await self.connection.notify(notification)
        self.agreement = again.agreement or self.agreement

    async def _restore(self) -> None:
        if self._level:
            await self.set_level(self._level)
        for uri in list(self._uris):
            await self.watch(uri, True)

    async def _opening(
        self, request: JsonObject, timeout: float | None = FOREVER
    ) -> JsonObject:
        try:
            result = await self.connection.request(request, timeout)
        except ProtocolError as error:
            return error.response() | {"id": request["id"]}
        return {"jsonrpc": "2.0", "id": request["id"], "result": result}

    async def close(self) -> None:
        self.connection.close("The client was closed.")
        try:
            await self.connection.settle(0)
        finally:
            await self.link.close()

    # Calling

    def phrase(
        self, method: str, params: JsonObject, source: str, id: Id | None
    ) -> JsonObject | None:
        """Return a message in the agreed revision, or None if that has no use for it."""
        if id is not None and self.meta:
            params = params | {"_meta": self.meta | (params.get("_meta") or {})}
        message = {"jsonrpc": "2.0", "id": id, "method": method, "params": params}
        if id is None:
            del message["id"]
        if not params:
            del message["params"]
        if not self.catalog.is_core(method, self.revision):
            return message
        codec = self.catalog.codec(self.revision)
        if id is None and not codec.allows(method, "client"):
            return None
        row = codec.methods.get(method)
        declared = (
            self.owner.describe(self.revision)[1]
            if id is None
            else self.agreement.capabilities
        )
        if row and (path := missing_capability(row, params, declared)):
            raise NotNegotiated(
                f"{method} needs the capability {path}, which was not declared."
            )
        try:
            if row and source == self.revision:
                validate(row.message, message, method)
                return message
            return as_data(self.interpreter.call(message, source, self.revision))  # type: ignore[no-any-return]
        except ProtocolError as mistake:
            raise ValueError(mistake.message) from None

    def respell(self, method: str, params: JsonObject, source: str) -> JsonObject:
        """Return params in the agreed revision, which alone has the members of a round."""
        return dict((self.phrase(method, params, source, 0) or {})["params"])

    async def call(
        self,
        method: str,
        params: JsonObject,
        source: str,
        timeout: float | None = None,
        on_progress: Callable[[Any, str], None] | None = None,
    ) -> tuple[Any, str]:
        """Make one request, written in `source`. Return its result and that one's revision."""
        if method != "tools/call":
            return await self._call(method, params, source, timeout, on_progress)
        if "tasks" not in self.agreement.capabilities or not await self._needs_task(
            params
        ):
            try:
                return await self._call(method, params, source, timeout, on_progress)
            except RemoteError as error:
                # With these errors the call did not run, so it may be made in another way.
                if error.code == HEADER_MISMATCH:
                    await self.find_tool(params["name"])  # its schema names the headers
                    return await self._call(
                        method, params, source, timeout, on_progress
                    )
                if not dig(error.data, "requiredCapabilities", "extensions"):
                    raise
                from .tasks import is_demanded

                if not is_demanded(error, self.agreement.capabilities):
                    raise
        from .tasks.following import as_task

        if augmented := await as_task(self, params, source):
            params, source = augmented, self.revision
        return await self._call(method, params, source, timeout, on_progress)

    async def _needs_task(self, params: JsonObject) -> bool:
        if self.stateless or "task" in params:
            return False
        return await self.task_support(params.get("name")) == "required"

    async def task_support(self, name: Any) -> str | None:
        """Return what the list of tools says about running one as a core task."""
        if name not in self._task_support:
            with suppress(RemoteError):  # a tool may be callable without a list
                if tool := as_data(await self.find_tool(name)):
                    self._task_support[name] = dig(tool, "execution", "taskSupport")
        return self._task_support.get(name)

    async def find_tool(self, name: str) -> Any:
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

    def task_of(self, result: Any) -> Any:
        """Return the RemoteTask that the result of a tool call announces, or None."""
        if type(result) is not dict and "task" not in vars(result):
            return None
        from .tasks.following import RemoteTask

        id = result.get("taskId") if isinstance(result, dict) else result.task.task_id
        if not isinstance(id, str):
            raise InvalidReply(INVALID_REQUEST, "A task needs a taskId.")
        return RemoteTask(self, id)

    async def answer_all(self, questions: JsonObject, revision: str) -> JsonObject:
        tasks = [
            asyncio.ensure_future(self.answer(q, revision)) for q in questions.values()
        ]
        try:
            return dict(zip(questions, await asyncio.gather(*tasks), strict=True))
        finally:
            for task in tasks:
                task.cancel()

    async def _call(
        self,
        method: str,
        params: JsonObject,
        source: str,
        timeout: float | None,
        on_progress: Callable[[Any, str], None] | None,
    ) -> tuple[Any, str]:
        id = next(self.connection.ids)
        if on_progress:
            params = params | {
                "_meta": {"progressToken": id} | (params.get("_meta") or {})
            }
        request = self.phrase(method, params, source, id) or {}

        def progressed(notification: JsonObject) -> None:
            if on_progress:
                on_progress(
                    *self.interpreter.read_call(notification, self.revision, "server")
                )

        if self._room.locked():
            await asyncio.wait_for(
                self._room.acquire(), timeout or self.owner.limits.timeout
            )
        else:
            await self._room.acquire()
        try:
            result = await self.connection.request(
                request, timeout, progressed if on_progress else None
            )
        finally:
            self._room.release()
        if not self.catalog.is_core(method, self.revision):
            return result, self.revision
        if (
            result.get("resultType") == "task"
            and self.revision in self.catalog.extended
            and method == "tools/call"
        ):
            return result, self.revision
        try:
            return self.interpreter.read_result(method, result, self.revision)
        except ProtocolError as error:
            raise InvalidReply(error.code, error.message, id=id) from None

    async def notify(self, method: str, params: JsonObject, source: str) -> None:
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
            await self.call("logging/setLevel", {"level": level}, self.revision)
            self._level = level

    # Subscribing

    async def watch(self, uri: str, wanted: bool) -> None:
        """Start or stop hearing of the updates of one resource."""
        if not self.stateless:
            await self.call(
                SUBSCRIBE if wanted else UNSUBSCRIBE, {"uri": uri}, self.revision
            )
            (self._uris.add if wanted else self._uris.discard)(uri)
            return
        async with self._subscribing:
            _, stream = self._streams.get(uri, (None, None))
            if stream and not wanted:
                del self._streams[uri]
                stream.cancel()
                await asyncio.wait([stream])
            elif wanted and (stream is None or stream.done()):
                if not declares(self.agreement.capabilities, "resources.subscribe"):
                    raise NotNegotiated(
                        "The server did not declare resources.subscribe."
                    )
                if uri not in ((await self.listen({URIS: [uri]}, uri)).get(URIS) or []):
                    self._streams.pop(uri)[1].cancel()
                    raise NotNegotiated(f"The server does not report updates of {uri}.")

    def _is_news(self, update: Any) -> bool:
        """Say whether an update came on a live stream, and the nearest of those that have it."""
        id, uri = dig(update, "_meta", SUBSCRIPTION_ID), update["uri"]
        nearest = sorted((own for own in self._streams if covers({own}, uri)), key=len)[
            -1:
        ]
        return id is None or any(
            self._streams[own][0] == id for own in nearest or self._streams
        )

    async def listen(self, filter: JsonObject, uri: str | None = None) -> JsonObject:
        """Open a stream of changes, for `uri` if given. Return what the server will send."""
        id = next(self.connection.ids)
        request = (
            self.phrase(LISTEN, {"notifications": filter}, self.revision, id) or {}
        )
        self._acknowledgements[id] = asyncio.get_running_loop().create_future()
        acknowledged = self._acknowledgements[id]

        async def stream() -> None:
            try:
                await self.connection.request(request, FOREVER)
                raise InvalidReply(
                    INVALID_REQUEST, "The server ended the subscription."
                )
            except (ProtocolError, OSError) as end:
                if not acknowledged.done():
                    acknowledged.set_exception(end)
                elif not self.connection.closed:
                    self.connection.warn_once(f"No more changes will arrive. {end}")

        task = self.connection.spawn(stream())
        if uri is not None:
            self._streams[uri] = id, task
        try:
            patience = self.owner.limits.timeout
            if not await self.connection.first_of({acknowledged}, patience):
                raise TimeoutError(f"No answer to {LISTEN} in {patience:.3g} s.")
            return acknowledged.result()
        except BaseException:
            acknowledged.cancel()
            task.cancel()
            raise
        finally:
            del self._acknowledgements[id]

    # The role of a client in its connection

    def accept(
        self, request: JsonObject, outlet: Outlet
    ) -> Callable[[], Awaitable[bytes]]:
        if request["method"] == "ping":
            return partial(ready, b"{}")
        return partial(self._respond, request)

    async def _respond(self, request: JsonObject) -> bytes:
        await self._opened.wait()
        if request["method"] not in self.catalog.homes:
            return jsontext.write(await self.owner.answer(request, self.revision))
        typed = self.interpreter.read_call(request, self.revision, "server")
        with self.connection.patient():  # a person may be answering
            return jsontext.write(await self.answer(*typed))

    def refusal(self, error: ProtocolError, request: Any) -> JsonObject:
        return error.response()

    def check_batch(self, batch: list[Any]) -> None:
        self.catalog.codec(self._speaking()).check_batch(batch)

    def _speaking(self) -> str:
        """A server may speak before `open` has seen the end of negotiation."""
        handshakes = [r for r in self.owner.revisions if self.catalog.handshakes[r]]
        return (
            self.revision
            if self.negotiation.agreement or not handshakes
            else handshakes[-1]
        )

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
        method, params = notification["method"], notification.get("params")
        if method == CANCELLED:
            if not self.stateless:
                return self.connection.cancel(dig(params, "requestId"))
            with suppress(TypeError):
                return self.connection.fail(
                    dig(params, "requestId"),
                    RemoteError(INTERNAL_ERROR, "The server ended it."),
                )
        if method not in self.catalog.homes:
            return self.owner.notified(notification, self.revision)
        typed, revision = self.interpreter.read_call(
            notification, self._speaking(), "server"
        )
        if method == TOOLS_CHANGED:
            self._task_support.clear()
        if method == ACKNOWLEDGED:
            waiting = self._acknowledgements.get(dig(params, "_meta", SUBSCRIPTION_ID))
            if waiting and not waiting.done():
                waiting.set_result(dig(params, "notifications"))
            return
        if method == UPDATED and self.stateless and not self._is_news(params):
            return None
        path, agreed = self.catalog.capabilities.get(method), self.negotiation.agreement
        if (
            agreed
            and path != "elicitation.url"
            and not declares(agreed.capabilities, path)
        ):
            self.connection.warn_once(
                f"The server sent {method} without declaring {path}."
            )
        self.owner.notified(typed, revision)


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
        eras = {owner.catalog.handshakes[revision] for revision in owner.revisions}
        if (
            restarts
            and probe_timeout is not None
            and len(eras) > 1
            and isinstance(error, ConnectionClosed)
        ):
            return await connect(owner, reach, None, restarts, prepare)
        raise
    return session
