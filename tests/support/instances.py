"""Seeded values for a JSON Schema: ones meant to fit, and ones with a fault.

It reads the raw schema and shares no code with the tool. It only proposes: `jsonschema`
decides what is valid.
"""

import copy
import random

STRINGS = [
    "",
    "a",
    "5",
    "null",
    "NaN",
    "Ünï 名前 🫖",
    'q"\\\n',
    "HTTP://Ex.com/a/../b",
    "+/+/",
]
INTEGERS = [0, 1, 7, 50, -3, 2**53 + 1, 10**30]
FRACTIONS = [0.0, 0.25, 1.0, 50.0, -1.5, 1e300]
STRAY_KEYS = [
    "x",
    "meta",
    "is_error",
    "mime_type",
    "model_config",
    "copy",
    "名",
    "",
    "a/b",
]
ODD_VALUES = [
    None,
    True,
    False,
    0,
    -1,
    2,
    12.0,
    0.5,
    1.5,
    "5",
    "",
    [],
    [None],
    {},
    {"x": 1},
]


class Instances:
    def __init__(self, document, seed, strays=True):
        self.document = document
        self.random = random.Random(seed)
        self.strays = strays

    def anything(self, depth=0):
        pick = self.random.choice
        kind = self.random.randrange(7 if depth < 2 else 5)
        if kind == 5:
            return [self.anything(depth + 1) for _ in range(pick([0, 1, 2]))]
        if kind == 6:
            return {
                pick(STRAY_KEYS): self.anything(depth + 1) for _ in range(pick([0, 2]))
            }
        return pick([STRINGS, INTEGERS, FRACTIONS, [True, False], [None]][kind])

    def of(self, name):
        key = "$defs" if "$defs" in self.document else "definitions"
        return self.valid(self.document[key][name])

    def valid(self, schema, depth=0):
        pick = self.random.choice
        schema = self._flatten(schema)
        if "const" in schema:
            return schema["const"]
        if "enum" in schema:
            return pick(schema["enum"])
        kind = schema.get("type")
        kind = pick(kind) if isinstance(kind, list) else kind
        if kind == "object":
            return self._object(schema, depth)
        if kind == "array":
            least = schema.get("minItems", 0)
            count = pick([least, least + 1, least + 2]) if depth < 6 else least
            return [
                self.valid(schema.get("items", {}), depth + 1) for _ in range(count)
            ]
        if kind in ("integer", "number"):
            low, high = schema.get("minimum", -1e308), schema.get("maximum", 1e308)
            pool = INTEGERS + FRACTIONS * (kind == "number")
            return pick([n for n in pool if low <= n <= high] or [low])
        pools = {"string": STRINGS, "boolean": [True, False], "null": [None]}
        return pick(pools[kind]) if kind else self.anything()

    def _flatten(self, schema):
        """Follow references, pick an arm of each union, and merge what is left."""
        if isinstance(schema, bool):
            return {}
        merged = {
            k: v
            for k, v in schema.items()
            if k not in ("$ref", "allOf", "anyOf", "oneOf")
        }
        parts = list(schema.get("allOf", []))
        parts += [
            self.random.choice(schema[k]) for k in ("anyOf", "oneOf") if k in schema
        ]
        if "$ref" in schema:
            target = self.document
            for step in schema["$ref"].split("/")[1:]:
                target = target[step]
            parts.append(target)
        for part in map(self._flatten, parts):
            merged |= part | {
                "properties": merged.get("properties", {}) | part.get("properties", {}),
                "required": merged.get("required", []) + part.get("required", []),
            }
        return merged

    def _object(self, schema, depth):
        members = schema.get("properties", {})
        value = {
            key: self.valid(member, depth + 1)
            for key, member in members.items()
            if key in schema.get("required", [])
            or (depth < 8 and self.random.random() < 0.6)
        }
        extra = schema.get("additionalProperties", {})
        is_map = not members or extra not in ({}, True)
        if extra is not False and depth < 8 and (self.strays or is_map):
            for key in self.random.sample(STRAY_KEYS, self.random.choice([0, 1, 2])):
                if key not in members:
                    value[key] = self.valid(extra, depth + 1)
        return value

    def broken(self, value, most):
        """Yield copies of `value`, each with one member removed, replaced or blown up."""
        changes = [
            (place, odd)
            for place in _places(value)
            for odd in [..., None, "many", *self.random.sample(ODD_VALUES, 3)]
        ]
        for place, odd in self.random.sample(changes, min(most, len(changes))):
            root = [copy.deepcopy(value)]
            *steps, last = (0, *place)
            parent = root
            for step in steps:
                parent = parent[step]
            if odd == "many" and isinstance(parent[last], list):
                parent[last] = parent[last][:1] * 101
            elif odd is not ...:
                parent[last] = copy.deepcopy(odd)
            elif place:
                del parent[last]
            yield root[0]


def _places(value, place=()):
    yield place
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield from _places(value[key], (*place, key))
