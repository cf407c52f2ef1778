"""Turns what a tool's function returns into a result, and its hint into a schema."""

import secrets
from collections.abc import Iterator
from types import ModuleType
from typing import Any

from pydantic import MISSING, TypeAdapter
from pydantic.json_schema import GenerateJsonSchema

from .. import jsontext
from ..model import Model
from ..protocol.data import JsonObject, as_data
from .request import Request, Written
from .templates import Template

ANY: TypeAdapter[Any] = TypeAdapter(Any)
_BLOCK_MEMBERS = {
    "text": "text",
    "image": "data",
    "audio": "data",
    "resource": "resource",
    "resource_link": "uri",
}
"""For each type of content block, the member by which a dict is known for one."""


def text_result(text: str) -> JsonObject:
    return {"content": [{"type": "text", "text": text}]}


def _has_structured_content(models: ModuleType) -> bool:
    return "structured_content" in models.CallToolResult.model_fields


class ToolResults:
    """Writes the results of one server's tools."""

    def __init__(self, models: ModuleType) -> None:
        self.can_structure = _has_structured_content(models)
        structure = {secrets.token_hex(): 0}
        text = jsontext.write(structure).decode()
        result = text_result(text)
        self._text = Template(lambda _: result, text)
        self._object = Template(
            lambda _: result | {"structuredContent": structure}, text, structure
        )

    def text(self, request: Request, text: str) -> Written:
        return self._text.fill(request, jsontext.write(text))

    def structured(self, request: Request, json: bytes) -> Written | JsonObject:
        """Return JSON as structured content, and as text."""
        text = json.decode()
        if not self.can_structure:
            return self.text(request, text)
        if text.startswith("{"):
            return self._object.fill(request, jsontext.write(text), json)
        return text_result(text) | {"structuredContent": jsontext.parse(json)}

    def blocks(self, request: Request, value: Any, json: bytes = b"") -> JsonObject:
        """Return a value as content blocks, with the `json` that an output schema promises."""
        result = {"content": list(_as_blocks(value, split=True))}
        # An older client would get the JSON as text, with each image in it once more.
        clients_models = request.session.catalog.module(request.revision)
        if json and self.can_structure and _has_structured_content(clients_models):
            return result | {"structuredContent": jsontext.parse(json)}
        return result


def as_json(adapter: TypeAdapter[Any], value: Any) -> bytes:
    """Write a value as JSON. Raises ValueError if JSON cannot carry it."""
    data = adapter.dump_python(value, mode="json", by_alias=True, warnings="error")
    json = jsontext.write(data)
    if json.find(b"null") >= 0:  # which pydantic makes of NaN, where it has no type
        jsontext.check_finite((value,))
    return json


def is_block(kind: Any) -> bool:
    return (
        isinstance(kind, type)
        and Model in kind.__mro__
        and {"annotations", "type"} <= kind.model_fields.keys()  # type: ignore[attr-defined]
    )


def holds_block(value: Any) -> bool:
    """Say whether a value is a content block, or has one in its lists and dicts."""
    kind = type(value)
    if kind is str or kind is int or kind is float:
        return False
    if isinstance(value, dict):
        return any(map(holds_block, value.values()))
    if isinstance(value, list | tuple):
        return any(map(holds_block, value))
    return is_block(kind)


def _as_blocks(value: Any, split: bool = False) -> Iterator[Any]:
    """Yield the blocks in a value, and what lies between them as text."""
    if is_block(type(value)) or _spells_block(value):
        yield as_data(value)
    elif isinstance(value, str):
        yield {"type": "text", "text": value}
    elif isinstance(value, list | tuple) and (split or holds_block(value)):
        for part in value:
            yield from _as_blocks(part)
    elif isinstance(value, dict) and holds_block(value):
        rest = {key: part for key, part in value.items() if not holds_block(part)}
        parts = [part for key, part in value.items() if key not in rest]
        yield from _as_blocks([rest or None, *parts], split=True)
    elif value is not None:
        yield {"type": "text", "text": as_json(ANY, value).decode()}


def _spells_block(value: Any) -> bool:
    kind = value.get("type") if isinstance(value, dict) else None
    return isinstance(kind, str) and _BLOCK_MEMBERS.get(kind, "") in value


def output_schema(adapter: TypeAdapter[Any]) -> tuple[JsonObject, bool]:
    """Return the schema of a return type, and whether it is wrapped as `result`."""
    schema = adapter.json_schema(mode="serialization", schema_generator=_AsSent)
    # The root of a recursive model must still say that it is an object.
    if "$ref" in schema:
        schema = schema["$defs"][schema.pop("$ref").rpartition("/")[2]] | schema
    # Before 2026-07-28 only an object can be structured content.
    if schema.get("type") == "object":
        return schema, False
    shared = {"$defs": schema.pop("$defs")} if "$defs" in schema else {}
    wrapper = {"type": "object", "properties": {"result": schema}}
    return wrapper | {"required": ["result"], **shared}, True


class _AsSent(GenerateJsonSchema):
    """Requires each member that is always sent, as one with a default is."""

    _has_own_serializer = False

    def model_schema(self, schema: Any) -> Any:
        outer = self._has_own_serializer
        self._has_own_serializer = "serialization" in schema  # it may leave members out
        try:
            return super().model_schema(schema)
        finally:
            self._has_own_serializer = outer

    def field_is_required(self, field: Any, total: bool) -> bool:
        inner = field["schema"]
        is_filled_in = (
            inner["type"] == "default" and inner.get("default") is not MISSING
        )
        may_be_left_out = self._has_own_serializer or field.get(
            "serialization_exclude_if"
        )
        if is_filled_in and not may_be_left_out:
            return True
        return super().field_is_required(field, total)
