"""Runs calls as tasks, and keeps their records. A task runs in the process that started it."""

import asyncio
import secrets
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from .. import jsontext
from ..errors import INTERNAL_ERROR, INVALID_PARAMS, ProtocolError
from ..protocol.data import JsonObject, dig
from ..protocol.input_required import InputRequired
from ..server.client_input import enter_round, message_for, next_round, read_answer
from ..server.request import Request
from ..session.channel import Channel
from ..session.limits import FOREVER
from ..session.logs import error_for_peer, log
from .forms import FINAL
from .store import MemoryTaskStore, TaskStore

Work = Callable[[Request], Awaitable[Any]]
"""Returns a result for `request.write`. May raise InputRequired."""


@dataclass
class RunningTask:
    record: JsonObject
    expires: float
    work: "asyncio.Task[None] | None" = None
    answers: dict[str, tuple[str, "asyncio.Future[JsonObject]"]] = field(
        default_factory=dict
    )
    """For each open question, its method and its answer."""
    changed: asyncio.Event = field(default_factory=asyncio.Event)
    saving: asyncio.Lock = field(default_factory=asyncio.Lock)


class TaskRunner:
    def __init__(
        self, store: TaskStore | None, lifetime: float, most_running: int
    ) -> None:
        self._store = MemoryTaskStore() if store is None else store
        self._memory = (
            self._store if type(self._store) is MemoryTaskStore else MemoryTaskStore()
        )
        """The store itself, or else where a result goes that the store did not take."""
        self._lifetime, self._most_running = lifetime, most_running
        self._running: dict[str, RunningTask] = {}

    async def start(
        self, request: Request, work: Work, channel: Channel, fails_on_error: bool
    ) -> RunningTask:
        """Go on with a call in the background, its notifications going to `channel`.

        `fails_on_error` says whether a result with `isError` makes the task a failed one.
        """
        id, session = secrets.token_urlsafe(24), request.session
        if len(self._running) >= self._most_running:
            text = f"{self._most_running} tasks are running already."
            raise ProtocolError(INTERNAL_ERROR, text)
        if self._memory is self._store and not self._memory._reserve(id):
            text = "Too many tasks have results that nobody has fetched."
            raise ProtocolError(INTERNAL_ERROR, text)
        asked = dig(request.params, "task", "ttl")
        asked = asked if type(asked) is int and asked > 0 else FOREVER
        ttl = int(min(self._lifetime * 1000, asked))
        record = {
            "taskId": id,
            "status": "working",
            "createdAt": (now := _now()),
            "lastUpdatedAt": now,
            "ttl": ttl,
            "owner": session.caller_id,
            "revision": request.revision,
        }
        task = self._running[id] = RunningTask(record, time.time() + ttl / 1000)
        try:
            await _save(task, self._store)
        except BaseException:
            del self._running[id]
            raise

        def ended(_: object) -> None:
            del self._running[id]
            session.detached_calls -= 1

        detached = request.on_channel(channel)
        detached.is_detached = True
        session.detached_calls += 1
        task.work = asyncio.create_task(self._run(task, detached, work, fails_on_error))
        task.work.add_done_callback(ended)
        return task

    async def _run(
        self, task: RunningTask, request: Request, work: Work, fails_on_error: bool
    ) -> None:
        try:
            async with asyncio.timeout(task.expires - time.time()):
                while True:
                    try:
                        text = b"".join(request.write(await work(request)))
                        break
                    except InputRequired as asking:
                        await self._ask(task, request, asking)
            result = jsontext.parse(text)
            status = (
                "failed" if fails_on_error and result.get("isError") else "completed"
            )
            await self._update(task, status=status, result=result)
        except asyncio.CancelledError:
            await self._update(task, status="cancelled")
            raise
        except (Exception, SystemExit) as failure:
            error = error_for_peer(request.message, failure)
            response = request.session.translator.own_error(error, request.revision)
            await self._update(
                task,
                status="failed",
                error=response["error"],
                statusMessage=error.message,
            )

    async def _ask(
        self, task: RunningTask, request: Request, asking: InputRequired
    ) -> None:
        """Publish a round's questions, wait for their answers, and enter the next round."""
        loop = asyncio.get_running_loop()
        round = next_round(request, asking)
        # No key may be used twice in the life of a task.
        suffix = "" if round.number == 1 else f"#{round.number}"
        messages = {
            key + suffix: message_for(request, question)
            for key, question in asking.questions.items()
        }
        task.answers = answers = {
            key: (message["method"], loop.create_future())
            for key, message in messages.items()
        }
        if messages:
            await self._update(task, status="input_required", inputRequests=messages)
        for key in asking.questions:
            round.answers[key] = await answers[key + suffix][1]
        enter_round(request, round)

    async def answer(
        self, task: RunningTask, request: Request, responses: JsonObject
    ) -> None:
        """Take answers to open questions, and ignore any others."""
        still_open = dict(task.record.get("inputRequests") or {})
        answered = [key for key in responses if key in still_open]
        for key in answered:
            read_answer(request, task.answers[key][0], responses[key])
        for key in answered:
            del still_open[key]
            if not task.answers[key][1].done():
                task.answers[key][1].set_result(responses[key])
        if answered:
            status = "input_required" if still_open else "working"
            await self._update(task, status=status, inputRequests=still_open)

    async def cancel(self, task: RunningTask) -> None:
        try:
            await self._update(task, status="cancelled")
        finally:
            if task.work:
                task.work.cancel()
        if task.work:
            await asyncio.wait([task.work], timeout=1)
        self.delivered(task.record)

    async def close(self) -> None:
        await asyncio.gather(*map(self.cancel, list(self._running.values())))

    # Records

    async def find(
        self, request: Request, id: str
    ) -> tuple[RunningTask | None, JsonObject]:
        """Return a task if it runs here, and its record. Raises -32602 for another's."""
        if task := self._running.get(id):
            record = task.record
        else:
            saved = await self._memory.load(id) or await self._store.load(id)
            record = jsontext.parse(saved or b"{}")
        owner = record.get("owner"), record.get("revision")
        if owner != (request.session.caller_id, request.revision):
            raise ProtocolError(INVALID_PARAMS, "There is no such task.")
        return task, record

    def delivered(self, record: JsonObject) -> None:
        """Let a task be forgotten early if it has ended, as its client has its outcome."""
        if record["status"] in FINAL:
            self._memory._release(record["taskId"])

    async def _update(self, task: RunningTask, **changes: Any) -> None:
        if task.record["status"] not in FINAL:
            task.record |= changes | {"lastUpdatedAt": _now()}
            task.changed.set()
            task.changed = asyncio.Event()
            # The change is saved even if whoever made it is cancelled.
            await asyncio.shield(self._save_change(task))

    async def _save_change(self, task: RunningTask) -> None:
        async with task.saving:  # or a slow save could undo a later one
            try:
                await _save(task, self._store)
            except Exception:
                log.exception("The task store failed.")
                if task.record["status"] in FINAL:
                    await _save(task, self._memory)


async def _save(task: RunningTask, store: TaskStore) -> None:
    await store.save(task.record["taskId"], jsontext.write(task.record), task.expires)


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
