"""What the tests of clients and servers share."""

import json
import runpy
import sys
from functools import cache

from mcpgen import generated

from . import spec

# The examples import the package by the name that users give it.
PRELUDE = "import sys, mcpgen.generated as mcp; sys.modules['mcp_bindings'] = mcp\n"
EXAMPLE = spec.ROOT / "examples/server.py"


def program(source):
    """Return the command that runs `source`, which has the package as `mcp`."""
    return [sys.executable, "-c", PRELUDE + source]


def script(path, *arguments):
    return [
        *program(f"import runpy; runpy.run_path({str(path)!r}, run_name='__main__')"),
        *arguments,
    ]


def example_server():
    sys.modules["mcp_bindings"] = generated
    return runpy.run_path(str(EXAMPLE))["server"]


@cache
def _judge(date):
    return spec.Judge(spec.corrected(date))


def check_message(date, message, answers=None):
    """Demand that a message is valid under the corrected published schema."""
    judge, rows = _judge(date), {
        r["method"]: r for r in spec.read("methods.json")[date]
    }
    assert judge.accepts("JSONRPCMessage", message), message
    if "method" in message:
        assert judge.accepts(rows[message["method"]]["definition"], message), message
    elif "result" in message:
        assert any(
            judge.accepts(name, message["result"]) for name in rows[answers]["results"]
        ), message


def auditor(date):
    """Return a hook that checks every message and result that passes, and their list."""
    seen = []

    async def hook(exchange, proceed):
        result = await proceed()
        seen.append((exchange.message, result))
        return result

    def check():
        for message, result in seen:
            check_message(date, message)
            if result is not None:
                check_message(
                    date,
                    {"jsonrpc": "2.0", "id": 1, "result": result},
                    message["method"],
                )
        return [message["method"] for message, _ in seen]

    return hook, check


def line(**members):
    return json.dumps({"jsonrpc": "2.0", **members}).encode() + b"\n"


def hello(date="2025-11-25", **capabilities):
    params = {
        "protocolVersion": date,
        "capabilities": capabilities,
        "clientInfo": {"name": "t", "version": "1"},
    }
    return line(id="hello", method="initialize", params=params) + line(
        method="notifications/initialized"
    )


def call(id, name, **arguments):
    return line(
        id=id, method="tools/call", params={"name": name, "arguments": arguments}
    )
