"""The published files, found through MCP_SPEC_DIR, and `jsonschema` as their judge."""

import json
import os
from functools import cache
from pathlib import Path

import jsonschema
import pytest

from mcpgen import bundled

DATES = bundled.dates()
ROOT = Path(__file__).parents[2]
_SPEC_DIR = (
    os.environ.get("MCP_SPEC_DIR") and Path(os.environ["MCP_SPEC_DIR"]).resolve()
)


def path(name):
    if not _SPEC_DIR:
        pytest.skip("MCP_SPEC_DIR is not set, so the published files are unknown")
    if not (_SPEC_DIR / name).exists():
        pytest.skip(f"MCP_SPEC_DIR has no {name}")
    return _SPEC_DIR / name


def read(name):
    return json.loads(path(name).read_text(encoding="utf-8"))


def published(date):
    return read(f"schema/{date}/schema.json")


def corrected(date):
    """The published schema with the reference list of errata, not the tool's own."""
    document = published(date)
    for erratum in read("errata.json")[date]:
        *steps, last = erratum["pointer"].split("/")[1:]
        node = document
        for step in steps:
            node = node[int(step) if isinstance(node, list) else step]
        assert node.get(last) == erratum["found"]
        node[last] = erratum["should_be"]
    return document


def ours(date):
    return json.loads(bundled.schema_text(date))


def container(document):
    return "$defs" if "$defs" in document else "definitions"


def definitions(document):
    return document[container(document)]


class Judge:
    """Says whether a value fits a definition of one schema document."""

    def __init__(self, document):
        self.document = document
        self.validator = cache(self._validator)

    def _validator(self, name):
        schema = self.document | {"$ref": f"#/{container(self.document)}/{name}"}
        return jsonschema.validators.validator_for(self.document)(schema)

    def accepts(self, name, value):
        return self.validator(name).is_valid(value)


def same_json(left, right):
    """Equal as JSON, with 1, 1.0 and true kept apart."""
    return json.dumps(left, sort_keys=True) == json.dumps(right, sort_keys=True)
