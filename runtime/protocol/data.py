"""Messages as plain JSON data."""

from collections.abc import Mapping
from typing import Any, TypeAlias

from .. import jsontext
from ..jsontext import Pieces
from ..model import Model, dump

JsonObject: TypeAlias = dict[str, Any]


def dig(data: Any, *keys: str) -> Any:
    """Return the value under `keys` in nested objects, or None."""
    for key in keys:
        if not isinstance(data, dict):
            return None
        data = data.get(key)
    return data


def without(data: JsonObject, *keys: str) -> JsonObject:
    rest = {**data}
    for key in keys:
        rest.pop(key, None)
    return rest


def with_meta(data: JsonObject, more: JsonObject) -> JsonObject:
    """Return params or a result with `more` added to its `_meta`."""
    return data | {"_meta": (data.get("_meta") or {}) | more} if more else data


def under_meta(data: JsonObject, defaults: JsonObject) -> JsonObject:
    """Like `with_meta`, but what its `_meta` has already stands."""
    return data | {"_meta": defaults | (data.get("_meta") or {})}


def as_data(value: Any) -> Any:
    """Return a model as JSON data, and anything else as it is."""
    if type(value) is dict or not isinstance(value, Model):
        return value
    return value.__pydantic_serializer__.to_python(value)


def custom_result(value: Any) -> JsonObject:
    """Return what the user's code gave for a method that has no model."""
    data = {} if value is None else as_data(value)
    if not isinstance(data, dict):
        raise TypeError(f"A result must be a dict, not a {type(value).__name__}.")
    return data


def method_of(message: Any) -> str:
    """Return the method of a message, be that data or a model."""
    method: str = message["method"] if type(message) is dict else message.method
    return method


def written(result: Model | JsonObject | Pieces) -> Pieces:
    if type(result) is tuple:
        return result
    if type(result) is dict or not isinstance(result, Model):
        return (jsontext.write(result),)
    return (dump(result, warnings="error"),)


def wire_params(params: Model | Mapping[str, Any] | None) -> JsonObject:
    """Return params as JSON data, without the members that were not given."""
    return {
        key: value if type(value) in (str, dict) else _plain(value)
        for key, value in (as_data(params) or {}).items()
        if value is not None
    }


def _plain(value: Any) -> Any:
    return [as_data(item) for item in value] if type(value) is list else as_data(value)
