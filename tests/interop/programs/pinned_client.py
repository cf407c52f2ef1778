"""A typed client written for `--api 2025-11-25`. It prints what it saw as JSON.

python pinned_client.py -- COMMAND...
"""

import asyncio
import json
import sys

import mcp_bindings as mcp

CALLS = {"echo": {"text": "thé\u2028🍵"}, "brew": {"tea": "assam"}}
client = mcp.Client(sys.argv[2:])
questions: list[str] = []


@client.on_elicit
def fill_in(params: mcp.ElicitRequestParams) -> mcp.ElicitResult:
    questions.append(params.message)
    return mcp.ElicitResult(action="accept", content={"name": "Zoë"})


async def main() -> None:
    async with client:
        await client.ping()
        tools: list[mcp.Tool] = [tool async for tool in client.iter_tools()]
        results: dict[str, mcp.CallToolResult] = {
            tool.name: await client.call_tool(tool.name, CALLS.get(tool.name))
            for tool in tools
        }
        assert all(type(result) is mcp.CallToolResult for result in results.values())
        assert client.server.info
        seen = {
            "revision": client.server.revision,
            "server": client.server.info["name"],
            "tools": list(results),
            "questions": questions,
            "results": {name: result.model_dump() for name, result in results.items()},
        }
    print(json.dumps(seen))


asyncio.run(main())
