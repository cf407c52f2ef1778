"""A million calls on stdio, with cancellations and timeouts among them.

It prints the megabytes of the client and of the server, after a tenth and at the end.
With an argument it is that server.
"""

import asyncio
import sys
from pathlib import Path

import mcp_bindings as mcp

CALLS, AT_ONCE = 1_000_000, 50
server, asleep = mcp.Server("soak"), set()


def resident_mb() -> float:
    return (
        int(Path("/proc/self/status").read_text().split("VmRSS:")[1].split()[0]) / 1024
    )


@server.tool
async def echo(text: str) -> str:
    return text


@server.tool
async def sleep() -> None:
    asleep.add(task := asyncio.current_task())
    try:
        await asyncio.Event().wait()
    finally:
        asleep.remove(task)


@server.tool
async def weigh() -> str:
    await asyncio.sleep(0.2)
    assert not asleep, "a cancellation was lost"
    return str(resident_mb())


async def call(client: mcp.Client, number: int) -> None:
    if number % 100 > 1:
        result = await client.call_tool("echo", {"text": str(number)})
        assert result.content[0].text == str(number)
        return
    timeout = 0.001 if number % 100 else None
    stuck = asyncio.ensure_future(client.call_tool("sleep", timeout=timeout))
    if not timeout:
        await asyncio.sleep(0)
        stuck.cancel()
    [end] = await asyncio.gather(stuck, return_exceptions=True)
    assert isinstance(end, TimeoutError if timeout else asyncio.CancelledError), end


async def main() -> None:
    async def work(numbers) -> None:
        for number in numbers:
            await call(client, number)

    async with mcp.Client([sys.executable, __file__, "serve"]) as client:
        for count in CALLS // 10, CALLS - CALLS // 10:
            numbers = iter(range(count))
            await asyncio.gather(*(work(numbers) for _ in range(AT_ONCE)))
            print(resident_mb(), (await client.call_tool("weigh")).content[0].text)


server.run() if sys.argv[1:] else asyncio.run(main())
