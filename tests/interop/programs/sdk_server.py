"""The tools of examples/server.py, on any release of the official Python SDK.

python sdk_server.py [PORT]

With a port it serves Streamable HTTP at /mcp, or where it lacks that, HTTP+SSE at /sse.
"""

import sys
from importlib.util import find_spec
from typing import Annotated

from mcp import types
from pydantic import BaseModel

SECOND_MAJOR = find_spec("mcp.server.mcpserver") is not None
if SECOND_MAJOR:
    from mcp.server.mcpserver import Elicit, MCPServer, Resolve

    server = MCPServer("kettle")
else:
    from mcp.server.fastmcp import Context, FastMCP

    server = FastMCP("kettle")


class Pot(BaseModel):
    tea: str
    litres: float


class Person(BaseModel):
    name: str
    nickname: str | None = None


@server.tool()
def echo(text: str) -> str:
    return text


@server.tool()
def brew(tea: str) -> Pot:
    return Pot(tea=tea, litres=1.5)


@server.tool()
def whistle():
    clip = {"mimeType": "audio/wav"}
    if hasattr(types, "AudioContent"):
        sound = types.AudioContent(type="audio", data="UklGRg==", **clip)
    else:
        blob = types.BlobResourceContents(uri="audio://clip", blob="UklGRg==", **clip)
        sound = types.EmbeddedResource(type="resource", resource=blob)
    if hasattr(types, "ResourceLink"):
        level = {"uri": "kettle://level", "name": "level"}
        return [sound, types.ResourceLink(type="resource_link", **level)]
    return [sound, "level: kettle://level"]


if SECOND_MAJOR:

    def ask():
        return Elicit("Your name?", Person)

    @server.tool()
    def greet(who: Annotated[Person, Resolve(ask)]) -> str:
        return f"Hello, {who.name}."

elif hasattr(Context, "elicit"):

    @server.tool()
    async def greet(context: Context) -> str:
        who = await context.elicit("Your name?", Person)
        return f"Hello, {who.data.name}."


if len(sys.argv) == 1:
    server.run()
elif SECOND_MAJOR:
    server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1]))
else:
    server.settings.host, server.settings.port = "127.0.0.1", int(sys.argv[1])
    server.run("streamable-http" if hasattr(server, "streamable_http_app") else "sse")
