"""Long-running tool calls, in both of their forms: core tasks, and the later extension."""

from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Any

from ..catalog import Catalog
from ..errors import MISSING_CAPABILITY, RemoteError
from ..protocol.capabilities import has_extension
from ..protocol.data import JsonObject, dig, without
from ..protocol.extensions import Extension
from ..server.context import Context

IDENTIFIER = "io.modelcontextprotocol/tasks"
RELATED = "io.modelcontextprotocol/related-task"
FINAL = ("completed", "failed", "cancelled")


@cache
def extension_of(catalog: Catalog) -> Extension:
    extension: Extension = import_module(f"{catalog.package}.tasks").EXTENSION
    return extension


def offered(capabilities: JsonObject) -> bool:
    """Say whether a server runs tool calls as tasks, in either form."""
    core: Any = dig(capabilities, "tasks", "requests", "tools", "call")
    return core is not None or has_extension(capabilities, IDENTIFIER)


def is_demanded(error: RemoteError, capabilities: JsonObject) -> bool:
    """Say whether an error means that a tool runs only under the extension."""
    wanted = has_extension(dig(error.data, "requiredCapabilities"), IDENTIFIER)
    return error.code == MISSING_CAPABILITY and wanted and offered(capabilities)


def declaring(capabilities: JsonObject, catalog: Catalog, revision: str) -> JsonObject:
    """Add to a server's capabilities the form of tasks that `revision` has."""
    if has_core_tasks(catalog, revision):
        return capabilities | {
            "tasks": {"cancel": {}, "requests": {"tools": {"call": {}}}}
        }
    if "tasks/update" in catalog.extended.get(revision, ()):
        return extension_of(catalog).added_to(capabilities)
    return capabilities


def has_core_tasks(catalog: Catalog, revision: str) -> bool:
    return "tasks/result" in catalog.codec(revision).methods


def marking(
    listing: JsonObject, context: Context, support: Callable[[str], str | None]
) -> JsonObject:
    """Say in a list of tools which can run as tasks, where the revision says that."""
    if not has_core_tasks(context.session.catalog, context.revision):
        return listing
    tools = []
    for tool in listing["tools"]:
        kind = support(tool["name"])
        tools.append(tool | {"execution": {"taskSupport": kind}} if kind else tool)
    return listing | {"tools": tools}


def unmarked(listing: JsonObject) -> JsonObject:
    """Undo that for whoever can run any tool, so that translation hides none."""
    return listing | {"tools": [without(t, "execution") for t in listing["tools"]]}
