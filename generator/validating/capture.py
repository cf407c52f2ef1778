"""Reads a recording, or plain messages one to a line."""

import codecs
import json
from collections.abc import Iterable, Iterator
from enum import Enum
from itertools import chain
from typing import Any, TypeAlias

from ..errors import ToolError
from ..generated._runtime.errors import ProtocolError, quote
from ..generated._runtime.jsontext import parse
from ..generated._runtime.methods import Side
from ..recording import FORMAT
from ..text import code
from .rules import Fault

End = Enum("End", "CLOSED")
Entry: TypeAlias = tuple[int, str | None, Side | None, Any]
"""A line's number, connection and sender, then JSON data, a Fault or End.CLOSED."""

_LONGEST_EXCERPT = 60
_CUT_SHORT = Fault("cut-short", "", "The capture ends in the middle of this line.")


class Capture:
    """One pass over a file. What is no traffic of a known kind raises ToolError."""

    def __init__(self, stream: Iterable[bytes], path: str | None) -> None:
        self.path = path
        self.name = path or "standard input"
        self._lines = _numbered(_utf8_lines(iter(stream)))
        first = next(self._lines, None)
        if first is None:
            raise ToolError(f"{self.name} holds no messages")
        self.is_recording = self._is_header(first[1])
        if not self.is_recording:
            self._lines = chain([first], self._lines)

    def _is_header(self, line: bytes) -> bool:
        data = _read(line)
        if not isinstance(data, dict) or "jsonrpc" in data:
            return False
        if "connection" in data:
            raise ToolError(f"{self.name} is a recording that lacks its first line")
        if data.get("recording") != "mcpgen":
            return False
        format = data.get("format")
        if type(format) is not int or format != FORMAT:
            later = type(format) is int and format > FORMAT
            raise ToolError(
                f"{self.name} is a recording of format {quote(format)}, and this "
                f"mcpgen reads format {FORMAT}{': upgrade mcpgen' if later else ''}"
            )
        return True

    def __iter__(self) -> Iterator[Entry]:
        for number, line in self._lines:
            data = _read(line)
            if self.is_recording and data is not _CUT_SHORT:
                yield self._record(number, data)
            elif type(data) is dict and "recording" in data and self._is_header(line):
                raise self._refusal(number, "a recording must start with this line")
            else:
                yield number, None, None, data

    def _record(self, number: int, record: Any) -> Entry:
        if type(record) is Fault:
            raise self._refusal(number, record.text)
        link = record.get("connection") if type(record) is dict else None
        if type(link) is not str:
            raise self._refusal(number, "a record must be an object with a connection")
        if record.get("closed") is True:
            return number, link, None, End.CLOSED
        sender = record.get("sender")
        if sender not in ("client", "server"):
            raise self._refusal(
                number, f'sender must be "client" or "server", not {quote(sender)}'
            )
        if "message" in record:
            return number, link, sender, record["message"]
        if type(text := record.get("text")) is not str:
            raise self._refusal(number, "a record must have a message or a text")
        try:  # a message at the limit of nesting fits in a record only as text
            return number, link, sender, parse(text)
        except ProtocolError:
            return number, link, sender, _not_json(text)

    def _refusal(self, number: int, reason: str) -> ToolError:
        return ToolError(f"{self.name}:{number}: {reason}")


def _utf8_lines(pieces: Iterator[bytes]) -> Iterator[bytes]:
    """Take a file that is split at each byte 0x0A, which in UTF-16 ends no line."""
    first = next(pieces, b"")
    pieces = chain([first], pieces)
    encoding = json.detect_encoding(first)
    if not encoding.startswith("utf-16"):
        yield from pieces
        return
    rest = ""
    for text in codecs.iterdecode(pieces, encoding, "replace"):
        *whole, rest = (rest + text).split("\n")
        yield from (f"{line}\n".encode() for line in whole)
    yield rest.encode()


def _numbered(lines: Iterator[bytes]) -> Iterator[tuple[int, bytes]]:
    """Yield the lines that are not blank. Joined files have a mark at each start."""
    for number, line in enumerate(lines, 1):
        line = line.removeprefix(codecs.BOM_UTF8)
        if line and not line.isspace():
            yield number, line


def _read(line: bytes) -> Any:
    try:
        return parse(line)
    except ProtocolError as error:
        if "EOF while parsing" not in error.message:
            reason = error.message.partition(": ")[2].replace("line 1 ", "").rstrip(".")
        elif line.endswith(b"\n"):
            reason = "a message must be whole on one line"
        else:
            return _CUT_SHORT
        head = line.lstrip()[: 16 * _LONGEST_EXCERPT]
        return _not_json(head.decode(errors="backslashreplace"), f" ({reason})")


def _not_json(text: str, reason: str = "") -> Fault:
    excerpt = text.strip()
    if len(excerpt) > _LONGEST_EXCERPT:
        excerpt = f"{excerpt[:_LONGEST_EXCERPT]}..."
    return Fault("not-json", "", f"This is not JSON{reason}: {code(excerpt)}.")
