"""A person's login, in a browser that comes back to a port on loopback."""

import asyncio
import secrets
import socket
import subprocess
import sys
import threading
from collections.abc import Callable
from functools import partial
from typing import Any, Protocol
from urllib.parse import parse_qs, urlsplit

from ...errors import AuthError
from ...http.screening import describe
from ...session.logs import log
from ...session.optional import require
from ...session.threads import awaitable

_HOST = "127.0.0.1"


class Login(Protocol):
    """Takes a person to the authorization server and back."""

    @property
    def redirect_uri(self) -> str: ...

    async def visit(self, url: str) -> str:
        """Show `url`, and return the URL that it redirects to in the end."""
        ...


async def _open_browser(url: str) -> None:
    # In a process of its own, so that it can neither use our stdio nor hold us up.
    command, null = [sys.executable, "-I", "-m", "webbrowser", url], subprocess.DEVNULL
    run = partial(subprocess.run, command, stdin=null, stdout=null, stderr=null)
    threading.Thread(target=run, daemon=True).start()


class BrowserLogin:
    def __init__(
        self,
        *,
        port: int = 0,
        open: Callable[[str], object] = _open_browser,
        timeout: float = 300,
    ) -> None:
        self._port, self._open, self._timeout = port, awaitable(open), timeout
        self._logs_link = open is _open_browser

    @property
    def redirect_uri(self) -> str:
        if not self._port:
            with socket.create_server((_HOST, 0)) as probe:
                self._port = probe.getsockname()[1]
        return f"http://{_HOST}:{self._port}/callback"

    async def visit(self, url: str) -> str:
        web, home = require("aiohttp.web", "Logging in"), self.redirect_uri
        state = parse_qs(urlsplit(url).query)["state"][-1]
        arrival: asyncio.Future[str] = asyncio.get_running_loop().create_future()
        # The log gets a link that redirects, because `url` holds the server's path.
        link = f"/login/{secrets.token_urlsafe(16)}"

        async def arrive(request: Any) -> Any:
            if request.path == link:
                return web.Response(status=302, headers={"location": url})
            # Any page can reach this port, and must not be able to end the login.
            if request.query.get("state") != state or arrival.done():
                return web.Response(status=404)
            arrival.set_result(f"{home}?{request.rel_url.raw_query_string}")
            return web.Response(text="You can close this page.")

        runner = web.ServerRunner(
            web.Server(arrive, access_log=None), shutdown_timeout=1
        )
        await runner.setup()
        try:
            await web.TCPSite(runner, _HOST, self._port).start()
            if self._logs_link:
                log.warning("To log in, open http://%s:%d%s", _HOST, self._port, link)
            async with asyncio.timeout(self._timeout):
                await self._open(url)
                return await arrival
        except TimeoutError:
            raise AuthError(f"Nobody logged in within {self._timeout:g} s.") from None
        except OSError as error:
            reason = describe(error)
        finally:
            await runner.cleanup()
        raise AuthError(f"Cannot take a login at {home}: {reason}")
