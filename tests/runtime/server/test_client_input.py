"""A handler asks its client for input, in both eras."""

import pytest

from mcpgen import generated as mcp
from mcpgen.generated._runtime.client.session import Call

from ...support import spec
from ...support.servers import interviewee, interviewer, texts
from ...support.sessions import auditor

R1, R2, R3, R4, R5 = spec.DATES
each_era = pytest.mark.parametrize("date", [R4, R5])


async def test_capabilities_follow_the_handlers_and_bind_both_sides():
    server = mcp.Server("s")

    @server.tool
    def ask(context: mcp.Context) -> str:
        assert not context.can_ask(mcp.Question.roots())
        raise mcp.InputRequired({"u": mcp.Question.url("Go", "https://example.com")})

    client = mcp.Client(server)
    client.on_elicit(lambda params: None)
    async with client:
        assert client.server.capabilities.keys() == {"logging", "tools"}
        with pytest.raises(mcp.NotNegotiated, match="prompts"):
            await client.list_prompts()
        with pytest.raises(mcp.RemoteError) as caught:
            await client.call_tool("ask")
        assert (caught.value.code, caught.value.data) == (
            -32021,
            {"requiredCapabilities": {"elicitation": {"url": {}}}},
        )
        with pytest.raises(mcp.TranslationError, match=f"needs {R4}"):
            await client.list_tasks()
        with pytest.raises(ValueError, match=r"params\.name must be a string"):
            await client.call_tool(5)


@pytest.mark.parametrize("date", [R3, R4, R5])
async def test_one_handler_asks_for_input_in_both_eras(date):
    (server, runs), (hook, check) = interviewer(), auditor(date)
    async with interviewee(server, date, hook=hook) as client:
        assert texts(await client.call_tool("interview", {"topic": "t"})) == [
            "mfile:///r"
        ]
    assert runs == [
        ([], None),
        (["idea", "name"], ["t", 1]),
        (["idea", "name", "roots"], 2),
    ]
    assert ("roots/list" in check()) == (date != R5)


async def test_request_state_is_signed_bound_and_short_lived():
    old, new = b"o" * 32, b"n" * 32

    async def attempt(state=None, topic="t", **options):
        async with interviewee(interviewer(**options)[0], R5) as client:
            params = {
                "name": "interview",
                "arguments": {"topic": topic},
                "requestState": state,
            }
            return (await client._session.call(Call("tools/call", params, R5)))[
                0
            ].request_state

    state = await attempt(state_keys=[old])
    assert await attempt(state, state_keys=[new, old])
    for forged, options in [
        (state, {"state_keys": [new]}),
        (state, {"state_keys": [old], "topic": "other"}),
        ("A" + state, {"state_keys": [old]}),
        (state + "é", {"state_keys": [old]}),
    ]:
        with pytest.raises(mcp.RemoteError, match="not from this call"):
            await attempt(forged, **options)
    stale = await attempt(state_keys=[old], limits=mcp.Limits(longest_wait=0))
    with pytest.raises(mcp.RemoteError, match="expired"):
        await attempt(stale, state_keys=[old])
    with pytest.raises(ValueError, match="32 bytes"):
        mcp.Server("s", state_keys=[b"short"])


@each_era
async def test_endless_asking_ends(date):
    server = mcp.Server("s", limits=mcp.Limits(rounds=3))

    @server.tool
    async def nag() -> str:
        raise mcp.InputRequired({"r": mcp.Question.roots()})

    async with interviewee(server, date) as client:
        with pytest.raises(mcp.RemoteError, match="more than 3 times"):
            await client.call_tool("nag")
