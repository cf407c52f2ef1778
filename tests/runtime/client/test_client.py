"""The blocking client, and the check of results."""

import asyncio

import pytest

from mcpgen import generated as mcp

from ...support import spec
from ...support.servers import (
    texts,
)
from ...support.sessions import example_server

R1, R2, R3, R4, R5 = spec.DATES
each_era = pytest.mark.parametrize("date", [R4, R5])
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
    monkeypatch.setattr("mcpgen.generated._runtime.client.peer_schemas._PATIENCE", 0.2)
    tool = mcp.Tool(name="t", input_schema={"type": "object"}, output_schema=schema)
    result = mcp.CallToolResult(content=[], structured_content={"a" * 60 + "!": 1})
    server = mcp.Server("s")
    server.on_list_tools(lambda *_: mcp.ListToolsResult(tools=[tool]))
    server.on_call_tool(lambda *_: result)
    async with mcp.Client(server) as client:
        [outcome] = await asyncio.gather(client.call_tool("t"), return_exceptions=True)
    assert said in f"{outcome} {caplog.text}"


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
