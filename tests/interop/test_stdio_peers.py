"""Our server with real clients, and our client with real servers, on stdio.

Every server here has the tools of examples/server.py, and every client reports in one
form, so that `check` judges any pair, on any transport.
"""

import json
import shutil
import sys
from pathlib import Path

import pytest

from mcpgen import generated as mcp

from ..support import node, peers, spec
from ..support.tool import mcpgen

pytestmark = [pytest.mark.interop, pytest.mark.usefixtures("project")]

PROGRAMS = Path(__file__).parent / "programs"
EVERYTHING = "@modelcontextprotocol/server-everything@2026.8.31"

TEXT = "thé\u2028🍵"
POT = {"tea": "assam", "litres": 1.5}
CALLS = {"echo": {"text": TEXT}, "brew": {"tea": "assam"}, "whistle": {}, "greet": {}}
AUDIO = {"type": "audio", "data": "UklGRg==", "mimeType": "audio/wav"}
CLIP = {"uri": "audio://clip", "blob": "UklGRg==", "mimeType": "audio/wav"}
LINK = {"type": "resource_link", "uri": "kettle://level", "name": "level"}


def python_peer(role, revision):
    """Return the command of the SDK's client or server whose newest revision this is."""
    return [peers.python_with(*peers.SDK[revision]), PROGRAMS / f"sdk_{role}.py"]


def typescript_peer(role):
    # Node.js looks for packages beside the program.
    folder = node.packages(*node.SDK)
    return [node.node(), shutil.copy(PROGRAMS / f"ts_{role}.mjs", folder)]


def everything():
    return [
        node.node(),
        node.packages(EVERYTHING) / "node_modules/.bin/mcp-server-everything",
    ]


def our_server():
    """Put examples/server.py and its package in the working directory."""
    shutil.copytree(spec.ROOT / "generated", "mcp_bindings")
    return [sys.executable, shutil.copy(spec.ROOT / "examples/server.py", Path.cwd())]


def report(*command):
    """Run a client program, and return what it saw."""
    return json.loads(peers.run(*command, timeout=60))


def answer_forms(client):
    """Have `client` fill in any form with a name. Return the list of its questions."""
    questions = []

    @client.on_elicit
    def fill_in(params):
        questions.append(params.message)
        return mcp.ElicitResult(action="accept", content={"name": "Zoë"})

    return questions


async def drive(target, **options):
    """Do with our client what the client programs do, and return the same report."""
    client = mcp.Client(target, **options)
    questions = answer_forms(client)
    async with client:
        tools = [tool.name async for tool in client.iter_tools()]
        return {
            "revision": client.server.revision,
            "server": client.server.info["name"],
            "tools": tools,
            "questions": questions,
            "results": {
                name: (await client.call_tool(name, arguments)).model_dump()
                for name, arguments in CALLS.items()
                if name in tools
            },
        }


def text(words):
    return {"type": "text", "text": words}


def check(seen, revision):
    """Demand that a report holds all that `revision` can carry, and fallbacks for the rest."""
    results = seen["results"]
    assert (seen["revision"], seen["server"]) == (revision, "kettle")
    assert set(seen["tools"]) >= {"echo", "brew", "whistle"}
    assert not any(result.get("isError") for result in results.values()), results
    assert results["echo"]["content"] == [text(TEXT)]
    assert [json.loads(block["text"]) for block in results["brew"]["content"]] == [POT]

    sound, link = results["whistle"]["content"]
    if revision >= "2025-03-26":
        assert sound == AUDIO
    else:
        assert sound == {"type": "resource", "resource": CLIP}
    if revision >= "2025-06-18":
        assert link == LINK
        assert results["brew"]["structuredContent"] == POT
        assert seen["questions"] == ["Your name?"]
        assert results["greet"]["content"] == [text("Hello, Zoë.")]
    else:
        assert link == text("level: kettle://level")
        assert "structuredContent" not in results["brew"]


async def check_everything(target):
    """Drive the reference server, which has most of what the protocol offers."""
    client = mcp.Client(target)
    questions, steps = answer_forms(client), []

    @client.on_create_message
    def sample(params):
        reply = mcp.TextContent(text="Assam, surely.")
        return mcp.CreateMessageResult(role="assistant", content=reply, model="leaf")

    client.on_list_roots(
        lambda _: mcp.ListRootsResult(roots=[mcp.Root(uri="file:///pantry")])
    )

    async def said(tool, **arguments):
        result = await client.call_tool(tool, arguments, on_progress=steps.append)
        assert not result.is_error, result
        return "\n".join(block.text for block in result.content)

    async with client:
        assert client.server.revision == "2025-11-25"
        assert client.server.info["name"] == "mcp-servers/everything"
        await client.ping()
        await client.set_level("info")
        assert "get-sum" in [tool.name async for tool in client.iter_tools()]
        assert await said("echo", message=TEXT) == f"Echo: {TEXT}"
        assert await said("get-sum", a=2, b=3) == "The sum of 2 and 3 is 5."

        image = (await client.call_tool("get-tiny-image")).content[1]
        assert (image.mime_type, image.data[:5]) == ("image/png", "iVBOR")
        city = {"location": "Chicago"}
        weather = await client.call_tool("get-structured-content", city)
        assert weather.structured_content["humidity"] == 82
        link = (await client.call_tool("get-resource-links", {"count": 2})).content[-1]
        assert isinstance(link, mcp.ResourceLink)
        assert "Resource 2" in (await client.read_resource(link.uri)).contents[0].text

        await said("trigger-long-running-operation", duration=0.3, steps=3)
        assert [step.progress for step in steps] == [1, 2, 3]
        assert "Zoë" in await said("trigger-elicitation-request")
        assert len(questions) == 1
        assert "Assam, surely." in await said("trigger-sampling-request", prompt="Tea?")
        assert "file:///pantry" in await said("get-roots-list")

        assert "args-prompt" in [prompt.name async for prompt in client.iter_prompts()]
        prompt = await client.get_prompt("args-prompt", {"city": "Darjeeling"})
        assert "Darjeeling" in prompt.messages[0].content.text
        resources = [resource async for resource in client.iter_resources()]
        await client.subscribe(resources[0].uri)
        await client.unsubscribe(resources[0].uri)


@pytest.mark.parametrize("revision", peers.SDK)
def test_our_server_serves_the_python_sdk(revision):
    check(report(*python_peer("client", revision), "--", *our_server()), revision)


@pytest.mark.parametrize(
    ("revision", "flags"), [("2025-11-25", ["--legacy"]), ("2026-07-28", [])]
)
def test_our_server_serves_the_typescript_sdk(revision, flags):
    check(report(*typescript_peer("client"), *flags, "--", *our_server()), revision)


@pytest.mark.parametrize("revision", peers.SDK)
async def test_our_client_calls_the_python_sdk(revision):
    check(await drive(python_peer("server", revision)), revision)


@pytest.mark.parametrize(
    ("revision", "allowed"), [("2025-11-25", ["2025-11-25"]), ("2026-07-28", None)]
)
async def test_our_client_calls_the_typescript_sdk(revision, allowed):
    check(await drive(typescript_peer("server"), revisions=allowed), revision)


async def test_our_client_drives_server_everything():
    await check_everything(everything())


def test_a_program_outlives_the_arrival_of_a_revision():
    programs = "pinned_server.py", "pinned_client.py"
    server, client = (
        [sys.executable, shutil.copy(PROGRAMS / name, Path.cwd())] for name in programs
    )
    tools, python = Path(sys.executable).parent, peers.python_with("pydantic")
    built = []
    for newest in "2025-11-25", "2026-07-28":
        built.append(f"--revision={newest}")
        mcpgen("build", "--api=2025-11-25", *built)
        peers.run(tools / "mypy", "--strict", "--python-executable", python, *programs)
        peers.run(tools / "pyright", "--pythonpath", python, *programs)
        check(report(*client, "--", *server), newest)
        check(report(*client, "--", *python_peer("server", "2026-07-28")), newest)
        check(report(*python_peer("client", "2026-07-28"), "--", *server), newest)
        check(report(*typescript_peer("client"), "--", *server), newest)
    check(report(*python_peer("client", "2025-11-25"), "--", *server), "2025-11-25")
