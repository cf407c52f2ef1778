"""floor_relay.py COMMAND...: the least that a bridge on asyncio does. It reads no message."""

import asyncio
import os
import subprocess
import sys


async def main() -> None:
    server = subprocess.Popen(
        sys.argv[1:], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    )
    loop, ended = asyncio.get_running_loop(), asyncio.Event()

    def copy(source: int, sink: int) -> None:
        if not os.write(sink, os.read(source, 1 << 16)):
            ended.set()

    for source, sink in (0, server.stdin.fileno()), (server.stdout.fileno(), 1):
        loop.add_reader(source, copy, source, sink)
    await ended.wait()


asyncio.run(main())
