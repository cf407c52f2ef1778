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

# What shows as nothing or as a plain space, and so can hide words from a reviewer.
_INVISIBLE = re.compile(
    "[\xa0\xad\u034f\u115f\u1160\u1680\u17b4\u17b5\u180b-\u180f\u2000-\u200d\u202f"
    "\u205f-\u206f\u2800\u3000\u3164\ufe00-\ufe0f\uffa0\ufff0-\ufffb"
    "\U0001bca0-\U0001bca3\U0001d173-\U0001d17a\U000e0000-\U000e0fff]"
)


def _escape(match: re.Match[str]) -> str:
    return ascii(match[0])[1:-1]


def printable(line: str) -> str:
    """Return `line` with every character that could act written as an escape."""
    return _ACTIVE.sub(_escape, line)


def counted(number: int, noun: str) -> str:
    """Write "1 file" or "2 files"."""
    return f"{number} {noun}{'' if number == 1 else 's'}"


def verbatim(text: str) -> str:
    """Put all of a text between backticks that it cannot leave, with nothing hidden."""
    escaped = _INVISIBLE.sub(_escape, printable(text)).replace("`", r"\u0060")
    return f"`{escaped or ' '}`"


def code(text: str) -> str:
    """Do as `verbatim`, but cut a long text."""
    is_short = len(text) <= _LONGEST_CODE
    return verbatim(text if is_short else f"{text[:_LONGEST_CODE]}...")


def listed(items: Sequence[str], word: str = "or", most: int | None = 8) -> str:
    """Write "a, b or c"."""
    if most and len(items) > most:
        items = [*items[: most - 1], f"{len(items) - most + 1} more"]
    return f" {word} ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))
