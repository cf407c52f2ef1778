"""A server's side of tasks. A task runs in the process that started it."""

import asyncio
import secrets
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from .. import jsontext
from ..errors import (
    INTERNAL_ERROR,
    INVALID_PARAMS,
    METHOD_NOT_FOUND,
    ProtocolError,
    missing,
)
from ..protocol.capabilities import has_extension
from ..protocol.data import JsonObject, dig, with_meta, written
from ..protocol.input_required import InputRequired
from ..server.client_input import enter, next_round, phrase, read_answer
from ..server.context import Context
from ..session.limits import FOREVER
from ..session.logs import as_refusal, log
from ..session.transport import Nowhere
from . import FINAL, IDENTIFIER, RELATED, extension_of, has_core_tasks
from .store import MemoryTaskStore, TaskStore

Runner = Callable[[Context], Awaitable[Any]]
_POLL_MS = 500


def wants_task(context: Context) -> bool:
    """Say whether the client of a tool call would take a task for an answer."""
    if context.stateless:
        return has_extension(context.client_capabilities, IDENTIFIER)
    has_tasks = has_core_tasks(context.session.catalog, context.revision)
    return has_tasks and dig(context.message, "params", "task") is not None


@dataclass
class _Running:
    record: JsonObject
    expires: float
    runner: "asyncio.Task[None] | None" = None
    answers: dict[str, tuple[str, "asyncio.Future[JsonObject]"]] = field(
        default_factory=dict
    )
    """For each open question, its method and its answer."""
    changed: asyncio.Event = field(default_factory=asyncio.Event)
    saving: asyncio.Lock = field(default_factory=asyncio.Lock)


class Tasks:
    """Runs calls as tasks, and answers the requests about them."""

    def __init__(
        self,
        store: TaskStore | None = None,
        *,
        lifetime: float = 3600,
        most_running: int = 1000,
    ) -> None:
        """`lifetime` is the seconds after its start at which a task is stopped and forgotten."""
        self._store = store or MemoryTaskStore()
        self._unsaved = MemoryTaskStore()
        """The last records of tasks, where the store did not take them."""
        self._lifetime, self._most = lifetime, most_running
        self._running: dict[str, _Running] = {}

    async def call(self, context: Context, work: Runner, required: bool) -> Any:
        """Run a tool that can be a task: as one if the client wants that, or else directly."""
        if wants_task(context):
            return await self.start(context, work)
        if required and context.stateless:
            raise missing("extensions", IDENTIFIER)
        if required and has_core_tasks(context.session.catalog, context.revision):
            raise ProtocolError(METHOD_NOT_FOUND, "This tool runs only as a task.")
        return await work(context)

    async def start(self, asker: Context, work: Runner) -> JsonObject:
        """Go on with a call in the background, and return the result that says so."""
        if len(self._running) >= self._most:
            raise ProtocolError(
                INTERNAL_ERROR, f"{self._most} tasks are running already."
            )
        id = secrets.token_urlsafe(24)
        wished = dig(asker.message, "params", "task", "ttl")
        ttl = min(
            self._lifetime * 1000,
            wished if type(wished) is int and wished > 0 else FOREVER,
        )
        record = {
            "taskId": id,
            "status": "working",
            "createdAt": (now := _now()),
            "lastUpdatedAt": now,
            "ttl": int(ttl),
        }
        record |= {"owner": asker.session.caller, "revision": asker.revision}
        task = self._running[id] = _Running(record, time.time() + ttl / 1000)
        try:
            await _save(task, self._store)
        except BaseException:
            del self._running[id]
            raise
        # The extension has no progress or logs, and its request's stream is about to end.
        context = asker.detached(
            Nowhere() if asker.stateless else asker.session.connection.outlet
        )
        task.runner = asyncio.ensure_future(self._run(task, context, work))
        task.runner.add_done_callback(lambda _: self._running.pop(id))
        view = _view(record, asker)
        return view | {"resultType": "task"} if asker.stateless else {"task": view}

    async def _update(self, task: _Running, **changes: Any) -> None:
        if task.record["status"] not in FINAL:
            task.record |= changes | {"lastUpdatedAt": _now()}
            task.changed.set()
            task.changed = asyncio.Event()
            # The change stands even if whoever made it is cancelled.
            await asyncio.shield(self._keep(task))

    async def _keep(self, task: _Running) -> None:
        async with task.saving:  # or a slow save could undo a later one
            try:
                await _save(task, self._store)
            except Exception:
                log.exception("The task store failed.")
                if task.record["status"] in FINAL:
                    await _save(task, self._unsaved)

    async def _run(self, task: _Running, context: Context, work: Runner) -> None:
        try:
            async with asyncio.timeout(task.expires - time.time()):
                while True:
                    try:
                        result = await work(context)
                        break
                    except InputRequired as asking:
                        await self._ask(task, context, asking)
            result = jsontext.parse(b"".join(written(result)))
            failed = result.get("isError") and not context.stateless
            await self._update(
                task, status="failed" if failed else "completed", result=result
            )
        except asyncio.CancelledError:
            await self._update(task, status="cancelled")
            raise
        except (Exception, SystemExit) as crash:
            refusal = as_refusal(context.message, crash)
            error = context.session.refusal(refusal, context.message)["error"]
            await self._update(
                task, status="failed", error=error, statusMessage=refusal.message
            )

    async def _ask(
        self, task: _Running, context: Context, asking: InputRequired
    ) -> None:
        loop = asyncio.get_running_loop()
        round = next_round(context, asking)
        # No key may be used twice in the life of a task.
        keys = {
            key: key if round.number == 1 else f"{key}#{round.number}"
            for key in asking.questions
        }
        requests = {keys[k]: phrase(context, q) for k, q in asking.questions.items()}
        task.answers = answers = {
            k: (r["method"], loop.create_future()) for k, r in requests.items()
        }
        if requests:
            await self._update(task, status="input_required", inputRequests=requests)
        round.answers |= {key: await answers[unique][1] for key, unique in keys.items()}
        enter(context, round)

    async def _take(
        self, task: _Running, context: Context, responses: JsonObject
    ) -> None:
        still_open = dict(task.record.get("inputRequests") or {})
        for key in still_open.keys() & responses.keys():
            read_answer(context, task.answers[key][0], responses[key])
        if taken := {
            key: still_open.pop(key) for key in responses if key in still_open
        }:
            for key in taken:
                if not task.answers[key][1].done():
                    task.answers[key][1].set_result(responses[key])
            status = "input_required" if still_open else "working"
            await self._update(task, status=status, inputRequests=still_open)

    async def close(self) -> None:
        await asyncio.gather(
            *(self._stop(task) for task in list(self._running.values()))
        )

    async def _stop(self, task: _Running) -> None:
        try:
            await self._update(task, status="cancelled")
        finally:
            if task.runner:
                task.runner.cancel()
        if task.runner:
            await asyncio.wait([task.runner], timeout=1)

    # Requests about tasks

    async def respond(self, context: Context) -> JsonObject:
        method, params = context.message["method"], context.message.get("params") or {}
        if context.stateless:
            extension = extension_of(context.session.catalog)
            extension.demand(context)
            # Answers are checked against their questions; those to none are ignored.
            answering = isinstance(dig(params, "inputResponses"), dict)
            extension.params(
                method, params | {"inputResponses": {}} if answering else params
            )
        elif (
            method not in ("tasks/get", "tasks/result", "tasks/cancel")
            or not context.typed
        ):
            raise ProtocolError(METHOD_NOT_FOUND, "This server has no such method.")
        task, record = await self._find(context, dig(params, "taskId"))
        if method == "tasks/get":
            return _view(record, context)
        if record["status"] not in FINAL and task is None:
            raise ProtocolError(
                INTERNAL_ERROR, "This task runs in another process, or did."
            )
        if method == "tasks/result":
            return await self._outcome(task, record, context)
        if method == "tasks/update":
            if task:
                await self._take(task, context, dig(params, "inputResponses"))
        elif task and record["status"] not in FINAL:
            await self._stop(task)
        elif not context.stateless:
            raise ProtocolError(
                INVALID_PARAMS, f"The task is {record['status']} already."
            )
        return {} if context.stateless else _view(record, context)

    async def _find(
        self, context: Context, id: str
    ) -> tuple[_Running | None, JsonObject]:
        task = self._running.get(id)
        if task:
            record = task.record
        else:
            saved = await self._unsaved.load(id) or await self._store.load(id)
            record = jsontext.parse(saved or b"{}")
        if (record.get("owner"), record.get("revision")) != (
            context.session.caller,
            context.revision,
        ):
            raise ProtocolError(INVALID_PARAMS, "There is no such task.")
        return task, record

    async def _outcome(
        self, task: _Running | None, record: JsonObject, context: Context
    ) -> JsonObject:
        """Wait for a core task. Its questions are put to the client meanwhile."""
        related = {RELATED: {"taskId": record["taskId"]}}

        async def ask(task: _Running, key: str, request: JsonObject) -> None:
            connection, params = context.session.connection, request.get("params") or {}
            params = with_meta(params, related)
            request = request | {"id": next(connection.ids), "params": params}
            try:
                answer = await connection.request(
                    request, connection.limits.longest_wait, outlet=context.outlet
                )
                await self._take(task, context, {key: answer})
            except ProtocolError:
                if not task.answers[key][1].done():
                    task.answers[key][1].set_exception(
                        ProtocolError(INTERNAL_ERROR, "The client gave no input.")
                    )

        asking: dict[str, asyncio.Task[None]] = {}
        try:
            while task and record["status"] not in FINAL:
                for key, request in (record.get("inputRequests") or {}).items():
                    if key not in asking:
                        asking[key] = context.session.connection.spawn(
                            ask(task, key, request)
                        )
                await task.changed.wait()
        finally:
            for question in asking.values():
                question.cancel()
        if "result" in record:
            return with_meta(record["result"], related)
        if "error" in record:
            raise ProtocolError(**record["error"])
        raise ProtocolError(INVALID_PARAMS, "The task was cancelled.")


async def _save(task: _Running, store: TaskStore) -> None:
    await store.save(task.record["taskId"], jsontext.write(task.record), task.expires)


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _view(record: JsonObject, context: Context) -> JsonObject:
    keys = ["taskId", "status", "statusMessage", "createdAt", "lastUpdatedAt"]
    if context.stateless:
        detail = {
            "input_required": "inputRequests",
            "completed": "result",
            "failed": "error",
        }
        keys.append(detail.get(record["status"], ""))
    unit = "Ms" if context.stateless else ""
    timing = {f"ttl{unit}": record["ttl"], f"pollInterval{unit}": _POLL_MS}
    return {key: record[key] for key in keys if key in record} | timing
