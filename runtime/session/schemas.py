"""Tool schemas: their two dialects, and validating against one that pydantic did not make."""

import time
from collections.abc import Callable, Iterator, Mapping
from functools import cache, cached_property, lru_cache, partial
from importlib.util import find_spec
from typing import Any, Literal, TypeAlias

from pydantic_core import SchemaValidator, core_schema, to_json

from ..error_messages import spell_path
from ..errors import quote
from .optional import require

Dialect: TypeAlias = Literal["2020-12", "draft-07"]
DRAFT_07 = "http://json-schema.org/draft-07/schema#"
_PATIENCE = 2
_VALIDATORS = {
    "json-schema.org/draft/2020-12/schema": "Draft202012Validator",
    "json-schema.org/draft-07/schema": "Draft7Validator",
}


@cache
def can_validate() -> bool:
    return find_spec("jsonschema") is not None


class RawSchema:
    """A JSON Schema from a user or a peer. No reference is ever fetched."""

    def __init__(self, schema: Mapping[str, Any]) -> None:
        self._schema = schema
        dialect = str(schema.get("$schema", next(iter(_VALIDATORS))))
        name = _VALIDATORS.get(dialect.rpartition("//")[2].removesuffix("#"))
        if name is None:
            raise ValueError(
                f"The dialect {quote(dialect)} is not 2020-12 or draft-07."
            )
        self._name = name

    @cached_property
    def _validator(self) -> Any:
        jsonschema, referencing = (
            require(m, "A raw schema") for m in ("jsonschema", "referencing")
        )
        return getattr(jsonschema, self._name)(
            self._schema, registry=referencing.Registry()
        )

    def fault(self, value: Any, root: str) -> str | None:
        """Say what is wrong with `value`. Raises ValueError if the schema is unusable."""
        try:
            error = next(self._validator.iter_errors(value), None)
        except Exception as failure:  # a broken schema can fail in any way
            raise ValueError(
                f"The schema cannot be used: {quote(str(failure))}"
            ) from None
        return (
            error
            and f"{spell_path([root, *error.absolute_path])}: {error.message[:200]}"
        )


class PeerSchema(RawSchema):
    """A schema that may be hostile: checking against it ends soon, or is given up."""

    @cached_property
    def _validator(self) -> Any:
        stock = super()._validator
        schema = {k: v for k, v in self._schema.items() if k != "$schema"}
        text = to_json(schema)
        for keyword in "patternProperties", "$schema":  # both get past what follows
            if f'"{keyword}":'.encode() in text:
                raise ValueError(f"{keyword} could take any time")
        jsonschema = require("jsonschema", "A raw schema")

        def pattern(_: Any, pattern: str, value: Any, __: Any) -> Iterator[Any]:
            if isinstance(value, str) and not _linear(pattern).isinstance_python(value):
                yield jsonschema.ValidationError(f"it does not match {quote(pattern)}")

        def in_time(follow: Callable[..., Any], *arguments: Any) -> Any:
            if time.monotonic() > self._deadline:
                raise TimeoutError(f"it takes more than {_PATIENCE} seconds")
            return follow(*arguments)

        keywords = {k: partial(in_time, f) for k, f in stock.VALIDATORS.items()}
        kind = jsonschema.validators.extend(
            type(stock), keywords | {"pattern": pattern}
        )
        return kind(schema, registry=require("referencing", "A raw schema").Registry())

    def fault(self, value: Any, root: str) -> str | None:
        self._deadline = time.monotonic() + _PATIENCE
        return super().fault(value, root)


@lru_cache(256)
def _linear(pattern: str) -> SchemaValidator:
    """Compile a pattern for pydantic's engine, which never backtracks."""
    return SchemaValidator(core_schema.str_schema(pattern=pattern))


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
