"""A server with every kind of handler. It serves clients of all five revisions.

python server.py [PORT]
"""

import asyncio
import sys

import mcp_bindings as mcp
from pydantic import BaseModel

server = mcp.Server("kettle", "1.0", instructions="Makes tea.")
NAME = {
    "type": "object",
    "properties": {"name": {"type": "string"}},
    "required": ["name"],
}


class Pot(BaseModel):
    tea: str
    litres: float


@server.tool
def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


@server.tool
def echo(text: str) -> str:
    """Say it back."""
    return text


@server.tool(title="Brew tea")
async def brew(tea: str, context: mcp.Context) -> Pot:
    """Brew a pot, reporting on the way."""
    for step in range(3):
        await context.progress(step, 3, "Steeping")
        await asyncio.sleep(0.01)
    await context.log("info", f"{tea} is ready")
    await server.resource_updated("kettle://level")
    return Pot(tea=tea, litres=1.5)


@server.tool
def whistle() -> list[mcp.ContentBlock]:
    """Return a sound and a link, which older clients get in a form that they know."""
    return [
        mcp.AudioContent(data="UklGRg==", mime_type="audio/wav"),
        mcp.ResourceLink(uri="kettle://level", name="level"),
    ]


@server.tool
def greet(context: mcp.Context) -> str:
    """Ask the user's name, in whichever way the client's revision does that."""
    who = context.answer("who", mcp.ElicitResult)
    if who is None:  # a client that cannot be asked gets an error: see `can_ask`
        raise mcp.InputRequired({"who": mcp.Question.form("Your name?", NAME)})
    return f"Hello, {who.content['name']}." if who.content else "Hello."


@server.on_list_resources
def resources(
    context: mcp.Context, params: mcp.PaginatedRequestParams
) -> mcp.ListResourcesResult:
    return mcp.ListResourcesResult(
        resources=[mcp.Resource(uri="kettle://level", name="level")]
    )


@server.on_read_resource
def read(
    context: mcp.Context, params: mcp.ReadResourceRequestParams
) -> mcp.ReadResourceResult:
    if params.uri != "kettle://level":
        raise mcp.ProtocolError(-32002, "No such resource.", {"uri": params.uri})
    return mcp.ReadResourceResult(
        contents=[mcp.TextResourceContents(uri=params.uri, text="full")]
    )


@server.on_list_prompts
def prompts(
    context: mcp.Context, params: mcp.PaginatedRequestParams
) -> mcp.ListPromptsResult:
    return mcp.ListPromptsResult(prompts=[mcp.Prompt(name="order")])


@server.on_get_prompt
def prompt(
    context: mcp.Context, params: mcp.GetPromptRequestParams
) -> mcp.GetPromptResult:
    message = mcp.PromptMessage(
        role="user", content=mcp.TextContent(text="Tea, please.")
    )
    return mcp.GetPromptResult(messages=[message])


@server.on_complete
def complete(
    context: mcp.Context, params: mcp.CompleteRequestParams
) -> mcp.CompleteResult:
    teas = [tea for tea in ("assam", "sencha") if tea.startswith(params.argument.value)]
    return mcp.CompleteResult(completion=mcp.Completion(values=teas))


if __name__ == "__main__":
    if len(sys.argv) > 1:
        server.run_http(int(sys.argv[1]))
    else:
        server.run()
