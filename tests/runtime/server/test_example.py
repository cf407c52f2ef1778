"""The example server, with a client of each revision."""

import pytest

from mcpgen import generated as mcp

from ...support import spec
from ...support.servers import texts
from ...support.sessions import auditor, example_server, serving, until

R1, R2, R3, R4, R5 = spec.DATES
each_revision = pytest.mark.parametrize("date", spec.DATES)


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
