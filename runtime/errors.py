"""The failures that a peer can cause. A caller's own mistakes raise built-in errors."""

import json
from typing import Any

PARSE_ERROR = -32700
INVALID_REQUEST = -32600
METHOD_NOT_FOUND = -32601
INVALID_PARAMS = -32602
INTERNAL_ERROR = -32603
UNSUPPORTED_VERSION = -32022

_LONGEST_QUOTE = 80


class ProtocolError(Exception):
    """A message that breaks the protocol, with the JSON-RPC error that answers it."""

    def __init__(
        self, code: int, message: str, data: Any = None, id: str | int | None = None
    ) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message
        self.data = data
        self.id = id
        """The id of the faulty message, where it was readable."""

    def __str__(self) -> str:
        return self.message

    def response(self) -> dict[str, Any]:
        """Return the error response to send, as JSON data."""
        error: dict[str, Any] = {"code": self.code, "message": self.message}
        if self.data is not None:
            error["data"] = self.data
        return {"jsonrpc": "2.0", "id": self.id, "error": error}


class NegotiationError(Exception):
    """The two sides could not agree on a revision."""


def quote(value: object) -> str:
    """Show a peer's value in a message: short, on one line, and inert on a terminal."""
    text = json.dumps(value, default=repr)
    return text if len(text) <= _LONGEST_QUOTE else text[: _LONGEST_QUOTE - 3] + "..."
