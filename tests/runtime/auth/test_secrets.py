"""What a login says of its failures holds no URL's path, and no secret."""

import asyncio
import json
import re

import pytest

from mcpgen import generated as mcp
from mcpgen.generated._runtime.auth.client import browser

from ...support.issuer import agree
from ...support.leaks import answering, exposed, reply
from ...support.sessions import until


class Host:
    """A server and its issuer, each with a key in its path."""

    def __init__(self, changes):
        self.changes = changes

    def __call__(self, head, body):
        if head.startswith("POST /Hush1/mcp"):
            return reply(401)
        issuer = f"{self.origin}/Hush2"
        document = {
            "resource": f"{self.origin}/Hush1/mcp",
            "authorization_servers": [issuer],
            "issuer": issuer,
            "token_endpoint": f"{self.origin}/token?key=Hush3",
            "registration_endpoint": f"{self.origin}/register?key=Hush3",
            "error": "No Hush1, Hush2 or Hush3",
        }
        return reply(200, json.dumps(document | self.changes).encode())


@pytest.mark.parametrize(
    ("changes", "client", "words"),
    [
        ({}, None, "did not register"),
        ({"client_id": "c"}, None, "PKCE"),
        ({"issuer": "other"}, None, "no metadata"),
        ({"authorization_servers": ["ftp://Hush@127.0.0.1/Hush"]}, None, "not https"),
        ({"registration_endpoint": "http://127.0.0.1:Hush"}, None, "not https"),
        ({"registration_endpoint": ["/Hush"]}, None, "not https"),
        (
            {"authorization_servers": ["http://127.0.0.1/Hush"]},
            {"secret": "s"},
            "no credentials",
        ),
        ({}, {"secret": "s"}, r"No \*\*\*, \*\*\* or \*\*\*"),
        ({"error": "Hush4 is wrong"}, {"secret": "Hush4"}, "is wrong"),
        ({}, {"private_key": "Hush4"}, "cannot be used"),
    ],
)
async def test_a_failed_login(changes, client, words):
    async with answering(host := Host(changes)) as port:
        host.origin = f"http://127.0.0.1:{port}"
        url = f"{host.origin}/Hush1/mcp"
        auth = mcp.OAuth(url)
        if client:
            registration = mcp.Registration(f"{host.origin}/Hush2", "c", **client)
            auth = mcp.ClientCredentials(url, registration)
        with pytest.raises((mcp.AuthError, ValueError), match=words) as end:
            await mcp.Client(mcp.Http(url, auth=auth)).__aenter__()
    assert "hush" not in exposed(end.value).lower()


@pytest.mark.parametrize(
    "answer", [reply(404), b"Hush\r\n\r\n", reply(200, b'{"keys": [{"kty": "Hush"}]}')]
)
@pytest.mark.parametrize("keys", [None, "/keys?key=Hush"])
async def test_a_verifier_logs_the_origin_alone(answer, keys, caplog):
    async with answering(lambda *_: answer) as port:
        origin = f"http://127.0.0.1:{port}"
        verify = mcp.JwtVerifier(f"{origin}/Hush", "a", jwks_url=keys and origin + keys)
        with pytest.raises(ConnectionError):
            await verify("token")
    assert f"Cannot get the keys of {origin}: " in caplog.text
    assert "Hush" not in caplog.text


async def test_the_logged_link_leads_to_the_login_without_showing_it(
    caplog, monkeypatch
):
    monkeypatch.setattr(browser.subprocess, "run", lambda *_, **__: None)
    login = mcp.BrowserLogin()
    page = f"{login.redirect_uri}?state=s&resource=Hush"
    visit = asyncio.ensure_future(login.visit(page))
    await until(lambda: "To log in" in caplog.text)
    await agree(re.search(r"open (\S+)", caplog.text)[1])
    assert await visit == page
    assert "Hush" not in caplog.text
