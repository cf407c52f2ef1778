"""Puts a handler's questions to the client: as requests, or from 2026-07-28 in a result."""

import secrets
from typing import TYPE_CHECKING, Any

from ..errors import (
    INTERNAL_ERROR,
    InvalidReply,
    NotNegotiated,
    ProtocolError,
    RemoteError,
    TranslationError,
    missing,
    quote,
)
from ..protocol.capabilities import missing_capability
from ..protocol.data import JsonObject, as_data, dig
from ..protocol.input_required import QUESTIONS, InputRequired, Question, Round, all_of

if TYPE_CHECKING:
    from .context import Context


def phrase(context: "Context", question: Question) -> JsonObject:
    """Return a question as a request of the client's revision."""
    session, catalog = context.session, context.session.catalog
    method, params = question.method, as_data(question.params)
    request = {"jsonrpc": "2.0", "id": next(session.connection.ids), "method": method}
    if dig(params, "mode") == "url" and not context.stateless:
        params = {"elicitationId": secrets.token_urlsafe(12)} | params
    request |= {} if params is None else {"params": params}
    if method not in catalog.homes:
        if method in QUESTIONS:  # no built revision has it
            raise TranslationError(method, context.revision, [])
        return request
    row = catalog.codec(context.revision).methods.get(method)
    if row and (path := missing_capability(row, params, context.client_capabilities)):
        raise missing(*path.split("."))
    source = question.revision or catalog.newest
    return session.interpreter.outgoing(request, source, context.revision)


def read_answer(context: "Context", method: str, data: JsonObject) -> Any:
    """Type the client's answer as the service wants it."""
    interpreter = context.session.interpreter
    if method not in interpreter.catalog.homes:
        return data
    answer, revision = interpreter.read_result(method, data, context.revision)
    target = context.service.typed_in(method, revision)
    return interpreter.result(method, answer, revision, target)


async def ask(context: "Context", question: Question, timeout: float | None) -> Any:
    """Send one question as a request, and return its answer."""
    if context.stateless:
        raise NotNegotiated(f"In {context.revision} a server sends no requests.")
    request = phrase(context, question)
    send = context.session.connection.request
    result = await send(request, timeout, outlet=context.outlet)
    return read_answer(context, question.method, result)


def next_round(context: "Context", asking: InputRequired) -> Round:
    most = context.session.service.limits.rounds
    if context.round.number >= most:
        text = f"The call asked for input more than {most} times"
        keys = quote([*asking.questions])
        raise ProtocolError(INTERNAL_ERROR, f"{text}, last under the keys {keys}.")
    following = context.round.then(asking)
    context.rewind()
    return following


def enter(context: "Context", round: Round) -> None:
    context.round = round
    context.answers = {
        key: read_answer(context, round.asked[key], data)
        for key, data in round.answers.items()
    }


async def ask_now(context: "Context", asking: InputRequired) -> None:
    """Send a round's questions as requests, and enter the next round."""
    connection, round = context.session.connection, next_round(context, asking)
    requests = {key: phrase(context, q) for key, q in asking.questions.items()}
    patience = connection.limits.longest_wait
    calls = {
        key: connection.request(request, patience, outlet=context.outlet)
        for key, request in requests.items()
    }
    try:
        round.answers |= await all_of(calls)
    except (RemoteError, InvalidReply, TimeoutError, ConnectionError) as error:
        text = f"The client gave no input: {quote(str(error))}"
        raise ProtocolError(INTERNAL_ERROR, text) from None
    enter(context, round)


def can_have_rounds(context: "Context") -> bool:
    """Say whether a stateless request may be answered with questions."""
    methods = context.session.catalog.codec(context.revision).methods
    row = methods.get(context.message["method"])
    return row is not None and len(row.results) > 1


def input_required(context: "Context", asking: InputRequired) -> JsonObject:
    """Return the result that holds a round's questions, and the state to resume with."""
    session, method = context.session, context.message["method"]
    if not can_have_rounds(context):
        raise RuntimeError(f"{method} cannot ask for input.") from asking
    requests = {key: phrase(context, q) for key, q in asking.questions.items()}
    round = next_round(context, asking)
    sealed = session.service.signer.seal(round, context.message, session.caller)
    result = {"resultType": "input_required", "requestState": sealed}
    return result | ({"inputRequests": requests} if requests else {})


def resume(context: "Context", params: JsonObject) -> None:
    """Enter the round that a request's state and answers lead to."""
    session = context.session
    sealed, fresh = params.get("requestState"), params.get("inputResponses") or {}
    if not isinstance(sealed or "", str) or not isinstance(fresh, dict):
        return  # stray members of a method that has no rounds
    if sealed:
        round = session.service.signer.open(sealed, context.message, session.caller)
    else:  # a client may answer before it is asked
        rows = session.catalog.codec(context.revision).methods.items()
        methods = {row.results[0]: name for name, row in rows if row.embedded}
        typed = getattr(context.typed.params, "input_responses", None) or {}
        round = Round(asked={key: methods[type(a)] for key, a in typed.items()})
    round.answers |= {key: fresh[key] for key in round.asked if key in fresh}
    enter(context, round)
