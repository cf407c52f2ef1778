"""Keeps text from a schema or a peer inert wherever it is shown."""

import re
from collections.abc import Callable, Sequence

Say = Callable[[str], None]
"""Shows one line to the user."""

_LONGEST_CODE = 200

# Controls, line and paragraph separators, direction overrides and lone surrogates. The
# list is spelled out because Unicode's own tables differ between Python versions.
_ACTIVE = re.compile(
    "[\x00-\x08\x0a-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e"
    "\u2066-\u2069\ud800-\udfff\ufeff]"
)


def printable(line: str) -> str:
    """Return `line` with every character that could act written as an escape."""
    return _ACTIVE.sub(lambda match: ascii(match[0])[1:-1], line)


def counted(number: int, noun: str) -> str:
    """Write "1 file" or "2 files"."""
    return f"{number} {noun}{'' if number == 1 else 's'}"


def code(text: str) -> str:
    """Put text between backticks that it cannot leave, and cut it if it is long."""
    text = text if len(text) <= _LONGEST_CODE else f"{text[:_LONGEST_CODE]}..."
    escaped = printable(text).replace("`", r"\u0060")
    return f"`{escaped or ' '}`"


def listed(items: Sequence[str], word: str = "or", most: int | None = 8) -> str:
    """Write "a, b or c"."""
    if most and len(items) > most:
        items = [*items[: most - 1], f"{len(items) - most + 1} more"]
    return f" {word} ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))
