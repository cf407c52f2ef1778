"""What a program's author is told after an ordinary mistake."""

from typing import Any, Literal

import pytest
from pydantic import BaseModel

from mcpgen import generated as mcp

from ...support.sessions import program

each_era = pytest.mark.parametrize("date", ["2025-06-18", "2026-07-28"])


def test_a_tool_s_annotations_take_python_names_in_a_dict_too():
    server = mcp.Server("s")
    server.tool(name="look", annotations={"read_only_hint": True})(lambda: "")
    with mcp.BlockingClient(server) as client:
        [tool] = client.list_tools().tools
    assert tool.annotations.model_dump() == {"readOnlyHint": True}


def test_a_second_handler_and_a_positional_name_are_refused():
    server = mcp.Server("s")
    server.on_read_resource(print)
    with pytest.raises(ValueError, match="resources/read has a handler already"):
        server.on_read_resource(print)
    with pytest.raises(TypeError, match="name='brew'"):
        server.tool("brew")


def test_the_log_names_a_tool_that_returned_the_wrong_thing(caplog):
    server = mcp.Server("s")

    class Later:
        def __await__(self):
            yield

    @server.tool
    def count() -> int:
        return "many"

    @server.tool
    async def hasty():
        return Later()

    with mcp.BlockingClient(server) as client:
        for name, hint in ("count", "returned 'many'"), ("hasty", "`await` missing"):
            with pytest.raises(mcp.RemoteError, match="Internal error"):
                client.call_tool(name)
            assert f'for "{name}" failed' in caplog.text
            assert hint in caplog.text


@each_era
def test_an_unknown_log_level_fails_whoever_the_client_is(date):
    server = mcp.Server("s")

    @server.tool
    async def mutter(context: mcp.Context) -> str:
        with pytest.raises(ValueError, match=r"'warn' is not one of .*'warning'"):
            await context.log("warn", "x")
        return "refused"

    with mcp.BlockingClient(server, revisions=[date]) as client:
        assert client.call_tool("mutter").content[0].text == "refused"


@each_era
def test_a_form_may_be_a_model(date):
    class Order(BaseModel):
        tea: Literal["assam", "sencha"]
        note: str | None = None

    server, forms = mcp.Server("s"), []

    @server.tool
    def order(context: mcp.Context) -> str:
        if answer := context.answer("order", mcp.ElicitResult):
            return Order.model_validate(answer.content).tea
        raise mcp.InputRequired({"order": mcp.Question.form("Which?", Order)})

    client = mcp.BlockingClient(server, revisions=[date])

    @client.on_elicit
    def fill_in(params):
        forms.append(params.requested_schema.model_dump()["properties"])
        return mcp.ElicitResult(action="accept", content={"tea": "sencha"})

    with client:
        assert client.call_tool("order").content[0].text == "sencha"
    assert forms[0]["note"] == {"type": "string", "title": "Note"}
    assert forms[0]["tea"]["enum"] == ["assam", "sencha"]


@each_era
def test_a_custom_result_that_is_no_object_is_an_error(date, caplog):
    server = mcp.Server("s")
    server.handle("kettle/level")(lambda *_: ({"level": 1},))
    client = mcp.BlockingClient(server, revisions=[date])
    with client, pytest.raises(mcp.RemoteError, match="Internal error"):
        client.request("kettle/level", timeout=2)
    assert "must be a dict" in caplog.text


@each_era
@pytest.mark.parametrize("registered", [True, False])
def test_each_round_gets_the_arguments_as_they_were_sent(date, registered):
    server = mcp.Server("s")

    def take(context: mcp.Context, queue: Any) -> mcp.CallToolResult:
        first = queue.pop(0)
        if not context.answers:
            raise mcp.InputRequired({"roots": mcp.Question.roots()})
        return mcp.CallToolResult(content=[mcp.TextContent(text=first)])

    if registered:
        server.tool(take)
    else:
        server.on_call_tool(lambda context, params: take(context, **params.arguments))
    client = mcp.BlockingClient(server, revisions=[date])
    client.on_list_roots(lambda _: mcp.ListRootsResult(roots=[]))
    with client:
        assert client.call_tool("take", {"queue": ["a", "b"]}).content[0].text == "a"


def test_a_child_s_traceback_is_shown_and_cannot_steer_the_terminal(capsys):
    source = """
server = mcp.Server("s")

@server.tool
def crash() -> str:
    raise OSError("\\x1b[2J緑茶\\r\\n")

server.run()
"""
    with mcp.BlockingClient(program(source)) as client, pytest.raises(mcp.RemoteError):
        client.call_tool("crash")
    shown = capsys.readouterr().err
    assert "\nOSError: \\x1b[2J緑茶\n" in shown
