"""Reads what a server says of a tool's or prompt's values, however untidy."""

from dataclasses import dataclass
from typing import Any

from ..errors import ToolError
from ..shapes import ANYTHING, Shape, Unread
from .keywords import Reader

BROKEN = "a broken schema"
"""Stands for the keywords of a subschema that has a fault."""


@dataclass(frozen=True)
class ToolSchema:
    """One schema of one tool. Its definitions are its own."""

    root: Shape
    definitions: dict[str, Shape]
    faults: list[str]
    """What is wrong with each part that was read as any value."""


class _Forgiving(Reader):
    """Loses only the subschema that has a fault."""

    def __init__(self, document: Any) -> None:
        super().__init__(document)
        self.faults: list[str] = []

    def read(self, node: Any, pointer: str, depth: int) -> Shape:
        try:
            return super().read(node, pointer, depth)
        except ToolError as error:
            self.faults.append(str(error))
            return Unread(ANYTHING, {BROKEN: node})


def read_tool_schema(document: Any) -> ToolSchema:
    """Raises ToolError if nothing of it can be read."""
    reader = _Forgiving(document)
    root = reader.at("#")
    return ToolSchema(root, reader.finish().definitions, reader.faults)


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
