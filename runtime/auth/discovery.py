"""Finding a server's authorization server, and asking it things safely."""

import asyncio
import ipaddress
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import urlsplit
from urllib.request import parse_http_list

from .. import jsontext
from ..errors import AuthError, ConnectionClosed, ProtocolError, quote
from ..http.endpoint import Endpoint, Http, origin
from ..protocol.data import JsonObject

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


async def fetch(
    source: Http, url: Any, headers: dict[str, str] | None = None, body: bytes = b""
) -> tuple[int, JsonObject]:
    """GET or POST to a URL that `source` leads to. Return the status and the object."""
    if not is_safe(url, source.url):
        raise AuthError(f"{quote(url)} is not https, or loopback like the server.")
    endpoint, text = Endpoint(replace(source, url=url)), b""
    headers = {"accept": "application/json"} | (headers or {})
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
    except endpoint.failures as error:
        raise endpoint.failure(error) from None
    finally:
        await endpoint.close()
    if response.status >= 500 or response.status == 429:  # no verdict, so worth a retry
        raise ConnectionClosed(f"{endpoint.name} answered with {response.status}.")
    with suppress(ProtocolError):
        if isinstance(data := jsontext.parse(text), dict):
            return response.status, data
    return response.status, {}


async def _first(source: Http, *urls: str) -> JsonObject:
    for url in dict.fromkeys(urls):
        status, document = await fetch(source, url)
        if status == 200 and document:
            return document
    return {}


async def issuer_metadata(source: Http, issuer: str) -> JsonObject:
    if not is_safe(issuer, source.url):
        raise AuthError(f"The issuer {quote(issuer)} is not https.")
    metadata = await _first(
        source,
        well_known(issuer, "oauth-authorization-server"),
        well_known(issuer, "openid-configuration"),
        issuer.rstrip("/") + "/.well-known/openid-configuration",
    )
    if metadata.get("issuer") != issuer:
        raise AuthError(f"{quote(issuer)} has no metadata that names it as the issuer.")
    return metadata


@dataclass(frozen=True)
class Authority:
    """Who grants tokens for a server, as far as both have said and we have checked."""

    server: Http
    resource: str
    scopes: list[str]
    issuer: str
    metadata: JsonObject


async def discover(server: Http, named: str | None, issuer: str | None) -> Authority:
    """Start from the metadata that a challenge `named`. Accept only `issuer`, if given."""
    url, parts = server.url, urlsplit(server.url)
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
        raise AuthError(f"We have no credentials for the issuers {quote(issuers)}.")
    scopes = words(document.get("scopes_supported"))
    metadata = await issuer_metadata(server, chosen)
    return Authority(server, resource, scopes, chosen, metadata)
