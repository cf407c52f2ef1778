import pytest

from mcpgen import generated as mcp

from ...support import spec

R1, R2, R3, R4, R5 = spec.DATES
COUNTED = {"type": "object", "required": ["count"]}


def paged(following):
    """Return a server that lists one tool a page, named after the page's cursor."""
    server = mcp.Server("s")

    @server.on_list_tools
    def page(context, params):
        tool = mcp.Tool(
            name=f"after {params.cursor!r}",
            input_schema={"type": "object"},
            output_schema=COUNTED,
        )
        return mcp.ListToolsResult(tools=[tool], next_cursor=following[params.cursor])

    server.on_call_tool(lambda *_: {"content": [], "structuredContent": {}})
    return server


@pytest.mark.parametrize("date", spec.DATES)
def test_an_empty_cursor_is_a_cursor(date):
    server = paged({None: "", "": "0", "0": None})
    with mcp.BlockingClient(mcp.Relay(server), revisions=[date]) as client:
        names = [tool.name for tool in client.iter_tools()]
    assert names == ["after None", "after ''", "after '0'"]


async def test_a_tool_behind_an_empty_cursor_has_its_output_checked():
    async with mcp.Client(paged({None: "", "": None})) as client:
        with pytest.raises(mcp.InvalidReply, match="broke its output schema"):
            await client.call_tool("after ''")


async def test_a_server_that_ends_its_list_with_an_empty_cursor_is_listed_once():
    server = mcp.Server("s")
    server.on_list_prompts(lambda *_: {"prompts": [{"name": "a"}], "nextCursor": ""})
    async with mcp.Client(server) as client:
        assert [prompt.name async for prompt in client.iter_prompts()] == ["a"]


async def test_pages_end_even_if_the_cursor_repeats():
    names = []

    async def read_all(client):
        async for tool in client.iter_tools():
            names.append(tool.name)

    async with mcp.Client(paged({None: "a", "a": "b", "b": "a"})) as client:
        with pytest.raises(mcp.InvalidReply, match="twice"):
            await read_all(client)
    assert len(names) == 3
