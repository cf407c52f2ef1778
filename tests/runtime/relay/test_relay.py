"""`Relay` between clients and servers of every revision."""

import asyncio
from itertools import product

import pytest

from mcpgen import generated as mcp
from mcpgen.generated._runtime.client.session import Call

from ...support import spec
from ...support.servers import (
    CHILD,
    interviewee,
    interviewer,
    sleeper,
    texts,
)
from ...support.sessions import auditor, example_server, serving, until

R1, R2, R3, R4, R5 = spec.DATES
across_eras = pytest.mark.parametrize(
    ("near", "far"), list(product([R4, R5], repeat=2))
)


def relayed(server, far, **options):
    return mcp.Relay(server, server_revisions=[far], **options)


@pytest.mark.parametrize(("near", "far"), list(product(spec.DATES, repeat=2)))
async def test_every_pair_works_and_every_message_is_valid_where_it_arrives(near, far):
    audits, heard = {"client": auditor(near), "server": auditor(far)}, []
    server = example_server()

    @server.tool
    def think(context: mcp.Context) -> str:
        if "idea" not in context.answers:
            asked = mcp.CreateMessageRequestParams(messages=[], max_tokens=1)
            raise mcp.InputRequired({"idea": mcp.Question.sampling(asked)})
        return context.answers["idea"].model

    relay = relayed(
        server,
        far,
        hook=lambda exchange, proceed: audits[exchange.peer][0](exchange, proceed),
    )
    client = interviewee(relay, near, name="host")
    client.on_logging_message(lambda params: heard.append(params.data))
    client.on_resource_updated(lambda params: heard.append(params.uri))
    client.on_tool_list_changed(lambda params: heard.append("tools"))
    async with client:
        assert (client.server.info["name"], client.server.instructions) == (
            "kettle",
            "Makes tea.",
        )
        await client.ping()
        await client.subscribe("kettle://level")
        await client.call_tool(
            "brew", {"tea": "assam"}, on_progress=lambda p: heard.append(p.progress)
        )
        await server.tools_changed()
        await until(lambda: len(heard) == 6)
        assert heard == [0, 1, 2, "assam is ready", "kettle://level", "tools"]
        await client.set_level("error")
        await client.unsubscribe("kettle://level")
        await client.call_tool("brew", {"tea": "sencha"})
        assert "sencha is ready" not in heard
        assert len((await client.list_tools()).tools) == 6
        assert len((await client.call_tool("whistle")).content) == 2
        assert texts(await client.call_tool("think")) == ["m"]
        if min(near, far) >= R3:
            assert texts(await client.call_tool("greet")) == ["Hello."]
        assert (await client.read_resource("kettle://level")).contents[0].text == "full"
        assert (await client.get_prompt("order")).messages
        argument = mcp.CompletionArgument(name="tea", value="a")
        assert (
            await client.complete(mcp.PromptReference(name="order"), argument)
        ).completion.values == ["assam"]
        with pytest.raises(mcp.RemoteError, match="No such resource") as caught:
            await client.read_resource("x")
        assert caught.value.code == (-32602 if R5 in (near, far) else -32002)
    for _, check in audits.values():
        assert "tools/call" in check()


@across_eras
async def test_rounds_of_input_run_the_handler_as_they_would_directly(near, far):
    server, runs = interviewer()
    async with interviewee(relayed(server, far), near) as client:
        results = await asyncio.gather(
            *(client.call_tool("interview", {"topic": t}) for t in "ab")
        )
    assert ([texts(result) for result in results], len(runs)) == (
        [["mfile:///r"]] * 2,
        6,
    )


@across_eras
async def test_identity_meta_and_unknown_methods_pass(near, far):
    server = mcp.Server(
        "s", capabilities={"extensions": {"a/b": {}}, "experimental": {"x": {}}}
    )

    @server.handle("tea/who")
    async def who(context, params):
        await context.notify("tea/hm", {"n": 1})
        return {
            "name": context.client_info["name"],
            "can": [*context.client_capabilities],
            "_meta": {"a/t": context.meta["a/t"]},
        }

    client, heard = (
        mcp.Client(
            relayed(server, far),
            name="host",
            revisions=[near],
            capabilities={"roots": {}, "extensions": {"a/b": {}}},
        ),
        [],
    )
    client.handle("tea/hm")(heard.append)
    async with client:
        result = await client.request("tea/who", {"_meta": {"a/t": "z"}})
        both = near == far == R5
        assert (
            "extensions" in client.server.capabilities,
            "extensions" in result["can"],
        ) == (both, both)
        assert (result["name"], result["_meta"]["a/t"], heard) == (
            "host",
            "z",
            [{"n": 1}],
        )


@across_eras
async def test_cancellation_reaches_the_server(near, far):
    server, events = sleeper()
    async with mcp.Client(relayed(server, far), revisions=[near]) as client:
        with pytest.raises(TimeoutError):
            await client.call_tool("sleep", {"seconds": 30}, timeout=0.3)
        await until(lambda: events == ["cancelled"])


async def test_a_held_call_is_never_run_twice_and_expires():
    server, runs = interviewer()
    relay = relayed(server, R4, limits=mcp.Limits(longest_wait=1))
    params = {"name": "interview", "arguments": {"topic": "t"}}
    async with interviewee(relay, R5) as client:
        first, _ = await client._session.call(Call("tools/call", params, R5))
        again = params | {"requestState": first.request_state}
        unanswered, _ = await client._session.call(Call("tools/call", again, R5))
        assert unanswered.input_requests.keys() >= first.input_requests.keys()
        with pytest.raises(mcp.RemoteError, match="is over"):
            await client._session.call(Call("tools/call", again, R5))
        [downstream] = relay._service._downstreams.values()
        await until(lambda: not downstream._upstream.calls)
        assert len(runs) == 1


@across_eras
async def test_http_clients_never_see_each_others_traffic(near, far):
    async def visit(url, word):
        client, seen = mcp.Client(url, revisions=[near]), set()
        client.on_logging_message(lambda params: seen.add(params.data))
        client.on_elicit(
            lambda params: seen.add(params.message)
            or mcp.ElicitResult(action="accept", content={"name": word})
        )
        async with client:
            return texts(await client.call_tool("secret", {"word": word})), seen

    async with serving(relayed(CHILD, far).http_app()) as url:
        visits = await asyncio.gather(*(visit(url, word) for word in "abc"))
    assert visits == [([f"{word} {word}"], {word}) for word in "abc"]


async def test_stateless_calls_share_children_up_to_the_limit():
    async with serving(relayed(CHILD, R4, max_children=2).http_app()) as url:
        async with mcp.Client(url) as client:
            results = await asyncio.gather(
                *(client.call_tool("pid") for _ in range(12))
            )
            assert len({texts(result)[0] for result in results}) <= 2
            with pytest.raises(mcp.RemoteError, match="status 3"):
                await client.call_tool("die")
            await client.call_tool("pid")
        for name in "abc":  # an idle child makes room
            async with mcp.Client(url, name=name, revisions=[R4]) as client:
                await client.ping()


async def test_a_server_started_after_a_cancelled_call_still_makes_room():
    server, began = mcp.Server("s"), []

    @server.tool
    async def nap(seconds: float) -> str:
        began.append(seconds)
        await asyncio.sleep(seconds)
        return "up"

    relay = relayed(server, R5, max_children=1, limits=mcp.Limits(timeout=2))
    async with serving(relay.http_app()) as url:
        async with mcp.Client(url) as client:
            first = asyncio.ensure_future(client.call_tool("nap", {"seconds": 50}))
            await until(lambda: began)
            second = asyncio.ensure_future(client.call_tool("nap", {"seconds": 0}))
            await asyncio.sleep(0.2)
            first.cancel()
            await second
        async with mcp.Client(url, name="other", revisions=[R5]) as client:
            assert texts(await client.call_tool("nap", {"seconds": 0})) == ["up"]


@pytest.mark.parametrize("date", [R4, R5])
async def test_a_tolerated_null_is_not_passed_on(date):
    seen = []

    async def hook(exchange, proceed):
        if exchange.message["method"] == "tools/call" and exchange.peer == "server":
            seen.append(exchange.message["params"])
        return await proceed()

    relay = relayed(sleeper()[0], date, hook=hook)
    async with mcp.Client(relay, revisions=[date]) as client:
        params = {"name": "sleep", "arguments": None}
        await client._session.call(Call("tools/call", params, date))
    assert ["arguments" in params for params in seen] == [False]
