"""A 2025-11-25 server that lists what server.json holds, one entry a page."""

import json
import os
import sys
from pathlib import Path

held = json.loads(Path("server.json").read_text("utf-8"))
MEMBERS = {
    "tools/list": "tools",
    "prompts/list": "prompts",
    "resources/list": "resources",
}


def answer(method, params):
    if method == "initialize":
        return {
            "protocolVersion": "2025-11-25",
            "capabilities": {"tools": {}, "resources": {}},
            "serverInfo": {"name": "lister", "version": str(os.getpid())},
            "instructions": os.environ.get("LISTER_SAYS", ""),
        }
    entries, at = held[MEMBERS[method]], int(params.get("cursor", 0))
    more = at + 1 < len(entries) or held.get("endless")
    return {MEMBERS[method]: entries[at : at + 1]} | (
        {"nextCursor": str(at + 1)} if more else {}
    )


with open("heard.jsonl", "w") as heard:
    for line in sys.stdin:
        print(line, end="", file=heard, flush=True)
        if "id" in (request := json.loads(line)):
            try:
                reply = {"result": answer(request["method"], request.get("params", {}))}
            except KeyError:
                reply = {"error": {"code": held.get("code", -32601), "message": "No\n"}}
            print(
                json.dumps({"jsonrpc": "2.0", "id": request["id"]} | reply), flush=True
            )
