"""The snapshot file: what one server lists, as stable JSON."""

import json
import re
from dataclasses import dataclass
from typing import Any

from .errors import ToolError
from .sources import Source

FORMAT = 1
_MARK = "mcpgenSnapshot"
NAMESAKES = "mcpgenNamesakes"
"""The member of an entry that holds the other entries with its name or URI."""
_CREDENTIAL = re.compile(
    r"""
    ( ^[a-z][a-z0-9+.:-]* :// [^/?#@:]* : ) [^/?#{}]+ (?=@)
    | ( [?&;] [\w-]* (?:token|secret|password|signature|api[_-]?key) = ) [^&;#{}]+
    """,
    re.IGNORECASE | re.VERBOSE,
)
"""In a URI, a password or the value of a query parameter that is named like a secret."""

Entry = dict[str, Any]


@dataclass(frozen=True)
class Listing:
    """One kind of thing that a server lists."""

    noun: str
    member: str
    """Holds the entries, in a page and in the file."""
    key: str
    """The member that tells entries apart."""
    lists: str
    uses: str
    """The method that a caller uses an entry with."""
    definition: str
    """What the revisions' schemas call an entry."""


TOOLS = Listing("tool", "tools", "name", "tools/list", "tools/call", "Tool")
PROMPTS = Listing("prompt", "prompts", "name", "prompts/list", "prompts/get", "Prompt")
RESOURCES = Listing(
    "resource", "resources", "uri", "resources/list", "resources/read", "Resource"
)
LISTINGS = (
    TOOLS,
    PROMPTS,
    RESOURCES,
    Listing(
        "template",
        "resourceTemplates",
        "uriTemplate",
        "resources/templates/list",
        "resources/read",
        "ResourceTemplate",
    ),
)


@dataclass(frozen=True)
class Snapshot:
    revision: str
    capabilities: dict[str, Any]
    """What the client declared."""
    instructions: str | None
    entries: dict[Listing, dict[str, Entry]]

    def text(self) -> str:
        document: dict[str, Any] = {
            _MARK: FORMAT,
            "revision": self.revision,
            "clientCapabilities": self.capabilities,
            "instructions": self.instructions,
        }
        for listing, entries in self.entries.items():
            masked = _masked(listing, entries)
            document[listing.member] = [masked[key] for key in sorted(masked)]
        # ASCII alone, so that no character can hide from a reviewer.
        return json.dumps(document, indent=2, sort_keys=True) + "\n"


def _masked(listing: Listing, entries: dict[str, Entry]) -> dict[str, Entry]:
    """Hide the credentials in URIs, since a snapshot is committed and its changes logged."""
    if listing.key == "name":
        return entries
    masked: dict[str, Entry] = {}
    for uri in sorted(entries):
        safe = _CREDENTIAL.sub(r"\1\2***", uri)
        entry = {
            member: value.replace(uri, safe) if isinstance(value, str) else value
            for member, value in entries[uri].items()
        }
        masked.setdefault(safe, entry)
    return masked


class LaterFormat(ToolError):
    pass


def is_snapshot(source: Source) -> bool:
    """Say whether a file is meant as a snapshot, even if it is damaged."""
    return f'"{_MARK}"' in source.text


def read_snapshot(source: Source) -> Snapshot:
    with source.blamed():
        return _read(source.document())


def _read(document: Any) -> Snapshot:
    if not isinstance(document, dict) or _MARK not in document:
        raise ToolError("not a snapshot: `mcpgen snapshot` writes one")
    version = document[_MARK]
    if type(version) is not int or version < 1:
        raise ToolError(f"{_MARK} must be a format's number, such as {FORMAT}")
    if version > FORMAT:
        raise LaterFormat(
            f"it has format {version}, and this mcpgen reads {FORMAT}: upgrade mcpgen"
        )
    for key, kind, wanted in (
        ("revision", str, "a string"),
        ("clientCapabilities", dict, "an object"),
        ("instructions", str | None, "a string or null"),
    ):
        if not isinstance(document.get(key), kind):
            raise ToolError(f"{key} must be {wanted}")
    entries = {}
    for listing in LISTINGS:
        found = check_entries(listing, document.get(listing.member))
        entries[listing] = {entry[listing.key]: entry for entry in found}
        if len(entries[listing]) < len(found):
            raise ToolError(f"two {listing.member} have the same {listing.key}")
        # A file that was written with its credentials must still equal its server.
        entries[listing] = _masked(listing, entries[listing])
    return Snapshot(
        document["revision"],
        document["clientCapabilities"],
        document.get("instructions"),
        entries,
    )


def check_entries(listing: Listing, entries: Any) -> list[Entry]:
    """Demand no more than a key of each, so that an untidy one costs the others nothing."""
    if not isinstance(entries, list):
        raise ToolError(f"{listing.member} must be a list")
    for index, entry in enumerate(entries):
        if not isinstance(entry, dict) or not isinstance(entry.get(listing.key), str):
            raise ToolError(f"{listing.member}[{index}] has no {listing.key}")
    return entries
