"""One ASGI endpoint for the HTTP transports of every revision."""

import asyncio
from collections import deque
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qs, quote

from ... import jsontext
from ...codec import readable_id
from ...errors import (
    ProtocolError,
)
from ...protocol.data import JsonObject, dig
from ...protocol.negotiation import INITIALIZE, PROTOCOL_VERSION
from ...server.context import CALLER
from ...server.service import Service
from ...server.session import ServerSession
from ..headers import LAST_EVENT, SESSION, VERSION, check_headers
from .hosting import Hosted
from .replies import STATUS, answer, play, serve_in_session
from .requests import Origins, Refusal, Request, Scope
from .sessions import HttpSession, Sessions
from .streams import Receive, Send, Stream, reply

if TYPE_CHECKING:
    from ...auth.server.guard import Guard

_NOWHERE = Stream()
"""Takes what belongs to no request, which a stateless client has no way to hear."""
_NOWHERE.end()


class HttpApp(Hosted):
    """Serves at whichever path it is given, or only at `path`."""

    def __init__(
        self,
        service: Service,
        *,
        path: str | None = None,
        auth: "Guard | None" = None,
        allowed_hosts: Iterable[str] = (),
        allowed_origins: Iterable[str] = (),
        max_sessions: int = 1000,
        idle_timeout: float = 1800,
        grace: float = 10,
    ) -> None:
        super().__init__(service, grace, min(idle_timeout / 2, 30))
        self._auth = auth
        self._path = path and path.rstrip("/")
        self._origins = Origins(allowed_hosts, allowed_origins)
        self._sessions = Sessions(max_sessions, idle_timeout)
        self._handshake, self._stateless = service.catalog.eras(service.revisions)
        self._exchanges: set[ServerSession] = set()
        self._spare: deque[ServerSession] = deque(maxlen=64)
        """Stateless sessions that hold nothing. A new one costs a third of a call."""

    def _sweep(self) -> None:
        self._sessions.expire()

    async def drain(self) -> None:
        """End every session and subscription, and give calls in hand their grace."""
        exchanges = [
            s.close("The server is stopping.", self.grace) for s in self._exchanges
        ]
        await asyncio.gather(self._sessions.close(self.grace), *exchanges)
        self._spare.clear()  # they belong to this event loop

    async def _handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            request = Request(scope, receive, send)
            self._origins.check(request)
            await self._route(request)
        except Refusal as refusal:
            body = jsontext.write(refusal.error.response())
            await reply(send, refusal.status, body, refusal.headers)

    async def _route(self, request: Request) -> None:
        verb, headers = request.scope["method"], request.headers
        if self._auth and verb == "GET" and self._auth.describes(request):
            return await reply(request.send, 200, self._auth.metadata)
        if self._path is not None and request.scope["path"].rstrip("/") != self._path:
            raise Refusal(404, f"The endpoint is {self._path or '/'}.")
        if self._auth:
            CALLER.set(caller := await self._auth.admit(request))
            request.caller = caller.id
        if verb == "POST":
            return await self._post(request)
        self._permit()
        if (
            verb not in ("GET", "DELETE")
            or not self._handshake
            or headers.get(VERSION) in self._stateless
        ):
            raise Refusal(405, f"{verb} is not used here.", [(b"allow", b"POST")])
        if verb == "GET":
            request.check_accept()
            if SESSION not in headers and VERSION not in headers:
                return await self._open_legacy(request)
        session = self._session(request, headers.get(SESSION))
        if verb == "GET":
            return await self._listen(request, session)
        self._sessions.remove(session)
        await reply(request.send, 200)

    def _permit(self, data: Any = None) -> None:
        if self._auth:
            self._auth.permit(CALLER.get(), data)

    def _session(
        self, request: Request, id: str | None, legacy: bool = False
    ) -> HttpSession:
        if id is None:
            text = f"The header {SESSION} is missing: send {INITIALIZE} first."
            raise Refusal(400, text)
        stated = request.headers.get(VERSION)
        if stated is not None and stated not in self._handshake:
            text = f"The header {VERSION} names no revision of this session."
            raise Refusal(400, text)
        session = self._sessions.find(id, request.caller)
        if session is None or session.legacy != legacy:
            raise Refusal(404, "There is no such session.")
        return session

    def _new_session(self, request: Request, legacy: bool = False) -> HttpSession:
        session = HttpSession(self.service, request.caller, legacy=legacy)
        if not self._sessions.add(session):
            raise Refusal(503, "Every session is in use.")
        return session

    async def _post(self, request: Request) -> None:
        headers = request.headers
        data = await request.json(self.service.limits)
        self._permit(data)
        query = request.scope["query_string"]
        if query and (ids := parse_qs(query.decode("latin-1")).get("mcp_session")):
            self._session(request, ids[0], legacy=True).core.connection.receive(data)
            return await reply(request.send, 202)
        request.check_accept()  # not of HTTP+SSE, where a POST gets no events
        version = dig(data, "params", "_meta", PROTOCOL_VERSION)
        if self._stateless and (
            not self._handshake
            or headers.get(VERSION) in self._stateless
            or (isinstance(version, str) and version not in self._handshake)
        ):
            return await self._exchange(request, data, version)
        if dig(data, "method") != INITIALIZE or SESSION in headers:
            session = self._session(request, headers.get(SESSION))
            return await serve_in_session(request, data, session, [])
        session = self._new_session(request)
        try:
            await serve_in_session(
                request, data, session, [(SESSION.encode(), session.id.encode())]
            )
        finally:
            if session.core.negotiation.agreement is None:
                self._sessions.remove(session)

    async def _exchange(self, request: Request, data: Any, version: Any) -> None:
        """Serve a stateless request, for which the end of its stream is its cancellation."""
        if len(self._exchanges) >= self.service.limits.in_flight:
            raise Refusal(503, "Too many requests are in flight.")
        if isinstance(data, dict) and "id" in data and "method" in data:
            try:
                self._check_stateless(request, data, version)
            except ProtocolError as error:
                error.id = readable_id(data)
                raise Refusal(STATUS[error.code], error) from None
        stream, core = Stream(), self._spare.pop() if self._spare else None
        if core is None or core.caller != request.caller:
            core = ServerSession(self.service, _NOWHERE, request.caller, lasting=False)
        self._exchanges.add(core)
        try:
            core.connection.receive(data, stream)
            await answer(request, stream, None, [])
        finally:
            self._exchanges.remove(core)
            if not stream.ended or core.connection.on_end:
                await core.close("The client has left.", 0)
            elif stream.sole_answer and not (
                core.connection.closed or core.negotiation.agreement
            ):
                self._spare.append(core)

    def _check_stateless(
        self, request: Request, data: JsonObject, version: Any
    ) -> None:
        method, stated = data["method"], request.headers.get(VERSION)
        if version is None and stated not in self._stateless:
            return  # an older client, which negotiation will tell what we speak
        check_headers(request.headers, data, self.service.mirrored)
        catalog = self.service.catalog
        if (
            stated in self._stateless
            and isinstance(method, str)
            and catalog.is_core(method, stated)
        ):
            catalog.codec(stated).row(method, "client")

    async def _listen(self, request: Request, session: HttpSession) -> None:
        stream, after = session.standing, session.standing.sent
        if last := request.headers.get(LAST_EVENT):
            name, _, number = last.partition("-")
            after = int(number[:18]) if number.isdecimal() else -1
            if name not in session.streams or not session.streams[name].can_resume(
                after
            ):
                raise Refusal(410, "That stream can no longer be resumed.")
            stream = session.streams[name]
        await play(request, stream, after)

    async def _open_legacy(self, request: Request) -> None:
        session = self._new_session(request, legacy=True)
        root, path = request.scope.get("root_path", ""), request.scope["path"]
        here = quote(path if path.startswith(root) else root + path)
        opening = f"event: endpoint\ndata: {here}?mcp_session={session.id}\n\n"
        try:
            await play(request, session.standing, 0, opening.encode())
        finally:
            self._sessions.remove(session)
