"""One request's way from a client to the server and back, whatever their two eras."""

import asyncio
from functools import partial
from typing import TYPE_CHECKING, Any

from .. import tasks
from ..errors import (
    METHOD_NOT_FOUND,
    NotNegotiated,
    ProtocolError,
    RemoteError,
    TranslationError,
)
from ..protocol.data import JsonObject, as_data, without
from ..protocol.input_required import InputRequired, Question, Round, round_members
from ..protocol.negotiation import PROTOCOL_VERSION
from ..server.client_input import can_have_rounds
from ..server.context import SET_LEVEL, Context
from ..server.subscriptions import SUBSCRIBE, UNSUBSCRIBE
from ..session.limits import FOREVER
from ..tasks.client import RemoteTask, TaskState
from ..tasks.server import wants_task
from .held_calls import if_task_is_cancelled
from .upstream import LINK_KEYS, Call, Upstream, without_meta

if TYPE_CHECKING:
    from .downstream import Leg


async def pass_on(leg: "Leg", context: Context) -> Any:
    """Return the server's result in the client's revision. May raise InputRequired."""
    method, params = context.message["method"], context.message.get("params") or {}
    if leg.has_tasks and not context.is_task:
        # The client's task is the relay's own, which follows the server's.
        if method.startswith("tasks/"):
            return await leg.relay.tasks.respond(context)
        if method == "tools/call" and not context.stateless and wants_task(context):
            return await leg.relay.tasks.start(context, leg.respond)
    if method in (SUBSCRIBE, UNSUBSCRIBE):
        uri, wanted = params["uri"], method == SUBSCRIBE
        await leg.first().session.subscriptions.watch(uri, wanted)
        leg.audience.subscribe(context, uri, wanted)
    elif method == SET_LEVEL:
        await leg.first().session.set_level(params["level"])
        context.session.log_level = params["level"]
    elif method == "ping":
        await leg.first().session.ping()
    else:
        return await _call(leg, context)
    return {}


async def _call(leg: "Leg", context: Context) -> Any:
    method, state = context.message["method"], context.state or {}
    if "held" in state:
        upstream, call = leg.held.resume(context)
    elif context.typed and method not in leg.catalog.codec(leg.server.revision).methods:
        text = f"The server's {leg.server.revision} has no {method}."
        raise ProtocolError(METHOD_NOT_FOUND, text)
    else:
        # Only the process that signed a requestState may be able to read it.
        upstream = await leg.lease(state.get("signer")) if leg.shared else leg.first()
        upstream.calls.append(call := Call(context, context.meta.get("progressToken")))
    cleanly = False
    try:
        if (
            context.stateless
            and not upstream.session.stateless
            and can_have_rounds(context)
        ):
            call.task = call.task or asyncio.ensure_future(_send(context, upstream))
            result, revision = await leg.held.until_asked(
                context, upstream, call, call.task
            )
        else:
            result, revision = await _send(context, upstream)
        cleanly = True
    except (RemoteError, NotNegotiated, TranslationError):
        cleanly = True
        raise
    finally:
        if call.context:  # else it is held
            upstream.finish(call, cleanly=cleanly)
    if not context.typed:
        return result
    return await _conclude(context, upstream, result, revision)


async def _send(context: Context, upstream: Upstream) -> tuple[Any, str]:
    session, state = upstream.session, context.state or {}
    if state.get("task"):
        return await _await_task(context, upstream)
    # Its model leaves out the nulls that we tolerate, and that the server may not.
    message = as_data(context.typed or context.message)
    method, params = message["method"], message.get("params") or {}
    # It was validated as it came in, which will do between equal revisions.
    source = None if context.typed_in == session.revision else context.typed_in
    if context.stateless and context.typed:
        params = without(params, "inputResponses", "requestState")
    if not (context.stateless and session.stateless):
        params = without_meta(params, *LINK_KEYS)
        if context.stateless and context.log_level and not upstream.leg.shared:
            await upstream.want_logs(context.log_level)
    elif session.revision != context.revision:
        params = without_meta(params, PROTOCOL_VERSION)
    if session.stateless and (state or context.answers):
        params, source = session.respell(method, params, source), session.revision
        params |= round_members(_answers(context), state.get("sealed"))
    if method == "tools/call" and wants_task(context):
        params, source = await session.as_task(without(params, "task"), source)
    return await session.call(method, params, source, FOREVER)


async def _await_task(context: Context, upstream: Upstream) -> tuple[Any, str]:
    task = RemoteTask(upstream.session, context.state["task"])
    try:
        if answers := _answers(context):
            await task.answer(answers)
        outcome = await task.outcome()
    except asyncio.CancelledError:
        upstream.abandon(task.id)
        raise
    return (
        outcome if isinstance(outcome, tuple) else (outcome, upstream.session.revision)
    )


async def _conclude(
    context: Context, upstream: Upstream, result: Any, revision: str
) -> Any:
    leg, method = upstream.leg, context.message["method"]
    state: JsonObject = {"signer": upstream.name}
    if isinstance(result, TaskState):
        id = context.state["task"]
        if_task_is_cancelled(context, partial(upstream.abandon, id))
        raise _asking(result.questions, revision, state | {"task": id})
    if method == "tools/call" and (task := upstream.session.task_of(result)):
        if leg.shared:  # nobody may take or stop the server that has the task
            upstream.leased = True
            upstream.calls.append(call := Call(None, context.meta.get("progressToken")))
            state |= leg.held.hold(upstream, call)
        context.round = Round(state | {"task": task.id, "asked": []})
        if wants_task(context) and not context.is_task:
            return await leg.relay.tasks.start(context, leg.respond)
        return await pass_on(leg, context)
    if result.__dict__.get("result_type") == "input_required":
        state["sealed"] = result.request_state
        raise _asking(result.input_requests or {}, revision, state)
    translate = context.session.interpreter.result
    if method != "tools/list" or not leg.has_tasks:
        return translate(method, result, revision, context.revision)
    listing = translate(
        method, tasks.unmarked(as_data(result)), revision, context.revision
    )
    return tasks.marking(as_data(listing), context, lambda _: "optional")


def _asking(requests: JsonObject, revision: str, state: JsonObject) -> InputRequired:
    questions = {}
    for key, request in requests.items():
        data = as_data(request)
        questions[key] = Question(data["method"], data.get("params"), revision)
    return InputRequired(questions, state | {"asked": [*questions]})


def _answers(context: Context) -> JsonObject:
    """Return the answers to the server's last questions."""
    given = context.answers
    asked = context.state["asked"] if context.state else given
    return {key: as_data(given[key]) for key in asked if key in given}
