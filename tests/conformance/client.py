"""The client that the official conformance suite drives, on the public API alone.

python client.py URL

It is not told the revision: it finds that out, and then uses all that the server offers.
"""

import asyncio
import json
import os
import sys
from typing import Any

import mcpgen.generated as mcp

SCENARIO = os.environ.get("MCP_CONFORMANCE_SCENARIO")
CONTEXT = json.loads(os.environ.get("MCP_CONFORMANCE_CONTEXT", "{}"))
SAMPLES = {"string": "text", "number": 2, "integer": 2, "boolean": True}


def sample(schema: dict[str, Any]) -> dict[str, Any]:
    """Fill in an object as a user would who accepts each default."""
    return {
        name: member.get("default", SAMPLES.get(member.get("type")))
        for name, member in schema.get("properties", {}).items()
    }


def fill_in(params: mcp.ElicitRequestFormParams) -> mcp.ElicitResult:
    return mcp.ElicitResult(
        action="accept", content=sample(params.requested_schema.model_dump())
    )


def calls(tools: list[mcp.Tool]) -> list[tuple[str, dict[str, Any]]]:
    schemas = {tool.name: tool.model_dump()["inputSchema"] for tool in tools}
    if "toolCalls" in CONTEXT:
        return [(call["name"], call["arguments"]) for call in CONTEXT["toolCalls"]]
    if SCENARIO == "json-schema-2020-12-preservation":
        return [("json_schema_echo", {"schema": schemas["json_schema_2020_12_tool"]})]
    if SCENARIO == "json-schema-ref-no-deref":  # its server lists, but takes no calls
        return []
    return [(name, sample(schema)) for name, schema in schemas.items()]


async def main(url: str) -> None:
    client = mcp.Client(url, name="mcpgen-conformance")
    client.on_elicit(fill_in)
    client.on_list_roots(lambda params: mcp.ListRootsResult(roots=[]))
    client.on_create_message(
        lambda params: mcp.CreateMessageResult(
            role="assistant", content=mcp.TextContent(text="Hello."), model="none"
        )
    )
    async with client:
        offered = client.server.capabilities
        if "tools" in offered:
            for name, arguments in calls([tool async for tool in client.iter_tools()]):
                await client.call_tool(name, arguments)
        if "resources" in offered:
            async for resource in client.iter_resources():
                await client.read_resource(resource.uri)
        if "prompts" in offered:
            async for prompt in client.iter_prompts():
                await client.get_prompt(prompt.name)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
