"""One ASGI endpoint for the HTTP transports of every revision."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Iterable, MutableMapping
from contextlib import asynccontextmanager, suppress
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qs, quote

from .. import jsontext
from ..codec import readable_id
from ..context import CALLER
from ..data import JsonObject, dig
from ..errors import (
    HEADER_MISMATCH,
    INTERNAL_ERROR,
    INVALID_REQUEST,
    METHOD_NOT_FOUND,
    MISSING_CAPABILITY,
    UNSUPPORTED_VERSION,
    ProtocolError,
)
from ..logs import log
from ..negotiation import INITIALIZE, PROTOCOL_VERSION
from ..optional import require
from ..service import Service
from ..serving import ServerSession
from .headers import EVENTS, JSON, LAST_EVENT, SESSION, VERSION, check_headers
from .sessions import HttpSession, Sessions
from .streams import KEEP_ALIVE, Headers, Receive, Send, Stream, reply

if TYPE_CHECKING:
    from ..auth.guard import Guard

Scope = MutableMapping[str, Any]

_LOOPBACK = frozenset({"localhost", "127.0.0.1", "[::1]"})
_STATUS = {
    METHOD_NOT_FOUND: 404,
    HEADER_MISMATCH: 400,
    MISSING_CAPABILITY: 400,
    UNSUPPORTED_VERSION: 400,
}
_NOWHERE = Stream()
"""Takes what belongs to no request, which a stateless client has no way to hear."""
_NOWHERE.end()
_RESUMABLE_AFTER = 0.1
_UNPRIMED = ("2024-11-05", "2025-03-26", "2025-06-18")
"""Their clients take an event without data for a broken message, and do not poll."""


class Refusal(Exception):
    """An HTTP request that gets an error status."""

    def __init__(
        self, status: int, error: ProtocolError | str, headers: Headers | None = None
    ):
        self.status, self.headers = status, headers
        self.error = (
            ProtocolError(INVALID_REQUEST, error) if isinstance(error, str) else error
        )


class Request:
    __slots__ = ("caller", "headers", "receive", "scope", "send")

    def __init__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self.scope, self.receive, self.send = scope, receive, send
        self.caller: str | None = None
        self.headers = {
            name.decode("latin-1"): value.decode("latin-1")
            for name, value in scope["headers"]
        }
        if len(self.headers) < len(scope["headers"]):
            # A proxy and this server could each believe another of the two.
            names = [name for name, _ in scope["headers"] if name.startswith(b"mcp-")]
            if len(set(names)) < len(names):
                raise Refusal(
                    400, ProtocolError(HEADER_MISMATCH, "An Mcp header is repeated.")
                )

    def check_accept(self) -> None:
        accept = self.headers.get("accept", "*/*")
        if EVENTS not in accept and "*/*" not in accept:
            raise Refusal(406, f"Accept must list {JSON} and {EVENTS}.")

    async def body(self, limit: int) -> bytes:
        parts, size = [], 0
        stated = self.headers.get("content-length", "")
        while size <= limit and not (stated.isdecimal() and int(stated[:20]) > limit):
            event = await self.receive()
            if event["type"] == "http.disconnect":
                raise Refusal(400, "The body was cut off.")
            parts.append(event.get("body", b""))
            size += len(parts[-1])
            if not event.get("more_body") and size <= limit:
                return b"".join(parts)
        raise Refusal(413, f"A message may have at most {limit} bytes.")


def _host_name(authority: str) -> str:
    name, colon, port = authority.lower().rpartition(":")
    return name if colon and port.isdecimal() else authority.lower()


class HttpApp:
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
        if isinstance(allowed_hosts, str) or isinstance(allowed_origins, str):
            raise TypeError("allowed_hosts and allowed_origins are lists.")
        self.service, self.grace = service, grace
        self._auth = auth
        self._path = path and path.rstrip("/")
        self._hosts = _LOOPBACK | {_host_name(host) for host in allowed_hosts}
        self._origins = {origin.lower().rstrip("/") for origin in allowed_origins}
        self._sessions = Sessions(max_sessions, idle_timeout)
        handshakes = service.catalog.handshakes
        self._handshake = {r for r in service.revisions if handshakes[r]}
        self._stateless = {r for r in service.revisions if not handshakes[r]}
        self._exchanges: set[ServerSession] = set()
        self._spare: deque[ServerSession] = deque(maxlen=64)
        """Stateless sessions that hold nothing. A new one costs a third of a call."""
        self._keeper: asyncio.Task[None] | None = None
        self._started: asyncio.Future[None] | None = None

    # Starting and stopping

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
                        await asyncio.sleep(min(self._sessions.idle / 2, 30))
                        self._sessions.expire()
                await self.drain()
                self._spare.clear()  # they belong to this event loop
        except Exception as error:
            if started.done():
                raise
            started.set_exception(error)

    async def drain(self) -> None:
        """End every session and subscription, and give calls in hand their grace."""
        exchanges = [
            s.close("The server is stopping.", self.grace) for s in self._exchanges
        ]
        await asyncio.gather(self._sessions.close(self.grace), *exchanges)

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
            return await send(
                {"type": f"lifespan.{phase}.failed", "message": str(error)}
            )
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
        with suppress(KeyboardInterrupt):
            server.run()

    # Requests

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return (
                await self._follow_lifespan(receive, send)
                if scope["type"] == "lifespan"
                else None
            )
        if not (self._started and self._started.done()) or self._started.exception():
            await self.start()
        try:
            request = Request(scope, receive, send)
            self._guard(request)
            await self.route(request)
        except Refusal as refusal:
            body = jsontext.write(refusal.error.response())
            await reply(send, refusal.status, body, refusal.headers)

    def _guard(self, request: Request) -> None:
        """Keep a web page from reaching a local server through a name that it controls."""
        host = _host_name(request.headers.get("host", ""))
        if host not in self._hosts and "*" not in self._hosts:
            raise Refusal(403, "This Host is not among the server's allowed_hosts.")
        origin = request.headers.get("origin")
        if origin is not None and origin.lower() not in self._origins:
            local = {host, _host_name(origin.partition("://")[2])} <= _LOOPBACK
            if not local:
                raise Refusal(
                    403, "This Origin is not among the server's allowed_origins."
                )

    async def route(self, request: Request) -> None:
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
            raise Refusal(
                400, f"The header {SESSION} is missing: send {INITIALIZE} first."
            )
        if (
            VERSION in request.headers
            and request.headers[VERSION] not in self._handshake
        ):
            raise Refusal(
                400, f"The header {VERSION} names no revision of this session."
            )
        session = self._sessions.find(id, request.caller)
        if session is None or session.legacy != legacy:
            raise Refusal(404, "There is no such session.")
        return session

    def _new_session(self, request: Request, legacy: bool = False) -> HttpSession:
        session = HttpSession(self.service, request.caller, legacy=legacy)
        if not self._sessions.add(session):
            raise Refusal(
                503, ProtocolError(INTERNAL_ERROR, "Every session is in use.")
            )
        return session

    async def _post(self, request: Request) -> None:
        headers = request.headers
        if not headers.get("content-type", "").lower().startswith(JSON):
            raise Refusal(415, f"Content-Type must be {JSON}.")
        try:
            data = jsontext.parse(await request.body(self.service.limits.message_bytes))
        except ProtocolError as error:
            raise Refusal(400, error) from None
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
            return await self._serve(
                request, data, self._session(request, headers.get(SESSION)), []
            )
        session = self._new_session(request)
        try:
            await self._serve(
                request, data, session, [(SESSION.encode(), session.id.encode())]
            )
        finally:
            if session.core.negotiation.agreement is None:
                self._sessions.remove(session)

    async def _exchange(self, request: Request, data: Any, version: Any) -> None:
        """Serve a stateless request, for which the end of its stream is its cancellation."""
        if len(self._exchanges) >= self.service.limits.in_flight:
            raise Refusal(
                503, ProtocolError(INTERNAL_ERROR, "Too many requests are in flight.")
            )
        if isinstance(data, dict) and "id" in data and "method" in data:
            try:
                self._check_stateless(request, data, version)
            except ProtocolError as error:
                error.id = readable_id(data)
                raise Refusal(_STATUS[error.code], error) from None
        stream, core = Stream(), self._spare.pop() if self._spare else None
        if core is None or core.caller != request.caller:
            core = ServerSession(self.service, _NOWHERE, request.caller, lasting=False)
        self._exchanges.add(core)
        try:
            core.connection.receive(data, stream)
            await self._answer(request, stream, None, [])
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
        name = dig(data, "params", "name") if method == "tools/call" else None
        check_headers(
            request.headers,
            data,
            self.service.mirrored.get(name, {}) if isinstance(name, str) else {},
        )
        catalog = self.service.catalog
        if (
            stated in self._stateless
            and isinstance(method, str)
            and catalog.is_core(method, stated)
        ):
            catalog.codec(stated).row(method, "client")

    async def _serve(
        self, request: Request, data: Any, session: HttpSession, headers: Headers
    ) -> None:
        stream, agreed = Stream(), session.core.negotiation.agreement
        stream.polled = agreed is not None and agreed.revision not in _UNPRIMED
        session.core.connection.receive(data, stream)
        await self._answer(request, stream, session, headers)

    async def _answer(
        self,
        request: Request,
        stream: Stream,
        session: HttpSession | None,
        headers: Headers,
    ) -> None:
        """Reply with JSON if the answer comes alone and soon, and else with events."""
        if stream.ended:  # there was no request, or it was refused unread
            if (answer := stream.sole_answer) is None:
                return await reply(request.send, 202)
            if session is None:
                status = _STATUS.get(stream.error or 0, 400)
            else:  # an older client hears an error to its request only with a 200
                status = (
                    400 if answer.startswith(b'{"jsonrpc":"2.0","id":null') else 200
                )
            return await reply(request.send, status, answer)
        stream.reader = request  # nothing may be dropped before it is sent
        await asyncio.sleep(0)
        reader = None if stream.sole_answer else stream.attach(request.receive)
        try:
            if reader and not (
                stream.events or stream.ended or stream.retry is not None
            ):
                await stream.news(_RESUMABLE_AFTER if session else KEEP_ALIVE)
            if answer := stream.sole_answer:
                status = _STATUS.get(stream.error or 0, 200) if session is None else 200
                return await reply(request.send, status, answer, headers)
            await stream.play(
                request.send, reader, 0, headers, _priming(stream, session)
            )
        finally:
            if reader:
                reader.cancel()
                stream.release(reader)

    async def _listen(self, request: Request, session: HttpSession) -> None:
        stream, after = session.standing, session.standing.sent
        if last := request.headers.get(LAST_EVENT):
            name, _, number = last.partition("-")
            after = int(number[:18]) if number.isdecimal() else -1
            if name not in session.streams or not (
                stream := session.streams[name]
            ).can_resume(after):
                raise Refusal(410, "That stream can no longer be resumed.")
        await _play(request, stream, after)

    async def _open_legacy(self, request: Request) -> None:
        session = self._new_session(request, legacy=True)
        root, path = request.scope.get("root_path", ""), request.scope["path"]
        here = quote(path if path.startswith(root) else root + path)
        opening = f"event: endpoint\ndata: {here}?mcp_session={session.id}\n\n"
        try:
            await _play(request, session.standing, 0, opening.encode())
        finally:
            self._sessions.remove(session)


def _priming(stream: Stream, session: HttpSession | None) -> bytes:
    """Give the client an event id at once, so that it can resume from the very start."""
    if session is None:
        return b""
    session.keep(stream)
    if not stream.polled:
        return b""
    return f"id: {stream.name}-0\nretry: 1000\ndata:\n\n".encode()


async def _play(
    request: Request, stream: Stream, after: int, opening: bytes = b""
) -> None:
    reader = stream.attach(request.receive)
    try:
        await stream.play(request.send, reader, after, [], opening)
    finally:
        reader.cancel()
        stream.release(reader)
