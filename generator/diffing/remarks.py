"""Changes to what a server says in words and hints. Nothing fails, but a model acts on it."""

import json
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from ..text import code

_CONTEXT = 30
_RULES = {
    **dict.fromkeys(["description", "title", "examples"], "description-changed"),
    "default": "default-changed",
    "format": "undecided",
}
_DATA = {"const", "default", "enum", "examples"}

Remarks = dict[tuple[str | None, str], dict[str, str]]
"""By member name and keyword: each value as JSON, and the path where it stands."""


def spelled(value: Any) -> str:
    """Return text by which to compare JSON values, as Python takes true for 1."""
    return json.dumps(value, ensure_ascii=False, sort_keys=True)


def _shared(was: str, now: str) -> int:
    """Count the characters at the start that need not be shown."""
    parting = (n for n, (a, b) in enumerate(zip(was, now, strict=False)) if a != b)
    return max(next(parting, min(len(was), len(now))) - _CONTEXT, 0)


def show_change(was: str, now: str) -> str:
    """Show two texts from just before they part, as a long one is cut."""
    start = _shared(was, now)
    end = _shared(was[start:][::-1], now[start:][::-1])

    def excerpt(text: str) -> str:
        if not text:
            return "absent"
        middle = text[start : len(text) - end]
        return code("..." * bool(start) + middle + "..." * bool(end))

    return f"is now {excerpt(now)}, and was {excerpt(was)}"


def schema_remarks(old: Any, new: Any) -> Iterator[tuple[str, str, str]]:
    """Yield the rule, path and text of each changed keyword that asserts nothing.

    They are matched by the name of their member, so moving a definition is no change.
    """
    before, after = _remarks(old), _remarks(new)
    # A definition's description becomes its member's when it is written inline.
    kept = _texts(before) & _texts(after)
    moved = kept & {
        text
        for remarks in (before, after)
        for keyword in _RULES
        for text in remarks[None, keyword]
    }

    def only_in(own: dict[str, str], other: dict[str, str]) -> dict[str, str]:
        return {text: own[text] for text in own if not (text in other or text in moved)}

    for key in sorted(before.keys() & after.keys(), key=str):
        was, now = only_in(before[key], after[key]), only_in(after[key], before[key])
        if was or now:
            change = show_change(", ".join(was), ", ".join(now))
            path = next(iter((now or was).values()))
            yield _RULES[key[1]], path, f"changed in {code(key[1])}, which {change}"


def _remarks(schema: Any) -> Remarks:
    found: Remarks = defaultdict(dict)
    pending: list[tuple[Any, str | None, str]] = [(schema, None, "")]
    for node, name, path in pending:
        if isinstance(node, list):
            pending += [(item, name, path) for item in node]
        elif isinstance(node, dict):
            for keyword in _RULES:
                texts = found[name, keyword]
                if node.get(keyword) is not None:
                    texts[spelled(node[keyword])] = path
            for keyword, inner in node.items():
                if keyword == "properties" and isinstance(inner, dict):
                    pending += [(v, k, f"{path}.{k}") for k, v in inner.items()]
                elif keyword in ("$defs", "definitions") and isinstance(inner, dict):
                    pending += [(v, None, f"#{k}") for k, v in inner.items()]
                elif keyword not in _DATA:
                    pending.append((inner, name, path + "[]" * (keyword == "items")))
    return found


def _texts(remarks: Remarks) -> set[str]:
    return {text for texts in remarks.values() for text in texts}
