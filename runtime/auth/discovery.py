"""Finding a server's authorization server, and asking it things safely."""

import asyncio
import ipaddress
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any
from urllib.parse import urlsplit
from urllib.request import parse_http_list

from .. import jsontext
from ..errors import AuthError, ConnectionClosed, ProtocolError, quote
from ..http.endpoint import Endpoint
from ..http.screening import Screen, origin, shown
from ..protocol.data import JsonObject
from .network import PrivateAddress, Site, literal_address

RESOURCE = "oauth-protected-resource"
_LARGEST_REPLY = 1 << 20
_TIMEOUT = 30
_PARAMETER = re.compile(r'(?:([^\s=]+)\s+)?([^\s=]+)\s*=\s*"?(.*?)"?', re.S)


def parse_challenge(header: str) -> dict[str, str]:
    """Return the parameters of the Bearer challenge in a WWW-Authenticate."""
    found, scheme = {}, ""
    for item in parse_http_list(header):
        match = _PARAMETER.fullmatch(item)
        scheme = (match[1] or scheme) if match else item
        if match and scheme.lower() == "bearer":
            found[match[2].lower()] = match[3]
    return found


def words(value: Any) -> list[str]:
    """Read scopes and the like, which come as a list or with spaces between."""
    if isinstance(value, list):
        return [word for word in value if isinstance(word, str)]
    return value.split() if isinstance(value, str) else []


def _is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


def is_safe(url: Any, source: str | None = None) -> bool:
    """Say whether a URL is https, or loopback like the `source` that names it."""
    if not isinstance(url, str) or not re.fullmatch(r"[!-\[\]-~]+", url):
        return False  # parsers disagree on spaces and backslashes
    with suppress(ValueError):
        scheme, host, _ = origin(url)
        if host and "@" not in urlsplit(url).netloc:
            if _is_loopback(url):
                return scheme in ("http", "https") and _is_loopback(source or url)
            return scheme == "https"
    return False


def well_known(url: str, name: str, *, root: bool = False) -> str:
    parts = urlsplit(url)
    path = "" if root else parts.path.rstrip("/")
    return f"{parts.scheme}://{parts.netloc}/.well-known/{name}{path}"


def check_named(source: Site, url: Any, what: str = "A URL") -> None:
    """Refuse a URL from `source` whose text alone shows that we must not go there."""
    if not is_safe(url):
        raise AuthError(f"{what} ({shown(url)}) is not https.")
    literal = literal_address(url)
    if literal and not source.permits(url, literal):
        raise PrivateAddress(url)
    if not (source.allow_private or is_safe(url, source.http.url)):
        raise PrivateAddress(url)


async def fetch(
    source: Site, url: Any, headers: dict[str, str] | None = None, body: bytes = b""
) -> tuple[int, JsonObject]:
    """GET or POST to a URL that `source` leads to. Return the status and the object."""
    check_named(source, url)
    target, permits = replace(source.http, url=url), partial(source.permits, url)
    endpoint = Endpoint(target, permits=permits)
    try:
        if endpoint.proxy:
            await source.check_by_name(url)
        status, text = await _read(endpoint, headers or {}, body)
    finally:
        await endpoint.close()
    if source.owns(url) and not source.addresses:
        source.addresses = endpoint.addresses
    if status >= 500 or status == 429:  # no verdict, so worth a retry
        raise ConnectionClosed(f"{endpoint.name} answered with {status}.")
    with suppress(ProtocolError):
        if isinstance(data := jsontext.parse(text), dict):
            return status, data
    return status, {}


async def _read(
    endpoint: Endpoint, headers: dict[str, str], body: bytes
) -> tuple[int, bytes]:
    headers, text = {"accept": "application/json"} | headers, b""
    try:
        async with (
            asyncio.timeout(_TIMEOUT),
            await endpoint.request(
                "POST" if body else "GET", headers, body or None
            ) as response,
        ):
            while part := await response.content.readany():
                if len(text := text + part) > _LARGEST_REPLY:
                    raise AuthError(f"The reply from {endpoint.name} is too large.")
            return response.status, text
    except endpoint.failures as error:
        failure = endpoint.failure(error)
    # Out here, the library's error does not become the __context__.
    raise PrivateAddress(endpoint.url) if endpoint.blocked else failure


async def _first(source: Site, *urls: str) -> JsonObject:
    for url in dict.fromkeys(urls):
        status, document = await fetch(source, url)
        if status == 200 and document:
            return document
    return {}


async def issuer_metadata(source: Site, issuer: str) -> JsonObject:
    check_named(source, issuer, "The issuer")
    metadata = await _first(
        source,
        well_known(issuer, "oauth-authorization-server"),
        well_known(issuer, "openid-configuration"),
        issuer.rstrip("/") + "/.well-known/openid-configuration",
    )
    if metadata.get("issuer") != issuer:
        raise AuthError(f"{shown(issuer)} has no metadata that names it as the issuer.")
    return metadata


@dataclass(frozen=True, repr=False)
class Authority:
    """Who grants tokens for a server, as far as both have said and we have checked."""

    server: Site
    source: Site
    """Who answers for the URLs in `metadata`: the issuer if the user named it, or the server."""
    resource: str
    scopes: list[str]
    issuer: str
    metadata: JsonObject

    @property
    def name(self) -> str:
        return shown(self.issuer)

    def quote(self, said: Any, *secrets: str | None) -> str:
        """Show the issuer's words, without `secrets` or those of the URLs that it knows."""
        http = self.server.http
        screen = Screen([http.url, http.proxy, self.issuer], filter(None, secrets))
        for step in "registration", "authorization", "token":
            if is_safe(url := self.metadata.get(f"{step}_endpoint")):
                screen.add_url(str(url))
        return quote(screen(said))


async def discover(server: Site, named: str | None, issuer: str | None) -> Authority:
    """Start from the metadata that a challenge `named`. Accept only `issuer`, if given."""
    url, parts = server.http.url, urlsplit(server.http.url)
    usual = well_known(url, RESOURCE), well_known(url, RESOURCE, root=True)
    # In 2025-03-26 a server has no such document, and is its own issuer.
    home = f"{parts.scheme}://{parts.netloc}"
    document = await _first(server, *([named] if named else usual)) or {
        "resource": home + parts.path,
        "authorization_servers": [home],
    }
    resource: Any = document.get("resource")
    if not (
        is_safe(resource)
        and origin(resource) == origin(url)
        and f"{parts.path}/".startswith(urlsplit(resource).path.rstrip("/") + "/")
    ):
        raise AuthError("The server's metadata describes another resource.")
    issuers = words(document.get("authorization_servers"))
    chosen = next((name for name in issuers if issuer in (None, name)), None)
    if chosen is None:
        names = quote([shown(name) for name in issuers[:8]])
        raise AuthError(
            f"We have no credentials for the issuers at {names}. "
            "An issuer's whole URL must match, with its path."
        )
    source = server
    if issuer and is_safe(issuer) and not server.owns(issuer):
        source = Site(replace(server.http, url=issuer), server.may_name_private)
    scopes = words(document.get("scopes_supported"))
    metadata = await issuer_metadata(source, chosen)
    return Authority(server, source, resource, scopes, chosen, metadata)
