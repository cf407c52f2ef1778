"""A client's side of a task, in whichever form its server has."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from ..connection import FOREVER
from ..data import JsonObject, as_data
from ..errors import (
    INVALID_PARAMS,
    InvalidReply,
    ProtocolError,
    RemoteError,
)
from . import FINAL, extension_of, offered

if TYPE_CHECKING:
    from ..calling import ClientSession


@dataclass(frozen=True)
class TaskState:
    """How a task stands."""

    status: str
    """working, input_required, completed, failed or cancelled."""
    message: str | None = None
    questions: dict[str, Any] = field(default_factory=dict)
    """From 2026-07-28, the requests that wait for `answer`, by key."""


async def as_task(
    session: "ClientSession", params: JsonObject, source: str
) -> JsonObject | None:
    """Return the params of a tool call that may become a task, if this one can."""
    if not offered(session.agreement.capabilities):
        return None
    params = session.respell("tools/call", params, source)
    if session.stateless:
        return extension_of(session.catalog).declaring(session, params)
    support = await session.task_support(params["name"])
    return {"task": {}} | params if support in ("optional", "required") else None


class RemoteTask:
    def __init__(self, session: "ClientSession", id: str) -> None:
        self._session, self.id = session, id
        self._answered: set[str] = set()

    async def _ask(self, method: str, timeout: float | None = None, **more: Any) -> Any:
        session, params = self._session, {"taskId": self.id, **more}
        if session.stateless:
            return await extension_of(session.catalog).call(session, method, params)
        return (await session.call(method, params, session.revision, timeout))[0]

    async def state(self) -> TaskState:
        return self._state(await self._ask("tasks/get"))

    def _state(self, task: Any) -> TaskState:
        asked = vars(task).get("input_requests") or {}
        questions = {key: q for key, q in asked.items() if key not in self._answered}
        return TaskState(task.status, task.status_message, questions)

    async def answer(self, answers: JsonObject) -> None:
        await self._ask("tasks/update", inputResponses=answers)
        self._answered.update(answers)

    async def cancel(self) -> None:
        with suppress(RemoteError):  # it has ended already
            await self._ask("tasks/cancel")

    async def outcome(self) -> TaskState | tuple[Any, str]:
        """Wait for the tool's result and its revision, or for questions to answer."""
        if not self._session.stateless:
            return self._typed(as_data(await self._ask("tasks/result", FOREVER)))
        pause = 0.01
        while (task := await self._ask("tasks/get")).status not in FINAL:
            if (state := self._state(task)).questions:
                return state
            # A short task is not kept waiting; a long one is polled as its server wishes.
            pause = min(pause * 4, max(task.poll_interval_ms or 1000, 10) / 1000)
            await asyncio.sleep(pause)
        if task.status == "completed":
            return self._typed(task.result)
        if task.status == "failed":
            raise RemoteError(
                **{
                    k: v
                    for k, v in as_data(task.error).items()
                    if k in ("code", "message", "data")
                }
            )
        raise RemoteError(INVALID_PARAMS, "The task was cancelled.")

    def _typed(self, result: JsonObject) -> tuple[Any, str]:
        try:
            return self._session.interpreter.read_result(
                "tools/call", result, self._session.revision
            )
        except ProtocolError as error:
            raise InvalidReply(error.code, error.message) from None

    async def wait(self) -> tuple[Any, str]:
        """Wait for the result, answering questions through the client's callbacks."""
        while isinstance(outcome := await self.outcome(), TaskState):
            await self.answer(
                await self._session.answer_all(
                    outcome.questions, self._session.revision
                )
            )
        return outcome

    async def abandon(self) -> None:
        """Cancel on the way out of a call, without holding that up."""
        with suppress(ProtocolError, OSError):
            await asyncio.wait_for(self.cancel(), 2)
