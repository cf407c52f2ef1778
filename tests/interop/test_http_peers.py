"""Our server with real clients, and our client with real servers, on HTTP."""

import pytest

from ..support import peers
from ..support.sessions import listening
from .test_stdio_peers import (
    check,
    drive,
    our_server,
    python_peer,
    report,
    typescript_peer,
)

pytestmark = [pytest.mark.interop, pytest.mark.usefixtures("project")]

SSE_ONLY = "2024-11-05"


@pytest.mark.parametrize("revision", peers.SDK)
def test_our_server_serves_the_python_sdk(revision):
    flags = ["--sse"] * (revision == SSE_ONLY)
    with listening(*our_server()) as server:
        check(report(*python_peer("client", revision), *flags, server.url), revision)


@pytest.mark.parametrize(
    ("revision", "flags"), [("2025-11-25", ["--legacy"]), ("2026-07-28", [])]
)
def test_our_server_serves_the_typescript_sdk(revision, flags):
    with listening(*our_server()) as server:
        check(report(*typescript_peer("client"), *flags, server.url), revision)


@pytest.mark.parametrize("revision", peers.SDK)
async def test_our_client_finds_out_what_the_python_sdk_speaks(revision):
    path = "/sse" if revision == SSE_ONLY else "/mcp"
    with listening(*python_peer("server", revision), path=path) as server:
        check(await drive(server.url), revision)


@pytest.mark.parametrize(
    ("revision", "allowed"), [("2025-11-25", ["2025-11-25"]), ("2026-07-28", None)]
)
async def test_our_client_calls_the_typescript_sdk(revision, allowed):
    with listening(*typescript_peer("server")) as server:
        check(await drive(server.url, revisions=allowed), revision)
