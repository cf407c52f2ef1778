"""Reads a tool's arguments into its function's keywords: once, and with JSON's meaning.

pydantic has no mode for parsed JSON. Its strict mode refuses a string for a date, and its
lax mode takes `true` for 1. So arguments are read in lax mode, by a copy of their schema
in which each scalar refuses the JSON types that its JSON Schema does not allow.
"""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Annotated, Any

from pydantic import Field, TypeAdapter, with_config
from pydantic.fields import FieldInfo
from pydantic_core import PydanticCustomError, SchemaValidator, core_schema
from typing_extensions import TypedDict

from ..fields import with_one_unknown

_WRONG_TYPES: dict[str, tuple[str, set[type]]] = {
    "int": ("an integer", {bool, str}),
    "float": ("a number", {bool, str}),
    "bool": ("true or false", {int, float, str}),
    **{
        kind: ("a string", {int, float})
        for kind in ("date", "time", "datetime", "timedelta")
    },
}
_CONTAINERS = {"list", "tuple", "set", "frozenset", "deque", "dict"}
_CONTAINERS |= {"counter", "frozendict", "ordered-dict"}
_OBJECTS = {"typed-dict", "model-fields", "dataclass-args"}


def arguments_adapter(
    parameters: list[inspect.Parameter], hints: dict[str, Any]
) -> TypeAdapter[Any]:
    """Return the type of the object that holds these parameters."""
    members = {}
    for parameter in parameters:
        name, default = parameter.name, parameter.default
        if parameter.kind not in (
            parameter.POSITIONAL_OR_KEYWORD,
            parameter.KEYWORD_ONLY,
        ):
            raise TypeError(f"The parameter {parameter} of a tool must take a keyword.")
        members[name] = hints.get(name, Any)
        if default is not parameter.empty:
            field = default if isinstance(default, FieldInfo) else Field(default)
            members[name] = Annotated[members[name], field]
    arguments = TypedDict("Arguments", members)  # type: ignore[misc]
    return TypeAdapter(with_config(extra="forbid")(arguments))


def json_reader(adapter: TypeAdapter[Any]) -> Callable[[Any], Any]:
    """Return the function that validates parsed JSON. It raises ValidationError."""
    # By default each model would bring its own validator, in place of its part of the copy.
    validator = SchemaValidator(_for_json(adapter.core_schema), _use_prebuilt=False)
    return partial(validator.validate_python, strict=False)


def _for_json(node: Any, takes_text: bool = False, extra: str | None = None) -> Any:
    """Copy a core schema.

    With `takes_text`, a string may spell a number or a boolean. `extra` is what the
    nearest class does with unknown members.
    """
    if isinstance(node, list | tuple):
        return type(node)(_for_json(inner, takes_text, extra) for inner in node)
    if not isinstance(node, dict):
        return node
    node, kind = dict(node), node.get("type")
    if kind in ("model", "dataclass", "typed-dict"):
        extra = node.get("config", {}).get("extra_fields_behavior")
    # What the user's own validator passes on is no longer JSON, and keys are always text.
    is_prepared = takes_text or kind in ("function-before", "function-wrap")
    for key, inner in node.items():
        if key in ("fields", "choices") and isinstance(inner, dict):
            node[key] = {k: _for_json(v, is_prepared, extra) for k, v in inner.items()}
        elif key in ("fields", "choices", "steps", "definitions") or "schema" in key:
            node[key] = _for_json(inner, is_prepared or key == "keys_schema", extra)
    if kind == "json-or-python":
        node["python_schema"] = node["json_schema"]
    elif kind in _CONTAINERS:
        node["fail_fast"] = True  # an error for each item could take gigabytes
    elif kind in _OBJECTS and (node.get("extra_behavior") or extra) == "forbid":
        return _guarded(node, partial(with_one_unknown, _names(node["fields"])))
    elif wrong := _wrong_types(node):
        expected, types = wrong
        if takes_text and not node.get("strict"):
            types = types - {str}
        return _guarded(node, _refusing(expected, types))
    return node


def _wrong_types(node: dict[str, Any]) -> tuple[str, set[type]] | None:
    if node.get("type") not in ("enum", "literal"):
        return _WRONG_TYPES.get(node.get("type", ""))
    choices = [getattr(c, "value", c) for c in node.get("members") or node["expected"]]
    types = {float if type(choice) is int else type(choice) for choice in choices}
    if types <= {str}:
        return None  # pydantic takes no other JSON type for a string
    wrong = {bool, float, str} - types
    return f"one of {choices}", wrong | {int} if float in wrong else wrong


def _guarded(node: dict[str, Any], guard: Callable[[Any], Any]) -> Any:
    reference = node.pop("ref", None)
    return core_schema.no_info_before_validator_function(guard, node, ref=reference)


def _refusing(expected: str, types: set[type]) -> Callable[[Any], Any]:
    def check(value: Any) -> Any:
        if type(value) in types:
            context = {"expected": expected}
            raise PydanticCustomError("json_type", "It should be {expected}", context)
        return value

    return check


def _names(fields: Any) -> set[str]:
    """Return every key under which an object's fields may come."""
    named = fields if isinstance(fields, dict) else {f["name"]: f for f in fields}
    names = {*named}
    for field in named.values():
        alias = field.get("validation_alias") or []  # a key, a path, or several paths
        for choice in [alias] if isinstance(alias, str) else alias:
            names.add(choice[0] if isinstance(choice, list) else choice)
    return names
