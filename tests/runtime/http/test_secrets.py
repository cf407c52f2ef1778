"""No error or log line holds more of a URL than its origin, or a header's value."""

import errno
import json
import logging
from urllib.parse import quote, unquote

import pytest

from mcpgen import generated as mcp
from mcpgen.generated._runtime.http.endpoint import Endpoint
from mcpgen.generated._runtime.http.screening import Screen

from ...support.internet import Internet, tls_pair
from ...support.leaks import answering, exposed, reply

URL = "http://tea.test/Hush1/mcp?key=Hush2%2Fx"
HEADERS = {"X-Api-Key": "Key Hush3"}
EVENTS = "text/event-stream"


@pytest.fixture
def internet(monkeypatch):
    internet = Internet(monkeypatch)
    internet.names = {"tea.test": ["127.0.0.1"], "proxy.test": ["127.0.0.1"]}
    return internet


@pytest.fixture
def failure(internet, caplog):
    """Connects to a server that answers in some way. Returns the text of the error."""
    caplog.set_level(logging.DEBUG)

    async def connect(answer, url=URL, headers=HEADERS, server_tls=None, **options):
        target = mcp.Http(url, headers, **options)
        async with answering(answer, server_tls) as internet.port:
            with pytest.raises(
                (OSError, ValueError, mcp.ProtocolError, mcp.NegotiationError)
            ) as end:
                await mcp.Client(target, revisions=["2025-06-18"]).__aenter__()
        assert "hush" not in (exposed(end.value) + caplog.text + repr(target)).lower()
        return str(end.value)

    return connect


def error_of(text, body):
    error = {"code": -32000, "message": text, "data": {text: [text]}}
    return json.dumps(
        {"jsonrpc": "2.0", "id": json.loads(body or "{}").get("id"), "error": error}
    ).encode()


@pytest.mark.parametrize("spell", [str, unquote, quote])
@pytest.mark.parametrize("status", [200, 400, 403, 500])
async def test_an_error_that_repeats_the_request(failure, status, spell):
    def answer(head, body):
        key = head.partition("X-Api-Key: Key ")[2].split()[0]
        return reply(status, error_of(f"No {spell(head.split()[1])} for {key}", body))

    assert "No /***" in await failure(answer)


async def test_an_error_in_a_stream(failure):
    def answer(head, body):
        return reply(200, b"data: %b\n\n" % error_of(head.split()[1], body), EVENTS)

    assert "***" in await failure(answer)


async def test_an_error_that_repeats_a_token_or_a_redirect(failure):
    class Auth:
        async def headers(self):
            return {"authorization": "Bearer Hush4"}

    def answer(head, body):
        if "Hush5" not in head:
            return reply(307, location="/next?session=Hush5")
        return reply(500, error_of("Hush4 is not for Hush5", body))

    assert "*** is not for ***" in await failure(answer, auth=Auth())


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (b"", "ServerDisconnectedError"),
        (b"POST /Hush1/mcp is not HTTP\r\n\r\n", "ClientResponseError"),
        (reply(200, b"Hush1", content_encoding="gzip"), "failed"),
        (reply(200, b"Cannot POST /Hush1/mcp"), "without an answer"),
        (reply(307, location="http://me:Hush@other.test/Hush"), "http://other.test:80"),
        (reply(307, location="http://other.test:Hush/"), "an invalid URL"),
        (reply(307, location="//[Hush"), "an invalid URL"),
    ],
)
async def test_a_bad_reply(failure, answer, words):
    assert words in await failure(lambda *_: answer)


async def test_an_endpoint_elsewhere(failure):
    event = reply(200, b"event: endpoint\ndata: //other.test/Hush\n\n", EVENTS)
    assert "another origin" in await failure(lambda *_: event, legacy=True)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"url": "http://me:Hush/x@tea.test"}, "port"),
        ({"url": "http://[Hush]/"}, "host"),
        ({"url": "http://me:Hush\u2100@tea.test"}, "host"),
        ({"url": "http://me:Hush\u20ac@tea.test"}, "cannot be used"),
        ({"url": "http://unknown.test/Hush"}, "name was not found"),
        ({"url": "tea.test/Hush"}, "starts with"),
        ({"headers": {"a": "Hush\n"}}, "cannot be used"),
        ({"proxy": "http://me:Hush@proxy.test:x"}, "cannot be used"),
        ({"proxy": "http://me:Hush@unknown.test"}, "through http://unknown.test:80"),
    ],
)
async def test_a_bad_setting(failure, options, words):
    assert words in await failure(lambda *_: b"", **options)


async def test_a_proxy_sees_no_header_and_its_password_is_not_shown(failure):
    heads = []

    def proxy(head, body):
        heads.append(head)
        return reply(407)

    said = await failure(
        proxy, "https://tea.test/Hush", proxy="http://me:Hush@proxy.test"
    )
    assert "the proxy answered with status 407" in said
    assert heads[0].startswith("CONNECT")
    assert "Hush" not in "".join(heads)


async def test_tls_says_why(failure, tmp_path):
    server, client = tls_pair(tmp_path, "other.test")
    said = await failure(None, "https://tea.test/Hush", server_tls=server, tls=client)
    assert "TLS: Hostname mismatch" in said


async def test_an_os_error_is_told_by_its_number():
    endpoint = Endpoint(mcp.Http(URL))
    await endpoint.close()
    broken = endpoint.aiohttp.ClientOSError(errno.EPIPE, f"Cannot write to {URL}")
    assert str(endpoint.failure(broken)).endswith("tea.test:80 failed: Broken pipe")
    assert "Hush" not in str(endpoint.failure(OSError(URL)))


def test_ordinary_words_are_kept():
    screen = Screen(["https://tea.test/v1/tools/mcp?mode=read"], ["Bearer Hush1"])
    text = "Bearer tools of mcp v1 already have a mode"
    assert screen(text) == text
    assert screen(f"{text}: Hush1") == f"{text}: ***"


async def test_the_revisions_in_a_refusal_are_kept():
    endpoint = Endpoint(mcp.Http("http://tea.test/mcp?version=2025-06-18"))
    await endpoint.close()
    error = {"code": -32022, "message": "No", "data": {"supported": ["2025-06-18"]}}
    assert endpoint.screen_errors({"error": dict(error)}) == {"error": error}
