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
Keywords: TypeAlias = dict[str, Callable[..., Any]]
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
        # With `$schema`, a reference to the root would go back to the stock keywords.
        self._schema = {key: value for key, value in schema.items() if key != "$schema"}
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
        stock = getattr(jsonschema, self._name)
        kind = jsonschema.validators.extend(stock, self._keywords(stock.VALIDATORS))
        return kind(self._schema, registry=referencing.Registry())

    def _keywords(self, stock: Keywords) -> Keywords:
        """Replace the keywords whose refusals grow with the value that they refuse."""
        return stock | {"type": _type, "anyOf": _any_of, "oneOf": _one_of}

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

    def _keywords(self, stock: Keywords) -> Keywords:
        text = to_json(self._schema)
        for keyword in "patternProperties", "$schema":  # both get past what follows
            if f'"{keyword}":'.encode() in text:
                raise ValueError(f"{keyword} could take any time")

        def pattern(_: Any, pattern: str, value: Any, __: Any) -> Iterator[Any]:
            if isinstance(value, str) and not _linear(pattern).isinstance_python(value):
                yield _error(f"it does not match {quote(pattern)}")

        def in_time(follow: Callable[..., Any], *arguments: Any) -> Any:
            if time.monotonic() > self._deadline:
                raise TimeoutError(f"it takes more than {_PATIENCE} seconds")
            return follow(*arguments)

        timed = {k: partial(in_time, f) for k, f in super()._keywords(stock).items()}
        return timed | {"pattern": pattern}

    def fault(self, value: Any, root: str) -> str | None:
        self._deadline = time.monotonic() + _PATIENCE
        return super().fault(value, root)


def _error(message: str) -> Any:
    return require("jsonschema", "A raw schema").ValidationError(message)


def _shown(value: Any) -> str:
    if isinstance(value, dict | list):
        return "the object" if isinstance(value, dict) else "the array"
    return repr(value[:80] if isinstance(value, str) else value)


def _fitting(validator: Any, arms: list[Any], value: Any) -> Iterator[bool]:
    """Say for each arm whether it fits, looking no further than its first fault."""
    return (next(validator.descend(value, arm), None) is None for arm in arms)


def _type(validator: Any, types: Any, value: Any, _: Any) -> Iterator[Any]:
    types = [types] if isinstance(types, str) else types
    if not any(validator.is_type(value, name) for name in types):
        yield _error(f"{_shown(value)} is not of type {', '.join(map(repr, types))}")


def _any_of(validator: Any, arms: list[Any], value: Any, _: Any) -> Iterator[Any]:
    if not any(_fitting(validator, arms, value)):
        yield _error(f"{_shown(value)} is not valid under any of the given schemas")


def _one_of(validator: Any, arms: list[Any], value: Any, _: Any) -> Iterator[Any]:
    if (count := sum(_fitting(validator, arms, value))) != 1:
        yield _error(f"{_shown(value)} is valid under {count} of the given schemas")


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
