"""What changes between two snapshots of a server, judged for its caller."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from ..budget import Budget
from ..comparing.pairs import Comparison
from ..errors import ToolError
from ..reading.tools import ToolSchema, prompt_schema, read_tool_schema
from ..reporting import LEVELS
from ..snapshots import LISTINGS, NAMESAKES, PROMPTS, TOOLS, Entry, Listing, Snapshot
from ..text import code, listed
from .defaults import with_defaults_required
from .excerpts import show_change
from .findings import Finding
from .judging import Envelope, Root, judge
from .remarks import Remark, Remarks, compare_remarks, saying, spelled
from .rules import RULES
from .usability import SCHEMAS, entry_faults, schema_faults

_CALLER = frozenset(["client"])
_MEMBER_RULES = {
    "description": "description-changed",
    "title": "description-changed",
    "annotations.title": "description-changed",
    NAMESAKES: "description-changed",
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
            was, now = before.get(key), after.get(key)
            findings += entry.findings(was, now)
            if now and (old.revision != new.revision or spelled(was) != spelled(now)):
                findings += entry.usability((was, old.revision), (now, new.revision))
    # A change that both narrows and widens is told once, at its worst.
    findings.sort(key=lambda finding: -LEVELS.index(finding.level))
    return list({(f.rule, f.path, f.text): f for f in findings}.values())


def _change(was: Any, now: Any) -> str:
    old, new = ("" if value is None else spelled(value) for value in (was, now))
    return "" if old == new else show_change(old, new)


class _EntryDiff:
    """The changes of one tool, prompt, resource or template."""

    def __init__(self, listing: Listing, key: str, budget: Budget) -> None:
        self._listing = listing
        self._key = key
        self._budget = budget
        self._path = f"{listing.noun}:{key}"
        self._methods = frozenset([listing.uses])
        self._unchanged: set[str] = set()
        self._schemas_read: dict[int, tuple[Any, ToolSchema]] = {}
        """By the id of each document, which is kept so that the id stays its own."""

    def _read(self, document: Any) -> ToolSchema:
        if id(document) not in self._schemas_read:
            self._schemas_read[id(document)] = document, read_tool_schema(document)
        return self._schemas_read[id(document)][1]

    def _found(self, rule: str, place: str, text: str) -> Finding:
        level = RULES[rule].level
        roles = _CALLER if level == "breaking" else frozenset()
        return Finding(rule, level, self._path + place, text, self._methods, roles)

    def findings(self, was: Entry | None, now: Entry | None) -> Iterator[Finding]:
        noun = self._listing.noun
        if now is None:
            yield self._found(f"{noun}-removed", "", "is gone")
        elif was is None:
            yield self._found(f"{noun}-added", "", f"is new{self._saying(now)}")
        else:
            old, new = _flat(was), _flat(now)
            for member in sorted({*old, *new}):
                yield from self._member(member, old.get(member), new.get(member))

    def _saying(self, new: Any) -> str:
        with suppress(ToolError), self._budget.spending():
            return saying(Remarks(new).all)
        return ", and too large to show"

    def usability(self, *sides: tuple[Entry | None, str]) -> Iterator[Finding]:
        """Compare the faults of the old and the new entry, each under its revision."""
        changed = [member for member in SCHEMAS if member not in self._unchanged]
        now = self._faults(*sides[1], changed)
        was = self._faults(*sides[0], changed)
        known = set(was)
        if fresh := [fault for fault in dict.fromkeys(now) if fault not in known]:
            text = f"is refused by clients: {listed(fresh, 'and')}"
            yield self._found("entry-now-unusable", "", text)
        elif was and not self._faults(*sides[1], SCHEMAS):
            yield self._found("entry-now-usable", "", "is no longer refused by clients")

    def _faults(
        self, entry: Entry | None, revision: str, schemas: Iterable[str]
    ) -> list[str]:
        if entry is None:
            return []
        faults = entry_faults(self._listing, entry, revision)
        for member in schemas if self._listing == TOOLS else ():
            # What cannot be read is not known to be wrong, and is reported as undecided.
            if (document := entry.get(member)) is not None:
                with suppress(ToolError), self._budget.spending():
                    faults += schema_faults(member, document, self._read(document))
        return faults

    def _member(self, member: str, was: Any, now: Any) -> Iterator[Finding]:
        if spelled(was) == spelled(now):
            self._unchanged.add(member)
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
            yield self._found(rule, f".{member}", _change(was, now))
        elif now is None:
            yield self._found("output-schema-removed", ".output", "has no schema now")
        elif was is None:
            text = f"now has a schema{self._saying(now)}"
            yield self._found("output-schema-added", ".output", text)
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
        is_result = writer == "server"
        before = after = Remarks(None)
        try:
            with self._budget.spending():
                before, after = Remarks(was), Remarks(now)
                old = self._read(with_defaults_required(was, now) if is_result else was)
                new = self._read(now)
                comparison = Comparison(old.definitions, new.definitions)
                top = comparison.compare(old.root, new.root, ("", ""))
                root = Root(
                    self._methods,
                    frozenset([writer]),
                    envelope,
                    sends_defaults=is_result,
                )
                for finding in judge(comparison, {top: [root]}, _CALLER):
                    findings.append(self._placed(finding, place))
        except ToolError as error:
            text = f"changed, and cannot be compared in full: {code(str(error))}"
            findings.append(self._found("undecided", place, text))
        changes, on_new_members = compare_remarks(before, after)
        findings = self._with_remarks(findings, place, on_new_members)
        return findings + [self._found(r, place + path, t) for r, path, t in changes]

    def _with_remarks(
        self, findings: list[Finding], place: str, remarks: list[Remark]
    ) -> list[Finding]:
        """Show what new members tell a model, in the finding that is nearest to each."""
        if not findings and (words := saying(remarks)):
            return [self._found("description-changed", place, f"has changed{words}")]
        shown: dict[str, list[Remark]] = {finding.path: [] for finding in findings}
        # A new definition has no finding of its own, but a new member or arm leads to it.
        additions = [f.path for f in findings if f.rule.endswith("-added")]
        for remark in remarks if findings else ():
            path = self._path + place + remark.path
            while path and path not in shown:
                path = path[:-2] if path.endswith("[]") else path.rpartition(".")[0]
            shown[path or (additions or [findings[0].path])[0]].append(remark)
        return [replace(f, text=f.text + saying(shown[f.path])) for f in findings]

    def _placed(self, finding: Finding, place: str) -> Finding:
        in_definition = finding.path[:1] not in ".[{"
        path = self._path + place + "#" * in_definition + finding.path
        if finding.rule.endswith("member-removed") and finding.level == "info":
            # Nothing is refused, but the caller sends it in vain, or never gets it.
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
