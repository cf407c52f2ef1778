"""`Client` and `Server` together in memory, in every revision."""

import asyncio
import datetime
import enum
import threading
from typing import Annotated

import jsonschema
import pytest
from pydantic import BaseModel, Field

from mcpgen import generated as mcp
from mcpgen.generated._runtime.session import schemas

from ..support import spec
from ..support.sessions import auditor, example_server, serving, until

R1, R2, R3, R4, R5 = spec.DATES
each_revision = pytest.mark.parametrize("date", spec.DATES)
each_era = pytest.mark.parametrize("date", [R4, R5])
FORM = {"type": "object", "properties": {"name": {"type": "string"}}}


def texts(result):
    return [block.text for block in result.content]


@each_revision
async def test_the_example_serves_each_revision_exactly(date):
    await drive_the_example(example_server(), date)


@each_revision
async def test_and_the_same_over_http(date):
    async with serving(example_server().http_app()) as url:
        await drive_the_example(mcp.Http(url, legacy=date == R1), date)


async def drive_the_example(target, date):
    hook, check = auditor(date)
    client, heard = mcp.Client(target, revisions=[date], hook=hook), []
    client.on_logging_message(lambda params: heard.append(params.data))
    client.on_resource_updated(lambda params: heard.append(params.uri))
    client.on_elicit(
        lambda params: mcp.ElicitResult(action="accept", content={"name": "Zoë"})
    )
    async with client:
        assert (client.server.revision, client.server.info["name"]) == (date, "kettle")
        await client.ping()
        await client.subscribe("kettle://level")
        assert len([tool async for tool in client.iter_tools()]) == 5
        pot = await client.call_tool(
            "brew", {"tea": "assam"}, on_progress=lambda p: heard.append(p.progress)
        )
        await until(lambda: len(heard) == 5)
        heard.remove("kettle://level")  # it has a stream of its own
        assert heard == [0, 1, 2, "assam is ready"]
        assert texts(pot) == ['{"tea":"assam","litres":1.5}']
        assert (pot.structured_content is not mcp.MISSING) == (date >= R3)
        await client.unsubscribe("kettle://level")
        await client.set_level("error")
        await client.call_tool("brew", {"tea": "sencha"})
        assert "sencha is ready" not in heard
        kinds = [block.type for block in (await client.call_tool("whistle")).content]
        assert kinds == [
            "resource" if date == R1 else "audio",
            "text" if date < R3 else "resource_link",
        ]
        if date >= R3:
            assert texts(await client.call_tool("greet")) == ["Hello, Zoë."]
        else:
            with pytest.raises(mcp.RemoteError, match=f"needs {R3}"):
                await client.call_tool("greet")
        assert (await client.read_resource("kettle://level")).contents[0].text == "full"
        assert (await client.list_resource_templates()).resource_templates == []
        assert (await client.get_prompt("order")).messages[0].role == "user"
        argument = mcp.CompletionArgument(name="tea", value="s")
        assert (
            await client.complete(mcp.PromptReference(name="order"), argument)
        ).completion.values == ["sencha"]
        with pytest.raises(mcp.RemoteError) as caught:
            await client.read_resource("kettle://lid")
        assert caught.value.code == (-32602 if date == R5 else -32002)
    assert "tools/call" in check()


async def test_capabilities_follow_the_handlers_and_bind_both_sides():
    server = mcp.Server("s")

    @server.tool
    def ask(context: mcp.Context) -> str:
        assert not context.can_ask(mcp.Question.roots())
        raise mcp.InputRequired({"u": mcp.Question.url("Go", "https://example.com")})

    client = mcp.Client(server)
    client.on_elicit(lambda params: None)
    async with client:
        assert client.server.capabilities.keys() == {"logging", "tools"}
        with pytest.raises(mcp.NotNegotiated, match="prompts"):
            await client.list_prompts()
        with pytest.raises(mcp.RemoteError) as caught:
            await client.call_tool("ask")
        assert (caught.value.code, caught.value.data) == (
            -32021,
            {"requiredCapabilities": {"elicitation": {"url": {}}}},
        )
        with pytest.raises(mcp.TranslationError, match=f"needs {R4}"):
            await client.list_tasks()
        with pytest.raises(ValueError, match=r"params\.name must be a string"):
            await client.call_tool(5)


def interviewer(**options):
    server, runs = mcp.Server("s", **options), []

    @server.tool
    async def interview(topic: str, context: mcp.Context) -> str:
        runs.append((sorted(context.answers), context.state))
        if "name" not in context.answers:
            ask = mcp.CreateMessageRequestParams(messages=[], max_tokens=1)
            questions = {
                "name": mcp.Question.form("?", FORM),
                "idea": mcp.Question.sampling(ask),
            }
            raise mcp.InputRequired(questions, state=(topic, 1))
        if "roots" not in context.answers:
            raise mcp.InputRequired({"roots": mcp.Question.roots()}, state=2)
        return (
            context.answer("idea", mcp.CreateMessageResult).model
            + context.answers["roots"].roots[0].uri
        )

    return server, runs


def interviewee(server, date, **options):
    client = mcp.Client(server, revisions=[date], **options)
    client.on_elicit(lambda params: mcp.ElicitResult(action="decline"))
    client.on_list_roots(
        lambda params: mcp.ListRootsResult(roots=[mcp.Root(uri="file:///r")])
    )

    @client.on_create_message
    async def sample(params):
        return mcp.CreateMessageResult(
            role="assistant", content=mcp.TextContent(text=""), model="m"
        )

    return client


@pytest.mark.parametrize("date", [R3, R4, R5])
async def test_one_handler_asks_for_input_in_both_eras(date):
    (server, runs), (hook, check) = interviewer(), auditor(date)
    async with interviewee(server, date, hook=hook) as client:
        assert texts(await client.call_tool("interview", {"topic": "t"})) == [
            "mfile:///r"
        ]
    assert runs == [
        ([], None),
        (["idea", "name"], ["t", 1]),
        (["idea", "name", "roots"], 2),
    ]
    assert ("roots/list" in check()) == (date != R5)


async def test_request_state_is_signed_bound_and_short_lived():
    old, new = b"o" * 32, b"n" * 32

    async def attempt(state=None, topic="t", **options):
        async with interviewee(interviewer(**options)[0], R5) as client:
            params = {
                "name": "interview",
                "arguments": {"topic": topic},
                "requestState": state,
            }
            return (await client.session.call("tools/call", params, R5))[
                0
            ].request_state

    state = await attempt(state_keys=[old])
    assert await attempt(state, state_keys=[new, old])
    for forged, options in [
        (state, {"state_keys": [new]}),
        (state, {"state_keys": [old], "topic": "other"}),
        ("A" + state, {"state_keys": [old]}),
        (state + "é", {"state_keys": [old]}),
    ]:
        with pytest.raises(mcp.RemoteError, match="not from this call"):
            await attempt(forged, **options)
    stale = await attempt(state_keys=[old], limits=mcp.Limits(longest_wait=0))
    with pytest.raises(mcp.RemoteError, match="expired"):
        await attempt(stale, state_keys=[old])
    with pytest.raises(ValueError, match="32 bytes"):
        mcp.Server("s", state_keys=[b"short"])


@each_era
async def test_endless_asking_ends(date):
    server = mcp.Server("s", limits=mcp.Limits(rounds=3))

    @server.tool
    async def nag() -> str:
        raise mcp.InputRequired({"r": mcp.Question.roots()})

    async with interviewee(server, date) as client:
        with pytest.raises(mcp.RemoteError, match="more than 3 times"):
            await client.call_tool("nag")


class Colour(enum.Enum):
    RED = "red"


class Node(BaseModel):
    children: list["Node"] = []


@pytest.mark.parametrize("dialect", ["2020-12", "draft-07"])
async def test_a_typed_function_gives_schemas_and_validation(dialect):
    server = mcp.Server("s")

    @server.tool(dialect=dialect, annotations=mcp.ToolAnnotations(read_only_hint=True))
    def plan(
        day: datetime.date,
        json: Colour,
        pair: tuple[int, str],
        count: Annotated[int, Field(gt=0)] = 1,
        tree: Node | None = None,
    ) -> Node:
        """Plan."""
        assert (day.year, json, pair, type(count)) == (2030, Colour.RED, (1, "a"), int)
        return Node(children=[Node()] * count)

    good = {"day": "2030-01-02", "json": "red", "pair": [1, "a"]}
    async with mcp.Client(server) as client:
        [listed] = (await client.list_tools()).model_dump()["tools"]
        assert (listed["description"], listed["annotations"]) == (
            "Plan.",
            {"readOnlyHint": True},
        )
        judge = jsonschema.validators.validator_for(listed["inputSchema"])(
            listed["inputSchema"]
        )
        assert isinstance(judge, jsonschema.Draft7Validator) == (dialect == "draft-07")
        for change in [
            {},
            {"count": 2.0},
            {"count": "2"},
            {"count": 0},
            {"pair": ["a", 1]},
            {"x": 1},
            {"tree": {"children": [5]}},
        ]:
            result = await client.call_tool("plan", good | change)
            assert bool(result.is_error) != judge.is_valid(good | change), change
            if result.is_error:
                assert f"arguments.{next(iter(change))}" in texts(result)[0]
            else:
                jsonschema.validate(result.structured_content, listed["outputSchema"])
        with pytest.raises(mcp.RemoteError, match="Unknown tool"):
            await client.call_tool("other")


@pytest.mark.parametrize(
    ("hint", "value", "structure", "said"),
    [
        (str, "a", mcp.MISSING, ["a"]),
        (None, None, mcp.MISSING, []),
        (int, 5, {"result": 5}, ['{"result":5}']),
        (list[str], [], {"result": []}, ['{"result":[]}']),
        (dict[str, str], {"a": "b"}, {"a": "b"}, ['{"a":"b"}']),
        (Annotated[str, Field(description="d")], "a", mcp.MISSING, ["a"]),
        (
            list[str | mcp.TextContent],
            ["a", mcp.TextContent(text="b")],
            mcp.MISSING,
            ["a", "b"],
        ),
        (mcp.TextContent, mcp.TextContent(text="a"), mcp.MISSING, ["a"]),
        (
            mcp.CallToolResult,
            mcp.CallToolResult(content=[], structured_content=[1]),
            [1],
            [],
        ),
    ],
)
async def test_what_a_tool_may_return(hint, value, structure, said):
    server = mcp.Server("s")

    @server.tool
    def give() -> hint:
        return value

    async with mcp.Client(server) as client:
        result = await client.call_tool("give")
    assert (result.structured_content, texts(result)) == (structure, said)


DOUBLING = {str(n): {"allOf": [{"$ref": f"#/$defs/{n + 1}"}] * 2} for n in range(40)}


@pytest.mark.parametrize(
    ("schema", "said"),
    [
        ({"propertyNames": {"pattern": "^(a+)+$"}}, "does not match"),
        ({"propertyNames": {"pattern": "^(?=(a+)+$)"}}, "Cannot check"),
        ({"patternProperties": {"^(a+)+$": {}}}, "Cannot check"),
        ({"$ref": "#/$defs/0", "$defs": DOUBLING | {"40": {}}}, "Cannot check"),
    ],
)
async def test_an_output_schema_cannot_hold_the_client_up(
    schema, said, caplog, monkeypatch
):
    monkeypatch.setattr("mcpgen.generated._runtime.session.schemas._PATIENCE", 0.2)
    tool = mcp.Tool(name="t", input_schema={"type": "object"}, output_schema=schema)
    result = mcp.CallToolResult(content=[], structured_content={"a" * 60 + "!": 1})
    server = mcp.Server("s")
    server.on_list_tools(lambda *_: mcp.ListToolsResult(tools=[tool]))
    server.on_call_tool(lambda *_: result)
    async with mcp.Client(server) as client:
        [outcome] = await asyncio.gather(client.call_tool("t"), return_exceptions=True)
    assert said in f"{outcome} {caplog.text}"


async def test_raw_schemas_are_checked_by_both_sides(monkeypatch):
    schema = {"type": "object", "properties": {"n": {"type": "integer"}}}
    tool = mcp.Tool(
        name="t", input_schema=schema, output_schema=schema | {"required": ["n"]}
    )
    server, careless = mcp.Server("s"), mcp.Server("c")
    server.add_tool(tool, lambda context, arguments: arguments)
    async with mcp.Client(server) as client:
        assert (await client.call_tool("t", {"n": 1})).structured_content == {"n": 1}
        assert "arguments.n" in texts(await client.call_tool("t", {"n": "1"}))[0]
        with pytest.raises(mcp.RemoteError, match="Internal error"):
            await client.call_tool("t")
    careless.on_list_tools(lambda *_: mcp.ListToolsResult(tools=[tool]))
    careless.on_call_tool(
        lambda *_: mcp.CallToolResult(content=[], structured_content={})
    )
    async with mcp.Client(careless) as client:
        with pytest.raises(mcp.InvalidReply, match="broke its output schema"):
            await client.call_tool("t")
    with pytest.raises(ValueError, match="draft-04"):
        server.add_tool(
            mcp.Tool(name="u", input_schema=schema | {"$schema": "draft-04"}), print
        )
    monkeypatch.setattr(
        "mcpgen.generated._runtime.server.tools.can_validate", lambda: False
    )
    with pytest.raises(ImportError, match="jsonschema"):
        server.add_tool(tool, print)


def test_a_remote_reference_is_never_fetched(tmp_path):
    (tmp_path / "s.json").write_text("{}")
    with pytest.raises(ValueError, match="cannot be used"):
        schemas.RawSchema({"$ref": (tmp_path / "s.json").as_uri()}).fault(1, "x")


@each_era
async def test_a_crash_is_logged_and_concealed(date, caplog):
    server = mcp.Server("s")

    @server.tool
    def crash(kind: str) -> int:
        failures = {
            "crash": OSError("secret"),
            "remote": mcp.RemoteError(1, "secret"),
            "exit": SystemExit("secret"),
            "stop": StopIteration("secret"),
            "meant": mcp.ToolError("No tea."),
        }
        if kind in failures:
            raise failures[kind]
        return "secret"

    async with mcp.Client(server, revisions=[date]) as client:
        for kind in "crash", "remote", "exit", "stop", "wrong type":
            caplog.clear()
            with pytest.raises(mcp.RemoteError, match=r"^Internal error\.$"):
                await client.call_tool("crash", {"kind": kind})
            assert "secret" in caplog.text
        meant = await client.call_tool("crash", {"kind": "meant"})
        assert (meant.is_error, texts(meant)) == (True, ["No tea."])


def sleeper(**options):
    server, events = mcp.Server("s", **options), []

    @server.tool
    async def sleep(context: mcp.Context, ticks: int = 0, seconds: float = 0) -> None:
        try:
            for tick in range(ticks):
                await asyncio.sleep(0.05)
                await context.progress(tick)
            await asyncio.sleep(seconds)
        except asyncio.CancelledError:
            events.append("cancelled")
            raise
        events.append("done")

    return server, events


@each_era
@pytest.mark.parametrize(
    ("cancellations", "end"), [(True, "cancelled"), (False, "done")]
)
async def test_a_timeout_cancels_and_a_late_reply_is_ignored(date, cancellations, end):
    server, events = sleeper()
    async with mcp.Client(
        server, revisions=[date], cancellations=cancellations
    ) as client:
        with pytest.raises(TimeoutError, match="tools/call"):
            await client.call_tool("sleep", {"seconds": 0.3}, timeout=0.1)
        await until(lambda: events)
        assert events == [end]
        await client.ping()


async def test_progress_extends_a_timeout_up_to_the_maximum():
    async with mcp.Client(
        sleeper()[0], limits=mcp.Limits(timeout=0.5, longest_wait=1.5)
    ) as client:
        await client.call_tool("sleep", {"ticks": 14})
        with pytest.raises(TimeoutError, match=r"1\.5 s"):
            await client.call_tool("sleep", {"ticks": 1000})


@each_era
async def test_cancelling_at_any_moment_leaves_nothing_behind(date):
    async with mcp.Client(sleeper()[0], revisions=[date]) as client:
        for turns in range(20):
            call = asyncio.ensure_future(client.call_tool("sleep"))
            for _ in range(turns):
                await asyncio.sleep(0)
            call.cancel()
            await asyncio.wait([call])
        assert not call.cancelled()
        await client.ping()
        pending = client.session.connection.pending
        assert pending == pending.by_token == {}


async def test_a_sync_tool_does_not_block_the_loop():
    server, gate, steps = mcp.Server("s"), threading.Event(), []

    @server.tool
    def wait(context: mcp.Context) -> bool:
        context.from_thread(context.progress(1))
        return gate.wait(5)

    async with mcp.Client(server) as client:
        result = await client.call_tool(
            "wait", on_progress=lambda p: (steps.append(p.progress), gate.set())
        )
    assert (result.structured_content, steps) == ({"result": True}, [1])


async def test_too_many_requests_are_refused():
    async with mcp.Client(sleeper(limits=mcp.Limits(in_flight=2))[0]) as client:
        calls = [client.call_tool("sleep", {"seconds": 0.05}) for _ in range(3)]
        *served, refused = await asyncio.gather(*calls, return_exceptions=True)
    assert ([r.content for r in served], str(refused)) == (
        [[], []],
        "More than 2 requests are in flight.",
    )


@each_era
async def test_changes_reach_those_who_listen(date):
    server, heard = sleeper()[0], []
    server.on_list_resources(lambda *_: mcp.ListResourcesResult(resources=[]))
    server.on_subscribe(lambda context, params: heard.append(f"+{params.uri}"))
    server.on_unsubscribe(lambda context, params: heard.append(f"-{params.uri}"))
    client = mcp.Client(server, revisions=[date])
    client.on_tool_list_changed(lambda params: heard.append("tools"))
    client.on_resource_updated(lambda params: heard.append(params.uri))
    async with client:
        await client.subscribe("p://a")
        assert len((await client.list_tools()).tools) == 1
        server.tool(name="more")(lambda: None)
        await server.tools_changed()
        for uri in "p://ab", "p://a/part":
            await server.resource_updated(uri)
        assert len((await client.list_tools()).tools) == 2
        await client.unsubscribe("p://a")
        await until(lambda: len(heard) == 4)
    assert heard == ["+p://a", "tools", "p://a/part", "-p://a"]
    assert server.audience._listeners == {}


async def test_pages_end_even_if_the_cursor_repeats():
    server, names = mcp.Server("s"), []
    following = {None: "a", "a": "b", "b": "a"}

    @server.on_list_prompts
    async def page(context, params):
        return mcp.ListPromptsResult(
            prompts=[mcp.Prompt(name=str(params.cursor))],
            next_cursor=following[params.cursor],
        )

    async def read_all(client):
        async for prompt in client.iter_prompts():
            names.append(prompt.name)

    async with mcp.Client(server, revisions=[R1]) as client:
        with pytest.raises(mcp.InvalidReply, match="twice"):
            await read_all(client)
    assert names == ["None", "a", "b"]


@each_era
async def test_custom_methods_meta_and_hooks(date):
    async def policy(exchange, proceed):
        if exchange.message["method"] == "tea/spill":
            raise mcp.ProtocolError(-1, "Not allowed.")
        return await proceed()

    server, heard = mcp.Server("s", hook=policy), []
    server.handle("tea/spill")(lambda *_: heard.append("spilt"))
    server.handle("tea/stir")(lambda context, params: heard.append(params["x"]))

    @server.handle("tea/pour")
    async def pour(context, params):
        await context.notify("tea/poured", {"cups": params["cups"]})
        more = {} if context.stateless else await context.request("tea/thanks")
        return {"_meta": {"a/trace": context.meta["a/trace"]}, **more}

    client = mcp.Client(server, revisions=[date])
    client.handle("tea/poured")(heard.append)
    client.handle("tea/thanks")(lambda params: {"ta": True})
    async with client:
        poured = await client.request(
            "tea/pour", {"cups": 2, "_meta": {"a/trace": "z"}}
        )
        assert (poured["_meta"]["a/trace"], "ta" in poured) == ("z", date == R4)
        await client.notify("tea/stir", {"x": 1})
        for method, code in ("tea/spill", -1), ("tea/none", -32601):
            with pytest.raises(mcp.RemoteError) as caught:
                await client.request(method)
            assert caught.value.code == code
        await until(lambda: len(heard) == 2)
    assert heard == [{"cups": 2}, 1]


@each_era
def test_the_blocking_client(date):
    client, heard = mcp.BlockingClient(example_server(), revisions=[date]), []
    client.on_logging_message(
        lambda params: heard.append(
            texts(client.call_tool("echo", {"text": params.data}))
        )
    )
    client.on_elicit(lambda params: mcp.ElicitResult(action="cancel"))
    with client:
        assert next(client.iter_tools()).name == "add"
        assert texts(client.call_tool("greet")) == ["Hello."]
        client.call_tool(
            "brew",
            {"tea": "t"},
            on_progress=lambda params: heard.append(params.progress),
        )
        assert heard == [0, 1, 2, ["t is ready"]]
        with pytest.raises(mcp.RemoteError):
            client.read_resource("x")
    assert not client._thread.is_alive()
    with (
        pytest.raises(mcp.ConnectionClosed, match="Cannot start"),
        mcp.BlockingClient(["no-such-program"]),
    ):
        pass


def test_meta_keys():
    assert all(map(mcp.is_valid_meta_key, ["a", "", "com.example/a.b_c", "a-1.b/"]))
    assert not any(
        map(mcp.is_valid_meta_key, ["_a", "a-", "1a/b", "a..b/c", "a/b/c", "é", "a\n"])
    )
    assert all(
        map(
            mcp.is_reserved_meta_key,
            ["dev.mcp/x", "org.modelcontextprotocol.api/x", "progressToken"],
        )
    )
    assert not any(
        map(mcp.is_reserved_meta_key, ["com.example.mcp/x", "mcp/x", "a.mcp"])
    )


def test_a_safe_icon():
    unsafe = [
        "javascript:x",
        "http://a/i.png",
        "file:///i.png",
        "data:text/html,x",
        "data:image/svg+xml,x",
        " https://a",
    ]
    icons = [mcp.Icon(src=src) for src in unsafe]
    assert mcp.safe_icon(icons) is mcp.safe_icon(None) is None
    icons += [
        mcp.Icon(src="https://a/l.png", theme="light"),
        mcp.Icon(src="data:image/png;base64,AA", theme="dark"),
    ]
    assert mcp.safe_icon(icons, "dark") is icons[-1]


@each_era
async def test_a_person_may_take_longer_than_the_timeout(date):
    client = mcp.Client(example_server(), revisions=[date])

    @client.on_elicit
    async def ponder(params):
        await asyncio.sleep(1.2)
        return mcp.ElicitResult(action="cancel")

    async with client:
        assert texts(await client.call_tool("greet", timeout=0.8)) == ["Hello."]


@each_era
async def test_overlapping_subscriptions_hear_each_update_once(date):
    server, heard = example_server(), []
    client = mcp.Client(server, revisions=[date], cancellations=False)
    client.on_resource_updated(lambda params: heard.append(params.uri))
    async with client:
        await asyncio.gather(
            *map(client.subscribe, ["p://a", "p://a", "p://a/b", "p://c"])
        )
        await client.unsubscribe("p://c")
        for uri in "p://c", "p://a/b", "p://a":
            await server.resource_updated(uri)
        await client.ping()
    assert heard == ["p://a/b", "p://a"]


async def test_a_slow_hook_loses_no_progress():
    async def slow(exchange, proceed):
        await asyncio.sleep(0.05 if exchange.direction == "in" else 0)
        return await proceed()

    heard = []
    async with mcp.Client(sleeper()[0], hook=slow) as client:
        await client.call_tool("sleep", {"ticks": 1}, on_progress=heard.append)
        await until(lambda: heard)
