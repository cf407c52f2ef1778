"""Agree on a revision with a stdio server and call its `add` tool, with no session.

python negotiate.py SERVER_COMMAND...
"""

import json
import subprocess
import sys

import mcp_bindings as mcp

with subprocess.Popen(
    sys.argv[1:], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
) as server:
    assert server.stdin
    assert server.stdout
    negotiation = mcp.ClientNegotiation({"name": "example", "version": "1.0"})
    outgoing = negotiation.start(probe=False)
    while True:
        server.stdin.writelines(json.dumps(m).encode() + b"\n" for m in outgoing)
        if negotiation.agreement:
            break
        outgoing = negotiation.receive(json.loads(server.stdout.readline()))

    revision = negotiation.agreement.revision
    v = mcp.CATALOG.module(revision)
    params = v.CallToolRequestParams(
        name="add", arguments={"a": 2, "b": 3}, meta=negotiation.meta(revision)
    )
    server.stdin.write(v.encode(v.CallToolRequest(id=1, params=params)) + b"\n")
    reply = v.decode(server.stdout.readline(), sender="server", answers="tools/call")
    print(revision, reply.result.content[0].text)
