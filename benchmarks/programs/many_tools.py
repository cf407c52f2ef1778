"""many_tools.py COUNT old|new: lists tools in pages. In `new`, each one has changed."""

import sys

import mcpgen.generated as mcp

COUNT, NEW, PAGE = int(sys.argv[1]), sys.argv[2] == "new", 50
server = mcp.Server("many", "1")


def tool(n: int) -> mcp.Tool:
    row = {"type": "object", "properties": {f"field{n}": {"type": "string"}}}
    rows = {"type": "array", "items": {"$ref": "#/$defs/Row"}}
    arguments = {
        "query": {"type": "string", "description": "What to look for"},
        f"limit{n}": {"type": "integer", "maximum": 50 if NEW else 100},
        "like": row,
    }
    return mcp.Tool(
        name=f"search_{n}",
        description=f"Searches collection {n}.",
        input_schema={"type": "object", "properties": arguments, "required": ["query"]},
        output_schema={
            "type": "object",
            "properties": {"rows": rows},
            "$defs": {"Row": row},
        },
    )


@server.on_list_tools
def list_tools(
    context: mcp.Context, params: mcp.PaginatedRequestParams
) -> mcp.ListToolsResult:
    start = int(params.cursor or 0)
    end = min(start + PAGE, COUNT)
    tools = [tool(n) for n in range(start, end)]
    return mcp.ListToolsResult(
        tools=tools, next_cursor=str(end) if end < COUNT else None
    )


server.run()
