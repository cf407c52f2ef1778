"""Real programs that cannot work together, and do through the bridge."""

import subprocess
import sys

import pytest

from mcpgen import generated as mcp

from .test_stdio_peers import (
    CLIP,
    TEXT,
    everything,
    python_peer,
    report,
    typescript_peer,
)

pytestmark = [pytest.mark.interop, pytest.mark.usefixtures("project")]
BRIDGE = [sys.executable, "-m", "mcpgen", "bridge", "--"]
OLDEST, NEWEST = "2024-11-05", "2026-07-28"


def only_through_the_bridge(client, server):
    direct = subprocess.run([*client, "--", *server], capture_output=True, timeout=60)
    assert direct.returncode != 0
    return report(*client, "--", *BRIDGE, *server)["results"]


def test_the_oldest_client_calls_a_server_that_rejects_handshakes():
    server = ["env", "LEGACY=reject", *typescript_peer("server")]
    results = only_through_the_bridge(python_peer("client", OLDEST), server)
    assert results["echo"]["content"][0]["text"] == TEXT


def test_a_stateless_client_calls_the_oldest_server():
    client = ["env", f"MODE={NEWEST}", *python_peer("client", NEWEST)]
    results = report(*client, "--", *BRIDGE, *python_peer("server", OLDEST))["results"]
    assert results["echo"]["content"][0]["text"] == TEXT


def test_the_oldest_client_can_use_audio_and_links():
    results = only_through_the_bridge(
        python_peer("client", OLDEST), python_peer("server", NEWEST)
    )
    clip, link = results["whistle"]["content"]
    assert (clip["resource"], link["text"]) == (CLIP, "level: kettle://level")


@pytest.mark.parametrize(
    ("near", "far"), [(NEWEST, "2025-06-18"), ("2025-06-18", NEWEST)]
)
def test_a_form_crosses_the_eras(near, far):
    seen = report(
        *python_peer("client", near), "--", *BRIDGE, *python_peer("server", far)
    )
    assert (seen["revision"], seen["results"]["greet"]["content"][0]["text"]) == (
        near,
        "Hello, Zoë.",
    )


async def test_a_stateless_client_drives_server_everything():
    async with mcp.Client([*BRIDGE, *everything()], revisions=[NEWEST]) as client:
        result = await client.call_tool("echo", {"message": "hi"})
        assert "hi" in result.content[0].text
        assert [prompt async for prompt in client.iter_prompts()]
