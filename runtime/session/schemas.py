"""Validates against a JSON Schema that pydantic did not make, with the jsonschema package."""

from collections.abc import Callable, Iterator, Mapping
from functools import cache, cached_property
from importlib.util import find_spec
from typing import Any, TypeAlias

from ..error_messages import spell_path
from ..errors import quote
from .optional import require

Keywords: TypeAlias = dict[str, Callable[..., Any]]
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


def schema_error(message: str) -> Any:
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
        yield schema_error(
            f"{_shown(value)} is not of type {', '.join(map(repr, types))}"
        )


def _any_of(validator: Any, arms: list[Any], value: Any, _: Any) -> Iterator[Any]:
    if not any(_fitting(validator, arms, value)):
        yield schema_error(
            f"{_shown(value)} is not valid under any of the given schemas"
        )


def _one_of(validator: Any, arms: list[Any], value: Any, _: Any) -> Iterator[Any]:
    if (count := sum(_fitting(validator, arms, value))) != 1:
        yield schema_error(
            f"{_shown(value)} is valid under {count} of the given schemas"
        )
