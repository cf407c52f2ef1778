"""Finds what the models tolerate, by walking a message beside its model."""

from functools import cache, lru_cache
from typing import Any, NamedTuple

from ..generated import CATALOG, MISSING, Model, is_reserved_meta_key, is_valid_meta_key
from ..generated._runtime.error_messages import spell_path
from ..generated._runtime.protocol.data import JsonObject
from ..generated._runtime.protocol.negotiation import PROTOCOL_VERSION
from ..generated._runtime.protocol.plans import Path
from ..text import code
from .rules import Fault
from .tables import aliases, later_than

_OFFICIAL = PROTOCOL_VERSION.rpartition("/")[0] + "/"


class _Layout(NamedTuple):
    names: dict[str, str]
    """The field of each member."""
    not_null: frozenset[str]
    assumed: tuple[str, ...]
    """The members that a model fills in where they are missing."""


@cache
def _layout(model: type[Model]) -> _Layout:
    fields = model.model_fields
    names = {field.alias or name: name for name, field in fields.items()}
    defaults = {
        alias: fields[name].default
        for alias, name in names.items()
        if not fields[name].is_required() and fields[name].default is not MISSING
    }
    assumed = tuple(alias for alias, value in defaults.items() if value is not None)
    return _Layout(names, frozenset(defaults), assumed)


def tolerated(message: Model, data: JsonObject, revision: str) -> list[Fault]:
    """Return the faults of `data`, which was read as `message`."""
    faults: list[Fault] = []
    _walk(message, data, (), revision, faults)
    return faults


def _walk(
    model: Model, data: JsonObject, path: Path, revision: str, faults: list[Fault]
) -> None:
    names, not_null, assumed = _layout(type(model))
    fields = model.__dict__
    for key in assumed:
        if key not in data and fields[names[key]] is not None:
            text = f"It is missing, and {revision} requires it."
            faults.append(Fault("missing-member", spell_path((*path, key)), text))
    for key, value in data.items():
        if key not in names:
            if since := _defined_since(type(model), key, revision):
                text = f"{code(key)} needs {since}; a peer on {revision} ignores it."
                rule = "member-from-another-revision"
                faults.append(Fault(rule, spell_path((*path, key)), text, once=True))
            continue
        kind = type(value)
        if kind is str:
            continue
        read = fields[names[key]]
        if kind is dict:
            if key == "_meta":
                faults += meta_faults(value, path, revision)
            if type(read) is not dict:
                _walk(read, value, (*path, key), revision, faults)
            elif _is_model(next(iter(read.values()), None)):
                for name, item in value.items():
                    _walk(read[name], item, (*path, key, name), revision, faults)
        elif kind is list:
            if read and _is_model(read[0]):
                for index, item in enumerate(value):
                    _walk(read[index], item, (*path, key, index), revision, faults)
        elif value is None:
            if key in not_null:
                text = "It cannot be null: leave it out."
                faults.append(Fault("null-member", spell_path((*path, key)), text))
        elif read != value:  # the model raised it to its minimum
            text = f"It must be at least {read}."
            faults.append(Fault("invalid-shape", spell_path((*path, key)), text))


def _is_model(value: Any) -> bool:
    return Model in type(value).__mro__  # pydantic makes isinstance slow


@lru_cache(1024)
def _defined_since(model: type[Model], member: str, revision: str) -> str | None:
    for later in later_than(revision):
        namesake = getattr(CATALOG.module(later), model.__name__, None)
        if hasattr(namesake, "model_fields") and member in aliases(namesake):  # type: ignore[arg-type]
            return later
    return None


def meta_faults(meta: JsonObject, owner: Path, revision: str) -> list[Fault]:
    """Judge the keys of the `_meta` of the object at `owner`."""
    faults = []
    for key in meta:
        if broken := _key_fault(key):
            # Keys got their rules in the revision that gave `_meta` to tools.
            ruled = "_meta" in _layout(CATALOG.module(revision).Tool).names
            path = spell_path((*owner, "_meta", key))
            faults.append(Fault(broken[0], path, broken[1], doubtful=not ruled))
    return faults


@lru_cache(256)
def _key_fault(key: str) -> tuple[str, str] | None:
    if not is_valid_meta_key(key):
        return "invalid-meta-key", (
            "A key is an optional prefix such as `com.example/`, then a name that "
            "starts and ends with a letter or a digit."
        )
    # Official extensions add keys that no revision lists.
    if "/" in key and is_reserved_meta_key(key) and not key.startswith(_OFFICIAL):
        return "reserved-meta-key", "The protocol keeps this prefix for itself."
    return None
