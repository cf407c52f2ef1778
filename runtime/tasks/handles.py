"""What a user holds of a tool call that has been started."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from ..errors import INVALID_PARAMS, RemoteError
from ..model import Model
from ..protocol.data import JsonObject, as_data
from .client import RemoteTask, TaskState

if TYPE_CHECKING:
    from ..client.client import Client

Result = TypeVar("Result")


class TaskHandle(Generic[Result]):
    """A task, or where the server has none, an ordinary call that runs in the background."""

    def __init__(
        self,
        client: "Client",
        work: "RemoteTask | asyncio.Future[Any]",
        name: str | None,
    ) -> None:
        self._client, self._work, self._name = client, work, name
        self.id = work.id if isinstance(work, RemoteTask) else None
        """Lets `client.task(id)` find the task again, if it is one."""

    async def state(self) -> TaskState:
        work = self._work
        if isinstance(work, RemoteTask):
            return await work.state()
        if not work.done() or work.cancelled():
            return TaskState("cancelled" if work.done() else "working")
        if failure := work.exception():
            return TaskState("failed", str(failure))
        return TaskState("completed")

    async def result(self) -> Result:
        """Wait for the result. Questions go to the client's callbacks."""
        work = self._work
        if isinstance(work, RemoteTask):
            result: Result = await self._client.deliver(
                "tools/call", self._name, *await work.wait()
            )
            return result
        await asyncio.wait([work])
        if work.cancelled():
            raise RemoteError(INVALID_PARAMS, "The task was cancelled.")
        return work.result()  # type: ignore[no-any-return]

    async def answer(self, answers: Mapping[str, Model]) -> None:
        """Answer some of the `questions` of its state, by their keys."""
        if not isinstance(self._work, RemoteTask) or not self._client.session.stateless:
            raise ValueError(
                "This task has no open questions: they go to the callbacks."
            )
        await self._work.answer(
            {key: as_data(answer) for key, answer in answers.items()}
        )

    async def cancel(self) -> None:
        if isinstance(self._work, RemoteTask):
            await self._work.cancel()
        elif self._work.cancel():
            await asyncio.wait([self._work])


async def start(client: "Client", params: JsonObject) -> TaskHandle[Any]:
    name, home = params["name"], client.catalog.homes["tools/call"]
    augmented, source = await client.session.as_task(params, home)
    if augmented is params:
        wait = client.limits.longest_wait
        work = asyncio.ensure_future(client.request("tools/call", params, timeout=wait))
    else:
        outcome = await client.exchange("tools/call", augmented, source, None, None)
        if isinstance(outcome, RemoteTask):
            return TaskHandle(client, outcome, name)
        work = asyncio.ensure_future(client.deliver("tools/call", name, *outcome))
    return TaskHandle(client, work, name)


class BlockingTaskHandle(Generic[Result]):
    """The same, for a `BlockingClient`."""

    def __init__(
        self,
        handle: TaskHandle[Result],
        wait: Callable[[Callable[[], Awaitable[Any]]], Any],
    ) -> None:
        self._handle, self._wait, self.id = handle, wait, handle.id

    def state(self) -> TaskState:
        return self._wait(self._handle.state)  # type: ignore[no-any-return]

    def result(self) -> Result:
        return self._wait(self._handle.result)  # type: ignore[no-any-return]

    def answer(self, answers: Mapping[str, Model]) -> None:
        self._wait(lambda: self._handle.answer(answers))

    def cancel(self) -> None:
        self._wait(self._handle.cancel)
