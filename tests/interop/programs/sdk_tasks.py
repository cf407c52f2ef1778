"""Core tasks on the Python SDK 1.30: a server, or with a command, a client of that."""

import json
import sys

import anyio
from mcp import ClientSession, StdioServerParameters, stdio_client, types
from mcp.server import Server
from mcp.server.stdio import stdio_server

FORM = {"type": "object", "properties": {"name": {"type": "string"}}}


async def serve():
    server = Server("steeper")
    server.experimental.enable_tasks()

    @server.list_tools()
    async def tools():
        execution = types.ToolExecution(taskSupport="required")
        return [
            types.Tool(
                name="steep", inputSchema={"type": "object"}, execution=execution
            )
        ]

    @server.call_tool()
    async def steep(name, arguments):
        async def work(task):
            await anyio.sleep(arguments["seconds"])
            answer = await task.elicit("For whom?", FORM)
            text = types.TextContent(type="text", text=answer.content["name"])
            return types.CallToolResult(content=[text])

        server.request_context.experimental.validate_task_mode("required")
        return await server.request_context.experimental.run_task(work)

    async with stdio_server() as streams:
        await server.run(*streams, server.create_initialization_options())


async def fill_in(context, params):
    return types.ElicitResult(action="accept", content={"name": "Zoë"})


async def call(command, *arguments):
    server = StdioServerParameters(command=command, args=arguments)
    async with (
        stdio_client(server) as streams,
        ClientSession(*streams, elicitation_callback=fill_in) as session,
    ):
        await session.initialize()
        tasks = session.experimental
        quick, slow = [
            (await tasks.call_tool_as_task("steep", {"seconds": seconds})).task.taskId
            for seconds in (0.1, 50)
        ]
        result = await tasks.get_task_result(quick, types.CallToolResult)
        await tasks.cancel_task(slow)
        states = [(await tasks.get_task(id)).status for id in (quick, slow)]
        print(json.dumps([result.content[0].text, *states]))


anyio.run(call if sys.argv[1:] else serve, *sys.argv[1:])
