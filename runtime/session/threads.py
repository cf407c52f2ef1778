"""Runs users' sync functions off the event loop."""

import asyncio
import inspect
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from typing import Any, TypeAlias

AsyncFunction: TypeAlias = Callable[..., Coroutine[Any, Any, Any]]

# asyncio's own pool has a handful of threads, which a few slow tools would fill.
_pool = ThreadPoolExecutor(256, "mcp")
running: set[Future[Any]] = set()
"""The calls that have not returned, whether or not anyone still waits for them."""


def awaitable(function: Callable[..., Any]) -> AsyncFunction:
    """Return `function`, or if it is sync, a twin that runs it in a thread."""
    if any(map(inspect.iscoroutinefunction, (function, type(function).__call__))):
        return function

    def guarded(arguments: Any, keywords: Any) -> Any:
        try:
            return function(*arguments, **keywords)
        except (
            StopIteration
        ) as error:  # asyncio refuses it as the exception of a future
            raise RuntimeError("The function raised StopIteration.") from error

    async def in_thread(*arguments: Any, **keywords: Any) -> Any:
        call = _pool.submit(copy_context().run, guarded, arguments, keywords)
        running.add(call)
        call.add_done_callback(running.discard)
        value = await asyncio.wrap_future(call)
        return await value if inspect.isawaitable(value) else value  # from a lambda

    return in_thread
