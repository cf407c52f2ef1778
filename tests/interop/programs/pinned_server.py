"""A typed server written for `--api 2025-11-25`, with the tools of examples/server.py."""

import mcp_bindings as mcp
from pydantic import BaseModel

server = mcp.Server("kettle", "1.0")
NAME = {"type": "object", "properties": {"name": {"type": "string"}}}


class Pot(BaseModel):
    tea: str
    litres: float


@server.tool
def echo(text: str) -> mcp.CallToolResult:
    return mcp.CallToolResult(content=[mcp.TextContent(text=text)])


# Only 2025-11-25 has `execution`.
@server.tool(execution=mcp.ToolExecution(task_support="forbidden"))
async def brew(tea: str, context: mcp.Context) -> Pot:
    await context.progress(1, 1, "Steeping")
    await context.log("info", f"{tea} is ready")
    return Pot(tea=tea, litres=1.5)


@server.tool
def whistle() -> list[mcp.ContentBlock]:
    return [
        mcp.AudioContent(data="UklGRg==", mime_type="audio/wav"),
        mcp.ResourceLink(uri="kettle://level", name="level"),
    ]


@server.tool
def greet(context: mcp.Context) -> str:
    who = context.answer("who", mcp.ElicitResult)
    if who is None:
        raise mcp.InputRequired({"who": mcp.Question.form("Your name?", NAME)})
    return f"Hello, {who.content['name']}." if who.content else "Hello."


@server.on_list_tools
def no_more_tools(
    context: mcp.Context, params: mcp.PaginatedRequestParams
) -> mcp.ListToolsResult:
    assert type(params) is mcp.PaginatedRequestParams
    return mcp.ListToolsResult(tools=[])


server.run()
