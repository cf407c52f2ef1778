"""Reads what a server says of a tool's or prompt's values, however untidy."""

from dataclasses import dataclass
from typing import Any

from ..errors import ToolError
from ..shapes import ANYTHING, Shape, Unread
from .keywords import BeyondLimit, Reader

BROKEN = "a broken schema"
"""Stands for the keywords of a subschema that has a fault."""


@dataclass(frozen=True)
class ToolSchema:
    """One schema of one tool. Its definitions are its own."""

    root: Shape
    definitions: dict[str, Shape]
    faults: list[str]
    """What is wrong with each part that was read as any value."""
    invalid: list[str]
    """The faults that any reader of JSON Schema would find."""
    remote: list[str]
    """The references that lead out of the document."""


class _Forgiving(Reader):
    """Loses only the subschema that has a fault."""

    def __init__(self, document: Any) -> None:
        super().__init__(document)
        self.faults: list[ToolError] = []
        self.remote: list[str] = []
        self.has_ids = False
        """Whether a subschema has an `$id`."""

    def read(self, node: Any, pointer: str, depth: int) -> Shape:
        self.has_ids |= pointer != "#" and isinstance(node, dict) and "$id" in node
        try:
            return super().read(node, pointer, depth)
        except ToolError as error:
            self.faults.append(error)
            return Unread(ANYTHING, {BROKEN: node})

    def _reference(self, target: str, pointer: str) -> Shape:
        if not target.startswith("#") and "//json-schema.org/" not in target:
            self.remote.append(target)
        return super()._reference(target, pointer)


def read_tool_schema(document: Any) -> ToolSchema:
    """Raises ToolError if nothing of it can be read."""
    reader = _Forgiving(document)
    root = reader.at("#")
    definitions = reader.finish().definitions
    faults = [str(fault) for fault in reader.faults]
    if reader.has_ids:  # they change what references mean
        return ToolSchema(root, definitions, faults, [], [])
    invalid = [str(f) for f in reader.faults if not isinstance(f, BeyondLimit)]
    return ToolSchema(root, definitions, faults, invalid, reader.remote)


def prompt_schema(arguments: Any) -> dict[str, Any]:
    """Spell a prompt's arguments as the schema of the object that a caller sends."""
    if not isinstance(arguments, list):
        arguments = []
    named = {
        argument["name"]: argument
        for argument in arguments
        if isinstance(argument, dict) and isinstance(argument.get("name"), str)
    }
    properties = {
        name: {
            "type": "string",
            "description": argument.get("description"),
            "title": argument.get("title"),
        }
        for name, argument in named.items()
    }
    required = [name for name, argument in named.items() if argument.get("required")]
    return {"type": "object", "properties": properties, "required": required}
