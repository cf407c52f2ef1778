"""What a peer has declared, and what a message needs of it."""

from typing import Any

from ..methods import Method
from .data import JsonObject, dig


def declares(capabilities: JsonObject, path: str | None) -> bool:
    """Say whether a capability is present. It is usually `{}`, which is false."""
    return path is None or dig(capabilities, *path.split(".")) not in (None, False)


def has_extension(capabilities: Any, identifier: str) -> bool:
    return dig(capabilities, "extensions", identifier) is not None


def missing_capability(
    row: Method, params: Any, capabilities: JsonObject
) -> str | None:
    """Return a capability that a request with these params needs, if it is not declared."""
    if row.capability not in ("sampling", "elicitation"):
        return None if declares(capabilities, row.capability) else row.capability
    modes = capabilities.get("elicitation")
    if isinstance(modes, dict) and "url" not in modes:  # naming no mode means forms
        capabilities = capabilities | {"elicitation": {"form": {}}}
    needed = [row.capability]
    if row.capability == "elicitation":
        needed.append(f"elicitation.{dig(params, 'mode') or 'form'}")
    elif dig(params, "tools") or dig(params, "toolChoice"):
        needed.append("sampling.tools")
    return next((path for path in needed if not declares(capabilities, path)), None)
