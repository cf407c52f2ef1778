"""A caller hears only of what it may read, and only while its token lasts."""

import asyncio
import time

import pytest

from mcpgen import generated as mcp
from mcpgen.generated._runtime.auth.server import guard

from ...support import spec
from ...support.sessions import example_server, serving, until

R1, R2, R3, R4, R5 = spec.DATES
each_transport = pytest.mark.parametrize("date", [R1, R3, R4, R5])


async def verify(token):
    """A token is its expiry and its scopes. Like JwtVerifier, this allows some leeway."""
    expiry, *scopes = token.split("+")
    if float(expiry) + 5 > time.time():
        return mcp.Caller("i", "ann", frozenset(scopes), {"exp": float(expiry)})
    return None


def reading_secrets_needs_admin(method, params):
    is_secret = params.get("uri", "").startswith("a://x/secret")
    return ["admin"] * (method == "resources/read" and is_secret)


def guarded(target, verify=verify):
    auth = mcp.Guard(verify, scopes_for=reading_secrets_needs_admin)
    return serving(target.http_app(auth=auth))


class Tokens:
    def __init__(self, *scopes, life=600, renews=False):
        self.scopes, self.life, self.renews = scopes, life, renews
        self.expiry = time.time() + life

    async def headers(self):
        token = "+".join([str(self.expiry), *self.scopes])
        return {"authorization": f"Bearer {token}"}

    async def refused(self, status, challenge, sent, attempt):
        if self.renews:
            self.expiry = time.time() + 600
        return self.renews


def listener(url, date, tokens):
    heard = []
    client = mcp.Client(mcp.Http(url, auth=tokens, legacy=date == R1), revisions=[date])
    client.on_resource_updated(lambda params: heard.append(params.uri))
    return client, heard


@each_transport
@pytest.mark.parametrize("relayed", [False, True])
async def test_only_a_caller_who_may_read_a_resource_hears_of_it(date, relayed):
    server = example_server()
    async with guarded(mcp.Relay(server) if relayed else server) as url:
        guest, guest_heard = listener(url, date, Tokens())
        admin, admin_heard = listener(url, date, Tokens("admin"))
        async with guest, admin:
            with pytest.raises(mcp.HttpError, match="403"):
                await guest.subscribe("a://x/secret")
            await guest.subscribe("a://x")
            await admin.subscribe("a://x")
            for uri in "a://x/secret", "a://x/open":
                await server.resource_updated(uri)
            await until(lambda: len(admin_heard) == 2 and "a://x/open" in guest_heard)
    assert guest_heard == ["a://x/open"]


@each_transport
async def test_a_stream_ends_when_its_token_expires(date):
    server = example_server()
    async with guarded(server) as url:
        client, heard = listener(url, date, tokens := Tokens(life=1.5))
        async with client:
            await client.subscribe("a://x")
            await server.resource_updated("a://x/early")
            await until(lambda: heard)
            await asyncio.sleep(tokens.expiry - time.time() + 0.1)
            await server.resource_updated("a://x/late")
            await asyncio.sleep(1.2)  # long enough for the client to try again
    assert heard == ["a://x/early"]


@pytest.mark.parametrize("date", [R4, R5])
async def test_a_client_with_a_new_token_listens_on_and_misses_no_change(date):
    server = example_server()
    async with guarded(server) as url:
        client, heard = listener(url, date, tokens := Tokens(life=1, renews=True))
        async with client:
            await client.subscribe("a://x")
            await asyncio.sleep(tokens.expiry - time.time() + 0.05)
            await server.resource_updated("a://x")
            await until(lambda: heard)
            await server.resource_updated("a://x/later")
            await until(lambda: "a://x/later" in heard)


async def test_a_token_that_states_no_expiry_is_checked_again(monkeypatch):
    monkeypatch.setattr(guard, "_RECHECK", 0.05)
    server, valid = example_server(), [mcp.Caller("i", "ann")]

    async def introspect(token):
        return valid[0]

    async with guarded(server, introspect) as url:
        client, _ = listener(url, R5, Tokens())
        async with client:
            await client.subscribe("a://x")
            await asyncio.sleep(0.2)
            assert server._service.subscriptions
            valid[0] = None
            await until(lambda: not server._service.subscriptions)


@each_transport
async def test_a_call_that_began_in_time_gets_its_result(date):
    server = mcp.Server("s")

    @server.tool
    async def slow(context: mcp.Context) -> str:
        await context.progress(1)
        await asyncio.sleep(tokens.expiry - time.time() + 0.2)
        return "done"

    async with guarded(server) as url:
        client, _ = listener(url, date, tokens := Tokens(life=1))
        async with client:
            assert (await client.call_tool("slow")).content[0].text == "done"
