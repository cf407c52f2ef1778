"""The official Python client at our protected server."""

import asyncio
from pathlib import Path

import pytest

from ..support import peers
from ..support.issuer import protected

pytestmark = pytest.mark.interop
PROGRAM = Path(__file__).parent / "programs/sdk_login.py"


@pytest.mark.parametrize("date", ["2025-11-25", "2026-07-28"])
async def test_the_official_client_logs_in_and_steps_up(date):
    python = peers.python_with(*peers.SDK[date])
    async with protected() as issuer:
        command = python, PROGRAM, issuer.resource
        output = await asyncio.to_thread(peers.run, *command, timeout=60)
    assert output.splitlines() == ["ann read", "ann read write"]
    assert issuer.grants.count("authorization_code") == 2
