"""A hook's edits take effect, and its own results take the same way out as any other."""

import asyncio
import itertools

import aiohttp
import pytest

from mcpgen import generated as mcp

from ...support import spec
from ...support.servers import POSTING, guest, raw, steeper, texts
from ...support.sessions import auditor, call, example_server, hello, line, serving

R1, R2, R3, R4, R5 = spec.DATES
each_revision = pytest.mark.parametrize("date", spec.DATES)
each_host = pytest.mark.parametrize("relayed", [False, True])
LINK = {"type": "resource_link", "uri": "a:b", "name": "b"}


def hook_on(method, act, peer="client"):
    """Return a hook that leaves all but one method to itself."""

    async def hook(exchange, proceed):
        if (exchange.message["method"], exchange.peer) == (method, peer):
            return await act(exchange.message, proceed)
        return await proceed()

    return hook


def tenants(hook, relayed=False):
    server = mcp.Server("s", hook=None if relayed else hook)

    @server.tool
    def query(tenant: str, context: mcp.Context) -> str:
        return f"{tenant} {context.client_info['name']}"

    server.on_read_resource(
        lambda _, params: {"contents": [{"uri": params.uri, "text": params.uri}]}
    )
    return mcp.Relay(server, hook=hook) if relayed else server


@each_revision
@each_host
async def test_an_edit_to_a_request_reaches_its_handler(date, relayed):
    async def force(message, proceed):
        message["params"] = message["params"] | {
            "name": "query",
            "arguments": {"tenant": "forced"},
        }
        return await proceed()

    server = tenants(hook_on("tools/call", force), relayed)
    async with mcp.Client(server, name="c", revisions=[date]) as client:
        result = await client.call_tool("alias", {"tenant": "chosen"})
    assert result.content[0].text == "forced c"


@pytest.mark.parametrize("date", [R1, R5])
async def test_an_edit_that_breaks_a_request_is_refused(date):
    async def spoil(message, proceed):
        message["params"]["uri"] = 5
        return await proceed()

    server = tenants(hook_on("resources/read", spoil))
    async with mcp.Client(server, revisions=[date]) as client:
        with pytest.raises(mcp.RemoteError, match=r"params\.uri must be a string"):
            await client.read_resource("a:b")


async def test_an_edit_to_initialize_holds_for_the_session():
    async def rename(message, proceed):
        message["params"]["clientInfo"]["name"] = "guest"
        message["params"]["protocolVersion"] = R2
        return await proceed()

    server = tenants(hook_on("initialize", rename))
    async with mcp.Client(server, revisions=[R2, R4]) as client:
        result = await client.call_tool("query", {"tenant": "t"})
        assert (client.server.revision, result.content[0].text) == (R2, "t guest")


async def test_a_refused_initialize_opens_no_session():
    async def refuse(message, proceed):
        raise mcp.ProtocolError(-1, "No.")

    async def ignore_the_refusal(message, proceed):
        with pytest.raises(mcp.RemoteError, match=r"No\."):
            await proceed()
        identity = {"name": "s", "version": "0"}
        return {
            "protocolVersion": R4,
            "capabilities": {"tools": {}},
            "serverInfo": identity,
        }

    server = tenants(hook_on("initialize", refuse))
    hook = hook_on("initialize", ignore_the_refusal, "server")
    async with mcp.Client(server, revisions=[R4], hook=hook) as client:
        with pytest.raises(mcp.RemoteError, match="_meta"):
            await client.call_tool("query", {"tenant": "t"})


@each_revision
@each_host
@pytest.mark.parametrize("way", ["data", "model", "edited"])
async def test_a_hooks_result_is_fitted_to_the_client(date, relayed, way):
    async def answer(message, proceed):
        if way == "edited":
            result = await proceed()
            result["content"][:] = [LINK]
            return result
        return (
            {"content": [LINK]} if way == "data" else mcp.CallToolResult(content=[LINK])
        )

    hook, check = auditor(date)
    server = tenants(hook_on("tools/call", answer), relayed)
    async with mcp.Client(server, revisions=[date], hook=hook) as client:
        result = await client.call_tool("query", {"tenant": "t"})
    assert result.content[0].type == ("text" if date < R3 else "resource_link")
    assert "tools/call" in check()


@pytest.mark.parametrize("date", [R1, R5])
@pytest.mark.parametrize("result", [None, {"content": 5}, "text"])
async def test_a_hooks_bad_result_is_not_sent(date, result, caplog):
    async def answer(message, proceed):
        return result

    server = tenants(hook_on("tools/call", answer))
    async with mcp.Client(server, revisions=[date]) as client:
        with pytest.raises(mcp.RemoteError, match="Internal error"):
            await client.call_tool("query", {"tenant": "t"})
    assert "tools/call" in caplog.text


async def test_a_clients_hook_answers_in_the_servers_revision():
    async def sample(message, proceed):
        blocks = [{"type": "text", "text": word} for word in "ab"]
        return {"role": "assistant", "model": "m", "content": blocks}

    hook, check = auditor(R2)
    server = mcp.Server("s", hook=hook)

    @server.tool
    def think(context: mcp.Context) -> str:
        if idea := context.answer("idea", mcp.CreateMessageResult):
            return idea.content.text
        asked = mcp.CreateMessageRequestParams(messages=[], max_tokens=1)
        raise mcp.InputRequired({"idea": mcp.Question.sampling(asked)})

    hook = hook_on("sampling/createMessage", sample, "server")
    client = mcp.Client(
        server, revisions=[R2], hook=hook, capabilities={"sampling": {}}
    )
    async with client:
        assert (await client.call_tool("think")).content[0].text == "a\nb"
    assert "sampling/createMessage" in check()


@pytest.mark.parametrize("date", [R4, R5])
async def test_an_edit_to_an_outgoing_request_is_sent_and_touches_nothing_else(date):
    async def shout(message, proceed):
        message["params"]["arguments"]["text"] += "!"
        return await proceed()

    hook, arguments = hook_on("tools/call", shout, "server"), {"text": "a"}
    async with mcp.Client(example_server(), revisions=[date], hook=hook) as client:
        result = await client.call_tool("echo", arguments)
    assert (result.content[0].text, arguments) == ("a!", {"text": "a"})


@pytest.mark.parametrize("cancels", [False, True])
async def test_nothing_is_served_while_a_hook_may_refuse_initialize(cancels):
    async def refuse(message, proceed):
        await asyncio.sleep(0.4)
        raise mcp.ProtocolError(-32600, "Not you.")

    server, seen = tenants(hook_on("initialize", refuse)), []
    server.on_initialized(lambda *_: seen.append("initialized"))
    cancellation = line(method="notifications/cancelled", params={"requestId": "hello"})
    async with serving(server.http_app()) as url, aiohttp.ClientSession() as http:
        opening = await http.post(url, data=hello(R4).splitlines()[0], headers=POSTING)
        session = {"mcp-session-id": opening.headers["mcp-session-id"]}
        await raw(url, line(method="notifications/initialized"), **session)
        if cancels:
            await raw(url, cancellation, **session)
        _, body = await raw(url, call(1, "query", tenant="t"), **session)
        assert "Not you." in await opening.text()
    assert ("The server refused initialize." in str(body), seen) == (True, [])


@pytest.mark.parametrize("date", [R4, R5])
async def test_an_edit_that_varies_does_not_break_the_rounds(date):
    async def stamp(message, proceed):
        message["params"]["arguments"]["seconds"] = next(stamps) / 1000
        return await proceed()

    stamps = itertools.count()
    async with guest(steeper(hook=hook_on("tools/call", stamp))[0], date) as client:
        assert texts(await client.call_tool("steep", {"ask": 1})) == ["done Zoë"]
