"""Finds what the models tolerate, by walking a message beside its model."""

from functools import cache, lru_cache
from typing import Any, NamedTuple

from ..generated import (
    _CATALOG,
    MISSING,
    Model,
    is_reserved_meta_key,
    is_valid_meta_key,
)
from ..generated._runtime.error_messages import spell_path
from ..generated._runtime.protocol.data import JsonObject, dig
from ..generated._runtime.protocol.names import META_PREFIX
from ..generated._runtime.protocol.plans import Path
from ..text import code
from .rules import Fault, Tally
from .tables import aliases, later_than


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
    search = _Search(revision)
    search.walk(message, data, ())
    # The params of a bare frame are no model, so the walk does not enter them.
    if type(meta := dig(vars(message), "params", "_meta")) is dict:
        search.check_meta(meta, ("params",))
    return search.faults + search.tally.left_out() if search.faults else []


class _Search:
    def __init__(self, revision: str) -> None:
        self.revision = revision
        self.faults: list[Fault] = []
        self.tally = Tally()
        self._said: set[str] = set()

    def _add(self, rule: str, path: Path, text: str, **flags: bool) -> None:
        if self.tally.admits(rule):
            self.faults.append(Fault(rule, spell_path(path), text, **flags))

    def walk(self, model: Model, data: JsonObject, path: Path) -> None:
        names, not_null, assumed = _layout(type(model))
        fields = model.__dict__
        for key in assumed:
            if key not in data and fields[names[key]] is not None:
                text = f"It is missing, and {self.revision} requires it."
                self._add("missing-member", (*path, key), text)
        for key, value in data.items():
            if key not in names:
                if since := _defined_since(type(model), key, self.revision):
                    self._note_later_member(key, since, path)
                continue
            kind = type(value)
            if kind is str:
                continue
            read = fields[names[key]]
            if kind is dict:
                if key == "_meta":
                    self.check_meta(value, path)
                if type(read) is not dict:
                    self.walk(read, value, (*path, key))
                elif _is_model(next(iter(read.values()), None)):
                    for name, item in value.items():
                        self.walk(read[name], item, (*path, key, name))
            elif kind is list:
                if read and _is_model(read[0]):
                    for index, item in enumerate(value):
                        self.walk(read[index], item, (*path, key, index))
            elif value is None:
                if key in not_null:
                    text = "It cannot be null: leave it out."
                    self._add("null-member", (*path, key), text)
            elif read != value:  # the model raised it to its minimum
                self._add("invalid-shape", (*path, key), f"It must be at least {read}.")

    def _note_later_member(self, key: str, since: str, owner: Path) -> None:
        text = f"{code(key)} needs {since}; a peer on {self.revision} ignores it."
        if text not in self._said:
            self._said.add(text)
            self._add("member-from-another-revision", (*owner, key), text, once=True)

    def check_meta(self, meta: JsonObject, owner: Path) -> None:
        """Judge the keys of the `_meta` of the object at `owner`."""
        for key in meta:
            if broken := _key_fault(key):
                rule, text = broken
                doubtful = not _has_key_rules(self.revision)
                self._add(rule, (*owner, "_meta", key), text, doubtful=doubtful)


def _is_model(value: Any) -> bool:
    return Model in type(value).__mro__  # pydantic makes isinstance slow


@lru_cache(1024)
def _defined_since(model: type[Model], member: str, revision: str) -> str | None:
    for later in later_than(revision):
        namesake = getattr(_CATALOG.module(later), model.__name__, None)
        if hasattr(namesake, "model_fields") and member in aliases(namesake):  # type: ignore[arg-type]
            return later
    return None


@cache
def _has_key_rules(revision: str) -> bool:
    """`_meta` keys got their rules in the revision that gave `_meta` to tools."""
    return "_meta" in _layout(_CATALOG.module(revision).Tool).names


@lru_cache(256)
def _key_fault(key: str) -> tuple[str, str] | None:
    if not is_valid_meta_key(key):
        return "invalid-meta-key", (
            "A key is an optional prefix such as `com.example/`, then a name that "
            "starts and ends with a letter or a digit."
        )
    # Official extensions add keys that no revision lists.
    if "/" in key and is_reserved_meta_key(key) and not key.startswith(META_PREFIX):
        return "reserved-meta-key", "The protocol keeps this prefix for itself."
    return None
