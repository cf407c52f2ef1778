"""A server's side of one connection, in either era: the lifecycle and rounds of input."""

import asyncio
import secrets
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from . import jsontext
from .capabilities import missing_capability
from .changes import LISTEN
from .connection import CANCELLED, PROGRESS, Connection
from .context import LOG, LOG_LEVELS, Context, LogLevel
from .data import JsonObject, as_data, dig
from .errors import (
    INTERNAL_ERROR,
    INVALID_PARAMS,
    INVALID_REQUEST,
    InvalidReply,
    NotNegotiated,
    ProtocolError,
    RemoteError,
    TranslationError,
    missing,
    quote,
)
from .inputs import QUESTIONS, InputRequired, Question, Round
from .interpreter import Interpreter
from .model import Model, dump
from .negotiation import DISCOVER, INITIALIZE, SERVER_INFO, ServerNegotiation
from .outlet import Outlet
from .service import Service
from .table import Side
from .translation import ERROR


class ServerSession:
    peer: Side = "client"

    def __init__(
        self,
        service: Service,
        outlet: Outlet,
        caller: str | None = None,
        lasting: bool = True,
    ) -> None:
        self.lasting = lasting
        """Whether it is one client's, and not just one stateless request's."""
        self.end: Callable[[], object] = lambda: None
        """Asks the transport to close the session."""
        self.service = service
        self.catalog = service.catalog
        self.caller = caller
        self.loop = asyncio.get_running_loop()
        self.connection = Connection(self, outlet, service.limits, service.hook)
        self.connection.said = service.said
        self.interpreter = Interpreter(self.catalog, self.connection.warn_once)
        self.negotiation = ServerNegotiation.of(
            self.catalog, service.describe, revisions=service.revisions
        )
        self.log_level: LogLevel = "debug"
        service.opened(self)

    async def close(self, reason: str, grace: float | None = None) -> None:
        """End the session, once its requests have finished or had `grace` seconds."""
        self.connection.close(reason)
        self.service.audience.dismiss(self)
        await self.connection.settle(grace)
        await self.service.closed(self)

    # The role of a server in its connection

    def accept(
        self, request: JsonObject, outlet: Outlet
    ) -> Callable[[], Awaitable[bytes]]:
        if request["method"] in (INITIALIZE, DISCOVER):
            revision = self.negotiation.admit(request)
            return partial(self._introduce, Context(self, request, revision, outlet))
        return partial(self._respond, self._context(request, outlet))

    def notified(self, notification: JsonObject) -> None:
        if notification["method"] == CANCELLED:
            self.connection.cancel(dig(notification, "params", "requestId"))
        else:
            self.service.notified(self._context(notification, self.connection.outlet))

    def refusal(self, error: ProtocolError, request: Any) -> JsonObject:
        response = error.response()
        try:
            revision = self.negotiation.revision_of(request)
        except ProtocolError:
            return response
        return self.interpreter.translator.part(ERROR, response, revision, revision)

    def check_batch(self, batch: list[Any]) -> None:
        agreed = self.negotiation.agreement
        if agreed is None:
            raise ProtocolError(INVALID_REQUEST, "A batch must follow initialize.")
        self.catalog.codec(agreed.revision).check_batch(batch)

    def _context(self, message: JsonObject, outlet: Outlet) -> Context:
        context = Context(self, message, self.negotiation.revision_of(message), outlet)
        if self.catalog.is_core(message["method"], context.revision):
            context.typed, context.typed_in = self.interpreter.read_call(
                message, context.revision, "client"
            )
        elif not isinstance(message.get("params") or {}, dict):
            raise ProtocolError(INVALID_PARAMS, "params must be an object.")
        return context

    # Answering

    async def _introduce(self, context: Context) -> bytes:
        method, revision = context.message["method"], context.revision
        description = (await self.service.bind(context)).describe(revision)
        return jsontext.write(self.negotiation.result(method, revision, description))

    async def _respond(self, context: Context) -> bytes:
        if self.service.binds:
            if not (context.stateless or self.negotiation.agreement):
                return b"{}"  # a ping before the handshake
            context.service = await self.service.bind(context)
        try:
            if context.stateless:
                return self._stamped(await self._respond_stateless(context), context)
            while True:
                try:
                    result = await context.service.respond(context)
                except InputRequired as asking:
                    await self._ask_now(context, asking)
                else:
                    return result if type(result) is bytes else _written(result)
        except TranslationError as error:
            raise ProtocolError(INTERNAL_ERROR, str(error)) from None
        finally:
            context.over = True

    async def _respond_stateless(self, context: Context) -> Any:
        request = context.message
        if request["method"] == LISTEN:
            return await context.service.audience.listen(context)
        params, signer = request.get("params") or {}, self.service.signer
        if context.typed and (
            params.get("requestState") or params.get("inputResponses")
        ):
            self._resume(context, params)
        try:
            return await context.service.respond(context)
        except InputRequired as asking:
            row = self.catalog.codec(context.revision).methods.get(request["method"])
            if row is None or len(row.results) < 2:
                raise RuntimeError(
                    f"{request['method']} cannot ask for input."
                ) from asking
            questions = {
                k: as_data(self.phrase(context, q)) for k, q in asking.questions.items()
            }
            sealed = signer.seal(self.next_round(context, asking), request, self.caller)
            result = {"resultType": "input_required", "requestState": sealed}
            return result | ({"inputRequests": questions} if questions else {})

    def _resume(self, context: Context, params: JsonObject) -> None:
        sealed, fresh = params.get("requestState"), params.get("inputResponses") or {}
        if not isinstance(sealed or "", str) or not isinstance(fresh, dict):
            return  # stray members of a method that has no rounds
        if sealed:
            round = self.service.signer.open(sealed, context.message, self.caller)
        else:  # a client may answer before it is asked
            rows = self.catalog.codec(context.revision).methods.items()
            methods = {row.results[0]: name for name, row in rows if row.embedded}
            typed = getattr(context.typed.params, "input_responses", None) or {}
            round = Round(
                asked={key: methods[type(answer)] for key, answer in typed.items()}
            )
        round.answers |= {key: fresh[key] for key in round.asked if key in fresh}
        self.enter(context, round)

    def next_round(self, context: Context, asking: InputRequired) -> Round:
        if context.round.number >= self.service.limits.rounds:
            text = f"The call asked for input more than {self.service.limits.rounds} times."
            raise ProtocolError(INTERNAL_ERROR, text)
        return context.round.then(asking)

    def enter(self, context: Context, round: Round) -> None:
        context.round = round
        context.answers = {
            key: self.read_answer(context, round.asked[key], data)
            for key, data in round.answers.items()
        }

    def read_answer(self, context: Context, method: str, data: JsonObject) -> Any:
        if method not in self.catalog.homes:
            return data
        answer, revision = self.interpreter.read_result(method, data, context.revision)
        return self.interpreter.result(
            method, answer, revision, context.service.typed_in(method, revision)
        )

    def _stamped(self, result: Model | JsonObject | bytes, context: Context) -> bytes:
        """Write a stateless result, with the server's identity in its `_meta`."""
        service, revision = context.service, context.revision
        if revision not in service.stamps:
            info = service.describe(revision)[0]
            service.stamps[revision] = b',"_meta":%b}' % jsontext.write(
                {SERVER_INFO: info}
            )
        if isinstance(result, Model) and vars(result).get("meta", ...) is None:
            result = dump(result, warnings="error")
        if isinstance(result, bytes):
            return b"".join((memoryview(result)[:-1], service.stamps[revision]))
        data = {"resultType": "complete"} | as_data(result)
        meta = {SERVER_INFO: service.describe(revision)[0]} | (data.get("_meta") or {})
        return jsontext.write(data | {"_meta": meta})

    # Speaking first

    async def _ask_now(self, context: Context, asking: InputRequired) -> None:
        round, patience = (
            self.next_round(context, asking),
            self.service.limits.longest_wait,
        )
        requests = [as_data(self.phrase(context, q)) for q in asking.questions.values()]
        calls = [
            asyncio.ensure_future(
                self.connection.request(r, patience, outlet=context.outlet)
            )
            for r in requests
        ]
        try:
            round.answers |= zip(
                asking.questions, await asyncio.gather(*calls), strict=True
            )
        except (RemoteError, InvalidReply, TimeoutError, ConnectionError) as error:
            text = f"The client gave no input: {quote(str(error))}"
            raise ProtocolError(INTERNAL_ERROR, text) from None
        finally:
            for call in calls:
                call.cancel()
        self.enter(context, round)

    def phrase(self, context: Context, question: Question) -> Any:
        """Return a question as a request of the client's revision."""
        method, params = question.method, as_data(question.params)
        request = {"jsonrpc": "2.0", "id": next(self.connection.ids), "method": method}
        if dig(params, "mode") == "url" and not context.stateless:
            params = {"elicitationId": secrets.token_urlsafe(12)} | params
        request |= {} if params is None else {"params": params}
        if method not in self.catalog.homes:
            if method in QUESTIONS:  # no built revision has it
                raise TranslationError(method, context.revision, [])
            return request
        row = self.catalog.codec(context.revision).methods.get(method)
        if row and (
            path := missing_capability(row, params, context.client_capabilities)
        ):
            raise missing(*path.split("."))
        source = question.revision or self.catalog.newest
        try:
            return self.interpreter.call(request, source, context.revision)
        except ProtocolError as mistake:
            raise ValueError(mistake.message) from None

    def can_ask(self, context: Context, question: Question) -> bool:
        try:
            self.phrase(context, question)
        except (ProtocolError, TranslationError):
            return False
        return True

    async def request(
        self, context: Context, question: Question, timeout: float | None
    ) -> Any:
        if context.stateless:
            raise NotNegotiated(f"In {context.revision} a server sends no requests.")
        request = as_data(self.phrase(context, question))
        result = await self.connection.request(request, timeout, outlet=context.outlet)
        return self.read_answer(context, question.method, result)

    async def notify(
        self, context: Context, method: str, params: Any, source: str | None
    ) -> None:
        """Send a notification, unless the client has no use for it."""
        message = {"jsonrpc": "2.0", "method": method}
        message |= {} if params is None else {"params": as_data(params)}
        if method == PROGRESS and context.over:
            return
        if method == LOG:
            wanted, level = context.log_level, dig(message, "params", "level")
            if wanted is None or LOG_LEVELS.index(level) < LOG_LEVELS.index(wanted):
                return
        if method in self.catalog.homes:
            if not self.catalog.codec(context.revision).allows(method, "server"):
                return
            try:
                message = as_data(
                    self.interpreter.call(
                        message, source or self.catalog.newest, context.revision
                    )
                )
            except ProtocolError as mistake:
                raise ValueError(mistake.message) from None
        if message:
            await self.connection.notify(message, context.outlet)


def _written(result: Any) -> bytes:
    return (
        dump(result, warnings="error")
        if isinstance(result, Model)
        else jsontext.write(result)
    )
