"""`mcpgen bridge`: make any client work with any server."""

import hmac
import logging
import os
import sys
from contextlib import ExitStack, closing
from pathlib import Path

from .. import generated
from ..errors import ToolError
from ..generated._runtime.http.app import HttpApp, Refusal, Request
from ..generated._runtime.http.endpoint import LOOPBACK
from ..recording import Recording
from ..text import printable
from .target import reach

TOKEN = "MCPGEN_BRIDGE_TOKEN"
_SHORTEST_TOKEN = 16


class _Lines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        lines = super().format(record).splitlines()
        return "mcpgen: " + "\n".join(map(printable, lines))


class _Guarded(HttpApp):
    """Lends the server only to those who have the token."""

    token: str

    async def route(self, request: Request) -> None:
        scheme, _, stated = request.headers.get("authorization", "").partition(" ")
        matches = hmac.compare_digest(stated.encode("latin-1"), self.token.encode())
        if scheme.lower() != "bearer" or not matches:
            raise Refusal(
                401, "This bridge needs its token.", [(b"www-authenticate", b"Bearer")]
            )
        await super().route(request)


def bridge(
    url: str | None,
    command: tuple[str, ...],
    listen: str | None,
    record: Path | None,
    max_children: int,
) -> bool:
    """Serve until the client or the server ends. Return whether the server lasted."""
    token = os.environ.pop(TOKEN, "")  # the server has no business with it
    target = reach(url, command)
    address = _address(listen, token) if listen else None
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_Lines())
    log = logging.getLogger(generated.__name__)
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    with ExitStack() as stack:
        recorder = stack.enter_context(closing(Recording(record))) if record else None
        relay = generated.Relay(target, recorder=recorder, max_children=max_children)
        if address is None:
            relay.run(grace=1)
            return relay.failure is None
        hosts = ["*"] if token else []
        app = (_Guarded if token else HttpApp)(
            relay, path="/mcp", allowed_hosts=hosts, max_sessions=max_children
        )
        if isinstance(app, _Guarded):
            app.token = token
        log.info("Listening at http://%s/mcp", listen)
        try:
            app.run(*address)
        except SystemExit:
            raise ToolError(f"cannot listen at {listen}") from None
        return True


def _address(listen: str, token: str) -> tuple[str, int]:
    host, _, port = listen.rpartition(":")
    host = host.strip("[]")
    if not host or not port.isdecimal() or not 0 < int(port) < 65536:
        raise ToolError(
            f"--listen takes HOST:PORT, such as 127.0.0.1:8000, not {listen}"
        )
    if (token or host not in LOOPBACK) and len(token) < _SHORTEST_TOKEN:
        raise ToolError(
            f"to listen at {host}, set {TOKEN} to a secret of {_SHORTEST_TOKEN} characters "
            "or more, which clients then send as a bearer token"
        )
    return host, int(port)
