"""Ways to call a protected server, with a token or with a login."""

from mcpgen import generated as mcp

from ...support.issuer import agree
from ...support.servers import LISTING, raw, stateless


def bearer(token):
    return {"authorization": f"Bearer {token}"}


def oauth(issuer, *arguments, open=agree, **options):
    login = mcp.BrowserLogin(open=open, timeout=options.pop("timeout", 20))
    return mcp.OAuth(issuer.resource, *arguments, login=login, **options)


def client_of(auth, **options):
    return mcp.Client(mcp.Http(auth.url, auth=auth), **options)


async def said(client, tool="whoami"):
    return (await client.call_tool(tool)).content[0].text


async def once(auth, tool="whoami"):
    async with client_of(auth) as client:
        return await said(client, tool)


async def listing(issuer, token):
    return (await raw(issuer.resource, stateless(), **LISTING, **bearer(token)))[0]
