"""Records a session with the reference server, `server-everything`: traffic that is not ours."""

import asyncio
from functools import cache
from pathlib import Path

from mcpgen import generated as mcp
from tests.interop.test_stdio_peers import everything

from .harness import MCPGEN, WORK

DATE = "2025-11-25"
CALLS = {
    "echo": {"message": "Thé vert, 緑茶"},
    "get-sum": {"a": 2, "b": 3.5},
    "get-tiny-image": {},
    "get-annotated-message": {"messageType": "success", "includeImage": True},
    "get-resource-links": {"count": 5},
    "get-resource-reference": {"resourceType": "Blob", "resourceId": 2},
    "get-structured-content": {"location": "Chicago"},
    "trigger-long-running-operation": {"duration": 0.1, "steps": 5},
}


async def _drive(command: list[object]) -> None:
    quiet = mcp.Command(list(map(str, command)), stderr=lambda _: None)
    async with mcp.Client(quiet, revisions=[DATE]) as client:
        await client.list_tools()
        await client.list_prompts()
        await client.list_resource_templates()
        await client.get_prompt("args-prompt", {"city": "Kyoto"})
        async for resource in client.iter_resources():
            await client.read_resource(resource.uri)
        for name, arguments in CALLS.items():
            assert not (await client.call_tool(name, arguments)).is_error, name


@cache
def recording() -> Path:
    path = WORK / "everything.jsonl"
    asyncio.run(_drive([MCPGEN, "bridge", "--record", path, "--", *everything()]))
    return path
