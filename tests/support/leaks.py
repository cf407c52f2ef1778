"""A server that answers with any bytes, and a search of an exception for secrets."""

import asyncio
import re
from contextlib import asynccontextmanager, suppress


def exposed(error):
    """Return all the text that an exception and its chain hold, suppressed or not."""
    if error is None:
        return ""
    own = f"{error} {error!r} {error.args} {vars(error)}"
    return own + exposed(error.__cause__) + exposed(error.__context__)


def reply(status, body=b"", kind="application/json", **headers):
    headers |= {"content_type": kind, "content_length": len(body)}
    lines = "".join(f"{k.replace('_', '-')}: {v}\r\n" for k, v in headers.items())
    return f"HTTP/1.1 {status} X\r\nconnection: close\r\n{lines}\r\n".encode() + body


@asynccontextmanager
async def answering(answer, tls=None):
    """Send `answer(head, body)` to each request on loopback. Yield the port."""
    tasks = []

    async def serve(reader, writer):
        tasks.append(asyncio.current_task())
        try:
            with suppress(OSError, asyncio.IncompleteReadError):
                head = (await reader.readuntil(b"\r\n\r\n")).decode()
                length = re.search(r"(?i)content-length: (\d+)", head)
                body = await reader.readexactly(int(length[1]) if length else 0)
                writer.write(answer(head, body))
                await writer.drain()
        finally:
            writer.close()

    async with await asyncio.start_server(serve, "127.0.0.1", 0, ssl=tls) as server:
        yield server.sockets[0].getsockname()[1]
    await asyncio.gather(*tasks)
