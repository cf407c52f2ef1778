"""An authorization server on loopback, and a server that trusts it."""

import base64
import hashlib
import secrets
import time
from contextlib import asynccontextmanager
from urllib.parse import parse_qsl, urlencode

import aiohttp
from joserfc import jwt
from joserfc.jwk import ECKey, KeySet
from starlette.applications import Starlette
from starlette.responses import JSONResponse, RedirectResponse
from starlette.routing import Route

from mcpgen import generated as mcp

from .sessions import serving


def new_key():
    return ECKey.generate_key("P-256", auto_kid=True)


class Issuer:
    """Agrees to every login as "ann", and is strict about the rest."""

    def __init__(self):
        self.url = self.resource = ""
        self.key, self.life = new_key(), 600
        self.metadata, self.answer = {}, {}  # what tests override
        self.clients, self.codes, self.refresh_tokens = {}, {}, {}
        self.seen, self.issued = [], []
        self.app = Starlette(
            routes=[
                Route("/.well-known/oauth-authorization-server", self.describe),
                Route("/keys", self.keys),
                Route("/register", self.register, methods=["POST"]),
                Route("/authorize", self.authorize),
                Route("/token", self.token, methods=["POST"]),
            ]
        )

    def sign(self, key=None, alg="ES256", **claims):
        usual = {"iss": self.url, "aud": self.resource, "sub": "ann", "scope": "read"}
        usual |= {"exp": int(time.time()) + 600, "jti": secrets.token_hex(8)}
        stated = {k: v for k, v in (usual | claims).items() if v is not None}
        return jwt.encode({"alg": alg, "kid": self.key.kid}, stated, key or self.key)

    async def describe(self, request):
        return JSONResponse(
            {
                "issuer": self.url,
                "jwks_uri": f"{self.url}/keys",
                "registration_endpoint": f"{self.url}/register",
                "authorization_endpoint": f"{self.url}/authorize",
                "token_endpoint": f"{self.url}/token",
                "response_types_supported": ["code"],
                "code_challenge_methods_supported": ["S256"],
                "token_endpoint_auth_methods_supported": ["none", "client_secret_post"],
            }
            | self.metadata
        )

    async def keys(self, request):
        self.seen.append("keys")
        return JSONResponse(KeySet([self.key]).as_dict())

    async def register(self, request):
        self.seen.append("register")
        client = await request.json() | {"client_id": secrets.token_hex(8)}
        self.clients[client["client_id"]] = client
        return JSONResponse(client, 201)

    async def authorize(self, request):
        query = dict(request.query_params)
        self.seen.append(f"login {query.get('scope')}")
        back = query["redirect_uri"]
        assert back in self.clients[query["client_id"]]["redirect_uris"]
        self.codes[code := secrets.token_hex(8)] = query
        answer = {"code": code, "state": query["state"], "iss": self.url} | self.answer
        return RedirectResponse(
            f"{back}?{urlencode({k: v for k, v in answer.items() if v})}"
        )

    async def token(self, request):
        form = dict(parse_qsl((await request.body()).decode()))
        self.seen.append(kind := form["grant_type"])
        client, grant = self.clients.get(form["client_id"]), form
        if kind == "authorization_code":
            grant = self.codes.pop(form["code"])
            digest = hashlib.sha256(form["code_verifier"].encode()).digest()
            challenge = base64.urlsafe_b64encode(digest).decode().rstrip("=")
            assert challenge == grant["code_challenge"]
            assert form["redirect_uri"] == grant["redirect_uri"]
        elif kind == "refresh_token":
            grant = self.refresh_tokens.pop(form["refresh_token"], None)
        if not (client and grant) or client.get("secret") != form.get("client_secret"):
            refusal = {"error": "invalid_grant", "error_description": str(form)}
            return JSONResponse(refusal, 400)
        access = self.sign(aud=form["resource"], scope=grant.get("scope"))
        reply = {
            "access_token": access,
            "token_type": "Bearer",
            "expires_in": self.life,
        }
        self.issued.append(access)
        if kind != "client_credentials":
            reply["refresh_token"] = refresh = secrets.token_hex(16)
            self.refresh_tokens[refresh] = grant
            self.issued.append(refresh)
        return JSONResponse(reply)

    @property
    def grants(self):
        return [event for event in self.seen if event != "keys"]


async def agree(url):
    """Be the person's browser."""
    async with aiohttp.request("GET", url) as response:
        assert response.status == 200


def vault():
    server = mcp.Server("vault")

    def whoami(context: mcp.Context) -> str:
        return " ".join([context.caller.subject, *sorted(context.caller.scopes)])

    server.tool(whoami)
    server.tool(name="write")(whoami)

    @server.tool
    def ask(context: mcp.Context) -> str:
        if context.state is None:
            raise mcp.InputRequired({}, state=context.caller.subject)
        return context.state

    return server


@asynccontextmanager
async def protected(server=None, verify=None):
    """Yield an issuer, whose `resource` is the URL of a mounted, guarded server."""
    issuer, site = Issuer(), Starlette()
    async with serving(issuer.app) as issuer.url, serving(site) as origin:
        issuer.resource = f"{origin}/mcp"
        guard = mcp.Guard(
            verify or mcp.JwtVerifier(issuer.url, issuer.resource),
            resource=issuer.resource,
            issuers=[issuer.url],
            scopes=["read"],
            scopes_for=lambda _, params: ["write"] * (params.get("name") == "write"),
            implies={"admin": ["write"], "write": ["read"]},
        )
        endpoint = (server or vault()).http_app(auth=guard)
        site.routes.extend(Route(p, endpoint) for p in ("/mcp", guard.metadata_path))
        async with endpoint.lifespan():
            yield issuer
