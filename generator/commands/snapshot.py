"""`mcpgen snapshot`: record what a server lists, or check it against the record."""

import asyncio
import json
from functools import partial
from pathlib import Path
from typing import Any

import click

from .. import __version__, bundled
from .. import generated as mcp
from ..diffing.snapshots import snapshot_changes
from ..errors import ToolError
from ..files import existing_text, write_atomically
from ..generated._runtime.client.pagination import pages
from ..generated._runtime.client.session import Call
from ..generated._runtime.errors import METHOD_NOT_FOUND
from ..generated._runtime.protocol.data import without
from ..reading.revision import load_bundled
from ..shapes import Boolean, Definitions, Object, Ref, Shape, resolve
from ..snapshots import (
    LISTINGS,
    NAMESAKES,
    Entry,
    LaterFormat,
    Listing,
    Snapshot,
    check_entries,
    is_snapshot,
    read_snapshot,
)
from ..sources import LARGEST, Request, Source
from ..text import Say, code, counted, listed, printable
from .diff import Reporting, report

MOST_PAGES = 10_000
_MOST_SECONDS = 600
_TOO_LARGE = f"the snapshot would be larger than {LARGEST >> 20} MiB"


def write(target: mcp.Command | mcp.Http, out: Path, say: Say) -> None:
    before = Source(None, str(out), existing_text(out))
    if before.text.strip():
        _refuse_loss(before)
    snapshot = _take(target, _every_capability(), None)
    text = snapshot.text()
    if len(text) > LARGEST:
        raise ToolError(_TOO_LARGE)
    if text != before.text:
        write_atomically(out.resolve(), text)
    counts = [counted(len(snapshot.entries[kind]), kind.noun) for kind in LISTINGS]
    say(f"{out} has {listed(counts, 'and')}, as of {snapshot.revision}.")


def check(target: mcp.Command | mcp.Http, out: Path, reporting: Reporting) -> bool:
    """Print how the server differs from the file. Return whether that passes."""
    old = read_snapshot(Request(None, str(out)).fetch())
    if old.revision not in mcp.REVISIONS:
        raise ToolError(f"{out}: this mcpgen does not speak {old.revision}")
    live = _take(target, old.capabilities, [old.revision])
    # Through text, so that both sides have their numbers read alike.
    new = read_snapshot(Source(None, "the server", live.text()))
    passes = report(f"{out} to the server", snapshot_changes(old, new), reporting)
    if not passes and reporting.format == "text":
        click.echo("If this is meant, run the command without --check.")
    return passes


def _refuse_loss(before: Source) -> None:
    if not is_snapshot(before):
        raise ToolError(f"{before.label} is not a snapshot: move it, or change --out")
    try:
        read_snapshot(before)
    except LaterFormat:
        raise
    except ToolError:
        return  # a new snapshot is the way to mend a merge conflict


def _every_capability() -> dict[str, Any]:
    """Return all that a client can declare in any revision."""

    def declare(into: dict[str, Any], shape: Shape, definitions: Definitions) -> None:
        shape = resolve(shape, definitions)
        if not isinstance(shape, Object):
            return
        for name, member in shape.members.items():
            if isinstance(member.shape, Boolean):
                into[name] = True
            else:
                declare(into.setdefault(name, {}), member.shape, definitions)

    declared: dict[str, Any] = {}
    for date in bundled.dates():
        declare(declared, Ref("ClientCapabilities"), load_bundled(date).definitions)
    return declared


def _take(
    target: mcp.Command | mcp.Http,
    capabilities: dict[str, Any],
    revisions: list[str] | None,
) -> Snapshot:
    async def listen() -> Snapshot:
        client = mcp.Client(
            target,
            name="mcpgen",
            version=__version__,
            capabilities=capabilities,
            revisions=revisions,
        )
        if "roots" in capabilities:  # servers ask for them as they start
            client.on_list_roots(lambda _: mcp.ListRootsResult(roots=[]))
        async with asyncio.timeout(_MOST_SECONDS), client:
            server = client.server
            return Snapshot(
                server.revision,
                capabilities,
                server.instructions,
                {listing: await _list(client, listing) for listing in LISTINGS},
            )

    try:
        return asyncio.run(listen())
    except (
        mcp.NegotiationError,
        mcp.ProtocolError,
        mcp.TranslationError,
        OSError,
        ValueError,
    ) as error:
        # The rest is the child's stderr, which was shown as it came.
        reason = str(error).partition("\n")[0] or "it did not finish in time"
        raise ToolError(f"cannot list the server: {reason}") from None


async def _list(client: mcp.Client, listing: Listing) -> dict[str, Entry]:
    entries: dict[str, Entry] = {}
    size = 0
    async for page in pages(listing.lists, partial(_page, client, listing), MOST_PAGES):
        size += len(json.dumps(page, allow_nan=False))
        if size > LARGEST:
            raise ToolError(_TOO_LARGE)
        for sent in check_entries(listing, page.get(listing.member)):
            # `_meta` is a vendor's own data, and may be secret or fleeting.
            entry = without(sent, "_meta", NAMESAKES)
            first = entries.setdefault(key := entry[listing.key], entry)
            if without(first, NAMESAKES) != entry:  # a client may take either
                first.setdefault(NAMESAKES, []).append(entry)
                notice = f"The server has more than one {listing.noun} {code(key)}."
                click.echo(printable(notice), err=True)
    return entries


async def _page(client: mcp.Client, listing: Listing, params: dict[str, Any]) -> Entry:
    """Ask for a page as it is on the wire: a typed call refuses all for one odd entry."""
    session = client._session
    empty: Entry = {listing.member: []}
    try:
        return await session.send(Call(listing.lists, params, session.revision))
    except mcp.NotNegotiated:
        return empty
    except mcp.RemoteError as error:
        # Many servers have resources and no method for templates, or the reverse.
        if error.code == METHOD_NOT_FOUND and not params:
            return empty
        raise ToolError(f"{listing.lists} failed: {code(error.message)}") from None
