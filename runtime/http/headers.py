"""The headers that mirror a stateless request's body, for the sake of proxies."""

import base64
import re
from collections.abc import Iterator, Mapping
from typing import Any, TypeAlias

from ..errors import HEADER_MISMATCH, ProtocolError, quote
from ..protocol.data import JsonObject, dig
from ..protocol.negotiation import PROTOCOL_VERSION

VERSION = "mcp-protocol-version"
SESSION = "mcp-session-id"
LAST_EVENT = "last-event-id"
JSON, EVENTS = "application/json", "text/event-stream"

Mirrored: TypeAlias = Mapping[str, tuple[str, ...]]
"""For each header of a tool, the path to its argument."""

_MARK = "x-mcp-header"
_PARAM = "mcp-param-"
_NAMED_BY = {
    "tools/call": "name",
    "prompts/get": "name",
    "resources/read": "uri",
    **dict.fromkeys(["tasks/get", "tasks/update", "tasks/cancel"], "taskId"),
}
_TOKEN = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")
_PLAIN = re.compile(r"(?:[!-~](?:[ -~]*[!-~])?)?")
_ENCODED = re.compile(r"=\?base64\?(.*)\?=")


def mirrored_arguments(schema: Any) -> Mirrored:
    """Read the `x-mcp-header` marks of an input schema. Raises ValueError on a bad one."""
    found: dict[str, tuple[str, ...]] = {}
    for path, node in _marked(schema, ()):
        name, kinds = node[_MARK], node.get("type")
        header = f"{_PARAM}{name}".lower()
        if not path:
            raise ValueError(
                f"{_MARK} must be on a property that only `properties` lead to."
            )
        if not isinstance(name, str) or not _TOKEN.fullmatch(name) or header in found:
            raise ValueError(
                f"{_MARK} {quote(name)} is no header name, or is used twice."
            )
        # An argument that is null has no header, but it must be able to have a value.
        kinds = [
            k for k in (kinds if isinstance(kinds, list) else [kinds]) if k != "null"
        ]
        if not kinds or any(k not in ("string", "integer", "boolean") for k in kinds):
            raise ValueError(f"{_MARK} {name} must be on a string, integer or boolean.")
        found[header] = path
    return found


def _marked(
    node: Any, path: tuple[str, ...] | None
) -> Iterator[tuple[tuple[str, ...] | None, Any]]:
    """Yield each marked schema, with its path if it has a fixed one."""
    if isinstance(node, list):
        for item in node:
            yield from _marked(item, None)
    elif isinstance(node, dict):
        if _MARK in node:
            yield path, node
        for key, inner in node.items():
            if key == "properties" and isinstance(inner, dict):
                for name, member in inner.items():
                    yield from _marked(member, None if path is None else (*path, name))
            elif key not in ("const", "default", "enum", "examples"):
                yield from _marked(inner, None)


def _values(message: JsonObject, tools: Mapping[str, Mirrored]) -> dict[str, Any]:
    method, params = message["method"], message.get("params")
    values = {VERSION: dig(params, "_meta", PROTOCOL_VERSION), "mcp-method": method}
    if isinstance(method, str) and method in _NAMED_BY:
        values["mcp-name"] = name = dig(params, _NAMED_BY[method])
        if method == "tools/call" and isinstance(name, str) and name in tools:
            for header, path in tools[name].items():
                values[header] = dig(params, "arguments", *path)
    return values


def _spelled(value: Any) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def headers_of(message: JsonObject, tools: Mapping[str, Mirrored]) -> dict[str, str]:
    headers = {}
    for header, value in _values(message, tools).items():
        if isinstance(value, str | int | float):
            text = _spelled(value)
            if not _PLAIN.fullmatch(text) or _ENCODED.fullmatch(text):
                encoded = base64.b64encode(text.encode(errors="replace")).decode()
                text = f"=?base64?{encoded}?="
            headers[header] = text
    return headers


def check_headers(
    headers: Mapping[str, str], message: JsonObject, tools: Mapping[str, Mirrored]
) -> None:
    """Raise -32020 unless the headers say what the body does."""
    for header, value in _values(message, tools).items():
        stated = headers.get(header)
        if value is None:
            # A body that lacks what it must have gets an error of its own.
            agrees = stated is None or not header.startswith(_PARAM)
        else:
            agrees = stated is not None and _says(stated.strip(" \t"), value)
        if not agrees:
            fault = "is missing" if stated is None else "does not match the body"
            raise ProtocolError(HEADER_MISMATCH, f"The header {header} {fault}.")


def _says(text: str, value: Any) -> bool:
    if text == value and text.isascii() and text.isprintable() and "=?" not in text:
        return True
    try:
        if encoded := _ENCODED.fullmatch(text):
            text = base64.b64decode(encoded[1], validate=True).decode()
        elif not _PLAIN.fullmatch(text):
            return False
        return text == _spelled(value) or (
            type(value) in (int, float) and float(text) == value
        )
    except ValueError:
        return False
