"""JSON text in and out, mending the places where pydantic departs from JSON.

pydantic refuses the lone surrogates that JavaScript peers send when they cut a string
inside an emoji, and it writes NaN and the infinities, which JSON does not have.
"""

import json
from collections.abc import Iterator
from typing import Any, TypeAlias

from pydantic_core import (
    PydanticSerializationError,
    from_json,
    to_json,
    to_jsonable_python,
)

from .errors import PARSE_ERROR, ProtocolError

NESTING_LIMIT = 200
"""The depth at which pydantic's parser stops."""

Pieces: TypeAlias = tuple[bytes | memoryview, ...]
"""JSON text that is joined late or never, as each copy of a large one counts."""

_WINDOW = 1 << 13
_MOST_BRACKETS = 2000
_N, _I = b"NI"


def parse(text: bytes | bytearray | str) -> Any:
    """Return the JSON value of `text`, or raise ProtocolError -32700."""
    try:
        return from_json(text, allow_inf_nan=False)
    except (ValueError, TypeError) as error:
        fault = str(error)
    try:
        return from_json(respell(text), allow_inf_nan=False)
    except (ValueError, RecursionError):
        if fault.startswith("recursion limit"):
            fault = f"it is nested more than {NESTING_LIMIT} levels deep"
        raise ProtocolError(PARSE_ERROR, f"Cannot read the JSON: {fault}.") from None


def respell(text: bytes | bytearray | str) -> str:
    """Return the same JSON without a byte order mark or lone surrogates."""
    value = json.loads(text.removeprefix("\ufeff") if isinstance(text, str) else text)
    return write_mended(value)


def write(value: Any) -> bytes:
    """Write JSON data as one line. Raises ValueError on NaN or an infinity."""
    try:
        text = to_json(value)
        return text if type(value) is str else finite(text)
    except (PydanticSerializationError, UnicodeEncodeError):
        return finite(write_mended(value).encode())


def write_mended(value: Any, indent: int | None = None) -> str:
    """Write JSON data the slow way, with U+FFFD for each lone surrogate."""
    text = json.dumps(
        value,
        ensure_ascii=False,
        separators=(",", ":"),
        indent=indent,
        default=to_jsonable_python,
    )
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def finite(text: bytes) -> bytes:
    """Return JSON that pydantic wrote, or raise ValueError if it has NaN or infinity."""
    if (
        _has_word(text)
        if len(text) < _WINDOW
        else any(map(_has_word, _value_ends(text)))
    ):
        try:
            from_json(text, allow_inf_nan=False)
        except ValueError as error:
            raise ValueError(
                f"JSON cannot carry NaN, an infinity or endless nesting ({error})."
            ) from None
    return text


def _has_word(text: bytes) -> bool:
    # A search for one byte is ten times as quick as for a word.
    return (_N in text and text.find(b"NaN") >= 0) or (
        _I in text and text.find(b"Infinity") >= 0
    )


def _value_ends(text: bytes) -> Iterator[bytes]:
    """Yield the parts in which a number can lie, which leaves out long base64.

    Unless the text is indented, only brackets part a number from a comma or the end.
    """
    if text[1:2] == b"\n":
        yield text
        return
    start = 0
    while start < len(text):
        comma = text.find(b",", start)
        comma = len(text) if comma < 0 else comma
        start = comma + _WINDOW
        yield text[max(comma - _MOST_BRACKETS, 0) : start]
