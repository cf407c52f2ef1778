"""Changes to what a schema says in words and hints. Nothing fails, but a model acts on it."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from ..text import code, listed, verbatim
from .excerpts import show_change

_RULES = {
    **dict.fromkeys(["description", "title", "examples"], "description-changed"),
    "default": "default-changed",
    "format": "undecided",
}
_DATA = {"const", "default", "enum", "examples"}
_ENCODER = json.JSONEncoder(ensure_ascii=False, sort_keys=True)


def spelled(value: Any) -> str:
    """Return text by which to compare JSON values, as Python takes true for 1."""
    return _ENCODER.encode(value)


@dataclass(frozen=True)
class Remark:
    """One keyword that asserts nothing."""

    path: str
    member: str | None
    """The name of the member that it describes. None at the top of a definition."""
    keyword: str
    text: str


class Remarks:
    """All the remarks of one schema."""

    def __init__(self, schema: Any) -> None:
        self.all: list[Remark] = []
        self.members: dict[str, str | None] = {}
        """For the path of each subschema, the name of its member."""
        pending: list[tuple[Any, str | None, str]] = [(schema, None, "")]
        for node, name, path in pending:
            if isinstance(node, list):
                pending += [(item, name, path) for item in node]
            elif isinstance(node, dict):
                self.members[path] = name
                for keyword, inner in node.items():
                    if keyword in _RULES and (
                        inner is not None or keyword == "default"
                    ):
                        self.all.append(Remark(path, name, keyword, spelled(inner)))
                    elif keyword == "properties" and isinstance(inner, dict):
                        pending += [(v, k, f"{path}.{k}") for k, v in inner.items()]
                    elif keyword in ("$defs", "definitions") and isinstance(
                        inner, dict
                    ):
                        pending += [(v, None, f"#{k}") for k, v in inner.items()]
                    elif keyword not in _DATA:
                        step = "[]" * (keyword == "items")
                        pending.append((inner, name, path + step))

    def not_in(self, other: "Remarks") -> Iterator[Remark]:
        """Yield those that `other` lacks, even at a place that they may have moved to."""
        anywhere = _members_by_text(other.all)
        elsewhere = _members_by_text(r for r in other.all if r.path not in self.members)
        same = set(other.all)
        for remark in self.all:
            places = elsewhere if remark.path in other.members else anywhere
            names = places[remark.keyword, remark.text]
            # A definition's description becomes its member's when it is written inline.
            has_moved = names and (
                remark.member is None or {None, remark.member} & names
            )
            if remark not in same and not has_moved:
                yield remark


def _members_by_text(
    remarks: Iterable[Remark],
) -> defaultdict[tuple[str, str], set[str | None]]:
    found = defaultdict(set)
    for remark in remarks:
        found[remark.keyword, remark.text].add(remark.member)
    return found


def compare_remarks(
    before: Remarks, after: Remarks
) -> tuple[list[tuple[str, str, str]], list[Remark]]:
    """Return the rule, path and text of each change, and the remarks of new members.

    Where a path is in one schema only, remarks are matched by the name of their member,
    so moving a definition is no change.
    """
    paths = before.members.keys() & after.members.keys()
    names = {*before.members.values()} & {*after.members.values()}
    groups: dict[Any, tuple[list[Remark], list[Remark]]] = defaultdict(lambda: ([], []))
    on_new_members = []
    for side, remarks in enumerate([before.not_in(after), after.not_in(before)]):
        for remark in remarks:
            if remark.member in names:
                path = remark.path if remark.path in paths else None
                groups[path, remark.member, remark.keyword][side].append(remark)
            elif side:
                on_new_members.append(remark)
    changes = []
    for (*_, keyword), (was, now) in groups.items():
        texts = (", ".join(dict.fromkeys(r.text for r in side)) for side in (was, now))
        text = f"changed in {code(keyword)}, which {show_change(*texts)}"
        changes.append((_RULES[keyword], (now or was)[0].path, text))
    return changes, on_new_members


def saying(remarks: Iterable[Remark]) -> str:
    """Write the end of a sentence that shows what something new tells a model."""
    said = (f"{r.keyword}: {r.text}" for r in remarks if r.keyword != "format")
    quoted = [*map(verbatim, dict.fromkeys(said))]
    return f", with {listed(quoted, 'and', most=None)}" if quoted else ""
