"""Core tasks with the Python SDK 1.30, in both roles, directly and through the bridge."""

import sys

import pytest

from mcpgen import generated as mcp

from ..support import peers
from .test_bridge_peers import BRIDGE
from .test_stdio_peers import PROGRAMS, answer_forms, report

pytestmark = [pytest.mark.interop, pytest.mark.usefixtures("project")]
OUTCOME = ["Zoë", "completed", "cancelled"]
each_way = pytest.mark.parametrize("between", [[], BRIDGE], ids=["direct", "bridge"])


def sdk():
    return [peers.python_with(*peers.SDK["2025-11-25"]), PROGRAMS / "sdk_tasks.py"]


@each_way
def test_its_client_runs_our_tasks(between):
    assert (
        report(*sdk(), *between, sys.executable, PROGRAMS / "our_tasks.py") == OUTCOME
    )


@each_way
async def test_our_client_runs_its_tasks(between):
    client = mcp.Client([*between, *sdk()])
    answer_forms(client)
    async with client:
        quick = await client.start_tool("steep", {"seconds": 0.1})
        slow = await client.start_tool("steep", {"seconds": 50})
        assert quick.id
        text = (await quick.result()).content[0].text
        await slow.cancel()
        assert [text, *[(await t.state()).status for t in (quick, slow)]] == OUTCOME
        assert (await client.call_tool("steep", {"seconds": 0})).content[0].text == text
