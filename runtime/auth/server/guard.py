"""A server's side of authorization: metadata, and a check of every request."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any
from urllib.parse import unquote, urlsplit

from ... import jsontext
from ...http.server.requests import Refusal, Request
from ...protocol.data import JsonObject, dig
from ...server.caller import Caller
from ...session.logs import log
from ..discovery import RESOURCE, is_safe, well_known
from .verifiers import JwtVerifier, Verifier


class Guard:
    """The `auth` of `http_app`: lets in only the requests whose token `verify` accepts."""

    def __init__(
        self,
        verify: Verifier,
        *,
        resource: str | None = None,
        issuers: Iterable[str] = (),
        scopes: Iterable[str] = (),
        scopes_for: Callable[[str, JsonObject], Iterable[str]] = lambda *_: (),
        implies: Mapping[str, Iterable[str]] | None = None,
    ) -> None:
        """Every request needs `scopes`, and also `scopes_for(method, params)`."""
        if isinstance(issuers, str) or isinstance(scopes, str):
            raise TypeError("issuers and scopes are lists.")
        issuers = list(issuers)
        if isinstance(verify, JwtVerifier):
            resource, issuers = resource or verify.audience, issuers or [verify.issuer]
        if (resource or issuers) and not (
            issuers and all(map(is_safe, [resource, *issuers]))
        ):
            raise ValueError("Give both resource and issuers, on https or loopback.")
        self._verify, self._scopes, self._scopes_for = verify, set(scopes), scopes_for
        self._implies = {scope: set(more) for scope, more in (implies or {}).items()}
        self._url = well_known(resource, RESOURCE) if resource else ""
        self.metadata_path = unquote(urlsplit(self._url).path)
        """Where clients look for `metadata`. Empty if no issuer is named."""
        self.metadata = jsontext.write(
            {
                "resource": resource,
                "authorization_servers": issuers,
                "bearer_methods_supported": ["header"],
            }
            | ({"scopes_supported": sorted(self._scopes)} if self._scopes else {})
        )

    def describes(self, request: Request) -> bool:
        """Say whether a request is for the metadata, which needs no token."""
        return bool(self._url and request.scope["path"] == self.metadata_path)

    async def admit(self, request: Request) -> Caller:
        """Return who makes the request, or raise Refusal."""
        if sum(name == b"authorization" for name, _ in request.scope["headers"]) > 1:
            raise self._refusal(400, "Authorization is repeated.", "invalid_request")
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not token.strip():
            raise self._refusal(401, "This server needs a bearer token.")
        try:
            caller = await self._verify(token.strip())
        except Exception as error:
            # Its text could hold the token. A 401 would make the client log in again.
            log.error("The token verifier failed with %s.", type(error).__name__)
            raise Refusal(503, "Tokens cannot be checked now.") from None
        if caller is None:
            raise self._refusal(401, "The token is not valid here.", "invalid_token")
        held = frozenset(caller.scopes)
        while more := {s for h in held for s in self._implies.get(h, ())} - held:
            held |= more
        return replace(caller, scopes=held)

    def permit(self, caller: Caller | None, data: Any) -> None:
        """Raise Refusal, naming all that it takes, unless the caller may send `data`."""
        needed = set(self._scopes)
        for message in data if isinstance(data, list) else [data]:
            method, params = dig(message, "method"), dig(message, "params")
            if isinstance(method, str):
                params = params if isinstance(params, dict) else {}
                needed.update(self._scopes_for(method, params))
        if caller is None or not needed <= caller.scopes:
            text = "The token lacks a scope."
            raise self._refusal(403, text, "insufficient_scope", needed)

    def _refusal(
        self, status: int, text: str, error: str = "", scopes: set[str] | None = None
    ) -> Refusal:
        scope = " ".join(sorted(scopes or self._scopes))
        stated = {"error": error, "scope": scope, "resource_metadata": self._url}
        # As JSON strings, since a scope may be made from what the client sent.
        members = (
            b"%b=%b" % (name.encode(), jsontext.write(value))
            for name, value in stated.items()
            if value
        )
        challenge = (b"Bearer " + b", ".join(members)).strip()
        return Refusal(status, text, [(b"www-authenticate", challenge)])
