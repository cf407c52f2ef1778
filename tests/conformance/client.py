"""The client that the official conformance suite drives, on the public API alone.

python client.py URL

It is not told the revision: it finds that out, and then uses all that the server offers.
"""

import asyncio
import json
import os
import sys
from typing import Any
from urllib.parse import urljoin

import aiohttp

import mcpgen.generated as mcp

SCENARIO = os.environ.get("MCP_CONFORMANCE_SCENARIO", "")
CONTEXT = json.loads(os.environ.get("MCP_CONFORMANCE_CONTEXT", "{}"))
DOCUMENT = "https://conformance-test.local/client-metadata.json"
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


async def agree(url: str) -> None:
    """Be the browser. The suite's issuers redirect without asking anyone."""
    async with aiohttp.request("GET", url) as response:
        response.raise_for_status()


async def registration(url: str) -> mcp.Registration:
    issuer = CONTEXT.get("issuer")
    if issuer is None:  # a user would know who gave out the credentials
        metadata = urljoin(url, "/.well-known/oauth-protected-resource/mcp")
        async with aiohttp.request("GET", metadata) as response:
            [issuer] = (await response.json())["authorization_servers"]
    return mcp.Registration(
        issuer,
        CONTEXT["client_id"],
        CONTEXT.get("client_secret"),
        CONTEXT.get("private_key_pem"),
        CONTEXT.get("signing_algorithm", "RS256"),
    )


async def credentials(url: str) -> mcp.OAuth:
    if SCENARIO.startswith("auth/client-credentials-"):
        return mcp.ClientCredentials(url, await registration(url))
    return mcp.OAuth(
        url,
        await registration(url) if SCENARIO == "auth/pre-registration" else None,
        # Only where it is compared: another scenario would try to fetch it.
        metadata_url=DOCUMENT if SCENARIO == "auth/basic-cimd" else None,
        login=mcp.BrowserLogin(open=agree),
    )


async def main(url: str) -> None:
    auth = await credentials(url) if SCENARIO.startswith("auth/") else None
    client = mcp.Client(mcp.Http(url, auth=auth), name="mcpgen-conformance")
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
    try:
        asyncio.run(main(sys.argv[1]))
    except mcp.HttpError as refusal:  # the right end of some scenarios
        sys.exit(f"Refused: {refusal}")
