"""How the commands get into a protected server."""

import stat
import sys
from pathlib import Path

import pytest

from mcpgen import generated as mcp
from mcpgen.commands.target import Access, reach
from mcpgen.errors import ToolError

from ..runtime.test_auth import said
from ..support.issuer import protected
from ..support.sessions import free_port
from ..support.tool import mcpgen
from .test_bridge import BRIDGE

pytestmark = pytest.mark.usefixtures("project")
URL = ("--url", "http://127.0.0.1:1/mcp")


async def through(issuer, env, *options):
    """Call through the bridge, and demand that it shows no token."""
    errors = []
    command = [*BRIDGE, "--record", "r", "--url", issuer.resource, *options]
    target = mcp.Command(command, env, stderr=errors.append)
    async with mcp.Client(target, probe_timeout=30) as client:
        answer = await said(client)
    shown = "".join(errors) + Path("r").read_text()
    assert issuer.issued
    assert not any(token in shown for token in issuer.issued)
    return answer


@pytest.fixture
def desktop(project):
    """An environment whose browser agrees to all, and writes to its stdout."""
    browser = project / "browser"
    browser.write_text(
        f"#!{sys.executable}\nimport sys, urllib.request as web\n"
        "print(web.build_opener(web.ProxyHandler({})).open(sys.argv[1]).read())\n"
    )
    browser.chmod(0o700)
    return {"BROWSER": str(browser), "XDG_STATE_HOME": str(project)}


async def test_a_header_from_the_environment():
    async with protected() as issuer:
        issuer.issued.append(token := issuer.sign())
        options = "--header-env", "Authorization=KEY"
        assert await through(issuer, {"KEY": f"Bearer {token}"}, *options) == "ann read"


async def test_one_login_serves_later_runs(desktop):
    async with protected() as issuer:
        for _ in range(2):
            assert await through(issuer, desktop, "--login") == "ann read"
    assert issuer.grants == ["register", "login read", "authorization_code"]
    [file] = Path("mcpgen/tokens").iterdir()
    assert stat.S_IMODE(file.stat().st_mode) == 0o600


async def test_a_login_as_a_registered_client(desktop):
    async with protected() as issuer:
        back = f"http://127.0.0.1:{(port := free_port())}/callback"
        issuer.clients["app"] = {"secret": "hush", "redirect_uris": [back]}
        options = f"--login --login-port {port} --client-id app --issuer {issuer.url}"
        env = desktop | {"MCPGEN_CLIENT_SECRET": "hush"}
        assert await through(issuer, env, *options.split()) == "ann read"
    assert issuer.grants == ["login read", "authorization_code"]


def test_no_header_is_sent_in_the_clear():
    with pytest.raises(ToolError, match="https or loopback"):
        reach("http://tea.example/mcp", (), Access(("X-Key=PATH",)))


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--login", "--", "true"], "need a --url"),
        ([*URL, "--header-env", "Authorization: Bearer hush"], "HEADER=VARIABLE"),
        ([*URL, "--header-env", "Authorization=hush"], "unset"),
        ([*URL, "--login", "--header-env", "Authorization=PATH"], "itself"),
        ([*URL, "--client-id", "app"], "need --login"),
        ([*URL, "--login", "--client-id", "app"], "go together"),
        ([*URL, "--login", "--listen", "127.0.0.1:1"], "MCPGEN_BRIDGE_TOKEN"),
    ],
)
def test_bad_arguments(arguments, words):
    output = mcpgen("bridge", *arguments, status=2)
    assert words in output
    assert "hush" not in output
