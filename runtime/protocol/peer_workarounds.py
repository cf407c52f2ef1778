"""Mends what well-known peers send against the specification."""

from typing import Any

from .data import JsonObject, dig


def mended(data: Any) -> Any:
    """Return a mended copy of `data`, or an equal value if there is nothing to mend."""
    return _with_ttl(_with_plain_form_fields(data))


def _with_ttl(data: Any) -> Any:
    """The Python SDK leaves out a task's `ttl` where it should be null."""
    if dig(data, "task", "taskId"):
        return data | {"task": _with_ttl(data["task"])}
    return {"ttl": None} | data if dig(data, "taskId") else data


def _with_plain_form_fields(data: Any) -> Any:
    if isinstance(requests := dig(data, "inputRequests"), dict):
        requests = {key: _with_plain_form_fields(r) for key, r in requests.items()}
        return data | {"inputRequests": requests}
    schema = dig(data, "params", "requestedSchema")
    if not isinstance(dig(schema, "properties"), dict):
        return data
    return data | {"params": data["params"] | {"requestedSchema": plain_form(schema)}}


def plain_form(schema: JsonObject) -> JsonObject:
    fields = {name: _plain_field(f) for name, f in schema["properties"].items()}
    return schema | {"properties": fields}


def _plain_field(field: JsonObject) -> JsonObject:
    """Read the Python SDK's `anyOf` of a primitive and null as an optional primitive."""
    match dig(field, "anyOf"):
        case (
            [dict(arm), {"type": "null"}] | [{"type": "null"}, dict(arm)] | [dict(arm)]
        ):
            merged = arm | field
            return {k: v for k, v in merged.items() if k != "anyOf" and v is not None}
    return field
