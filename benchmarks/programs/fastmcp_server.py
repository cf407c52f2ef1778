"""The benchmark's work on FastMCP."""

from typing import Annotated, Literal

from fastmcp import FastMCP
from pydantic import Field

server = FastMCP("bench")


@server.tool(output_schema=None)
async def echo(text: str) -> str:
    return text


def search(
    query: Annotated[str, Field(description="What to look for")],
    limit: Annotated[int, Field(ge=1)] = 1,
    exact: bool = False,
    order: Literal["asc", "desc"] = "asc",
) -> str:
    return "Nothing found."


for n in range(199):
    description = f"Searches collection {n}."
    server.tool(search, name=f"tool_{n}", description=description, output_schema=None)

server.run(show_banner=False)
