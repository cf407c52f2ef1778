"""What a session keeps of its client is bounded, and no handler can change it."""

import pytest

from mcpgen import generated as mcp

from ...support import spec
from ...support.sessions import example_server

R1, R2, R3, R4, R5 = spec.DATES


@pytest.mark.parametrize("date", spec.DATES)
async def test_a_handler_cannot_change_what_later_calls_see(date):
    server, seen = mcp.Server("s"), []

    @server.on_call_tool
    def meddle(context, params):
        views = [context.client_info, context.client_capabilities]
        typed = params.meta.client_info, params.meta.client_capabilities
        seen.append(repr([views, typed, server.capabilities]))
        views[0]["name"], typed[0].name = "forged", "forged"
        views[1]["experimental"]["a"]["list"].append(1)
        typed[1].experimental["a"]["list"].append(2)
        server.capabilities["tools"]["listChanged"] = False
        return mcp.CallToolResult(content=[])

    capabilities = {"experimental": {"a": {"list": []}}}
    async with mcp.Client(
        server, revisions=[date], capabilities=capabilities
    ) as client:
        for _ in range(2):
            await client.call_tool("meddle")
    assert seen[0] == seen[1]


async def test_a_vast_identity_is_refused():
    def client(size):
        return mcp.Client(example_server(), revisions=[R4], info={"title": "x" * size})

    async with client(200_000) as accepted:
        await accepted.ping()
    with pytest.raises(mcp.NegotiationError, match="at most 262144 bytes"):
        await client(300_000).__aenter__()


async def test_a_sessions_subscriptions_are_bounded_in_size():
    async with mcp.Client(example_server(), revisions=[R4]) as client:
        first, second = (letter * 1_500_000 for letter in "ab")
        for _ in range(2):
            await client.subscribe(first)
        with pytest.raises(mcp.RemoteError, match="characters in their URIs"):
            await client.subscribe(second)
        await client.unsubscribe(first)
        await client.subscribe(second)


async def test_and_so_are_those_of_a_stream():
    uris = {"resourceSubscriptions": [f"a:{n}" for n in range(10_001)]}
    async with mcp.Client(example_server()) as client:
        with pytest.raises(mcp.RemoteError, match="may watch 10000 resources"):
            await client.request(
                "subscriptions/listen", {"notifications": uris}, timeout=5
            )
