"""Changes reach the clients that listen, in both eras."""

import asyncio

import pytest

from mcpgen import generated as mcp

from ...support import spec
from ...support.servers import (
    sleeper,
)
from ...support.sessions import example_server, until

R1, R2, R3, R4, R5 = spec.DATES
each_era = pytest.mark.parametrize("date", [R4, R5])


@each_era
async def test_changes_reach_those_who_listen(date):
    server, heard = sleeper()[0], []
    server.on_list_resources(lambda *_: mcp.ListResourcesResult(resources=[]))
    server.on_subscribe(lambda context, params: heard.append(f"+{params.uri}"))
    server.on_unsubscribe(lambda context, params: heard.append(f"-{params.uri}"))
    client = mcp.Client(server, revisions=[date])
    client.on_tool_list_changed(lambda params: heard.append("tools"))
    client.on_resource_updated(lambda params: heard.append(params.uri))
    async with client:
        await client.subscribe("p://a")
        assert len((await client.list_tools()).tools) == 1
        server.tool(name="more")(lambda: None)
        await server.tools_changed()
        for uri in "p://ab", "p://a/part":
            await server.resource_updated(uri)
        assert len((await client.list_tools()).tools) == 2
        await client.unsubscribe("p://a")
        await until(lambda: len(heard) == 4)
    assert heard == ["+p://a", "tools", "p://a/part", "-p://a"]
    assert not server._service.subscriptions


@each_era
async def test_overlapping_subscriptions_hear_each_update_once(date):
    server, heard = example_server(), []
    client = mcp.Client(server, revisions=[date], cancellations=False)
    client.on_resource_updated(lambda params: heard.append(params.uri))
    async with client:
        await asyncio.gather(
            *map(client.subscribe, ["p://a", "p://a", "p://a/b", "p://c"])
        )
        await client.unsubscribe("p://c")
        for uri in "p://c", "p://a/b", "p://a":
            await server.resource_updated(uri)
        await client.ping()
    assert heard == ["p://a/b", "p://a"]
