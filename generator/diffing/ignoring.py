"""The ignore file: findings that a team has looked at and accepts."""

import re
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from ..errors import ToolError
from ..files import read_toml
from .findings import Finding
from .rules import RULES

_KEYS = {"rule", "path", "reason"}


@dataclass(frozen=True)
class Entry:
    rule: str
    path: str
    reason: str

    def covers(self, finding: Finding) -> bool:
        # fnmatch never backtracks far. Of its wildcards, only `*` is one here.
        pattern = re.sub(r"[?[]", r"[\g<0>]", self.path)
        return self.rule == finding.rule and fnmatchcase(finding.path, pattern)


def read_entries(path: Path) -> list[Entry]:
    document = read_toml(path)
    entries = document.pop("ignore", [])
    if document or not isinstance(entries, list):
        raise ToolError(f"{path} may hold only [[ignore]] tables")
    for number, entry in enumerate(entries, 1):
        where = f"{path}: entry {number}"
        if not isinstance(entry, dict) or entry.keys() - _KEYS:
            raise ToolError(f"{where} may have only a rule, a path and a reason")
        for key in sorted(_KEYS):
            if not isinstance(entry.get(key), str) or not entry[key].strip():
                raise ToolError(f"{where} needs a {key}, in quotes")
        if entry["rule"] not in RULES:
            raise ToolError(f"{where} names an unknown rule: {entry['rule']}")
    return [Entry(**entry) for entry in entries]


def sift(
    findings: list[Finding], entries: list[Entry]
) -> tuple[list[Finding], list[Entry]]:
    """Return the findings that no entry covers, and the entries that cover none."""
    kept = [f for f in findings if not any(entry.covers(f) for entry in entries)]
    return kept, [entry for entry in entries if not any(map(entry.covers, findings))]
