"""The official client logs in to the server at a URL, and prints what two tools say."""

import asyncio
import sys
from urllib.parse import parse_qsl, urlsplit

import mcp
from mcp.client.auth import OAuthClientProvider
from mcp.client.streamable_http import streamable_http_client
from mcp.shared import auth

if NEW := hasattr(mcp, "Client"):
    import httpx2 as httpx
else:
    import httpx


class Storage:
    tokens = client = None

    async def get_tokens(self):
        return self.tokens

    async def set_tokens(self, tokens):
        self.tokens = tokens

    async def get_client_info(self):
        return self.client

    async def set_client_info(self, client):
        self.client = client


async def use(client):
    for tool in "whoami", "write":
        print((await client.call_tool(tool, {})).content[0].text)


async def main(url):
    answer = {}

    async def visit(page):
        async with httpx.AsyncClient(trust_env=False) as browser:
            back = (await browser.get(page)).headers["location"]
        answer.update(parse_qsl(urlsplit(back).query))

    async def arrive():
        if NEW:
            return auth.AuthorizationCodeResult(**answer)
        return answer["code"], answer["state"]

    metadata = auth.OAuthClientMetadata(
        redirect_uris=["http://127.0.0.1/never-visited"],
        token_endpoint_auth_method="none",
    )
    provider = OAuthClientProvider(url, metadata, Storage(), visit, arrive)
    async with httpx.AsyncClient(auth=provider, trust_env=False, timeout=30) as http:
        transport = streamable_http_client(url, http_client=http)
        if NEW:
            async with mcp.Client(transport) as client:
                return await use(client)
        async with transport as streams, mcp.ClientSession(*streams[:2]) as client:
            await client.initialize()
            await use(client)


asyncio.run(main(sys.argv[1]))
