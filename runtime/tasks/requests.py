"""A client's requests about tasks, in the form that its revision has."""

import asyncio
import time
from collections.abc import Callable
from datetime import datetime

from ..errors import INTERNAL_ERROR, INVALID_PARAMS, METHOD_NOT_FOUND, ProtocolError
from ..protocol.capabilities import has_extension, missing_capability_error
from ..protocol.data import JsonObject, with_meta, without
from ..protocol.names import (
    CANCEL_TASK,
    GET_TASK,
    GET_TASK_RESULT,
    RELATED_TASK,
    UPDATE_TASK,
)
from ..server.request import Request, Written
from ..session.channel import NullChannel
from .forms import FINAL, IDENTIFIER, extension_of, has_core_tasks, has_task_extension
from .runner import RunningTask, TaskRunner, Work

METHODS = (GET_TASK, GET_TASK_RESULT, UPDATE_TASK, CANCEL_TASK)

_PUBLIC = ("taskId", "status", "statusMessage", "createdAt", "lastUpdatedAt")
_DETAILS = {"input_required": "inputRequests", "completed": "result", "failed": "error"}


class TaskForm:
    """The form of a revision that has no tasks, where every call is an ordinary one."""

    def __init__(self, runner: TaskRunner) -> None:
        self._runner = runner

    def is_wanted(self, request: Request) -> bool:
        """Say whether the client of a tool call would take a task for an answer."""
        return False

    def refuse_ordinary_call(self) -> None:
        """Raise the error for a client that could have asked for a task, and did not."""

    async def start(
        self, request: Request, work: Work, on_end: Callable[[], object] = lambda: None
    ) -> Written:
        """Go on with a call in the background, and return the result that says so."""
        task, result = await self._start(request, work)
        if task.work:
            task.work.add_done_callback(lambda _: on_end())
        return request.write(result, request.revision)

    async def _start(
        self, request: Request, work: Work
    ) -> tuple[RunningTask, JsonObject]:
        raise NotImplementedError

    async def respond(self, request: Request) -> Written:
        return request.write(await self._respond(request), request.revision)

    async def _respond(self, request: Request) -> JsonObject:
        raise ProtocolError(METHOD_NOT_FOUND, "This server has no such method.")

    async def _find_here(
        self, request: Request
    ) -> tuple[RunningTask | None, JsonObject]:
        """Like `TaskRunner.find`, for a request that needs the task if it still runs."""
        task, record = await self._runner.find(request, request.params["taskId"])
        if record["status"] in FINAL:
            return None, record
        if task is None:
            text = "This task runs in another process, or did."
            raise ProtocolError(INTERNAL_ERROR, text)
        return task, record


class _CoreForm(TaskForm):
    def is_wanted(self, request: Request) -> bool:
        return request.params.get("task") is not None

    def refuse_ordinary_call(self) -> None:
        raise ProtocolError(METHOD_NOT_FOUND, "This tool runs only as a task.")

    async def _start(
        self, request: Request, work: Work
    ) -> tuple[RunningTask, JsonObject]:
        channel = request.session.connection.channel
        task = await self._runner.start(request, work, channel, fails_on_error=True)
        return task, {"task": self._view(task.record)}

    def _view(self, record: JsonObject) -> JsonObject:
        timing = {"ttl": record["ttl"], "pollInterval": _poll_interval(record)}
        return {key: record[key] for key in _PUBLIC if key in record} | timing

    async def _respond(self, request: Request) -> JsonObject:
        if request.method == GET_TASK:
            _, record = await self._runner.find(request, request.params["taskId"])
            return self._view(record)
        if request.method == UPDATE_TASK:
            return await super()._respond(request)
        task, record = await self._find_here(request)
        if request.method == GET_TASK_RESULT:
            if task:
                await self._wait(task, request)
            return self._outcome(record)
        if task is None:
            text = f"The task is {record['status']} already."
            raise ProtocolError(INVALID_PARAMS, text)
        await self._runner.cancel(task)
        return self._view(record)

    async def _wait(self, task: RunningTask, request: Request) -> None:
        """Wait for a task's end. Its questions are put to the client meanwhile."""
        spawn = request.session.connection.background.spawn
        asking: dict[str, asyncio.Task[None]] = {}
        try:
            while task.record["status"] not in FINAL:
                for key, message in (task.record.get("inputRequests") or {}).items():
                    if key not in asking:
                        asking[key] = spawn(self._ask(task, request, key, message))
                await task.changed.wait()
        finally:
            for question in asking.values():
                question.cancel()

    async def _ask(
        self, task: RunningTask, request: Request, key: str, message: JsonObject
    ) -> None:
        connection = request.session.connection
        params = with_meta(message.get("params") or {}, _related(task.record))
        message = message | {"id": next(connection.ids), "params": params}
        try:
            patience = connection.limits.longest_wait
            answer = await request.request_client(message, patience)
            await self._runner.answer(task, request, {key: answer})
        except (ProtocolError, TimeoutError):
            if not (waiting := task.answers[key][1]).done():
                text = "The client gave no input."
                waiting.set_exception(ProtocolError(INTERNAL_ERROR, text))

    def _outcome(self, record: JsonObject) -> JsonObject:
        self._runner.delivered(record)
        if "result" in record:
            return with_meta(record["result"], _related(record))
        if "error" in record:
            raise ProtocolError(**record["error"])
        raise ProtocolError(INVALID_PARAMS, "The task was cancelled.")


class _ExtensionForm(TaskForm):
    def is_wanted(self, request: Request) -> bool:
        return has_extension(request.client_capabilities, IDENTIFIER)

    def refuse_ordinary_call(self) -> None:
        raise missing_capability_error("extensions", IDENTIFIER)

    async def _start(
        self, request: Request, work: Work
    ) -> tuple[RunningTask, JsonObject]:
        # The extension has no progress or logs, and the request's stream is about to end.
        task = await self._runner.start(
            request, work, NullChannel(), fails_on_error=False
        )
        return task, self._view(task.record) | {"resultType": "task"}

    def _view(self, record: JsonObject) -> JsonObject:
        keys = *_PUBLIC, _DETAILS.get(record["status"], "")
        timing = {"ttlMs": record["ttl"], "pollIntervalMs": _poll_interval(record)}
        return {key: record[key] for key in keys if key in record} | timing

    async def _respond(self, request: Request) -> JsonObject:
        extension, params = extension_of(request.session.catalog), request.params
        extension.require_in(request.client_capabilities)
        # Answers are checked against their questions, and not against the union of all.
        responses = params.get("inputResponses")
        if isinstance(responses, dict):
            params = without(params, "inputResponses") | {"inputResponses": {}}
        extension.read_params(request.method, params)
        if request.method == GET_TASK:
            _, record = await self._runner.find(request, request.params["taskId"])
            self._runner.delivered(record)
            return self._view(record)
        task, _ = await self._find_here(request)
        if task and request.method == UPDATE_TASK:
            await self._runner.answer(task, request, responses or {})
        elif task:
            await self._runner.cancel(task)
        return {}


def form_for(request: Request, runner: TaskRunner) -> TaskForm:
    catalog, revision = request.session.catalog, request.revision
    if has_core_tasks(catalog, revision):
        return _CoreForm(runner)
    if has_task_extension(catalog, revision):
        return _ExtensionForm(runner)
    return TaskForm(runner)


def _related(record: JsonObject) -> JsonObject:
    return {RELATED_TASK: {"taskId": record["taskId"]}}


def _poll_interval(record: JsonObject) -> int:
    """Return milliseconds: few just after a change, so that a short task is not kept waiting."""
    quiet = time.time() - datetime.fromisoformat(record["lastUpdatedAt"]).timestamp()
    return int(min(max(quiet * 500, 20), 500))
