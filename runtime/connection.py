"""JSON-RPC over any transport: who waits for what, and who still owes an answer.

Client, server and bridge share it. It knows ids, cancellation, progress and batches, and
leaves the meaning of a message to its `Role`.

Every request with a readable id gets exactly one answer unless it is cancelled: its entry
in `_serving` is the right to answer, and whoever removes the entry has used it.
"""

import asyncio
import logging
import re
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import Any, Literal, Protocol, TypeAlias

from . import jsontext
from .codec import readable_id
from .data import JsonObject, dig
from .errors import (
    INTERNAL_ERROR,
    INVALID_REQUEST,
    ConnectionClosed,
    InvalidReply,
    ProtocolError,
    RemoteError,
    quote,
)
from .outlet import Batch, Id, Outlet
from .table import OTHER_SIDE, Side
from .taps import Tap, Tapped

log = logging.getLogger(__name__.rpartition("._runtime")[0] or __name__)

CANCELLED = "notifications/cancelled"
FOREVER = 1e9
PROGRESS = "notifications/progress"

_ID = rb'"id"\s*:\s*(-?[0-9]{1,19}|"[^"\\]{0,200}")\s*'
_PLAIN_MEMBER = rb'"\w+"\s*:\s*"[^"]*"\s*'
_ID_AT_HEAD = re.compile(rb"\A[^{]{0,4}\{\s*(?:%b,\s*)*%b[,}]" % (_PLAIN_MEMBER, _ID))
_ID_AT_TAIL = re.compile(rb"%b(?:,\s*%b)*\}\s*\Z" % (_ID, _PLAIN_MEMBER))
_KIND = re.compile(rb'"(method|result|error)"\s*:')


@dataclass(frozen=True, kw_only=True)
class Limits:
    """How much a connection puts up with. Times are in seconds."""

    message_bytes: int = 64 << 20
    in_flight: int = 10_000
    """Requests served at once. One more is refused."""
    timeout: float = 60
    """The wait for an answer. Each report of progress starts it again."""
    longest_wait: float = 600
    """The wait for an answer whatever the progress, and for a person's input."""
    rounds: int = 32
    """Rounds of input in one call."""


@dataclass(frozen=True, slots=True)
class Exchange:
    """A request or notification, as a hook sees it."""

    direction: Literal["in", "out"]
    message: JsonObject
    """As it is on the wire."""
    peer: Side
    """Who is at the other end. A relay has both kinds."""


Hook: TypeAlias = Callable[[Exchange, Callable[[], Awaitable[Any]]], Awaitable[Any]]
"""Runs round each message: `await proceed()` returns the result, as JSON data, or None."""

# glibc maps fresh pages for each large buffer, and so for each of asyncio's reads, until
# it has freed a larger one. Freeing this, untouched, makes large messages 4x as quick.
bytes(8 << 20)


class Role(Protocol):
    """The client's or the server's part. Each method may raise ProtocolError."""

    peer: Side

    def accept(
        self, request: JsonObject, outlet: Outlet
    ) -> Callable[[], Awaitable[bytes]]:
        """Take a request, in the order of arrival. Return the work that gives its result."""
        ...

    def notified(self, notification: JsonObject) -> None: ...

    def refusal(self, error: ProtocolError, request: Any) -> JsonObject:
        """Return the error response to a request, in the peer's revision."""
        ...

    def check_batch(self, batch: list[Any]) -> None: ...


@dataclass(slots=True)
class _Waiting:
    method: str
    answer: asyncio.Future[JsonObject]
    on_progress: Callable[[JsonObject], None] | None
    timeout: float
    sent: float
    heard: float


class Connection:
    def __init__(
        self, role: Role, outlet: Outlet, limits: Limits, hook: Hook | None = None
    ) -> None:
        self.outlet = outlet
        self.limits = limits
        self.ids = count(1)
        self.sends_cancellations = True
        self.answers_noise = True
        """Whether a line that is no message gets an error, or is only logged."""
        self.closed: ConnectionClosed | None = None
        """Why nothing more will come in."""
        self.on_close: list[Callable[[], object]] = []
        """Called when nothing more will come in."""
        self.on_end: list[Callable[[], object]] = []
        """Called when nothing more will go out either."""
        self.tap: Tap | None = None
        self.last_sent = b""
        """Kept only while there is a tap."""
        self.peer: Side = role.peer
        self._role, self._hook = role, hook
        self._loop = asyncio.get_running_loop()
        self._serving: dict[Id, tuple[asyncio.Task[None], Outlet]] = {}
        self._waiting: dict[Id, _Waiting] = {}
        self._tokens: dict[Id, _Waiting] = {}
        self._tasks: set[asyncio.Task[Any]] = set()
        self._keeping_it_waiting, self._excused = 0, 0.0
        self._timer: asyncio.TimerHandle | None = None
        self.said: set[str] = set()

    def warn_once(self, text: str) -> None:
        if text not in self.said and len(self.said) < 1000:
            self.said.add(text)
            log.warning("%s", text)

    def spawn(self, work: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
        """Run work that ends with the connection at the latest. A failure is logged."""
        task = self._loop.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._reap)
        return task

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

    def receive_line(self, line: bytes, outlet: Outlet | None = None) -> None:
        try:
            data = jsontext.parse(line)
        except ProtocolError as error:
            self.unreadable(line, error, outlet)
        else:
            self.receive(data, outlet)

    def unreadable(
        self, text: bytes, error: ProtocolError, outlet: Outlet | None = None
    ) -> None:
        """Take a line that cannot be parsed, or its two ends, and look for its id."""
        outlet = self._through(outlet)
        if self.tap:
            self.tap(self.peer, text)
        found = _ID_AT_HEAD.search(text[:1024]) or _ID_AT_TAIL.search(text[-1024:])
        with suppress(ProtocolError):
            error.id = jsontext.parse(found[1]) if found else None
        kind = _KIND.search(text[:1024])
        if error.id is not None and kind and kind[1] != b"method":
            self.fail(error.id, InvalidReply(error.code, error.message))
        elif error.id is not None or self.answers_noise:
            return self._refuse(error, None, outlet)
        else:
            self.warn_once(
                f"Skipped a line: {quote(text[:80].decode(errors='replace'))}"
            )
        outlet.finish(None)

    def receive(self, data: Any, outlet: Outlet | None = None) -> None:
        """Take a message or a batch. Its answer goes to `outlet.finish`, once."""
        if self.tap and not isinstance(outlet, Batch):
            self.tap(self.peer, data)
        outlet = self._through(outlet)
        try:
            if type(data) is dict and "method" in data:
                if "id" in data:
                    return self._start(data, outlet)
                self._notified(data)
            elif type(data) is dict and data.keys() & {"result", "error"}:
                self._answered(data)
            elif type(data) is list and not isinstance(outlet, Batch):
                self._role.check_batch(data)
                batch = Batch(outlet, len(data))
                for item in data:
                    self.receive(item, batch)
                return None
            elif type(data) is dict and readable_id(data) in self._waiting:
                self._answered(data)
            else:
                raise ProtocolError(INVALID_REQUEST, "This is not a JSON-RPC message.")
        except ProtocolError as error:
            error.id = readable_id(data)
            if error.id is not None or self.answers_noise:
                return self._refuse(error, data, outlet)
            self.warn_once(f"Skipped a line: {error}")
        outlet.finish(None)

    def _refuse(self, error: ProtocolError, request: Any, outlet: Outlet) -> None:
        response = self._role.refusal(error, request)
        outlet.finish(jsontext.write(response), response["error"]["code"])

    def _start(self, request: JsonObject, outlet: Outlet) -> None:
        id = readable_id(request)
        if (
            id is None
            or type(request["method"]) is not str
            or request.get("jsonrpc") != "2.0"
        ):
            text = (
                'A request needs jsonrpc "2.0", a method, and a string or integer id.'
            )
            raise ProtocolError(INVALID_REQUEST, text)
        if id in self._serving:
            raise ProtocolError(INVALID_REQUEST, f"The id {quote(id)} is still in use.")
        if self.closed:
            raise ProtocolError(INTERNAL_ERROR, "The connection is shutting down.")
        if len(self._serving) >= self.limits.in_flight:
            text = f"More than {self.limits.in_flight} requests are in flight."
            raise ProtocolError(INTERNAL_ERROR, text)
        try:
            work = self._role.accept(request, outlet)
        except Exception as crash:
            raise as_refusal(request, crash) from None
        self._serving[id] = (
            self._loop.create_task(self._serve(id, request, work)),
            outlet,
        )

    async def _serve(
        self, id: Id, request: JsonObject, work: Callable[[], Awaitable[bytes]]
    ) -> None:
        result, failure = b"", None
        try:
            if self._hook:
                result = jsontext.write(
                    await self._hook(
                        Exchange("in", request, self.peer), partial(_parsed, work)
                    )
                )
            else:
                result = await work()
        except (Exception, SystemExit, asyncio.CancelledError) as error:
            failure = error
        entry = self._serving.get(id)
        if entry is None or entry[0] is not asyncio.current_task():
            return  # cancelled, and its id may already serve another request
        del self._serving[id]
        if failure is None:
            spelled = b"%d" % id if type(id) is int else jsontext.write(id)
            entry[1].finish(
                b'{"jsonrpc":"2.0","id":%b,"result":%b}' % (spelled, result)
            )
        else:
            self._refuse_failed(request, failure, entry[1])
        if not self._serving:
            entry[1].flush()

    def _refuse_failed(
        self, request: JsonObject, failure: BaseException, outlet: Outlet
    ) -> None:
        try:
            self._refuse(as_refusal(request, failure), request, outlet)
        except Exception as unwritable:
            self._refuse(as_refusal(request, unwritable), request, outlet)

    def cancel(self, id: Any, error: ProtocolError | None = None) -> None:
        """Stop serving a request. It gets `error`, or no answer."""
        if isinstance(id, str | int) and (entry := self._serving.pop(id, None)):
            task, outlet = entry
            task.cancel()
            self._tasks.add(task)
            task.add_done_callback(self._reap)
            if error:
                self._refuse(
                    ProtocolError(error.code, error.message, id=id), None, outlet
                )
            else:
                outlet.finish(None)

    def _notified(self, notification: JsonObject) -> None:
        if type(notification["method"]) is not str:
            raise ProtocolError(INVALID_REQUEST, "method must be a string.")
        # Looked up now, as the answer may arrive while a hook holds the report back.
        token = readable_id({"id": dig(notification, "params", "progressToken")})
        waiting = (
            self._tokens.get(token)
            if token is not None and notification["method"] == PROGRESS
            else None
        )
        if self._hook:
            self.spawn(self._hooked_notification(self._hook, notification, waiting))
        else:
            self._deliver(notification, waiting)

    async def _hooked_notification(
        self, hook: Hook, notification: JsonObject, waiting: _Waiting | None
    ) -> None:
        async def proceed() -> None:
            self._deliver(notification, waiting)

        await hook(Exchange("in", notification, self.peer), proceed)

    def _deliver(self, notification: JsonObject, waiting: _Waiting | None) -> None:
        try:
            if waiting:
                waiting.heard = self._loop.time()
                if waiting.on_progress:
                    waiting.on_progress(notification)
            self._role.notified(notification)
        except ProtocolError as error:
            self.warn_once(f"Skipped a notification: {error}")
        except Exception:
            log.exception("The callback for %s failed.", quote(notification["method"]))

    def _answered(self, response: JsonObject) -> None:
        id = readable_id(response)
        if id is None:
            self.warn_once(
                f"The peer sent {quote(response.get('error'))} for no request."
            )
        elif self.awaits(id):
            self._waiting[id].answer.set_result(response)

    # Going out

    async def notify(self, message: JsonObject, outlet: Outlet | None = None) -> None:
        outlet = self._through(outlet)

        async def proceed() -> None:
            if outlet.congested:
                await outlet.drain()
            outlet.send(jsontext.write(message), message)

        await (
            self._hook(Exchange("out", message, self.peer), proceed)
            if self._hook
            else proceed()
        )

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
            return self._hook(
                Exchange("out", message, self.peer), lambda: self._call(*call)
            )
        return self._call(*call)

    async def _call(
        self,
        message: JsonObject,
        timeout: float,
        on_progress: Callable[[JsonObject], None] | None,
        outlet: Outlet,
    ) -> Any:
        id, line = message["id"], jsontext.write(message)
        if len(line) > self.limits.message_bytes:
            raise ValueError(
                f"A message may have at most {self.limits.message_bytes} bytes."
            )
        if outlet.congested:
            async with asyncio.timeout(timeout):
                await outlet.drain()
        if self.closed:
            raise ConnectionClosed(*self.closed.args)
        answer, now = self._loop.create_future(), self._loop.time()
        waiting = self._waiting[id] = _Waiting(
            message["method"], answer, on_progress, timeout, now, now
        )
        token = dig(message, "params", "_meta", "progressToken")
        if token is not None:
            self._tokens[token] = waiting
        self._wake_by(now + timeout)
        try:
            outlet.send(line, message)
            if len(self._waiting) == 1:
                outlet.flush()
            response = await answer
        except (TimeoutError, asyncio.CancelledError) as reason:
            answered = (
                answer.done() and not answer.cancelled() and not answer.exception()
            )
            if (
                not (answered or self.closed or outlet.abandon(id))
                and self.sends_cancellations
            ):
                params = {"requestId": id, "reason": str(reason) or "No longer needed."}
                notice = {"jsonrpc": "2.0", "method": CANCELLED, "params": params}
                if self._hook:
                    self.spawn(self.notify(notice, outlet))
                else:
                    outlet.send(jsontext.write(notice), notice)
            raise
        finally:
            del self._waiting[id]
            if token is not None:
                self._tokens.pop(token, None)
        return _result_of(response)

    @contextmanager
    def patient(self) -> Iterator[None]:
        """While the peer waits for us, and just after, its silence does not count."""
        self._keeping_it_waiting += 1
        try:
            yield
        finally:
            self._keeping_it_waiting -= 1
            self._excused = self._loop.time()

    async def first_of(
        self, futures: set[asyncio.Future[Any]], timeout: float
    ) -> set[asyncio.Future[Any]]:
        """Wait until some are done, or the peer has been silent for `timeout`."""
        left, last = timeout, self._loop.time() + max(timeout, self.limits.longest_wait)
        while True:
            done, _ = await asyncio.wait(
                futures, timeout=left, return_when="FIRST_COMPLETED"
            )
            now = self._loop.time()
            heard = now if self._keeping_it_waiting else self._excused
            if done or (left := min(heard + timeout, last) - now) <= 0:
                return done

    def _wake_by(self, deadline: float) -> None:
        """One timer serves all calls, since one for each costs a tenth of a call."""
        if self._timer is None or deadline < self._timer.when():
            if self._timer:
                self._timer.cancel()
            self._timer = self._loop.call_at(deadline, self._expire)

    def _expire(self) -> None:
        self._timer, now = None, self._loop.time()
        for id, waiting in self._waiting.items():
            longest = max(waiting.timeout, self.limits.longest_wait)
            heard = (
                now if self._keeping_it_waiting else max(waiting.heard, self._excused)
            )
            deadline = min(heard + waiting.timeout, waiting.sent + longest)
            if deadline > now:
                self._wake_by(deadline)
            else:
                waited = f"{deadline - waiting.sent:.3g} s"
                self.fail(
                    id, TimeoutError(f"No answer to {waiting.method} in {waited}.")
                )

    def awaits(self, id: Id) -> bool:
        return id in self._waiting and not self._waiting[id].answer.done()

    def fail(self, id: Id, error: Exception) -> None:
        """End the wait for one answer."""
        if self.awaits(id):
            self._waiting[id].answer.set_exception(error)

    def fail_all(self, reason: str) -> None:
        for id in self._waiting:
            self.fail(id, ConnectionClosed(reason))

    # Ending

    def close(self, reason: str) -> None:
        """Take the news that nothing more will come in. Requests in hand go on."""
        self.closed = self.closed or ConnectionClosed(reason)
        while self.on_close:
            self.on_close.pop()()
        self.fail_all(reason)
        if self._timer:
            self._timer.cancel()

    @property
    def busy(self) -> bool:
        return bool(self._serving)

    async def settle(self, grace: float | None = None) -> None:
        """Let requests in hand finish, for up to `grace` seconds, then stop all."""
        if self._serving:
            await asyncio.wait(
                [task for task, _ in self._serving.values()], timeout=grace
            )
        for id in list(self._serving):
            self.cancel(
                id, ProtocolError(INTERNAL_ERROR, "The connection is shutting down.")
            )
        if others := self._tasks - {asyncio.current_task()}:
            for task in others:
                task.cancel()
            await asyncio.wait(others, timeout=5)
        while self.on_end:
            self.on_end.pop()()


async def ready(result: bytes) -> bytes:
    """The work of a request whose result is known already."""
    return result


async def _parsed(work: Callable[[], Awaitable[bytes]]) -> Any:
    return jsontext.parse(await work())


def as_refusal(request: JsonObject, crash: BaseException) -> ProtocolError:
    """Return what a peer is told of a handler's exception. A crash is logged instead."""
    # What another peer told a handler is as internal as any other crash.
    if isinstance(crash, ProtocolError) and not isinstance(
        crash, RemoteError | InvalidReply
    ):
        return ProtocolError(
            crash.code, crash.message, crash.data, readable_id(request)
        )
    log.error("The handler of %s failed.", quote(request["method"]), exc_info=crash)
    return ProtocolError(INTERNAL_ERROR, "Internal error.", id=readable_id(request))


def _result_of(response: JsonObject) -> Any:
    result, error = response.get("result"), response.get("error")
    if response.get("jsonrpc") == "2.0" and ("result" in response) != (
        "error" in response
    ):
        if type(result) is dict:
            return result
        code, text = dig(error, "code"), dig(error, "message")
        if type(code) is int and type(text) is str:
            raise RemoteError(code, text, dig(error, "data"), response["id"])
    text = (
        "A reply needs either a result object, or an error with a code and a message."
    )
    raise InvalidReply(INVALID_REQUEST, text, id=response["id"])
