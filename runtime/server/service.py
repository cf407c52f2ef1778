"""What a `Server` and a `Relay` have in common: being served, on any transport."""

import asyncio
import sys
from collections.abc import Iterable, Mapping
from contextlib import AbstractAsyncContextManager, nullcontext
from typing import TYPE_CHECKING, Any

from .. import jsontext
from ..catalog import Catalog
from ..jsontext import Pieces
from ..model import Model
from ..protocol.data import JsonObject, as_data, under_meta, written
from ..protocol.input_required import StateSigner
from ..protocol.negotiation import SERVER_INFO
from ..session.hooks import Hook
from ..session.limits import Limits
from .context import Context
from .subscriptions import Audience

if TYPE_CHECKING:
    from ..http.server.app import HttpApp
    from .session import ServerSession


class Service:
    """What a session serves: the handlers of a `Server`, or another server."""

    catalog: Catalog
    binds = False
    """Whether each client is served by another service, which `bind` finds."""

    def __init__(
        self,
        revisions: Iterable[str] | None,
        limits: Limits | None,
        hook: Hook | None,
        state_keys: list[bytes] | None,
    ) -> None:
        self.revisions = self.catalog.select(revisions)
        self.limits = limits or Limits()
        self.hook = hook
        self.signer = StateSigner(state_keys, self.limits.longest_wait)
        self.audience = Audience()
        self.mirrored: dict[str, Mapping[str, tuple[str, ...]]] = {}
        """For each tool, the HTTP headers that must agree with its arguments."""
        self.said: set[str] = set()
        self._stamps: dict[str, tuple[JsonObject, bytes]] = {}

    def opened(self, session: "ServerSession") -> None:
        """Take the news of a session, before its first message."""

    async def bind(self, context: Context) -> "Service":
        return self

    async def closed(self, session: "ServerSession") -> None:
        """Let go of what was kept for a session."""

    def describe(self, revision: str) -> tuple[JsonObject, JsonObject, str | None]:
        """Return the server's identity, capabilities and instructions in `revision`."""
        raise NotImplementedError

    async def respond(self, context: Context) -> Any:
        """Return the result in the client's revision, as a model, data or `Pieces`.

        May raise InputRequired.
        """
        raise NotImplementedError

    def stamped(self, result: Model | JsonObject | Pieces, revision: str) -> Pieces:
        """Write a stateless result, with the server's identity in its `_meta`."""
        if revision not in self._stamps:
            meta = {SERVER_INFO: self.describe(revision)[0]}
            self._stamps[revision] = meta, b',"_meta":%b}' % jsontext.write(meta)
        meta, ending = self._stamps[revision]
        if type(result) is not tuple:
            if type(result) is dict or result.__dict__.get("meta", ...) is not None:
                data = {"resultType": "complete"} | as_data(result)
                return written(under_meta(data, meta))
            result = written(result)
        return *result[:-1], memoryview(result[-1])[:-1], ending

    def notified(self, context: Context) -> None:
        raise NotImplementedError

    async def watch(self, context: Context, uri: str, wanted: bool) -> None:
        """Take the news that a `subscriptions/listen` starts or stops watching a resource."""

    def running(self) -> AbstractAsyncContextManager[Any]:
        """Return what is entered before the first session, and left after the last."""
        return nullcontext()

    def run(self, *, grace: float = 10) -> None:
        """Serve on stdin and stdout. After SIGTERM, calls in hand get `grace` seconds."""
        from .stdio import run_stdio

        run_stdio(self, grace)

    async def serve(self, *, grace: float = 10) -> None:
        """Serve on stdin and stdout in a running event loop, until stdin ends."""
        from .stdio import serve_stdio

        await serve_stdio(self, grace, asyncio.Event())

    def http_app(self, **options: Any) -> "HttpApp":
        """Return an ASGI application that serves every revision's HTTP transport."""
        from ..http.server.app import HttpApp

        return HttpApp(self, **options)

    def run_http(
        self, port: int = 8000, host: str = "127.0.0.1", **options: Any
    ) -> None:
        """Serve at http://host:port/mcp, on uvicorn. The options are those of `http_app`."""
        options = {"path": "/mcp", **options}
        app = self.http_app(**options)
        print(
            f"Serving at http://{host}:{port}{options['path'] or ''}", file=sys.stderr
        )
        app.run(host, port)

    def typed_in(self, method: str, revision: str) -> str:
        """Return the revision in which the service reads a client's answer to `method`."""
        return revision
