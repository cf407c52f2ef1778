"""The server that both halves of the HTTP transport are tested with."""

import asyncio
from typing import Annotated

from pydantic import Field

from mcpgen import generated as mcp


def kettle(**options):
    server, events = mcp.Server("s", **options), []

    @server.tool
    async def work(
        context: mcp.Context, seconds: float = 0, hang_up: bool = False
    ) -> str:
        events.append("began")
        await context.progress(1)
        if hang_up:
            await asyncio.sleep(0.02)  # by now the stream is open
            context.hang_up(0.05)
        try:
            await asyncio.sleep(seconds)
        except asyncio.CancelledError:
            events.append("cancelled")
            raise
        await context.log("info", "late")
        return "done"

    @server.tool
    async def route(
        region: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Region"})],
    ) -> str:
        return region

    server.on_list_resources(lambda *_: mcp.ListResourcesResult(resources=[]))
    return server, events
