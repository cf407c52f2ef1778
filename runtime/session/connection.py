"""JSON-RPC over any transport: who waits for what, and who still owes an answer.

Client, server and bridge share it. It knows ids, cancellation, progress and batches, and
leaves the meaning of a message to its `Role`.

Every request with a readable id gets exactly one answer unless it is cancelled: its entry
in `_serving` is the right to answer, and whoever removes the entry has used it.
"""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from functools import partial
from itertools import count
from typing import Any, Protocol, TypeAlias

from .. import jsontext
from ..codec import as_id, readable_id
from ..errors import (
    INTERNAL_ERROR,
    INVALID_REQUEST,
    ConnectionClosed,
    InvalidReply,
    ProtocolError,
    quote,
)
from ..jsontext import Pieces
from ..methods import OTHER_SIDE, Side
from ..protocol.data import JsonObject
from ..server.tuning import keep_large_buffers
from .hooks import Exchange, Hook, Tap, Tapped
from .limits import FOREVER, Limits
from .logs import as_refusal, log
from .pending import Pending, Waiting, result_of
from .salvage import salvaged_id, seems_a_response
from .transport import Batch, Id, Outlet

CANCELLED = "notifications/cancelled"
PROGRESS = "notifications/progress"

Work: TypeAlias = Callable[[], Awaitable[Pieces]]
"""Gives the text of a request's result."""

_SHUTTING_DOWN = "The connection is shutting down."

keep_large_buffers()


class Role(Protocol):
    """The client's or the server's part. Each method may raise ProtocolError."""

    peer: Side

    def accept(self, request: JsonObject, outlet: Outlet) -> Work:
        """Take a request, in the order of arrival."""
        ...

    def notified(self, notification: JsonObject) -> None: ...

    def refusal(self, error: ProtocolError, request: Any) -> JsonObject:
        """Return the error response to a request, in the peer's revision."""
        ...

    def check_batch(self, batch: list[Any]) -> None: ...


class Connection:
    def __init__(
        self, role: Role, outlet: Outlet, limits: Limits, hook: Hook | None = None
    ) -> None:
        self.outlet = outlet
        self.limits = limits
        self.peer: Side = role.peer
        self.ids = count(1)
        self.pending = Pending(limits.longest_wait)
        self.sends_cancellations = True
        self.closed: ConnectionClosed | None = None
        """Why nothing more will come in."""
        self.on_close: list[Callable[[], object]] = []
        """Called when nothing more will come in."""
        self.on_end: list[Callable[[], object]] = []
        """Called when nothing more will go out either."""
        self.tap: Tap | None = None
        self.said: set[str] = set()
        self._role, self._hook = role, hook
        self._loop = asyncio.get_running_loop()
        self._serving: dict[Id, tuple[asyncio.Task[None], Outlet]] = {}
        self._tasks: set[asyncio.Task[Any]] = set()
        self._last_sent: tuple[str | None, Id | None] | None = None

    def warn_once(self, text: str) -> None:
        if text not in self.said and len(self.said) < 1000:
            self.said.add(text)
            log.warning("%s", text)

    @property
    def last_sent(self) -> str:
        """The name of the last message sent, without what it holds."""
        if self._last_sent is None:
            return "none"
        method, id = self._last_sent
        what = quote(method) if method else "an answer"
        return what if id is None else f"{what} with id {quote(id)}"

    def spawn(self, work: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
        """Run work that ends with the connection at the latest. A failure is logged."""
        self._adopt(task := self._loop.create_task(work))
        return task

    def _adopt(self, task: asyncio.Task[Any]) -> None:
        self._tasks.add(task)
        task.add_done_callback(self._reap)

    def _reap(self, task: asyncio.Task[Any]) -> None:
        self._tasks.discard(task)
        error = None if task.cancelled() else task.exception()
        if error and not isinstance(error, ConnectionClosed):
            log.error("A callback failed.", exc_info=error)

    def _through(self, outlet: Outlet | None) -> Outlet:
        outlet = outlet or self.outlet
        if self.tap is None or isinstance(outlet, Tapped | Batch):
            return outlet
        return Tapped(outlet, self.tap, OTHER_SIDE[self.peer])

    # Coming in

    def receive_line(self, line: bytes) -> None:
        try:
            data = jsontext.parse(line)
        except ProtocolError as error:
            self.unreadable(line, error)
        else:
            self.receive(data)

    def unreadable(self, text: bytes, error: ProtocolError) -> None:
        """Take a line that cannot be parsed, or its two ends."""
        if self.tap:
            self.tap(self.peer, text)
        error.id = salvaged_id(text)
        if error.id is not None and seems_a_response(text):
            self.pending.fail(error.id, InvalidReply(error.code, error.message))
        else:
            shown = quote(text[:80].decode(errors="replace"))
            self._reject(error, None, self._through(None), shown)

    def receive(self, data: Any, outlet: Outlet | None = None) -> None:
        """Take a message or a batch. Its answer goes to `outlet.finish`, once."""
        outlet = outlet or self.outlet
        if self.tap and not isinstance(outlet, Batch):
            self.tap(self.peer, data)
            outlet = self._through(outlet)
        try:
            if type(data) is list and not isinstance(outlet, Batch):
                return self._receive_batch(data, outlet)
            if type(data) is not dict:
                raise _no_message()
            if "method" not in data:
                self._answered(data)
            elif "id" in data:
                return self._start(data, outlet)
            else:
                self._notified(data)
        except ProtocolError as error:
            error.id = readable_id(data)
            self._reject(error, data, outlet, error.message)
        else:
            outlet.finish(None)

    def _receive_batch(self, messages: list[Any], outlet: Outlet) -> None:
        self._role.check_batch(messages)
        batch = Batch(outlet, len(messages))
        for message in messages:
            self.receive(message, batch)

    def _reject(
        self, error: ProtocolError, data: Any, outlet: Outlet, shown: str
    ) -> None:
        # A server's stray line is most likely a `print`, which awaits no answer.
        if error.id is None and self.peer == "server":
            self.warn_once(f"Skipped a line: {shown}")
            outlet.finish(None)
        else:
            self._refuse(error, data, outlet)

    def _refuse(self, error: ProtocolError, request: Any, outlet: Outlet) -> None:
        response = self._role.refusal(error, request)
        self._last_sent = None, error.id
        outlet.finish(jsontext.write(response), response["error"]["code"])

    def _start(self, request: JsonObject, outlet: Outlet) -> None:
        id, method = as_id(request["id"]), request["method"]
        if id is None or type(method) is not str or request.get("jsonrpc") != "2.0":
            text = (
                'A request needs jsonrpc "2.0", a method, and a string or integer id.'
            )
            raise ProtocolError(INVALID_REQUEST, text)
        if id in self._serving:
            raise ProtocolError(INVALID_REQUEST, f"The id {quote(id)} is still in use.")
        if self.closed:
            raise ProtocolError(INTERNAL_ERROR, _SHUTTING_DOWN)
        if len(self._serving) >= self.limits.in_flight:
            text = f"More than {self.limits.in_flight} requests are in flight."
            raise ProtocolError(INTERNAL_ERROR, text)
        try:
            work = self._role.accept(request, outlet)
        except Exception as crash:
            raise as_refusal(request, crash) from None
        if self._hook:
            work = partial(
                _hooked, self._hook, Exchange("in", request, self.peer), work
            )
        task = self._loop.create_task(self._serve(id, request, work))
        self._serving[id] = task, outlet

    async def _serve(self, id: Id, request: JsonObject, work: Work) -> None:
        result: Pieces = ()
        failure = None
        try:
            result = await work()
        except (Exception, SystemExit, asyncio.CancelledError) as error:
            failure = error
        entry = self._serving.get(id)
        if entry is None or entry[0] is not asyncio.current_task(self._loop):
            return  # cancelled, and its id may already serve another request
        _, outlet = self._serving.pop(id)
        if not self._serving:
            outlet.hurry()
        if failure is None:
            self._last_sent = None, id
            spelled = b"%d" % id if type(id) is int else jsontext.write(id)
            head = b'{"jsonrpc":"2.0","id":%b,"result":' % spelled
            return outlet.answer((head, *result, b"}"))
        try:
            self._refuse(as_refusal(request, failure), request, outlet)
        except Exception as unwritable:
            self._refuse(as_refusal(request, unwritable), request, outlet)

    def cancel(self, id: Any, reason: str | None = None) -> None:
        """Stop serving a request. It gets an error with `reason`, or else no answer."""
        if isinstance(id, str | int) and (entry := self._serving.pop(id, None)):
            task, outlet = entry
            task.cancel()
            self._adopt(task)
            if reason:
                self._refuse(ProtocolError(INTERNAL_ERROR, reason, id=id), None, outlet)
            else:
                outlet.finish(None)

    def _notified(self, notification: JsonObject) -> None:
        method = notification["method"]
        if type(method) is not str:
            raise ProtocolError(INVALID_REQUEST, "method must be a string.")
        # Looked up now, as the answer may arrive while a hook holds the report back.
        call = self.pending.reported_on(notification) if method == PROGRESS else None
        if (hook := self._hook) is None:
            return self._deliver(notification, call)

        async def proceed() -> None:
            self._deliver(notification, call)

        async def hooked() -> None:
            await hook(Exchange("in", notification, self.peer), proceed)

        self.spawn(hooked())

    def _deliver(self, notification: JsonObject, call: Waiting | None) -> None:
        try:
            if call:
                call.heard = self._loop.time()
                if call.on_progress:
                    call.on_progress(notification)
            self._role.notified(notification)
        except ProtocolError as error:
            self.warn_once(f"Skipped a notification: {error}")
        except Exception:
            log.exception("The callback for %s failed.", quote(notification["method"]))

    def _answered(self, response: JsonObject) -> None:
        id = as_id(response.get("id"))
        if id is not None and self.pending.awaits(id):
            self.pending[id].answer.set_result(response)
        elif "result" not in response and "error" not in response:
            raise _no_message()
        elif id is None:
            error = quote(response.get("error"))
            self.warn_once(f"The peer sent {error} for no request.")

    # Going out

    def _send(self, line: bytes, message: JsonObject, outlet: Outlet) -> None:
        self._last_sent = message["method"], message.get("id")
        outlet.send(line, message)

    async def notify(self, message: JsonObject, outlet: Outlet | None = None) -> None:
        outlet = self._through(outlet)

        async def proceed() -> None:
            if outlet.congested:
                await outlet.drain()
            self._send(jsontext.write(message), message, outlet)

        if self._hook:
            await self._hook(Exchange("out", message, self.peer), proceed)
        else:
            await proceed()

    def request(
        self,
        message: JsonObject,
        timeout: float | None = None,
        on_progress: Callable[[JsonObject], None] | None = None,
        outlet: Outlet | None = None,
    ) -> Awaitable[Any]:
        """Send a request and return its result, as JSON data.

        Raises RemoteError, InvalidReply, TimeoutError or ConnectionClosed. If it times
        out or its task is cancelled, the peer is told, and a late reply is ignored.
        """
        wait = self.limits.timeout if timeout is None else min(timeout, FOREVER)
        call = message, wait, on_progress, self._through(outlet)
        if self._hook:
            exchange = Exchange("out", message, self.peer)
            return self._hook(exchange, partial(self._call, *call))
        return self._call(*call)

    async def _call(
        self,
        message: JsonObject,
        timeout: float,
        on_progress: Callable[[JsonObject], None] | None,
        outlet: Outlet,
    ) -> Any:
        line = jsontext.write(message)
        if len(line) > self.limits.message_bytes:
            raise ValueError(self.limits.too_large)
        if outlet.congested:
            async with asyncio.timeout(timeout):
                await outlet.drain()
        if self.closed:
            raise ConnectionClosed(*self.closed.args)
        if not self.pending:
            outlet.hurry()
        answer = self.pending.add(message, timeout, on_progress)
        try:
            self._send(line, message, outlet)
            return result_of(await answer)
        except (TimeoutError, asyncio.CancelledError) as reason:
            if not answer.done() or answer.cancelled() or answer.exception():
                self._withdraw(
                    message["id"], str(reason) or "No longer needed.", outlet
                )
            raise
        finally:
            self.pending.remove(message["id"])

    def _withdraw(self, id: Id, reason: str, outlet: Outlet) -> None:
        if self.closed or outlet.abandon(id) or not self.sends_cancellations:
            return
        params = {"requestId": id, "reason": reason}
        notice = {"jsonrpc": "2.0", "method": CANCELLED, "params": params}
        if self._hook:
            self.spawn(self.notify(notice, outlet))
        else:
            self._send(jsontext.write(notice), notice, outlet)

    # Ending

    def close(self, reason: str) -> None:
        """Take the news that nothing more will come in. Requests in hand go on."""
        self.closed = self.closed or ConnectionClosed(reason)
        while self.on_close:
            self.on_close.pop()()
        self.pending.close(reason)

    @property
    def busy(self) -> bool:
        return bool(self._serving)

    async def settle(self, grace: float | None = None) -> None:
        """Let requests in hand finish, for up to `grace` seconds, then stop all."""
        if tasks := [task for task, _ in self._serving.values()]:
            await asyncio.wait(tasks, timeout=grace)
        for id in list(self._serving):
            self.cancel(id, _SHUTTING_DOWN)
        if others := self._tasks - {asyncio.current_task()}:
            for task in others:
                task.cancel()
            await asyncio.wait(others, timeout=5)
        while self.on_end:
            self.on_end.pop()()


async def _hooked(hook: Hook, exchange: Exchange, work: Work) -> Pieces:
    async def proceed() -> Any:
        return jsontext.parse(b"".join(await work()))

    return (jsontext.write(await hook(exchange, proceed)),)


def _no_message() -> ProtocolError:
    return ProtocolError(INVALID_REQUEST, "This is not a JSON-RPC message.")
