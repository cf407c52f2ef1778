"""Ways to tell whose a token is."""

import asyncio
import hmac
import time
from collections.abc import Awaitable, Callable
from typing import Any, TypeAlias

from ...errors import ConnectionClosed
from ...http.endpoint import HttpSettings
from ...http.screening import shown
from ...server.caller import Caller
from ...session.logs import log
from ...session.optional import require
from ..discovery import fetch, is_safe, issuer_metadata, words
from ..network import Site

Verifier: TypeAlias = Callable[[str], Awaitable[Caller | None]]
"""Returns None unless the token is valid now, and for this very server."""

SHORTEST_SECRET = 16

# Without HS256, which would take a published key for a secret.
_ALGORITHMS = "RS256 RS384 RS512 PS256 PS384 PS512 ES256 ES384 ES512 Ed25519 EdDSA"
_KEYS_LAST = 600
_PAUSE = 10
"""Between fetches, so that made-up key ids cannot flood the issuer through us."""


class SharedSecret:
    """Accepts one token. All who have it are one caller."""

    def __init__(self, secret: str) -> None:
        if len(secret) < SHORTEST_SECRET:
            raise ValueError(f"A secret needs {SHORTEST_SECRET} characters or more.")
        self._secret = secret.encode()

    async def __call__(self, token: str) -> Caller | None:
        matches = hmac.compare_digest(token.encode("latin-1"), self._secret)
        return Caller("", "shared-secret") if matches else None


class JwtVerifier:
    """Accepts unexpired JWTs that `issuer` has signed for `audience`."""

    def __init__(
        self,
        issuer: str,
        audience: str,
        *,
        jwks_url: str | None = None,
        leeway: int = 5,
    ) -> None:
        if not (audience and is_safe(issuer) and is_safe(jwks_url or issuer, issuer)):
            raise ValueError("It needs an audience, and URLs on https or loopback.")
        self.issuer, self.audience, self._jwks_url = issuer, audience, jwks_url
        self._jwt, self._jwk, jws, self._errors = (
            require(f"joserfc.{name}", "Verifying JWTs")
            for name in ("jwt", "jwk", "jws", "errors")
        )
        require("aiohttp", "Fetching an issuer's keys")
        # Issuers add headers of their own. Those that they mark critical still count.
        self._registry = jws.JWSRegistry(
            algorithms=_ALGORITHMS.split(), strict_check_header=False
        )
        self._claims = self._jwt.JWTClaimsRegistry(
            leeway=leeway,
            iss={"essential": True, "value": issuer},
            aud={"essential": True, "value": audience},
            exp={"essential": True},
            sub={"essential": True},
        )
        self._keys: Any = None
        self._fetched = self._tried = float("-inf")
        self._fetching = asyncio.Lock()

    async def __call__(self, token: str) -> Caller | None:
        for age in _KEYS_LAST, 0:
            keys = await self._keys_within(age)
            try:
                claims = self._jwt.decode(token, keys, registry=self._registry).claims
                self._claims.validate(claims)
            except self._errors.InvalidKeyIdError:
                continue  # the issuer may have a new key
            except (self._errors.JoseError, ValueError, TypeError, RecursionError):
                return None
            scopes = frozenset(words(claims.get("scope", claims.get("scp"))))
            return Caller(self.issuer, claims["sub"], scopes, claims)
        return None

    async def _keys_within(self, age: float) -> Any:
        if time.monotonic() - self._fetched >= age:
            async with self._fetching:
                if time.monotonic() - self._tried >= _PAUSE:
                    await self._fetch()
                    self._tried = time.monotonic()
        # An outage is bridged, but a withdrawn key must not last for ever.
        if time.monotonic() - self._fetched > 6 * _KEYS_LAST:
            raise ConnectionError("The issuer's keys are out of reach.")
        return self._keys

    async def _fetch(self) -> None:
        url = self._jwks_url
        source = Site(HttpSettings(url or self.issuer))
        try:
            url = url or (await issuer_metadata(source, self.issuer)).get("jwks_uri")
            self._keys = self._jwk.KeySet.import_key_set((await fetch(source, url))[1])
            self._fetched = time.monotonic()
        except Exception as error:
            is_ours = isinstance(
                error, ConnectionClosed
            )  # a library's may quote anything
            reason = error if is_ours else f"no valid key set ({type(error).__name__})"
            log.warning("Cannot get the keys of %s: %s", shown(self.issuer), reason)
