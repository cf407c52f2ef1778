"""`mcpgen build --extension`."""

import json
import subprocess
import sys

import pytest

from mcpgen import generated

from ..support import spec, tool
from ..support.tool import mcpgen

pytestmark = pytest.mark.usefixtures("project")
EXAMPLE = spec.ROOT / "examples/descale.json"
NEW = ("--revision", "2026-07-28")


def edited(**definitions):
    document = json.loads(EXAMPLE.read_text())
    document["$defs"] |= definitions
    return tool.write_schema(document)


async def test_private_methods_are_typed_validated_and_negotiated():
    source = edited(Tool={"type": "object", "properties": {"kind": {"type": "string"}}})
    mcpgen("build", *NEW, "--revision", "2025-11-25", "--extension", source)
    mcpgen("build", *NEW, "--revision", "2025-11-25", "--extension", source, "--check")
    mcp, heard = tool.load(), []
    extension, server = mcp.descaling, mcp.Server("s")
    assert (extension.TextContent, extension.Tool is mcp.Tool) == (
        mcp.TextContent,
        False,
    )
    assert extension.METHODS["kettle/descale"].results == (extension.DescaleResult,)

    @extension.on_descale(server)
    async def descale(context, params):
        await extension.rinsed(context, times=params.minutes)
        return extension.DescaleResult(report=mcp.TextContent(text="clean"))

    client = mcp.Client(server)
    extension.on_rinsed(client)(lambda params: heard.append(params.times))
    async with client:
        assert ((await extension.descale(client, 2)).report.text, heard) == (
            "clean",
            [2],
        )
        with pytest.raises(ValueError, match=r"params\.minutes"):
            await extension.descale(client, 0)
        with pytest.raises(mcp.RemoteError, match=r"params\.minutes"):
            await client.request("kettle/descale", {"minutes": "2"})
    async with mcp.Client(server) as undeclared:
        with pytest.raises(
            mcp.RemoteError, match=r"extensions\.com\.example/descaling"
        ):
            await undeclared.request("kettle/descale", {"minutes": 2})
    for other in mcp.Client(mcp.Server("plain")), mcp.Client(
        server, revisions=["2025-11-25"]
    ):
        async with other:
            with pytest.raises(mcp.NotNegotiated):
                await extension.descale(other, 2)
    done = subprocess.run(
        [sys.executable, "-m", "mypy", "--strict", "mcp_bindings"],
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout


async def test_params_that_are_a_union_go_whole_and_keep_their_nulls():
    mcp = generated
    server, heard = mcp.Server("s"), []
    status = mcp.tasks.WorkingTask(
        task_id="a", created_at="", last_updated_at="", ttl_ms=None
    )

    @server.tool
    async def report(context: mcp.Context) -> str:
        await mcp.tasks.task_status(context, status)
        return ""

    client = mcp.Client(server)
    mcp.tasks.on_task_status(client)(heard.append)
    async with client:
        await client.call_tool("report")
    assert [params.model_dump() for params in heard] == [status.model_dump()]


def test_the_published_tasks_extension_builds_in_place_of_ours():
    mcpgen(
        "build",
        *NEW,
        "--models-only",
        "--extension",
        spec.path("extensions/tasks/schema.json"),
    )
    mcp = tool.load()
    assert [*mcp.tasks.METHODS] == [
        "notifications/tasks",
        "tasks/cancel",
        "tasks/get",
        "tasks/update",
    ]
    assert mcp.tasks.InputRequests is mcp.InputRequests


def test_what_is_no_usable_extension():
    def refusal(source, *revision):
        return mcpgen("build", *(revision or NEW), "--extension", source, status=2)

    assert "fits no revision" in refusal(EXAMPLE, "--revision", "2025-11-25")
    assert "x-mcp-extension" in refusal(tool.write_schema({"$defs": {}}))
    assert "leads nowhere" in refusal(edited(A={"$ref": "#/$defs/Gone"}))
    ping = {
        "allOf": [{"$ref": "#/$defs/JSONRPCRequest"}],
        "properties": {"method": {"const": "tools/list"}},
    }
    assert "protocol's own" in refusal(edited(ARequest=ping))
    twin = json.loads(EXAMPLE.read_text()) | {"x-mcp-extension": "com.example/twin"}
    assert "both define `kettle/descale`" in refusal(
        tool.write_schema(twin), *NEW, "--extension", EXAMPLE
    )


def test_an_extension_does_not_take_the_place_of_a_revision():
    document = json.loads(EXAMPLE.read_text()) | {"x-mcp-extension": "a.b/v2026_07_28"}
    source = tool.write_schema(document)
    assert "kept for" in mcpgen("build", *NEW, "--extension", source, status=2)


def test_an_extension_may_be_no_more_than_its_identifier():
    source = tool.write_schema({"x-mcp-extension": "com.example/flag", "$defs": {}})
    mcpgen("build", *NEW, "--extension", source)
    flag = tool.load().flag
    assert (flag.IDENTIFIER, flag.METHODS) == ("com.example/flag", {})
