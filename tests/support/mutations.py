"""Seeded edits to a raw schema: some that change the wire, and some that must not."""

import copy
import json

from . import spec

OTHER = {"client": "server", "server": "client"}


def nodes(document, node, seen=None):
    """Yield every schema that a value of `node` may meet, once."""
    seen = set() if seen is None else seen
    if not isinstance(node, dict) or id(node) in seen:
        return
    seen.add(id(node))
    yield node
    inside = [
        *node.get("anyOf", []),
        *node.get("allOf", []),
        *node.get("properties", {}).values(),
    ]
    inside += [node.get("items"), node.get("additionalProperties")]
    if "$ref" in node:
        inside.append(spec.definitions(document)[node["$ref"].rpartition("/")[2]])
    for child in inside:
        yield from nodes(document, child, seen)


def _optional(node):
    return [
        key for key in node.get("properties", {}) if key not in node.get("required", [])
    ]


def _is(node, kind):
    return node.get("type") == kind and not node.keys() & {
        "const",
        "enum",
        "maximum",
        "maxItems",
    }


# Each has the rule that must report it, its effects, where it applies, and the edit.
MUTATIONS = [
    ("required-member-added", "narrows", lambda n: "properties" in n, lambda n: (n["properties"].update(zest={"type": "string"}), n.setdefault("required", []).append("zest"))),
    ("member-added", "", lambda n: "properties" in n, lambda n: n["properties"].update(zest={"type": "string"})),
    ("member-now-required", "narrows", lambda n: _optional(n) and "anyOf" not in n, lambda n: n.update(required=[*n.get("required", []), _optional(n)[-1]])),
    ("member-now-optional", "widens", lambda n: {"name", "uri"} & {*n.get("required", [])}, lambda n: n["required"].remove(min({"name", "uri"} & {*n["required"]}))),
    ("object-closed", "narrows", lambda n: n.get("properties") and "method" not in n["properties"], lambda n: n.update(additionalProperties=False)),
    ("type-changed", "narrows widens", lambda n: _is(n, "boolean"), lambda n: n.update(type="string")),
    ("type-added", "widens", lambda n: _is(n, "string"), lambda n: n.update(type=["string", "null"])),
    ("type-removed", "narrows", lambda n: _is(n, "number"), lambda n: n.update(type="integer")),
    ("enum-value-added", "widens", lambda n: "enum" in n, lambda n: n["enum"].append("zest")),
    ("enum-value-removed", "narrows", lambda n: len(n.get("enum", [])) > 2, lambda n: n["enum"].pop()),
    ("enum-closed", "narrows", lambda n: _is(n, "string"), lambda n: n.update(enum=["p", "q"])),
    ("constant-changed", "narrows widens", lambda n: n.get("const") in ("text", "object", "image"), lambda n: n.update(const="zest")),
    ("bound-tightened", "narrows", lambda n: _is(n, "string"), lambda n: n.update(maxLength=40)),
    ("bound-tightened", "narrows", lambda n: _is(n, "array"), lambda n: n.update(minItems=2)),
    ("bound-loosened", "widens", lambda n: "maximum" in n, lambda n: n.update(maximum=1.5)),
    ("pattern-added", "narrows", lambda n: _is(n, "string"), lambda n: n.update(pattern="^[a-f]{2}-\\d+$")),
    ("arm-added", "widens", lambda n: any("TextContent" in str(a) for a in n.get("anyOf", [])), lambda n: n["anyOf"].append({"type": "object", "properties": {"type": {"const": "zest"}}, "required": ["type"]})),
    ("arm-removed", "narrows", lambda n: "TextContent" in str(n.get("anyOf", [0])[0]), lambda n: n["anyOf"].pop(0)),
]  # fmt: skip


def _everywhere(document, edit):
    document = copy.deepcopy(document)
    seen = set()
    for definition in list(spec.definitions(document).values()):
        for node in list(nodes(document, definition, seen)):
            edit(document, node)
    return document


def reorder(document, random):
    def shuffle(_, node):
        for key in {"anyOf", "allOf", "required", "enum", "type"} & node.keys():
            if isinstance(node[key], list):
                node[key].sort(key=lambda _: random.random())
        if "properties" in node:
            node["properties"] = dict(reversed(node["properties"].items()))
        node["description"] = "Reworded."

    return _everywhere(document, shuffle)


def other_container(document, random):
    old = spec.container(document)
    new = {"$defs": "definitions", "definitions": "$defs"}[old]
    return json.loads(
        json.dumps(document)
        .replace(f'"{old}"', f'"{new}"')
        .replace(f"#/{old}/", f"#/{new}/")
    )


def extract(document, random):
    """Move members' schemas into definitions of their own."""

    def move(document, node):
        for key, member in node.get("properties", {}).items():
            if random.random() < 0.4 or key == "params":
                name = f"Part{len(spec.definitions(document))}"
                spec.definitions(document)[name] = member
                node["properties"][key] = {
                    "$ref": f"#/{spec.container(document)}/{name}"
                }

    return _everywhere(document, move)


def inline(document, random):
    def paste(document, node):
        for key, member in node.get("properties", {}).items():
            if "$ref" in member and random.random() < 0.4:
                target = spec.definitions(document)[member["$ref"].rpartition("/")[2]]
                node["properties"][key] = copy.deepcopy(target)

    return _everywhere(document, paste)


def respell(document, random):
    """Split objects over `allOf`, and write enums and type lists as `anyOf`."""

    def rewrite(_, node):
        if random.random() < 0.5 or "anyOf" in node:
            return
        if "enum" in node:
            node["anyOf"] = [{"const": value} for value in node.pop("enum")]
        elif isinstance(node.get("type"), list):
            node["anyOf"] = [{"type": kind} for kind in node.pop("type")]
        elif "properties" in node and "allOf" not in node:
            node["allOf"] = [
                {"properties": {k: v}} for k, v in node.pop("properties").items()
            ]

    return _everywhere(document, rewrite)


REFACTORINGS = [reorder, other_container, extract, inline, respell]
