"""`mcpgen validate` on the traffic of real peers, as recorded and as `tee` leaves it."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from ..support import peers, spec
from ..support.tool import mcpgen
from .test_stdio_peers import (
    PROGRAMS,
    check_everything,
    everything,
    python_peer,
    report,
    typescript_peer,
)

pytestmark = [pytest.mark.interop, pytest.mark.usefixtures("project")]

RECORDING = Path("traffic.jsonl")
NULLABLE_FIELD = "invalid-shape", "params.requestedSchema.properties.nickname.type"


def tapped(server):
    RECORDING.write_text('{"recording": "mcpgen", "format": 1}\n')
    return [sys.executable, PROGRAMS / "tee.py", RECORDING.resolve(), *server]


def views():
    """Return the recording, and plain captures of both sides and of each alone."""
    text = RECORDING.read_text()
    records = [json.loads(line) for line in text.splitlines()[1:]]
    assert len(records) > 6
    return {"recording": text} | {
        sides: "".join(
            json.dumps(r["message"]) + "\n" for r in records if r["sender"] in sides
        )
        for sides in ("client and server", "client", "server")
    }


def faults(text):
    output = mcpgen("validate", "-", "--format=json", "--fail-on=never", input=text)
    return [f for f in json.loads(output)["findings"] if f["level"] != "info"]


def demand(*true_faults):
    """Demand these faults of the recording, and no others of any view."""
    for name, text in views().items():
        found = {(f["rule"], f["path"]) for f in faults(text)}
        assert found <= set(true_faults), (name, faults(text))
        assert name != "recording" or found == set(true_faults)


def demand_only_the_form(revision):
    """The 1.x SDK writes an optional field as `anyOf` with null, which no form may have."""
    demand(NULLABLE_FIELD)
    text = RECORDING.read_text()
    [fault] = faults(text)
    message = json.loads(text.splitlines()[fault["line"] - 1])["message"]
    assert not spec.Judge(spec.corrected(revision)).accepts("ElicitRequest", message)


@pytest.mark.parametrize("revision", peers.SDK)
def test_a_python_release_with_itself(revision):
    report(
        *python_peer("client", revision), "--", *tapped(python_peer("server", revision))
    )
    if revision in ("2025-06-18", "2025-11-25"):
        demand_only_the_form(revision)
    else:
        demand()


@pytest.mark.parametrize("flags", [["--legacy"], []])
def test_typescript_with_itself(flags):
    report(*typescript_peer("client"), *flags, "--", *tapped(typescript_peer("server")))
    demand()


def test_a_new_python_client_falls_back_to_an_old_server():
    server = tapped(python_peer("server", "2025-11-25"))
    report(*python_peer("client", "2026-07-28"), "--", *server)
    demand_only_the_form("2025-11-25")


def test_the_python_client_with_the_typescript_server():
    report(
        *python_peer("client", "2026-07-28"), "--", *tapped(typescript_peer("server"))
    )
    demand()


def test_the_typescript_client_with_the_python_server():
    report(
        *typescript_peer("client"), "--", *tapped(python_peer("server", "2026-07-28"))
    )
    demand()


async def test_the_reference_server():
    await check_everything(tapped(everything()))
    demand()


def test_it_names_what_breaks_the_oldest_client():
    server = tapped(python_peer("server", "2026-07-28"))
    command = [*python_peer("client", "2024-11-05"), "--", *server]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert done.returncode != 0
    assert "CallToolResult" in done.stderr
    for name, text in views().items():
        named = [
            "`audio` needs 2025-03-26; this session agreed on 2024-11-05.",
            "`resource_link` needs 2025-06-18; this session agreed on 2024-11-05.",
        ]
        assert [f["message"] for f in faults(text)] == (
            [] if name == "client" else named
        )
