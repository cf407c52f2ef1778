"""The two dialects of JSON Schema in which a tool can be described."""

from typing import Any, Literal, TypeAlias

Dialect: TypeAlias = Literal["2020-12", "draft-07"]
DRAFT_07 = "http://json-schema.org/draft-07/schema#"


def as_draft_07(schema: dict[str, Any]) -> dict[str, Any]:
    """Respell a 2020-12 schema that pydantic made."""

    def convert(node: Any) -> Any:
        if not isinstance(node, dict):
            return [convert(arm) for arm in node] if isinstance(node, list) else node
        node = dict(node)
        for key in node.keys() & {"properties", "patternProperties", "$defs"}:
            node[key] = {name: convert(inner) for name, inner in node[key].items()}
        for key in node.keys() & {
            "items",
            "prefixItems",
            "additionalProperties",
            "propertyNames",
            "anyOf",
            "oneOf",
            "allOf",
        }:
            node[key] = convert(node[key])
        if "prefixItems" in node:
            node["additionalItems"] = node.get("items", True)
            node["items"] = node.pop("prefixItems")
        if "$defs" in node:
            node["definitions"] = node.pop("$defs")
        if "$ref" in node:  # draft-07 ignores what stands beside one
            reference = {"$ref": node.pop("$ref").replace("#/$defs/", "#/definitions/")}
            return node | {"allOf": [reference]} if node else reference
        return node

    return {"$schema": DRAFT_07, **convert(schema)}
