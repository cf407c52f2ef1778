"""The life of an ASGI application: on uvicorn, under another server, or mounted."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

from ...server.service import Service
from ...server.tuning import collecting_less
from ...session.logs import log
from ...session.optional import require
from .requests import Scope
from .streams import Receive, Send


class Hosted:
    def __init__(self, service: Service, grace: float, sweep_every: float) -> None:
        self.service, self.grace = service, grace
        self._sweep_every = sweep_every
        self._keeper: asyncio.Task[None] | None = None
        self._started: asyncio.Future[None] | None = None

    async def _handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        raise NotImplementedError

    def _sweep(self) -> None:
        """Let go of what has been idle for too long."""
        raise NotImplementedError

    async def drain(self) -> None:
        raise NotImplementedError

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            started = self._started
            if not (started and started.done()) or started.exception():
                await self.start()
            await self._handle(scope, receive, send)
        elif scope["type"] == "lifespan":
            await self._follow_lifespan(receive, send)

    async def start(self) -> None:
        """Run the start hook, once. The first request does so, if nothing else has."""
        if self._started is None:
            self._started = asyncio.get_running_loop().create_future()
            self._keeper = asyncio.ensure_future(self._keep(self._started))
        await asyncio.shield(self._started)

    async def _keep(self, started: asyncio.Future[None]) -> None:
        try:
            async with self.service.running():
                started.set_result(None)
                with suppress(asyncio.CancelledError):
                    while True:
                        await asyncio.sleep(self._sweep_every)
                        self._sweep()
                await self.drain()
        except Exception as error:
            if started.done():
                raise
            started.set_exception(error)

    @asynccontextmanager
    async def lifespan(self, app: object = None) -> AsyncIterator[None]:
        """The start and stop hooks, for the application that mounts this one."""
        await self.start()
        try:
            yield
        finally:
            keeper, self._keeper, self._started = self._keeper, None, None
            if keeper:
                keeper.cancel()
                await keeper

    async def _follow_lifespan(self, receive: Receive, send: Send) -> None:
        phase = "startup"
        await receive()
        try:
            async with self.lifespan():
                await send({"type": "lifespan.startup.complete"})
                await receive()
                phase = "shutdown"
        except Exception as error:
            log.exception("The lifespan failed.")
            await send({"type": f"lifespan.{phase}.failed", "message": str(error)})
        else:
            await send({"type": "lifespan.shutdown.complete"})

    def run(self, host: str, port: int) -> None:
        uvicorn = require("uvicorn", "Serving HTTP")
        config = uvicorn.Config(
            self,
            host,
            port,
            log_level="warning",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            lifespan="on",
            timeout_graceful_shutdown=self.grace + 1,
        )
        server = uvicorn.Server(config)
        shut_down = server.shutdown

        async def drain_first(sockets: Any = None) -> None:
            # uvicorn waits for open streams before it tells the application to stop.
            await asyncio.gather(shut_down(sockets), self.drain())

        server.shutdown = drain_first
        with suppress(KeyboardInterrupt), collecting_less():
            server.run()
