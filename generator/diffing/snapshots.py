"""What changes between two snapshots of a server, judged for its caller."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ..budget import Budget
from ..comparing.pairs import Comparison
from ..errors import ToolError
from ..reading.tools import prompt_schema, read_tool_schema
from ..reporting import LEVELS
from ..snapshots import LISTINGS, PROMPTS, TOOLS, Entry, Listing, Snapshot
from ..text import code
from .findings import Finding
from .judging import Envelope, Root, judge
from .remarks import schema_remarks, show_change, spelled
from .rules import RULES

_CALLER = frozenset(["client"])
_MEMBER_RULES = {
    "description": "description-changed",
    "title": "description-changed",
    "annotations.title": "description-changed",
    "mimeType": "media-type-changed",
}


def snapshot_changes(old: Snapshot, new: Snapshot) -> list[Finding]:
    findings = []
    for rule, path, was, now in (
        ("revision-changed", "revision", old.revision, new.revision),
        ("detail-changed", "clientCapabilities", old.capabilities, new.capabilities),
        ("description-changed", "instructions", old.instructions, new.instructions),
    ):
        if text := _change(was, now):
            findings.append(Finding(rule, RULES[rule].level, path, text))
    budget = Budget()
    for listing in LISTINGS:
        before, after = old.entries[listing], new.entries[listing]
        for key in sorted({*before, *after}):
            entry = _EntryDiff(listing, key, budget)
            findings += entry.findings(before.get(key), after.get(key))
    # A change that both narrows and widens is told once, at its worst.
    findings.sort(key=lambda finding: -LEVELS.index(finding.level))
    return list({(f.rule, f.path, f.text): f for f in findings}.values())


def _change(was: Any, now: Any) -> str | None:
    old, new = ("" if value is None else spelled(value) for value in (was, now))
    return None if old == new else show_change(old, new)


class _EntryDiff:
    """The changes of one tool, prompt, resource or template."""

    def __init__(self, listing: Listing, key: str, budget: Budget) -> None:
        self._listing = listing
        self._key = key
        self._budget = budget
        self._path = f"{listing.noun}:{key}"
        self._methods = frozenset([listing.uses])

    def _found(self, rule: str, place: str, text: str) -> Finding:
        level = RULES[rule].level
        roles = _CALLER if level == "breaking" else frozenset()
        return Finding(rule, level, self._path + place, text, self._methods, roles)

    def findings(self, was: Entry | None, now: Entry | None) -> Iterator[Finding]:
        if was is None or now is None:
            what, text = ("removed", "is gone") if was else ("added", "is new")
            yield self._found(f"{self._listing.noun}-{what}", "", text)
            return
        old, new = _flat(was), _flat(now)
        for member in sorted({*old, *new}):
            yield from self._member(member, old.get(member), new.get(member))

    def _member(self, member: str, was: Any, now: Any) -> Iterator[Finding]:
        if not (text := _change(was, now)):
            return
        which = self._listing, member
        if which == (TOOLS, "inputSchema"):
            yield from self._schemas(".input", was, now, "client", self._request)
        elif which == (PROMPTS, "arguments"):
            was, now = prompt_schema(was), prompt_schema(now)
            yield from self._schemas(".arguments", was, now, "client", self._request)
        elif which != (TOOLS, "outputSchema"):
            rule = _MEMBER_RULES.get(member, "detail-changed")
            if member.startswith("annotations.") and member.endswith("Hint"):
                rule = "hint-changed"
            elif member == "execution.taskSupport" and "required" in (was, now):
                rule = "task-now-required" if now == "required" else "task-now-optional"
            yield self._found(rule, f".{member}", text)
        elif now is None:
            yield self._found("output-schema-removed", ".output", "has no schema now")
        elif was is None:
            yield self._found("output-schema-added", ".output", "now has a schema")
        else:
            yield from self._schemas(".output", was, now, "server", _response)

    def _request(self, side: int, value: Any) -> Any:
        params = {"name": self._key, "arguments": value}
        method = self._listing.uses
        return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}

    def _schemas(
        self, place: str, was: Any, now: Any, writer: str, envelope: Envelope
    ) -> list[Finding]:
        findings = []
        try:
            with self._budget.spending():
                for rule, path, text in schema_remarks(was, now):
                    findings.append(self._found(rule, place + path, text))
                old, new = read_tool_schema(was), read_tool_schema(now)
                comparison = Comparison(old.definitions, new.definitions)
                top = comparison.compare(old.root, new.root, ("", ""))
                root = Root(self._methods, frozenset([writer]), envelope)
                for finding in judge(comparison, {top: [root]}, _CALLER):
                    findings.append(self._placed(finding, place))
        except ToolError as error:
            text = f"changed, and cannot be compared in full: {code(str(error))}"
            findings.append(self._found("undecided", place, text))
        return findings

    def _placed(self, finding: Finding, place: str) -> Finding:
        in_definition = finding.path[:1] not in ".[{"
        path = self._path + place + "#" * in_definition + finding.path
        if finding.rule == "required-member-removed" and finding.level == "info":
            # The caller may still send it, but to no effect.
            finding = replace(finding, level="warning")
        return replace(finding, path=path)


def _response(side: int, value: Any) -> Any:
    result = {"resultType": "complete", "content": [], "structuredContent": value}
    return {"jsonrpc": "2.0", "id": 1, "result": result}


def _flat(entry: Entry) -> dict[str, Any]:
    """Return an entry's members, with each hint and setting as one of its own."""
    flat = dict(entry)
    for group in ("annotations", "execution"):
        if isinstance(entry.get(group), dict):
            flat |= {f"{group}.{key}": value for key, value in flat.pop(group).items()}
    return flat
