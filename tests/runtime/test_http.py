"""The HTTP transports, on loopback, against raw requests and servers that misbehave."""

import asyncio
import gc
import itertools
import json
import re
import tracemalloc
from contextlib import asynccontextmanager
from typing import Annotated

import aiohttp
import pytest
from pydantic import Field
from starlette.applications import Starlette
from starlette.routing import Mount, Route

from mcpgen import generated as mcp
from mcpgen.generated._runtime.http.client.events import Cursor, read_events
from mcpgen.generated._runtime.http.headers import mirrored_arguments

from ..support import spec
from ..support.sessions import call, hello, line, listening, program, serving, until

R1, R2, R3, R4, R5 = spec.DATES
POSTING = {
    "accept": "application/json, text/event-stream",
    "content-type": "application/json",
}
META = {
    "io.modelcontextprotocol/protocolVersion": R5,
    "io.modelcontextprotocol/clientCapabilities": {},
}
each_era = pytest.mark.parametrize("date", [R4, R5])


def kettle(**options):
    server, events = mcp.Server("s", **options), []

    @server.tool
    async def work(
        context: mcp.Context, seconds: float = 0, hang_up: bool = False
    ) -> str:
        events.append("began")
        await context.progress(1)
        if hang_up:
            await asyncio.sleep(0.02)  # by now the stream is open
            context.hang_up(0.05)
        try:
            await asyncio.sleep(seconds)
        except asyncio.CancelledError:
            events.append("cancelled")
            raise
        await context.log("info", "late")
        return "done"

    @server.tool
    async def route(
        region: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Region"})],
    ) -> str:
        return region

    server.on_list_resources(lambda *_: mcp.ListResourcesResult(resources=[]))
    return server, events


async def raw(url, body=None, verb="POST", **headers):
    headers = POSTING | {
        name.replace("_", "-"): value for name, value in headers.items()
    }
    async with aiohttp.request(verb, url, data=body, headers=headers) as response:
        text = await response.text()
    return response, json.loads(text) if text.startswith(("{", "[")) else text


async def session_of(url, date):
    response, _ = await raw(url, hello(date).splitlines()[0])
    return {"mcp_session_id": response.headers["mcp-session-id"]}


def stateless(method="tools/list", meta=META, **params):
    return line(id=1, method=method, params={"_meta": meta, **params})


LISTING = {"mcp_protocol_version": R5, "mcp_method": "tools/list"}
ROUTING = {"mcp_protocol_version": R5, "mcp_method": "tools/call", "mcp_name": "route"}
ROUTE = stateless("tools/call", name="route", arguments={"region": "é"})


@pytest.mark.parametrize(
    ("body", "headers", "status", "code"),
    [
        (stateless(), LISTING, 200, None),
        (stateless(), LISTING | {"origin": "http://localhost:3000"}, 200, None),
        (stateless(), LISTING | {"origin": "https://app.example"}, 200, None),
        (
            stateless(),
            LISTING | {"origin": "http://localhost.evil.example"},
            403,
            -32600,
        ),
        (stateless(), LISTING | {"origin": "null"}, 403, -32600),
        (stateless(), LISTING | {"host": "evil.example"}, 403, -32600),
        (stateless(), LISTING | {"content_type": "text/plain"}, 415, -32600),
        (stateless(), LISTING | {"accept": "text/html"}, 406, -32600),
        (stateless(), {"mcp_method": "tools/list"}, 400, -32020),
        (stateless(), LISTING | {"mcp_method": "prompts/list"}, 400, -32020),
        (stateless(meta={}), LISTING, 400, -32602),
        (
            stateless(meta=dict.fromkeys(META, "1900-01-01")),
            LISTING | {"mcp_protocol_version": "1900-01-01"},
            400,
            -32022,
        ),
        (stateless("ping"), LISTING | {"mcp_method": "ping"}, 404, -32601),
        (stateless("no/such"), LISTING | {"mcp_method": "no/such"}, 404, -32601),
        (ROUTE, ROUTING | {"mcp_param_region": "=?base64?w6k=?="}, 200, None),
        (ROUTE, ROUTING | {"mcp_param_region": "e"}, 400, -32020),
        (ROUTE, ROUTING, 400, -32020),
        (b"{", {}, 400, -32700),
        (b" " * 5000, {}, 413, -32600),
        (line(id=1, method="ping"), {}, 400, -32600),
        (line(id=1, method="ping"), {"mcp_session_id": "guess"}, 404, -32600),
    ],
    ids=range(21),
)
async def test_statuses(body, headers, status, code):
    server = kettle(limits=mcp.Limits(message_bytes=4000))[0]
    async with serving(server.http_app(allowed_origins=["https://app.example"])) as url:
        response, answer = await raw(url, body, **headers)
    assert (response.status, answer.get("error", {}).get("code")) == (status, code)
    assert "mcp-session-id" not in response.headers


async def test_stateless_clients_share_nothing():
    server, contexts = mcp.Server("s"), []

    @server.tool
    async def note(context: mcp.Context) -> str:
        for earlier in contexts:
            await earlier.notify("late/news")
        contexts.append(context)
        await asyncio.sleep(0.02)
        return context.meta["who"]

    async def ask(who):
        body = stateless("tools/call", META | {"who": who}, name="note")
        return (await raw(url, body, **ROUTING | {"mcp_name": "note"}))[1]

    async with serving(server.http_app()) as url:
        for who in "abc":
            assert (await ask(who))["result"]["content"][0]["text"] == who
        # These have the same id, and are in hand at once.
        replies = await asyncio.gather(ask("ddd"), ask("eee"))
    assert [re.findall("ddd|eee", str(reply)) for reply in replies] == [
        ["ddd"],
        ["eee"],
    ]


async def test_initialize_opens_a_session_though_its_meta_names_its_revision():
    message = json.loads(hello(R4).splitlines()[0])
    message["params"]["_meta"] = {"io.modelcontextprotocol/protocolVersion": R4}
    async with serving(kettle()[0].http_app()) as url:
        response, _ = await raw(url, json.dumps(message))
    assert "mcp-session-id" in response.headers


async def test_a_session_from_start_to_end():
    batch = b"[%b,%b]" % (line(id=1, method="ping"), line(id=2, method="ping"))
    async with serving(kettle()[0].http_app()) as url:
        old, new = await session_of(url, R2), await session_of(url, R3)
        assert len(old["mcp_session_id"]) > 40
        assert (await raw(url, line(method="notifications/initialized"), **old))[
            0
        ].status == 202
        assert [answer["id"] for answer in (await raw(url, batch, **old))[1]] == [1, 2]
        assert (await raw(url, batch, **new))[0].status == 400
        assert (await raw(url, call(1, "work"), mcp_protocol_version="1", **new))[
            0
        ].status == 400
        assert (await raw(url, verb="GET", last_event_id="9-9", **new))[0].status == 410
        assert (await raw(url, verb="DELETE", **new))[0].status == 200
        assert (await raw(url, call(1, "work"), **new))[0].status == 404
        assert (await raw(url, verb="GET", mcp_protocol_version=R5))[0].status == 405


async def test_a_stream_is_resumed_without_loss_or_repeat():
    (server, events), heard = kettle(), []
    async with serving(server.http_app()) as url:
        client = mcp.Client(url, revisions=[R4])
        client.on_logging_message(lambda params: heard.append(params.data))
        async with client:
            arguments = {"seconds": 0.2, "hang_up": True}
            result = await client.call_tool(
                "work", arguments, on_progress=lambda p: heard.append(p.progress)
            )
    assert (result.content[0].text, heard, events) == ("done", [1, "late"], ["began"])


async def test_a_lost_session_is_opened_again_as_it_was():
    (server, events), heard = kettle(), []
    async with serving(server.http_app()) as url:
        client = mcp.Client(url, revisions=[R4])
        client.on_logging_message(lambda params: heard.append(params.data))
        client.on_resource_updated(lambda params: heard.append(params.uri))
        async with client:
            await client.subscribe("p://a")
            await client.set_level("error")
            await raw(url, verb="DELETE", **client.session.link._context)
            await client.call_tool("work")
            await server.resource_updated("p://a")
            await until(lambda: heard)
    assert (heard, events) == (["p://a"], ["began"])


async def test_a_client_that_does_not_poll_is_not_hung_up_on():
    async with serving(kettle()[0].http_app()) as url:
        body = call(1, "work", seconds=0.3, hang_up=True).replace(
            b'"name"', b'"_meta":{"progressToken":1},"name"'
        )
        _, events = await raw(url, body, **await session_of(url, R3))
    assert '"done"' in events


async def test_a_session_keeps_no_large_answer_that_it_has_sent():
    server = mcp.Server("s")

    @server.tool
    async def large(context: mcp.Context) -> str:
        await context.log("info", "so that the reply is a stream")
        return "x" * (4 << 20)

    async with serving(server.http_app()) as url:
        session = await session_of(url, R4)
        tracemalloc.start()
        try:
            for id in range(8):
                assert len((await raw(url, call(id, "large"), **session))[1]) > 4 << 20
            gc.collect()
            assert tracemalloc.get_traced_memory()[0] < 16 << 20
        finally:
            tracemalloc.stop()


async def test_a_post_of_http_sse_need_not_accept_events():
    async with (
        serving(kettle()[0].http_app()) as url,
        aiohttp.request("GET", url) as stream,
    ):
        endpoint = (await stream.content.readuntil(b"\n\n")).split()[-1].decode()
        response, _ = await raw(
            url + endpoint, hello(R1).splitlines()[0], accept="application/json"
        )
        assert response.status == 202
        assert b"serverInfo" in await stream.content.readuntil(b"\n\n")


async def test_a_client_that_only_listens_finds_its_session_lost():
    server, watched = kettle()[0], []
    server.on_subscribe(lambda context, params: watched.append(params.uri))
    app, seen = behind(server.http_app(), lambda scope: None)
    async with serving(app) as url, mcp.Client(url, revisions=[R4]) as client:
        await client.subscribe("p://a")
        await until(lambda: "GET" in dict(seen))
        await raw(url, verb="DELETE", **client.session.link._context)
        await until(lambda: watched == ["p://a"] * 2)


@pytest.mark.parametrize("status", [409, 429, 503])
async def test_a_passing_refusal_does_not_end_listening(status):
    server, heard, refusals = kettle()[0], [], iter([(status, {}, b"")])
    app, _ = behind(
        server.http_app(),
        lambda scope: scope["method"] == "GET" and next(refusals, None),
    )
    async with serving(app) as url:
        client = mcp.Client(url, revisions=[R4])
        client.on_resource_updated(lambda params: heard.append(params.uri))
        async with client:
            await client.subscribe("p://a")
            await server.resource_updated("p://a")
            await until(lambda: heard == ["p://a"])


async def test_a_session_is_renewed_though_the_call_that_began_it_gives_up():
    async def slow_hello(exchange, proceed):
        await asyncio.sleep(0.4 * (exchange.message["method"] == "initialize"))
        return await proceed()

    server, watched = kettle(hook=slow_hello)[0], []
    server.on_subscribe(lambda context, params: watched.append(params.uri))
    app, _ = behind(
        server.http_app(), lambda scope: scope["method"] == "GET" and (405, {}, b"")
    )
    async with serving(app) as url, mcp.Client(url, revisions=[R4]) as client:
        await client.subscribe("p://a")
        await raw(url, verb="DELETE", **client.session.link._context)
        with pytest.raises(TimeoutError):
            await client.ping(timeout=0.25)
        await until(lambda: watched == ["p://a"] * 2)


async def test_a_stream_is_never_resumed_in_another_session():
    server = kettle()[0]

    @server.tool
    async def away(context: mcp.Context) -> None:
        context.hang_up(0.5)
        await asyncio.sleep(30)

    app, seen = behind(server.http_app(), lambda scope: None)
    async with serving(app) as url, mcp.Client(url, revisions=[R4]) as client:
        lost = dict(client.session.link._context)
        calling = asyncio.ensure_future(client.call_tool("away"))
        await asyncio.sleep(0.2)
        await raw(url, verb="DELETE", **lost)
        await client.call_tool("work")
        with pytest.raises(mcp.ConnectionClosed, match="cannot be resumed"):
            await calling
    resumed = {h[b"mcp-session-id"].decode() for _, h in seen if b"last-event-id" in h}
    assert resumed == {lost["mcp-session-id"]}


async def test_a_stream_that_outlasts_its_answer_is_closed():
    endpoint, closed = kettle()[0].http_app(), []

    async def endless(scope, receive, send):
        async def hold_open(event):
            await send(event | {"more_body": True})

        if (b"mcp-method", b"tools/call") not in scope.get("headers", []):
            return await endpoint(scope, receive, send)
        await endpoint(scope, receive, hold_open)
        closed.append((await receive())["type"])

    async with serving(endless) as url, mcp.Client(url) as client:
        await client.call_tool("work")
        await until(lambda: closed == ["http.disconnect"])


@each_era
async def test_a_cancelled_call_stops_its_handler(date):
    server, events = kettle()
    async with (
        serving(server.http_app()) as url,
        mcp.Client(url, revisions=[date]) as client,
    ):
        with pytest.raises(TimeoutError):
            await client.call_tool("work", {"seconds": 30}, timeout=0.3)
        await until(lambda: "cancelled" in events)


async def test_the_client_learns_a_tools_headers_when_it_must():
    async with serving(kettle()[0].http_app()) as url, mcp.Client(url) as client:
        for region in "eu", " é\r\nX: y", "=?base64?a?=", "":
            assert (await client.call_tool("route", {"region": region})).content[
                0
            ].text == region


@pytest.mark.parametrize(
    "member",
    [
        {"type": "number", "x-mcp-header": "A"},
        {"type": "null", "x-mcp-header": "A"},
        {"type": "string", "x-mcp-header": "A B"},
        {"type": "string", "x-mcp-header": "taken"},
        {"type": "array", "items": {"type": "string", "x-mcp-header": "A"}},
    ],
)
def test_a_bad_header_mark(member):
    with pytest.raises(ValueError, match="x-mcp-header"):
        mirrored_arguments(
            {
                "properties": {
                    "a": {"type": "string", "x-mcp-header": "Taken"},
                    "b": member,
                }
            }
        )


@pytest.mark.parametrize("date", [R1, R4, R5])
@pytest.mark.parametrize(
    ("kind", "path"), [(Route, "/a/b"), (Mount, "/a/b/"), (Mount, "/a/b")]
)
async def test_it_mounts_under_any_path_with_its_hooks(date, kind, path):
    phases = []

    @asynccontextmanager
    async def lifespan():
        phases.append("start")
        yield
        phases.append("stop")

    endpoint = kettle(lifespan=lifespan)[0].http_app()
    async with serving(
        Starlette(routes=[kind("/a/b", endpoint)], lifespan=endpoint.lifespan)
    ) as url:
        assert phases == ["start"]
        async with mcp.Client(
            mcp.Http(url + path, legacy=date == R1), revisions=[date]
        ) as client:
            assert (await client.call_tool("work")).content[0].text == "done"
    assert phases == ["start", "stop"]


def behind(app, gate):
    """Put a gate before an application. It returns None, or a status, headers and body."""
    seen = []

    async def gated(scope, receive, send):
        if scope["type"] == "http":
            seen.append((scope["method"], dict(scope["headers"])))
            if answer := gate(scope):
                status, headers, body = answer
                await send(
                    {
                        "type": "http.response.start",
                        "status": status,
                        "headers": list(headers.items()),
                    }
                )
                return await send({"type": "http.response.body", "body": body})
        await app(scope, receive, send)

    return gated, seen


@pytest.mark.parametrize("status", [401, 403, 429, 500, 503])
async def test_some_statuses_are_no_reason_to_fall_back(status):
    body = line(id=1, error={"code": -32601, "message": "no"})
    app, seen = behind(kettle()[0].http_app(), lambda scope: (status, {}, body))
    async with serving(app) as url:
        with pytest.raises(mcp.HttpError) as caught:
            await mcp.Client(url).__aenter__()
    assert (caught.value.status, len(seen)) == (status, 1)


async def test_it_falls_back_era_by_era():
    def only_legacy(scope):
        return (
            (405, {}, b"")
            if scope["method"] == "POST" and not scope["query_string"]
            else None
        )

    async with (
        serving(kettle(revisions=[R3])[0].http_app()) as url,
        mcp.Client(url) as client,
    ):
        assert client.server.revision == R3
    app, seen = behind(kettle(revisions=[R1])[0].http_app(), only_legacy)
    async with serving(app) as url, mcp.Client(url) as client:
        assert client.server.revision == R1
    assert [verb for verb, _ in seen[:4]] == ["POST", "POST", "GET", "POST"]


@pytest.mark.parametrize("way", ["redirect", "endpoint"])
async def test_credentials_never_follow_to_another_origin(way):
    other, seen = behind(kettle()[0].http_app(), lambda scope: None)
    async with serving(other) as elsewhere:
        answers = {
            "redirect": (307, {b"location": elsewhere.encode()}, b""),
            "endpoint": (
                200,
                {b"content-type": b"text/event-stream"},
                f"event: endpoint\ndata: {elsewhere}\n\n".encode(),
            ),
        }
        async with serving(
            behind(kettle()[0].http_app(), lambda scope: answers[way])[0]
        ) as url:
            target = mcp.Http(url, headers={"authorization": "Bearer s"}, legacy=True)
            with pytest.raises(mcp.ConnectionClosed, match="another origin"):
                await mcp.Client(target, revisions=[R1]).__aenter__()
    assert seen == []


async def test_the_users_headers_auth_and_proxy_are_used():
    class Auth:
        token = "old"

        async def headers(self):
            return {"authorization": self.token}

        async def refused(self, status, challenge, sent, attempt):
            self.token = challenge
            return attempt == 1

    def gate(scope):
        return (
            None
            if dict(scope["headers"])[b"authorization"] == b"new"
            else (401, {b"www-authenticate": b"new"}, b"")
        )

    app, seen = behind(kettle()[0].http_app(), gate)
    async with serving(app) as proxy:
        target = mcp.Http(
            "http://localhost:9/mcp", headers={"x-key": "k"}, auth=Auth(), proxy=proxy
        )
        async with mcp.Client(target) as client:
            await client.ping()
    assert {(headers[b"x-key"], headers[b"host"]) for _, headers in seen} == {
        (b"k", b"localhost:9")
    }


WORKER = program("""
import asyncio, os
server = mcp.Server("s", state_keys=[b"k" * 32])

@server.tool
async def twice(context: mcp.Context) -> list[int]:
    pids = [*(context.state or []), os.getpid()]
    if len(pids) < 3:
        raise mcp.InputRequired({str(len(pids)): mcp.Question.roots()}, pids)
    return pids

@server.tool
async def slow(context: mcp.Context, seconds: float) -> str:
    await context.progress(1)
    await asyncio.sleep(seconds)
    return "done"

server.run_http(int(sys.argv[1]))
""")


async def test_input_rounds_alternate_between_two_processes():
    with listening(*WORKER) as one, listening(*WORKER) as two:
        turns = itertools.cycle([one.url, two.url])

        async def balancer(scope, receive, send):
            if scope["type"] == "http":
                headers = {k.decode(): v.decode() for k, v in scope["headers"]}
                body = b""
                while (event := await receive()).get("more_body"):
                    body += event["body"]
                async with aiohttp.request(
                    "POST", next(turns), data=body + event["body"], headers=headers
                ) as reply:
                    await send(
                        {
                            "type": "http.response.start",
                            "status": reply.status,
                            "headers": reply.raw_headers,
                        }
                    )
                    await send(
                        {"type": "http.response.body", "body": await reply.read()}
                    )

        async with serving(balancer) as url:
            client = mcp.Client(url)
            client.on_list_roots(lambda params: mcp.ListRootsResult(roots=[]))
            async with client:
                result = await client.call_tool("twice")
        assert result.structured_content["result"] == [two.pid, one.pid, two.pid]


@pytest.mark.parametrize("date", [R1, R4, R5])
async def test_a_server_killed_mid_stream_fails_the_call_at_once(date):
    with listening(*WORKER) as server:
        async with mcp.Client(
            mcp.Http(server.url, legacy=date == R1), revisions=[date]
        ) as client:
            with pytest.raises(mcp.ConnectionClosed):
                await client.call_tool(
                    "slow",
                    {"seconds": 50},
                    timeout=20,
                    on_progress=lambda _: server.kill(),
                )


@each_era
async def test_sigterm_lets_a_call_finish_though_streams_are_open(date):
    with listening(*WORKER) as server:
        client = mcp.Client(server.url, revisions=[date])
        client.on_tool_list_changed(print)
        async with client:
            result = await client.call_tool(
                "slow", {"seconds": 0.5}, on_progress=lambda _: server.terminate()
            )
            assert result.content[0].text == "done"
            await until(lambda: server.poll() is not None)


async def test_memory_is_flat_after_ten_thousand_abandoned_sessions():
    app, body = kettle()[0].http_app(), hello().splitlines()[0]
    headers = [(b"host", b"localhost"), (b"content-type", b"application/json")]
    scope = {
        "type": "http",
        "method": "POST",
        "path": "/",
        "query_string": b"",
        "headers": headers,
    }

    async def receive():
        return {"type": "http.request", "body": body}

    async def send(event):
        assert event.get("status", 200) == 200

    async def abandon(count):
        for _ in range(count):
            await app(scope, receive, send)
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    async with app.lifespan():
        tracemalloc.start()
        try:
            full, later = await abandon(2000), await abandon(8000)
        finally:
            tracemalloc.stop()
    assert later < full * 1.1


async def test_sessions_expire_and_those_in_use_are_not_displaced():
    async with serving(kettle()[0].http_app(max_sessions=1, idle_timeout=0.2)) as url:
        async with mcp.Client(mcp.Http(url, legacy=True), revisions=[R1]) as client:
            assert (await raw(url, hello().splitlines()[0]))[0].status == 503
            await asyncio.sleep(0.5)
            await client.ping()
        await asyncio.sleep(0.1)
        idle = await session_of(url, R4)
        await asyncio.sleep(0.6)
        assert (await raw(url, line(id=1, method="ping"), **idle))[0].status == 404


@pytest.mark.parametrize("end", [b"\n", b"\r\n", b"\r"])
@pytest.mark.parametrize("size", [1, 3, 999])
async def test_events_survive_any_line_end_and_chunking(end, size):
    text = b"\xef\xbb\xbf: hi\nid: 1\nretry: 250\ndata:\n\nevent: e\ndata: a\ndata:b\n\nid: 2\ndata: cut".replace(
        b"\n", end
    )

    async def chunks():
        for start in range(0, len(text), size):
            yield text[start : start + size]

    cursor = Cursor()
    assert [event async for event in read_events(chunks(), cursor, 99)] == [
        (b"e", b"a\nb")
    ]
    assert cursor == Cursor("1", 0.25)
