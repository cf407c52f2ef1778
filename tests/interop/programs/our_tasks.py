"""The server of sdk_tasks.py, on our package."""

import asyncio

from mcpgen import generated as mcp

FORM = {"type": "object", "properties": {"name": {"type": "string"}}}
server = mcp.Server("steeper")


@server.tool(task="required")
async def steep(context: mcp.Context, seconds: float) -> str:
    await asyncio.sleep(seconds)
    if "who" not in context.answers:
        raise mcp.InputRequired({"who": mcp.Question.form("For whom?", FORM)})
    return context.answers["who"].content["name"]


server.run()
