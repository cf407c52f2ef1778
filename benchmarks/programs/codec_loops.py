"""codec_loops.py RECORDING: times both codecs in one process, and prints seconds as JSON."""

import json
import statistics
import sys
import timeit
from collections.abc import Callable
from typing import Any

import mcp_types
from mcp_bindings import translate
from mcp_bindings import v2024_11_05 as old
from mcp_bindings import v2025_11_25 as v
from mcp_types import methods
from pydantic_core import from_json

DATE = "2025-11-25"
frame = mcp_types.jsonrpc_message_adapter.validate_json


def line(**members: Any) -> bytes:
    return json.dumps({"jsonrpc": "2.0", "id": 1, **members}).encode()


def decoding_call(arguments: dict[str, Any]) -> list[Callable[[], Any]]:
    text = line(method="tools/call", params={"name": "echo", "arguments": arguments})

    def theirs() -> Any:
        request = frame(text)
        return methods.parse_client_request(request.method, DATE, request.params)

    return [lambda: v.decode(text, sender="client"), theirs]


def decoding_result(method: str, result: Any) -> list[Callable[[], Any]]:
    text = line(result=result)
    return [
        lambda: v.decode(text, sender="server", answers=method),
        lambda: methods.parse_server_result(method, DATE, frame(text).result),
    ]


def encoding_result(method: str, result: Any) -> list[Callable[[], Any]]:
    our_reply, their_result = (decode() for decode in decoding_result(method, result))

    def theirs() -> str:  # the steps by which the SDK's server sends a result
        data = their_result.model_dump(by_alias=True, mode="json", exclude_none=True)
        data = methods.serialize_server_result(method, DATE, data)
        reply = mcp_types.JSONRPCResponse(jsonrpc="2.0", id=1, result=data)
        return reply.model_dump_json(by_alias=True, exclude_unset=True)

    ours = json.loads(v.encode(our_reply))["result"]
    assert ours == result
    assert ours.keys() <= json.loads(theirs())["result"].keys()  # it adds defaults
    return [lambda: v.encode(our_reply), theirs]


def translating(method: str, result: Any) -> list[Callable[[], Any]]:
    text = line(result=result)
    route = {
        "source": DATE,
        "target": "2024-11-05",
        "sender": "server",
        "answers": method,
    }
    decode, encode = (
        decoding_result(method, result)[1],
        encoding_result(method, result)[1],
    )
    return [
        lambda: old.encode(translate(from_json(text), **route).message),
        lambda: (decode(), encode()),
    ]


def for_each_result(work: Callable[[str, Any], Any]) -> list[Callable[[], Any]]:
    """Do `work` on all that the server answered in the recording."""
    asked, pairs = {}, []
    with open(sys.argv[1], "rb") as recording:
        for entry in map(json.loads, recording):
            message = entry.get("message", {})
            if entry.get("connection") != "server-1" or "id" not in message:
                continue
            if "method" in message:
                asked[message["id"]] = message["method"]
            elif "result" in message:
                pairs.append(work(asked[message["id"]], message["result"]))
    assert len(pairs) > 15
    sides = zip(*pairs, strict=True)
    return [lambda jobs=jobs: [job() for job in jobs] for jobs in sides]


ARGUMENT = {"type": "string", "description": "An argument"}
SCHEMA = {
    "type": "object",
    "properties": dict.fromkeys("abcd", ARGUMENT),
    "required": ["a"],
}
TOOLS = [
    {"name": f"tool_{n}", "description": "Does one thing.", "inputSchema": SCHEMA}
    for n in range(200)
]
SMALL = {"content": [{"type": "text", "text": "hello"}]}
ROWS = [{"id": n, "name": "Zoë", "ok": True, "score": n / 7} for n in range(1000)]
IMAGE = {"type": "image", "mimeType": "image/png", "data": "iVBORw0KGgoAAAAN" * 65536}
WORK = {
    "decode a small call": decoding_call({"text": "hello"}),
    "decode a small result": decoding_result("tools/call", SMALL),
    "decode 200 tools": decoding_result("tools/list", {"tools": TOOLS}),
    "encode 200 tools": encoding_result("tools/list", {"tools": TOOLS}),
    "decode a call with 1,000 rows": decoding_call({"rows": ROWS}),
    "decode a 1 MiB image": decoding_result("tools/call", {"content": [IMAGE]}),
    "encode a 1 MiB image": encoding_result(
        "tools/call", {"content": [IMAGE], "isError": False}
    ),
    "decode a session of server-everything": for_each_result(decoding_result),
    "encode it": for_each_result(encoding_result),
    "translate it to 2024-11-05": for_each_result(translating),
    "translate a small result": translating("tools/call", SMALL),
    "translate 200 tools": translating("tools/list", {"tools": TOOLS}),
}


def compare(jobs: list[Callable[[], Any]]) -> list[float]:
    for job in jobs:
        job()
    number = max(1, int(0.02 / timeit.timeit(jobs[1], number=1)))
    rounds = [
        [timeit.timeit(job, number=number) / number for job in jobs] for _ in range(21)
    ]
    return [statistics.median(side) for side in zip(*rounds, strict=True)]


print(json.dumps({what: compare(jobs) for what, jobs in WORK.items()}))
