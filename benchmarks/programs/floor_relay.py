"""floor_relay.py COMMAND...: the least that asyncio and pydantic need to relay a call.

It reads each message with one model and writes it again, in a task for each call. It has no
lifecycle, revisions, limits, cancellation or errors.
"""

import asyncio
import os
import subprocess
import sys
from typing import Any, Literal

from pydantic import BaseModel


class Request(BaseModel):
    jsonrpc: Literal["2.0"]
    id: int
    method: str
    params: dict[str, Any]


class Response(BaseModel):
    jsonrpc: Literal["2.0"]
    id: int
    result: dict[str, Any]


def encode(message: BaseModel) -> bytes:
    return message.__pydantic_serializer__.to_json(message) + b"\n"


async def main() -> None:
    server = subprocess.Popen(
        sys.argv[1:], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    )
    loop, ended = asyncio.get_running_loop(), asyncio.Event()
    waiting: dict[int, asyncio.Future[Response]] = {}
    tasks: list[asyncio.Task[None]] = []

    async def relay(request: Request) -> None:
        waiting[request.id] = answer = loop.create_future()
        os.write(server.stdin.fileno(), encode(request))
        os.write(1, encode(await answer))

    def from_client() -> None:
        if line := os.read(0, 1 << 16):  # small serial calls come one to a read
            tasks[:] = [loop.create_task(relay(Request.model_validate_json(line)))]
        else:
            ended.set()

    def from_server() -> None:
        response = Response.model_validate_json(
            os.read(server.stdout.fileno(), 1 << 16)
        )
        waiting.pop(response.id).set_result(response)

    loop.add_reader(0, from_client)
    loop.add_reader(server.stdout, from_server)
    await ended.wait()


asyncio.run(main())
