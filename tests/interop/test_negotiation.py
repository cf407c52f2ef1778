"""examples/negotiate.py, over pipes, against servers on the official SDK."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from ..support import peers, spec
from ..support.tool import mcpgen

pytestmark = [pytest.mark.interop, pytest.mark.usefixtures("project")]
SERVER = Path(__file__).parent / "programs/sdk_adder.py"


def negotiate(built, server):
    mcpgen("build", *(f"--revision={date}" for date in built))
    example = shutil.copy(spec.ROOT / "examples/negotiate.py", ".")
    command = [sys.executable, example, peers.python_with(*peers.SDK[server]), SERVER]
    return subprocess.run(command, capture_output=True, text=True, timeout=60)


@pytest.mark.parametrize("server", ["2024-11-05", "2025-11-25"])
def test_it_agrees_and_calls_a_tool(server):
    done = negotiate(["2024-11-05", "2025-11-25"], server)
    assert done.stdout == f"{server} 5\n", done.stderr


def test_it_discovers_a_stateless_server():
    done = negotiate(["2026-07-28"], "2026-07-28")
    assert done.stdout == "2026-07-28 5\n", done.stderr


def test_it_refuses_a_revision_it_lacks_and_names_the_flag():
    done = negotiate(["2025-11-25"], "2024-11-05")
    assert "NegotiationError" in done.stderr
    assert "--revision 2024-11-05" in done.stderr
