"""One client's way through a relay: its calls, and the state that joins the two eras."""

import asyncio
import secrets
from collections import Counter
from collections.abc import Awaitable, Callable, Hashable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any, TypeAlias

from . import tasks
from .calling import ClientSession
from .capabilities import declares
from .changes import SUBSCRIBE, UNSUBSCRIBE
from .connection import FOREVER
from .context import FILTERS, LOG_LEVEL, LOG_LEVELS, UPDATED, Context
from .data import JsonObject, as_data, dig
from .errors import (
    INTERNAL_ERROR,
    INVALID_PARAMS,
    METHOD_NOT_FOUND,
    ConnectionClosed,
    InvalidReply,
    NotNegotiated,
    ProtocolError,
    RemoteError,
    TranslationError,
)
from .inputs import InputRequired, Question, Round
from .interpreter import translator_of
from .negotiation import (
    CLIENT_CAPABILITIES,
    CLIENT_INFO,
    INITIALIZED,
    PROTOCOL_VERSION,
    Agreement,
)
from .service import Service
from .taps import describe_line
from .tasks.following import RemoteTask, TaskState, as_task
from .tasks.hosting import wants_task
from .upstream import Call, Upstream, without_meta

if TYPE_CHECKING:
    from .relay import Relay

Work: TypeAlias = Callable[[], Awaitable[Any]]
_OWN_KEYS = (PROTOCOL_VERSION, CLIENT_INFO, CLIENT_CAPABILITIES, LOG_LEVEL)


class Leg(Service):
    """The real server, as one client sees it."""

    def __init__(
        self, relay: "Relay", key: Hashable, context: Context, client: Agreement
    ) -> None:
        self.catalog = relay.catalog
        super().__init__(relay.revisions, relay.limits, relay.hook, None)
        self.relay, self.key, self.client = relay, key, client
        self.audience = relay.audience.apart()
        self._session = session = context.session
        self.shared = not session.lasting
        self.standing = (
            None
            if context.stateless
            else Context(session, {}, context.revision, session.connection.outlet)
        )
        """Where what belongs to no call goes, if the client's era has such a place."""
        self.client_ready = asyncio.Event()
        if context.stateless:
            self.client_ready.set()
        self.upstreams: list[Upstream] = []
        self._held: dict[str, tuple[Upstream, Call]] = {}
        self._watchers: Counter[str] = Counter()
        self._tasks: set[asyncio.Task[None]] = set()
        self.ready = asyncio.ensure_future(self._open())

    async def _open(self) -> None:
        try:
            upstream = await self._lease()
        except ProtocolError:
            self._end()
            raise
        self.server = upstream.session.agreement
        self._capabilities = self.server.capabilities | await self._unflagged(
            upstream.session
        )
        if self.shared:
            self.relay.release(upstream)

    async def _lease(self, name: str | None = None) -> Upstream:
        known = list(self.upstreams)
        upstream = await self.relay.lease(self, name)
        session, needs = upstream.session, self.catalog.capabilities
        if upstream not in known and session.stateless and not (self.shared and known):
            # An older client is sent these unasked, and a stateless one may ask any time.
            offered = session.agreement.capabilities
            wanted = {
                f: True
                for m, f in FILTERS.items()
                if m != UPDATED and declares(offered, needs[m])
            }
            if self.standing:
                await session.set_level("debug")
            if wanted:
                with suppress(ProtocolError, OSError):
                    await session.listen(wanted)
        return upstream

    async def _unflagged(self, session: ClientSession) -> JsonObject:
        """The first revision has completion but no capability for it, so try it."""
        method, offered = "completion/complete", session.agreement.capabilities
        row = self.catalog.codec(session.revision).methods.get(method)
        if not row or row.capability or not offered.keys() & {"prompts", "resources"}:
            return {}
        params = {
            "ref": {"type": "ref/prompt", "name": ""},
            "argument": {"name": "", "value": ""},
        }
        try:
            await session.call(method, params, session.revision, 2)
        except (ProtocolError, OSError) as error:
            if getattr(error, "code", METHOD_NOT_FOUND) == METHOD_NOT_FOUND:
                return {}
        return {"completions": {}}

    def carried(
        self, name: str, data: JsonObject, source: str, target: str
    ) -> JsonObject:
        """Return what both revisions define of a peer's identity or capabilities."""
        fit = translator_of(self.catalog).part
        return fit(name, fit(name, data, source, source), source, target)

    def describe(self, revision: str) -> tuple[JsonObject, JsonObject, str | None]:
        server = self.server
        info = self.carried(
            "Implementation",
            server.info or {"name": "unknown", "version": "0"},
            server.revision,
            revision,
        )
        capabilities = self.carried(
            "ServerCapabilities", server.capabilities, server.revision, revision
        )
        unflagged = {
            k: v for k, v in self._capabilities.items() if k not in server.capabilities
        }
        capabilities = capabilities | self.carried(
            "ServerCapabilities", unflagged, revision, revision
        )
        capabilities.pop("tasks", None)
        if tasks.offered(server.capabilities):
            capabilities = tasks.declaring(capabilities, self.catalog, revision)
        return info, capabilities, server.instructions

    def typed_in(self, method: str, revision: str) -> str:
        return self.server.revision

    def later(self, work: Work) -> None:
        """Pass something on in its turn, once both sides are ready for it."""

        async def run() -> None:
            with suppress(ProtocolError):
                await asyncio.shield(self.ready)
                await self.client_ready.wait()
                try:
                    await work()
                except (NotNegotiated, TranslationError, ValueError, OSError) as error:
                    self.relay.say(f"A notification was not passed on. {error}")

        self._tasks.add(task := asyncio.ensure_future(run()))
        task.add_done_callback(self._tasks.discard)

    # Ending

    def discard(self, upstream: Upstream) -> None:
        if upstream in self.upstreams:
            self.upstreams.remove(upstream)
            self.relay.stop(upstream)
        if not self.upstreams:
            self.relay.forget(self)
            self.audience.dismiss_all()

    def lose(self, upstream: Upstream) -> None:
        if upstream in self.upstreams:
            connection = upstream.session.connection
            fate = str(connection.closed).partition("\n")[0]
            self.relay.fail(
                f"{fate} The last message sent to it was {describe_line(connection.last_sent)}."
            )
            self.discard(upstream)
            if not self.shared:
                self._end()

    def _end(self) -> None:
        self.relay.forget(self)
        if not self.shared:
            self._session.end()

    async def close(self) -> None:
        self.relay.forget(self)
        for task in self.ready, *self._tasks:
            task.cancel()
        await asyncio.gather(self.ready, *self._tasks, return_exceptions=True)
        for key in list(self._held):
            self._expire(key)
        for upstream in list(self.upstreams):
            self.discard(upstream)
        await self.relay.stopped()

    # From the client

    def notified(self, context: Context) -> None:
        message = context.message
        self.client_ready.set()
        if message["method"] == INITIALIZED:
            context.service = self
            self.later(lambda: self._attend(context))
        else:
            params = without_meta(message.get("params"), *_OWN_KEYS)
            self.later(
                lambda: self._first().session.notify(
                    message["method"], params, context.typed_in
                )
            )

    async def _attend(self, context: Context) -> None:
        self.audience.of_session(context)

    def _first(self) -> Upstream:
        if not self.upstreams:
            raise ConnectionClosed("The server has gone.")
        return self.upstreams[0]

    async def watch(self, context: Context, uri: str, wanted: bool) -> None:
        self._watchers[uri] += 1 if wanted else -1
        try:
            if self._watchers[uri] == wanted and (wanted or self.upstreams):
                await self._passing(self._first().session.watch(uri, wanted))
        except BaseException:
            self._watchers[uri] -= wanted
            raise
        finally:
            if not self._watchers[uri]:
                del self._watchers[uri]

    async def respond(self, context: Context) -> Any:
        self.client_ready.set()
        return await self._passing(self._respond(context))

    @staticmethod
    async def _passing(work: Awaitable[Any]) -> Any:
        """Turn each way in which a call to the server fails into the client's error."""
        try:
            return await work
        except RemoteError as error:
            raise ProtocolError(error.code, error.message, error.data) from None
        except NotNegotiated as error:
            raise ProtocolError(METHOD_NOT_FOUND, str(error)) from None
        except (InvalidReply, OSError, ValueError) as error:
            raise ProtocolError(INTERNAL_ERROR, str(error).partition("\n")[0]) from None

    async def _respond(self, context: Context) -> Any:
        method, params = context.message["method"], context.message.get("params") or {}
        if tasks.offered(self.server.capabilities) and not context.is_task:
            # The client's task is the relay's own, which follows the server's.
            if method.startswith("tasks/"):
                return await self.relay.tasks.respond(context)
            if method == "tools/call" and not context.stateless and wants_task(context):
                return await self.relay.tasks.start(context, self.respond)
        if method in (SUBSCRIBE, UNSUBSCRIBE):
            await self._first().session.watch(params["uri"], method == SUBSCRIBE)
            self.audience.subscribe(context, params["uri"], method == SUBSCRIBE)
        elif method == "logging/setLevel":
            await self._first().session.set_level(params["level"])
            context.session.log_level = params["level"]
        elif method == "ping":
            await self._first().session.ping()
        elif isinstance(context.state, dict) and "held" in context.state:
            return await self._follow(context, *self._resume(context))
        elif (
            context.typed
            and method not in self.catalog.codec(self.server.revision).methods
        ):
            raise ProtocolError(
                METHOD_NOT_FOUND,
                f"The server's {self.server.revision} has no {method}.",
            )
        else:
            # Only the process that signed a requestState may be able to read it.
            signer = dig(context.state, "signer")
            upstream = await self._lease(signer) if self.shared else self._first()
            call = Call(context, context.meta.get("progressToken"))
            upstream.calls.append(call)
            return await self._follow(context, upstream, call)
        return {}

    async def _send(self, context: Context, upstream: Upstream) -> tuple[Any, str]:
        session, method = upstream.session, context.message["method"]
        params, source = context.message.get("params") or {}, context.typed_in
        if dig(context.state, "task"):
            return await self._await_task(context, upstream)
        if context.stateless and context.typed:
            params = {
                k: v
                for k, v in params.items()
                if k not in ("inputResponses", "requestState")
            }
        if not (context.stateless and session.stateless):
            params = without_meta(params, *_OWN_KEYS)
            await self._want_logs(context, upstream)
        elif session.revision != context.revision:
            params = without_meta(params, PROTOCOL_VERSION)
        if session.stateless and (context.state or context.answers):
            again = {
                "inputResponses": _answers(context) or None,
                "requestState": dig(context.state, "sealed"),
            }
            params, source = session.respell(method, params, source), session.revision
            params |= {key: value for key, value in again.items() if value is not None}
        if method == "tools/call" and wants_task(context):
            params = {key: value for key, value in params.items() if key != "task"}
            if augmented := await as_task(session, params, source):
                params, source = augmented, session.revision
        return await session.call(method, params, source, FOREVER)

    async def _await_task(
        self, context: Context, upstream: Upstream
    ) -> tuple[Any, str]:
        session = upstream.session
        task = RemoteTask(session, context.state["task"])
        try:
            if answers := _answers(context):
                await task.answer(answers)
            outcome = await task.outcome()
        except asyncio.CancelledError:
            upstream.abandon(task.id)
            raise
        return outcome if isinstance(outcome, tuple) else (outcome, session.revision)

    async def _want_logs(self, context: Context, upstream: Upstream) -> None:
        """An older server has one level for all calls, so it gets the lowest asked for."""
        level = context.log_level if context.stateless and not self.shared else None
        if not level or not declares(self.server.capabilities, "logging"):
            return
        if upstream.level is None or LOG_LEVELS.index(level) < LOG_LEVELS.index(
            upstream.level
        ):
            upstream.level = level
            with suppress(RemoteError):
                await upstream.session.set_level(level)

    async def _follow(self, context: Context, upstream: Upstream, call: Call) -> Any:
        row = (
            context.typed
            and self.catalog.codec(context.revision).methods[context.message["method"]]
        )
        can_hold = (
            context.stateless
            and not upstream.session.stateless
            and row
            and len(row.results) > 1
        )
        finished = False
        try:
            if can_hold:
                result, revision = await self._until_asked(context, upstream, call)
            else:
                result, revision = await self._send(context, upstream)
            finished = True
        except (RemoteError, NotNegotiated, TranslationError):
            finished = True
            raise
        finally:
            if call.context:  # else it is held
                self._finish(upstream, call, finished)
        return (
            await self._conclude(context, upstream, result, revision)
            if context.typed
            else result
        )

    async def _conclude(
        self, context: Context, upstream: Upstream, result: Any, revision: str
    ) -> Any:
        method, state = context.message["method"], {"signer": upstream.name}
        if isinstance(result, TaskState):
            id = context.state["task"]
            _if_task_is_cancelled(context, partial(upstream.abandon, id))
            raise _asking(result.questions, revision, state | {"task": id})
        if method == "tools/call" and (task := upstream.session.task_of(result)):
            if self.shared:  # nobody may take or stop the server that has the task
                upstream.leased = True
                upstream.calls.append(
                    call := Call(None, context.meta.get("progressToken"))
                )
                state |= self._hold(upstream, call)
            context.round = Round(state | {"task": task.id, "asked": []})
            if wants_task(context) and not context.is_task:
                return await self.relay.tasks.start(context, self.respond)
            return await self._respond(context)
        if vars(result).get("result_type") == "input_required":
            raise _asking(
                result.input_requests or {},
                revision,
                state | {"sealed": result.request_state},
            )
        translate = partial(context.session.interpreter.result, method)
        if method != "tools/list" or not tasks.offered(self.server.capabilities):
            return translate(result, revision, context.revision)
        listing = tasks.unmarked(as_data(result))
        return tasks.marking(
            as_data(translate(listing, revision, context.revision)),
            context,
            lambda _: "optional",
        )

    def _finish(self, upstream: Upstream, call: Call, cleanly: bool) -> None:
        upstream.calls.remove(call)
        upstream.refuse(call.asks, "The call has ended.")
        if call.task and not call.task.cancel() and not call.task.cancelled():
            call.task.exception()  # nobody is left to hear it
        if self.shared and cleanly:
            self.relay.release(upstream)
        elif self.shared:  # it may yet speak of a call that is not the next client's
            self.discard(upstream)

    # Holding an older server's call open

    async def _until_asked(
        self, context: Context, upstream: Upstream, call: Call
    ) -> tuple[Any, str]:
        call.task = task = call.task or asyncio.ensure_future(
            self._send(context, upstream)
        )
        while not task.done():
            for key in list(upstream.asks):
                ask = upstream.asks.pop(key)
                if context.can_ask(ask.question):
                    call.asks[key] = ask
                else:
                    upstream.refuse({key: ask}, "The client cannot answer this.")
            call.asks = {
                key: ask for key, ask in call.asks.items() if not ask.answer.done()
            }
            if call.asks:
                questions = {name: ask.question for name, ask in call.asks.items()}
                state = self._hold(upstream, call)
                _if_task_is_cancelled(context, partial(self._expire, state["held"]))
                raise InputRequired(questions, state)
            upstream.asked.clear()
            asked = asyncio.ensure_future(upstream.asked.wait())
            try:
                either: list[asyncio.Future[Any]] = [task, asked]
                await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
            finally:
                asked.cancel()
        return task.result()

    def _hold(self, upstream: Upstream, call: Call) -> JsonObject:
        """Set a call aside, and return the state that resumes it."""
        key, call.context = secrets.token_urlsafe(12), None
        self._held[key] = upstream, call
        call.expiry = asyncio.get_running_loop().call_later(
            self.limits.longest_wait, self._expire, key
        )
        return {"held": key}

    def _expire(self, key: str) -> None:
        if key not in self._held:
            return
        upstream, call = self._held.pop(key)
        if call.expiry:
            call.expiry.cancel()
        self._finish(upstream, call, cleanly=False)

    def _resume(self, context: Context) -> tuple[Upstream, Call]:
        if context.state["held"] not in self._held:
            raise ProtocolError(
                INVALID_PARAMS, "That round of the call is over, or has expired."
            )
        upstream, call = self._held.pop(context.state["held"])
        call.context = context
        if call.expiry:
            call.expiry.cancel()
        for key, ask in call.asks.items():
            if key in context.answers and not ask.answer.done():
                ask.answer.set_result(context.answers[key])
        return upstream, call


def _if_task_is_cancelled(context: Context, undo: Callable[[], None]) -> None:
    """A task waits for input outside the leg, which would miss its cancellation there."""
    if context.is_task and (runner := asyncio.current_task()):
        runner.add_done_callback(lambda _: undo() if runner.cancelled() else None)


def _asking(requests: JsonObject, revision: str, state: JsonObject) -> InputRequired:
    asked = {key: as_data(request) for key, request in requests.items()}
    questions = {
        k: Question(r["method"], r.get("params"), revision) for k, r in asked.items()
    }
    return InputRequired(questions, state | {"asked": [*asked]})


def _answers(context: Context) -> JsonObject:
    """Return the answers to the server's last questions."""
    asked = context.state["asked"] if context.state else context.answers
    return {
        key: as_data(context.answers[key]) for key in asked if key in context.answers
    }
