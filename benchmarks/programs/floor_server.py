"""The least that asyncio and pydantic need for the benchmark's calls.

It validates a request with one model, runs a task for it, and dumps one model. It has no
lifecycle, revisions, limits, cancellation or errors.
"""

import asyncio
import fcntl
import os
import sys
from typing import Any, Literal

from pydantic import BaseModel


class Params(BaseModel):
    name: str | None = None
    arguments: dict[str, Any] = {}
    protocolVersion: str | None = None


class Request(BaseModel):
    jsonrpc: Literal["2.0"]
    id: int | str | None = None
    method: str
    params: Params = Params()


class Response(BaseModel):
    jsonrpc: Literal["2.0"] = "2.0"
    id: int | str
    result: dict[str, Any]


class Server(asyncio.Protocol):
    def __init__(self) -> None:
        self.parts: list[bytes] = []
        self.out: list[bytes] = []
        self.serving: set[asyncio.Task[None]] = set()

    def data_received(self, data: bytes) -> None:
        self.parts.append(data)
        if b"\n" in data:
            *lines, rest = b"".join(self.parts).split(b"\n")
            self.parts = [rest]
            for line in lines:
                if (request := Request.model_validate_json(line)).id is not None:
                    self.serving.add(asyncio.create_task(self.serve(request)))

    async def serve(self, request: Request) -> None:
        text = request.params.arguments.get("text")
        result = (
            {"content": [{"type": "text", "text": text}]}
            if request.method == "tools/call"
            else {"protocolVersion": request.params.protocolVersion}
        )
        response = Response(id=request.id, result=result)
        self.out.append(Response.__pydantic_serializer__.to_json(response) + b"\n")
        self.serving.remove(asyncio.current_task())
        if not self.serving:
            os.write(1, b"".join(self.out))
            self.out.clear()


async def main() -> None:
    bytes(8 << 20)  # as in runtime/connection.py and runtime/lines.py
    for pipe in 0, 1:
        fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, 1 << 20)
    await asyncio.get_running_loop().connect_read_pipe(Server, sys.stdin)
    await asyncio.Event().wait()


asyncio.run(main())
