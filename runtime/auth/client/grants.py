"""The requests that a client makes of an authorization server. Authlib writes them."""

import re
import secrets
import time
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from ... import jsontext
from ...errors import AuthError
from ...protocol.data import JsonObject
from ...session.optional import require
from ..discovery import Authority, check_named, fetch, words
from .browser import Login

_FORM = {"content-type": "application/x-www-form-urlencoded"}
_METHODS = ("client_secret_basic", "client_secret_post", "none")
_MARGIN = 30


def authlib(module: str) -> Any:
    return require(f"authlib.oauth2.{module}", "OAuth")


@dataclass(frozen=True)
class Registration:
    """A client as `issuer` knows it. No other issuer is ever shown it."""

    issuer: str
    client_id: str
    secret: str | None = field(default=None, repr=False)
    private_key: str | None = field(default=None, repr=False)
    """In PEM, to sign assertions with `algorithm` in place of a secret."""
    algorithm: str = "RS256"
    method: str | None = None
    """How to present the secret. By default, in a way that the issuer lists."""


def _methods(authority: Authority) -> list[str]:
    listed = words(authority.metadata.get("token_endpoint_auth_methods_supported"))
    return [method for method in _METHODS if method in listed] or [_METHODS[0]]


async def register(authority: Authority, name: str, redirect_uri: str) -> Registration:
    issuer, url = authority.name, authority.metadata.get("registration_endpoint")
    if url is None:
        raise AuthError(f"{issuer} registers no clients by itself: give a client id.")
    methods = _methods(authority)
    request = {
        "client_name": name,
        "redirect_uris": [redirect_uri],
        "application_type": "web" if redirect_uri.startswith("https:") else "native",
        "grant_types": ["authorization_code", "refresh_token"],
        "response_types": ["code"],
        "token_endpoint_auth_method": "none" if "none" in methods else methods[0],
    }
    headers = {"content-type": "application/json"}
    status, reply = await fetch(authority.source, url, headers, jsontext.write(request))
    if status >= 300 or not isinstance(reply.get("client_id"), str):
        reason = authority.quote(
            reply.get("error_description") or reply.get("error") or status
        )
        raise AuthError(f"{issuer} did not register this client: {reason}.")
    method = (request | reply)["token_endpoint_auth_method"]
    if method not in _METHODS:
        raise AuthError(f"{issuer} wants the unknown method {authority.quote(method)}.")
    secret = reply.get("client_secret")
    return Registration(authority.issuer, reply["client_id"], secret, method=method)


async def authorize(
    authority: Authority, client: Registration, login: Login, scopes: list[str]
) -> JsonObject:
    """Have a person agree, and return the token."""
    issuer, metadata = authority.name, authority.metadata
    if "S256" not in words(metadata.get("code_challenge_methods_supported")):
        raise AuthError(f"{issuer} does not declare PKCE with S256.")
    page: Any = metadata.get("authorization_endpoint")
    check_named(authority.source, page, "The authorization endpoint")
    await authority.source.check_by_name(page)
    # Asked for alone, offline_access would replace the issuer's default scopes.
    if scopes and "offline_access" in words(metadata.get("scopes_supported")):
        scopes = sorted({*scopes, "offline_access"})
    state, verifier = secrets.token_urlsafe(32), secrets.token_urlsafe(48)
    url = authlib("rfc6749.parameters").prepare_grant_uri(
        page,
        client.client_id,
        "code",
        login.redirect_uri,
        scopes,
        state,
        resource=authority.resource,
        code_challenge=authlib("rfc7636").create_s256_code_challenge(verifier),
        code_challenge_method="S256",
    )
    # Authlib's reader demands a code first, but even an error must prove its sender.
    query = urlsplit(await login.visit(url)).query
    reply = dict(parse_qsl(query, keep_blank_values=True))
    promised = metadata.get("authorization_response_iss_parameter_supported")
    sender = reply.get("iss", None if promised else authority.issuer)
    if reply.get("state") != state or sender != authority.issuer:
        raise AuthError(f"The answer to the login is not from {issuer}.")
    if "code" not in reply:
        reason = authority.quote(reply.get("error"))
        raise AuthError(f"{issuer} refused the login: {reason}.")
    return await exchange(
        authority,
        client,
        "authorization_code",
        code=reply["code"],
        code_verifier=verifier,
        redirect_uri=login.redirect_uri,
    )


def _with_proof(
    authority: Authority, client: Registration, form: str
) -> tuple[dict[str, str], str]:
    """Return the headers and the body of a token request that proves who the client is."""
    method: Any = (client.method or _methods(authority)[0]) if client.secret else "none"
    if client.private_key:
        # The audience is the issuer: a false issuer could name a true one's token endpoint.
        method = authlib("rfc7523").PrivateKeyJWT(
            authority.issuer, alg=client.algorithm, expires_in=60
        )
    proof = authlib("auth").ClientAuth(
        client.client_id, client.private_key or client.secret, method
    )
    try:
        _, headers, form = proof.prepare("POST", authority.issuer, dict(_FORM), form)
        return headers, form
    except Exception as error:  # its arguments may hold the secret or the key
        kind = type(error).__name__
    raise ValueError(f"The client's secret, key or algorithm cannot be used ({kind}).")


async def exchange(
    authority: Authority, client: Registration, grant: str, **params: Any
) -> JsonObject:
    """Trade a grant for a token: its `access`, `refresh` and `renew_at`."""
    issuer, url = authority.name, authority.metadata.get("token_endpoint")
    form = authlib("rfc6749.parameters").prepare_token_request(
        grant, resource=authority.resource, **params
    )
    headers, form = _with_proof(authority, client, form)
    status, reply = await fetch(authority.source, url, headers, form.encode())
    access, kind = reply.get("access_token"), str(reply.get("token_type")).lower()
    if status != 200 or not isinstance(access, str):
        # Not its description, in which some issuers repeat the grant.
        sent = client.secret, params.get("code"), params.get("refresh_token")
        reason = authority.quote(reply.get("error", status), *sent)
        raise AuthError(f"{issuer} gave no token: {reason}.")
    if kind != "bearer" or not re.fullmatch(r"[!-~]+", access):
        raise AuthError(f"What {issuer} gave is no bearer token.")
    life = reply.get("expires_in")
    life = life if isinstance(life, int | float) else 1e9  # until a 401 says otherwise
    return {
        "access": access,
        "refresh": reply.get("refresh_token") or params.get("refresh_token"),
        "renew_at": time.time() + max(life - _MARGIN, life / 2),
    }
