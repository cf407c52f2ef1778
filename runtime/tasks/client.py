"""A client's side of a task, in whichever form its server has."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from ..errors import (
    INVALID_PARAMS,
    ProtocolError,
    RemoteError,
)
from ..protocol.data import JsonObject, as_data
from ..session.limits import FOREVER
from . import FINAL, extension_of

if TYPE_CHECKING:
    from ..client.session import ClientSession


@dataclass(frozen=True)
class TaskState:
    """How a task stands."""

    status: str
    """working, input_required, completed, failed or cancelled."""
    message: str | None = None
    questions: dict[str, Any] = field(default_factory=dict)
    """From 2026-07-28, the requests that wait for `answer`, by key."""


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
            result = as_data(await self._ask("tasks/result", FOREVER))
            return self._session.read_result("tools/call", result)
        pause = 0.01
        while (task := await self._ask("tasks/get")).status not in FINAL:
            if (state := self._state(task)).questions:
                return state
            # A short task is not kept waiting; a long one is polled as its server wishes.
            pause = min(pause * 4, max(task.poll_interval_ms or 1000, 10) / 1000)
            await asyncio.sleep(pause)
        if task.status == "completed":
            return self._session.read_result("tools/call", task.result)
        if task.status == "failed":
            error = as_data(task.error)
            raise RemoteError(error["code"], error["message"], error.get("data"))
        raise RemoteError(INVALID_PARAMS, "The task was cancelled.")

    async def wait(self) -> tuple[Any, str]:
        """Wait for the result, answering questions through the client's callbacks."""
        session = self._session
        while isinstance(outcome := await self.outcome(), TaskState):
            await self.answer(
                await session.answer_all(outcome.questions, session.revision)
            )
        return outcome

    async def abandon(self) -> None:
        """Cancel on the way out of a call, without holding that up."""
        with suppress(ProtocolError, OSError):
            await asyncio.wait_for(self.cancel(), 2)
