"""`Relay`: serves clients of any revision from a server of any other.

Each client has a `Leg`: a service that shows it the real server, and passes its calls to an
`Upstream`. Stateless HTTP clients cannot be told apart, so those that describe themselves
alike share a leg, and each of their calls has an upstream to itself.
"""

import asyncio
import json
from collections.abc import AsyncIterator, Hashable, Iterable
from contextlib import asynccontextmanager
from itertools import count
from typing import Any

from ..client.client import Target, reaching
from ..client.session import ClientSession, connect
from ..errors import (
    INTERNAL_ERROR,
    NegotiationError,
    ProtocolError,
)
from ..server.context import Context
from ..server.service import Service
from ..server.session import ServerSession
from ..session.connection import Connection
from ..session.hooks import Hook, Recorder
from ..session.limits import Limits
from ..session.logs import log
from ..tasks.server import Tasks
from .downstream import Leg
from .upstream import Upstream


class Relay(Service):
    """Stands in for another server. `run` it, or serve it on HTTP, as a `Server`."""

    binds = True

    def __init__(
        self,
        target: Target,
        *,
        revisions: Iterable[str] | None = None,
        server_revisions: Iterable[str] | None = None,
        max_children: int = 16,
        probe_timeout: float = 3,
        hook: Hook | None = None,
        recorder: Recorder | None = None,
        limits: Limits | None = None,
    ) -> None:
        """`revisions` limits the side of the clients, and `server_revisions` the other."""
        super().__init__(revisions, limits, hook, None)
        self.server_revisions = self.catalog.select(server_revisions)
        self.max_children = max_children
        self.tasks = Tasks()
        self.failure: str | None = None
        """Why a server last ended or failed to start, if one did."""
        self._reach, self._restarts = reaching(target)
        self._probe_timeout, self._recorder = probe_timeout, recorder
        self._legs: dict[Hashable, Leg] = {}
        self._upstreams: list[Upstream] = []
        """Those of every leg, even one that another has replaced in `_legs`."""
        self._children = 0
        self._vacancy = asyncio.Event()
        self._closing: set[asyncio.Task[None]] = set()
        self._numbers = {"client": count(1), "server": count(1)}

    def say(self, text: str) -> None:
        if text not in self.said:
            self.said.add(text)
            log.info("%s", text)

    def _record(self, connection: Connection) -> None:
        recorder = self._recorder
        if recorder is None:
            return
        name = f"{connection.peer}-{next(self._numbers[connection.peer])}"

        def tap(sender: str, message: Any) -> None:
            if recorder:
                recorder(name, sender, message)

        def end() -> None:
            # A server's parting words would read as the start of another connection.
            nonlocal recorder
            if recorder:
                recorder(name, None, None)
            recorder = None

        connection.tap = tap
        connection.on_end.append(end)

    # Its clients

    def opened(self, session: ServerSession) -> None:
        self._record(session.connection)

    async def bind(self, context: Context) -> Service:
        session = context.session
        key: Hashable = session, context.stateless
        if not session.lasting:
            client = context.revision, context.client_capabilities, context.client_info
            key = session.caller, json.dumps(client, sort_keys=True)
        if (leg := self._legs.get(key)) is None:
            leg = self._legs[key] = Leg(self, key, context)
        await asyncio.shield(leg.ready)
        return leg

    def notified(self, context: Context) -> None:
        if leg := self._legs.get((context.session, context.stateless)):
            leg.notified(context)
        elif not context.session.lasting:
            context.session.connection.warn_once(
                "A stateless HTTP client's notifications are not relayed."
            )

    async def closed(self, session: ServerSession) -> None:
        for key in (session, True), (session, False):
            if leg := self._legs.get(key):
                last = session.connection.last_sent
                log.info(
                    "The client has gone. The last message sent to it was %s.", last
                )
                await leg.close()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        try:
            yield
        finally:
            await self.tasks.close()
            legs = {*self._legs.values(), *(u.leg for u in self._upstreams)}
            await asyncio.gather(*(leg.close() for leg in legs))
            await asyncio.gather(*self._closing)

    def forget(self, leg: Leg) -> None:
        if self._legs.get(leg.key) is leg:
            del self._legs[leg.key]

    # Its servers

    async def lease(self, leg: Leg, name: str | None) -> Upstream:
        """Return the upstream of that name once it is idle, or else any, within the limit."""
        try:
            async with asyncio.timeout(self.limits.timeout if leg.shared else 10):
                while True:
                    named = [u for u in leg.upstreams if u.name == name]
                    for upstream in named or leg.upstreams:
                        if not upstream.leased:
                            upstream.leased = True
                            return upstream
                    if not named and self._make_room():
                        break
                    self._vacancy.clear()
                    await self._vacancy.wait()
        except TimeoutError:
            text = f"All {self.max_children} servers are in use."
            raise ProtocolError(INTERNAL_ERROR, text) from None
        return await self._start(leg)

    def _make_room(self) -> bool:
        """Say whether one more server may start. If not, stop one that is idle."""
        if self._children < self.max_children:
            return True
        idle = (u for u in self._upstreams if not u.leased)
        if not self._closing and (spare := next(idle, None)):
            spare.leg.discard(spare)
        return False

    async def _start(self, leg: Leg) -> Upstream:
        upstream = Upstream(leg)
        self._children += 1
        try:
            upstream.session = await connect(
                upstream,
                self._reach,
                self._probe_timeout,
                self._restarts,
                self._prepare,
            )
        except BaseException as error:
            self._children -= 1
            self._vacancy.set()
            if isinstance(error, OSError | NegotiationError | ImportError | ValueError):
                raise self.fail(f"Cannot reach the server. {error}") from None
            raise
        leg.upstreams.append(upstream)
        self._upstreams.append(upstream)
        if leg.shared:  # it is forgotten if it lost its last server meanwhile
            self._legs.setdefault(leg.key, leg)
        client, server = leg.client.revision, upstream.session.revision
        self.say(f"The client speaks {client}, and the server {server}.")
        upstream.session.connection.on_close.append(lambda: leg.lose(upstream))
        return upstream

    def _prepare(self, session: ClientSession) -> None:
        session.connection.said = self.said
        self._record(session.connection)

    def fail(self, reason: str) -> ProtocolError:
        self.failure = reason
        log.error("%s", reason)
        return ProtocolError(INTERNAL_ERROR, reason.partition("\n")[0])

    def release(self, upstream: Upstream) -> None:
        upstream.leased = False
        upstream.refuse(upstream.asks, "The call has ended.")
        self._vacancy.set()

    def stop(self, upstream: Upstream) -> None:
        async def close() -> None:
            try:
                await asyncio.gather(*upstream.farewells, return_exceptions=True)
                await upstream.session.close()
            finally:
                self._children -= 1
                self._closing.discard(task)
                self._vacancy.set()

        self._upstreams.remove(upstream)
        self._closing.add(task := asyncio.ensure_future(close()))

    async def stopped(self) -> None:
        if self._closing:
            await asyncio.wait(self._closing)
