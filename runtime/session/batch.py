"""The responses to a batch, gathered into one line."""

from .. import jsontext
from ..errors import INTERNAL_ERROR, ProtocolError
from ..protocol.data import JsonObject
from .channel import Channel
from .framing import salvaged_id
from .limits import Limits, too_large


class BatchChannel(Channel):
    def __init__(self, channel: Channel, size: int, limits: Limits) -> None:
        self._channel, self._unanswered, self._limits = channel, size, limits
        self._responses: list[bytes] = []
        self._room = limits.message_bytes

    @property
    def congested(self) -> bool:  # type: ignore[override]
        return self._channel.congested

    async def drain(self) -> None:
        await self._channel.drain()

    def send(self, line: bytes, message: JsonObject | None = None) -> None:
        self._channel.send(line, message)

    def respond(self, line: bytes | None, error: int | None = None) -> None:
        if line:
            if len(line) > self._room and error is None:
                text = f"No room is left for this result. {too_large(self._limits)}"
                refusal = ProtocolError(INTERNAL_ERROR, text, id=salvaged_id(line))
                line = jsontext.write(refusal.response())
            self._room -= len(line)
            self._responses.append(line)
        self._unanswered -= 1
        if not self._unanswered:
            joined = b",".join(self._responses)
            self._channel.respond(b"[%b]" % joined if joined else None)
