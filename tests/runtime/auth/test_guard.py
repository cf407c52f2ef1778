"""A server checks tokens, with an issuer on loopback."""

import time

import pytest
from joserfc.jwk import OctKey

from mcpgen import generated as mcp
from mcpgen.generated._runtime.auth.server import verifiers

from ...support import spec
from ...support.issuer import new_key, protected
from ...support.servers import LISTING, raw, stateless
from ...support.sessions import call, hello
from .callers import bearer, listing, oauth, once, said

R1, R2, R3, R4, R5 = spec.DATES


async def session_of(issuer, token, date=R4):
    opening = hello(date).splitlines()[0]
    response, _ = await raw(issuer.resource, opening, **bearer(token))
    return {"mcp_session_id": response.headers["mcp-session-id"]}


@pytest.mark.parametrize("verb", ["POST", "GET", "DELETE"])
async def test_a_challenge_leads_to_the_metadata(verb):
    async with protected() as issuer:
        response, _ = await raw(issuer.resource, verb=verb)
        url = issuer.resource.replace(
            "/mcp", "/.well-known/oauth-protected-resource/mcp"
        )
        assert (response.status, response.headers["www-authenticate"]) == (
            401,
            f'Bearer scope="read", resource_metadata="{url}"',
        )
        assert (await raw(url, verb="GET"))[1] == {
            "resource": issuer.resource,
            "authorization_servers": [issuer.url],
            "bearer_methods_supported": ["header"],
            "scopes_supported": ["read"],
        }
        assert (await raw(url, stateless(), **LISTING))[0].status == 401


BAD_TOKENS = {
    "expired": lambda i: i.sign(exp=int(time.time()) - 60),
    "without expiry": lambda i: i.sign(exp=None),
    "not yet valid": lambda i: i.sign(nbf=int(time.time()) + 60),
    "another audience": lambda i: i.sign(aud=i.resource + "2"),
    "no audience": lambda i: i.sign(aud=None),
    "another issuer": lambda i: i.sign(iss=i.url + "/"),
    "no subject": lambda i: i.sign(sub=None),
    "another key": lambda i: i.sign(new_key()),
    "symmetric": lambda i: i.sign(OctKey.generate_key(256), "HS256"),
    "unsigned": lambda i: f"eyJhbGciOiJub25lIn0.{i.sign().split('.')[1]}.",
    "a list for a header": lambda i: "WyJhbGciXQ.e30.e30",
    "no JWT": lambda i: "é.x",
}


@pytest.mark.parametrize("fault", BAD_TOKENS)
async def test_a_bad_token_is_refused(fault):
    async with protected() as issuer:
        good = issuer.sign(aud=["other", issuer.resource])
        assert (await listing(issuer, good)).status == 200
        response = await listing(issuer, BAD_TOKENS[fault](issuer))
        assert response.status == 401
        assert 'error="invalid_token"' in response.headers["www-authenticate"]


async def test_new_keys_are_fetched_but_not_for_every_token(monkeypatch):
    async with protected() as issuer:
        assert (await listing(issuer, old := issuer.sign())).status == 200
        issuer.key = new_key()
        assert (await listing(issuer, issuer.sign())).status == 401
        assert issuer.seen == ["keys"]
        monkeypatch.setattr(verifiers, "_PAUSE", 0)
        assert (await listing(issuer, issuer.sign())).status == 200
        assert (await listing(issuer, old)).status == 401


async def test_without_keys_nobody_gets_in():
    async with protected() as issuer:
        issuer.metadata["jwks_uri"] = f"{issuer.url}/nothing"
        assert (await listing(issuer, issuer.sign())).status == 503


async def test_a_verifier_that_fails_does_not_log_the_token(caplog):
    async def verify(token):
        raise KeyError(token)

    async with protected(verify=verify) as issuer:
        assert (await listing(issuer, "hush")).status == 503
    assert "KeyError" in caplog.text
    assert "hush" not in caplog.text


@pytest.mark.parametrize("verb", ["POST", "GET", "DELETE"])
async def test_a_session_is_its_callers_alone(verb):
    async with protected() as issuer:
        url, body = issuer.resource, call(1, "whoami")
        session = await session_of(issuer, issuer.sign())
        assert (await raw(url, body, verb, **session))[0].status == 401
        other = bearer(issuer.sign(sub="bob"))
        assert (await raw(url, body, verb, **session, **other))[0].status == 404
        assert (await raw(url, body, **session, **bearer(issuer.sign())))[
            0
        ].status == 200


def test_the_same_subject_of_another_issuer_is_another_caller():
    pairs = [("a", "b c"), ("a b", "c"), ("b", "c")]
    assert len({mcp.Caller(*pair).id for pair in pairs}) == 3


async def test_request_state_is_its_callers_alone():
    async with protected() as issuer:

        async def ask(subject, **params):
            headers = LISTING | {"mcp_method": "tools/call", "mcp_name": "ask"}
            headers |= bearer(issuer.sign(sub=subject))
            body = stateless("tools/call", name="ask", **params)
            return (await raw(issuer.resource, body, **headers))[1]

        state = (await ask("ann"))["result"]["requestState"]
        assert (await ask("bob", requestState=state))["error"]["code"] == -32602
        again = await ask("ann", requestState=state)
        assert again["result"]["content"][0]["text"] == "ann"


@pytest.mark.parametrize("date", ["2025-11-25", "2026-07-28"])
async def test_a_task_is_its_callers_alone(date):
    server = mcp.Server("s")

    @server.tool(task=True)
    def whose(context: mcp.Context) -> str:
        return context.caller.subject

    async with protected(server) as issuer:

        def client(subject):
            headers = {"Authorization": f"Bearer {issuer.sign(sub=subject)}"}
            return mcp.Client(mcp.Http(issuer.resource, headers), revisions=[date])

        async with client("ann") as ann, client("bob") as bob, client("ann") as again:
            id = (await ann.start_tool("whose")).id
            for attempt in bob.task(id).state, bob.task(id).result:
                with pytest.raises(mcp.RemoteError, match="no such task"):
                    await attempt()
            assert (await again.task(id).result()).content[0].text == "ann"


async def test_scopes_are_those_of_each_request_in_a_batch_too():
    async with protected() as issuer:
        session = await session_of(issuer, issuer.sign(scope="admin"), R2)

        async def send(scope, body):
            token = bearer(issuer.sign(scope=scope))
            return await raw(issuer.resource, body, **session, **token)

        assert "ann admin read write" in str((await send("admin", call(1, "write")))[1])
        assert "write" not in str((await send("read", call(2, "whoami")))[1])
        batch = b"[%b,%b]" % (call(3, "whoami"), call(4, "write"))
        response, _ = await send("read", batch)
        challenge = response.headers["www-authenticate"]
        assert response.status == 403
        assert 'error="insufficient_scope", scope="read write"' in challenge
        assert (await send("other", call(5, "whoami")))[0].status == 403


async def test_a_server_in_memory_does_not_inherit_the_caller():
    outer, inner = mcp.Server("outer"), mcp.Server("inner")

    @inner.tool
    def whoami(context: mcp.Context) -> str:
        return str(context.caller)

    @outer.tool(name="whoami")
    async def forward() -> str:
        async with mcp.Client(inner) as client:
            return await said(client)

    async with protected(outer) as issuer:
        assert await once(oauth(issuer)) == "None"
