"""Where a server is, and how to make one HTTP request to it without leaking credentials."""

import ssl
import urllib.request
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import Any, Protocol
from urllib.parse import urljoin, urlsplit

from ..errors import ConnectionClosed, quote
from ..session.optional import require

LOOPBACK = ("localhost", "127.0.0.1", "::1")
_REDIRECTS = 5


class Auth(Protocol):
    """Credentials that can change, or be obtained when the server asks for them.

    One that has a `url` is for that server alone.
    """

    async def headers(self) -> Mapping[str, str]:
        """Return the headers for the next request."""
        ...

    async def refused(
        self, status: int, challenge: str, sent: Mapping[str, str], attempt: int
    ) -> bool:
        """Take a 401 or 403 and its WWW-Authenticate. Return whether to send it again."""
        ...


@dataclass(frozen=True)
class Http:
    """How to reach a server over HTTP."""

    url: str = field(repr=False)
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    auth: Auth | None = None
    proxy: str | None = field(default=None, repr=False)
    """By default, the one that the environment names, except for loopback."""
    tls: ssl.SSLContext | None = None
    legacy: bool = False
    """Whether to go straight to HTTP+SSE, which is otherwise the last fallback."""

    def __post_init__(self) -> None:
        if getattr(self.auth, "url", self.url) != self.url:
            raise ValueError("This auth is for another URL.")


def origin(url: str) -> tuple[str, str | None, int | None]:
    parts = urlsplit(url)
    return (
        parts.scheme,
        parts.hostname,
        parts.port or {"http": 80, "https": 443}.get(parts.scheme),
    )


class Endpoint:
    def __init__(
        self,
        target: Http,
        patient: Callable[[], AbstractContextManager[None]] = nullcontext,
    ) -> None:
        self._patient = patient
        self.aiohttp = aiohttp = require("aiohttp", "An HTTP client")
        self.target, self.url = target, target.url
        scheme, host, port = origin(target.url)
        if scheme not in ("http", "https") or not host:
            raise ValueError(
                "A URL starts with http:// or https://; a command is a list of words."
            )
        self.name = f"{scheme}://{host}:{port}"
        """The server's origin. The rest of its URL may be a secret."""
        self.failures: tuple[type[Exception], ...] = (aiohttp.ClientError, OSError)
        proxy = target.proxy
        if (
            proxy is None
            and host not in LOOPBACK
            and not urllib.request.proxy_bypass(host)
        ):
            proxy = urllib.request.getproxies().get(scheme)
        # A call on a connection that the server has just closed cannot safely be repeated,
        # so ours expire before the 5 seconds that servers usually allow.
        connector = aiohttp.TCPConnector(
            limit=0, keepalive_timeout=4, ssl=target.tls or True
        )
        timeout = aiohttp.ClientTimeout(total=None, sock_connect=30)
        self._session = aiohttp.ClientSession(
            connector=connector, proxy=proxy, timeout=timeout, headers=target.headers
        )

    def own(self, url: str, what: str) -> str:
        """Resolve a URL that the server names, which must not lead away from it."""
        try:
            if origin(whole := urljoin(self.url, url)) == origin(self.url):
                return whole
        except ValueError:
            pass
        raise ConnectionClosed(
            f"{self.name} sent {what} to another origin: {quote(url.partition('?')[0])}."
        )

    async def request(
        self,
        verb: str,
        headers: Mapping[str, str],
        body: bytes | None = None,
        url: str | None = None,
    ) -> Any:
        """Return the response, past redirects within the origin and challenges."""
        auth, redirects, refusals = self.target.auth, 0, 0
        while True:
            sent = {**headers, **await auth.headers()} if auth else headers
            response = await self._session.request(
                verb, url or self.url, headers=sent, data=body, allow_redirects=False
            )
            if (
                response.status in (307, 308)
                and "location" in response.headers
                and redirects < _REDIRECTS
            ):
                response.release()
                url = self.own(response.headers["location"], "a redirect")
                redirects += 1
            # Nobody is made to log in just to end a session.
            elif auth and response.status in (401, 403) and verb != "DELETE":
                refusals += 1
                challenge = ", ".join(response.headers.getall("www-authenticate", []))
                response.release()
                with self._patient():  # a person may be logging in
                    if not await auth.refused(
                        response.status, challenge, sent, refusals
                    ):
                        return response
            else:
                return response

    def failure(self, error: Exception) -> ConnectionClosed:
        if isinstance(error, ConnectionClosed):
            return error
        reason = error if isinstance(error, OSError) else type(error).__name__
        return ConnectionClosed(f"The connection to {self.name} failed: {reason}")

    async def close(self) -> None:
        await self._session.close()
