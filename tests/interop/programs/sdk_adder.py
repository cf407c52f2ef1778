"""A server with one tool, on any release of the official Python SDK."""

try:
    from mcp.server.mcpserver import MCPServer as Server
except ImportError:
    from mcp.server.fastmcp import FastMCP as Server

server = Server("adder")


@server.tool()
def add(a: int, b: int) -> int:
    return a + b


server.run()
