"""`mcpgen validate` on 100 MB, beside the `jsonschema` package on a sample of it."""

import json
import sys
from collections.abc import Iterator
from itertools import count, dropwhile
from pathlib import Path
from typing import Any

from tests.support import peers

from .commands import DATE, published
from .everything import recording
from .harness import HERE, MCPGEN, WORK, Row, in_turns, timed

WHOLE, SAMPLE = 100_000_000, 2_000_000
INFO = {"name": "kettle", "version": "1.0"}
TOOL = {
    "description": "Return the text that it is given.",
    "inputSchema": {
        "type": "object",
        "properties": {"text": {"type": "string"}, "times": {"type": "integer"}},
        "required": ["text"],
    },
    "annotations": {"readOnlyHint": True},
}


def traffic() -> Iterator[list[tuple[str, dict[str, Any]]]]:
    """Yield exchanges: tool calls, a tenth with progress, and now and then 20 tools."""

    def exchange(id: int, method: str, params: Any, result: Any) -> list[Any]:
        request = {"id": id, "method": method, "params": params}
        return [("client", request), ("server", {"id": id, "result": result})]

    hello = {"protocolVersion": DATE, "capabilities": {"tools": {}}}
    client = hello | {"capabilities": {}, "clientInfo": INFO}
    yield exchange(0, "initialize", client, hello | {"serverInfo": INFO})
    yield [("client", {"method": "notifications/initialized"})]
    tools = [TOOL | {"name": f"echo{n}"} for n in range(20)]
    for id in count(1):
        if id % 50 == 0:
            yield exchange(id, "tools/list", {}, {"tools": tools})
            continue
        text = f"Pot {id} is ready. " * 4
        params: dict[str, Any] = {"name": "echo0", "arguments": {"text": text}}
        result = {"content": [{"type": "text", "text": text}], "isError": False}
        lines = exchange(id, "tools/call", params, result)
        if id % 10 == 1:
            params["_meta"] = {"progressToken": id}
            step = {"progressToken": id, "progress": 1, "total": 2}
            progress = {"method": "notifications/progress", "params": step}
            lines.insert(1, ("server", progress))
        yield lines


def record(size: int) -> Path:
    path, exchanges = WORK / f"recording-{size}.jsonl", traffic()
    with path.open("w", encoding="utf-8") as file:
        written = file.write('{"recording": "mcpgen", "format": 1}\n')
        while written < size:
            for sender, message in next(exchanges):
                line = {"connection": "client-1", "sender": sender, "time": 0.012}
                line["message"] = {"jsonrpc": "2.0"} | message
                written += file.write(json.dumps(line) + "\n")
    return path


def repeated(recording: Path, size: int) -> Path:
    """Write the server's link of a recording again and again, as new connections."""
    header, *lines = recording.read_text(encoding="utf-8").splitlines(keepends=True)
    link = (line for line in lines if '"server-1","sender"' in line)
    # The probe before the handshake is not in the peer's schema.
    session = "".join(dropwhile(lambda line: '"initialize"' not in line, link))
    copies = range(size // len(session))
    path = WORK / f"repeated-{size}.jsonl"
    text = "".join(session.replace('"server-1"', f'"server-{n}"') for n in copies)
    path.write_text(header + text, encoding="utf-8")
    return path


def peak_megabytes(path: Path) -> float:
    # A child's peak starts at its parent's size, so the parent must be a small one.
    launcher = (
        "import resource, subprocess, sys;"
        "subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    peak = int(peers.run(sys.executable, "-c", launcher, MCPGEN, "validate", path))
    return peak / (1e6 if sys.platform == "darwin" else 1e3)


def measure() -> Iterator[Row]:
    whole, sample = record(WHOLE), record(SAMPLE)
    peer = sys.executable, HERE / "programs/jsonschema_loop.py", published(DATE), sample
    times = in_turns(
        3,
        {
            "ours": lambda: timed(MCPGEN, "validate", whole, "--fail-on", "any"),
            "theirs": lambda: float(peers.run(*peer)) * WHOLE / SAMPLE,
        },
    )
    yield Row("validate 100 MB", times["ours"], "jsonschema", times["theirs"], 5)
    real = repeated(recording(), SAMPLE * 10), repeated(recording(), SAMPLE)
    times = in_turns(
        3,
        {
            "ours": lambda: timed(MCPGEN, "validate", real[0]),
            "theirs": lambda: float(peers.run(*peer[:-1], real[1])) * 10,
        },
    )
    what = "validate 20 MB of server-everything"
    yield Row(what, times["ours"], "jsonschema", times["theirs"], 1)
    large, small = peak_megabytes(whole), peak_megabytes(sample)
    yield Row(
        "validate 100 MB, peak memory", large, "itself on 2 MB", small, 0.95, "MB"
    )
