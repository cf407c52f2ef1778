"""client_loop.py ours|blocking|sdk AT_ONCE COMMAND...: prints the seconds that a call takes."""

import asyncio
import sys
import time

CALLS = 2000


async def main() -> None:
    side, at_once, *command = sys.argv[1:]
    if side == "ours":
        from mcp_bindings import Client

        client = Client(command)
    else:
        from mcp import Client, StdioServerParameters

        client = Client(StdioServerParameters(command=command[0], args=command[1:]))
    async with client:
        await client.call_tool("echo", {"text": "warm"})
        numbers = iter(range(CALLS))

        async def work() -> None:
            for number in numbers:
                result = await client.call_tool("echo", {"text": str(number)})
                assert result.content[0].text == str(number)

        start = time.perf_counter()
        await asyncio.gather(*(work() for _ in range(int(at_once))))
        print((time.perf_counter() - start) / CALLS)


def block() -> None:
    from mcp_bindings import BlockingClient

    with BlockingClient(sys.argv[3:]) as client:
        client.call_tool("echo", {"text": "warm"})
        start = time.perf_counter()
        for text in map(str, range(CALLS)):
            assert client.call_tool("echo", {"text": text}).content[0].text == text
        print((time.perf_counter() - start) / CALLS)


block() if sys.argv[1] == "blocking" else asyncio.run(main())
