"""`decode`, `encode`, `translate` and start-up, beside the official SDK's `mcp-types`."""

import json
from collections.abc import Iterator

from tests.support import peers

from .everything import recording
from .harness import HERE, WORK, Row, in_turns, timed

PEER = "mcp-types"
TARGETS = {"decode a small call": 3, "decode 200 tools": 4, "encode 200 tools": 5}
CALL = '{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"echo"}}'
OUR_START = (
    f"from mcp_bindings import v2025_11_25 as v; v.decode({CALL!r}, sender='client')"
)
THEIR_START = (
    "import mcp_types; from mcp_types import methods;"
    f"r = mcp_types.jsonrpc_message_adapter.validate_json({CALL!r});"
    "methods.parse_client_request(r.method, '2025-11-25', r.params)"
)


def measure() -> Iterator[Row]:
    python = peers.python_with("mcp-types==2.4.1")
    loops = (HERE / "programs/codec_loops.py").read_text(encoding="utf-8")
    output = peers.run(python, "-c", loops, recording(), cwd=WORK)
    for what, (ours, theirs) in json.loads(output).items():
        if what.startswith("translate"):  # no peer can
            yield Row(what, ours, f"{PEER}, only decoding and encoding,", theirs)
        else:
            yield Row(what, ours, PEER, theirs, TARGETS.get(what, 1))
    start = in_turns(
        11,
        {
            "ours": lambda: timed(python, "-c", OUR_START),
            "theirs": lambda: timed(python, "-c", THEIR_START),
        },
    )
    yield Row("start, import, first decode", start["ours"], PEER, start["theirs"], 2)
