"""Stands between a peer's revision and the user's: tolerant in, exact out."""

import re
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, TypeVar

from .catalog import Catalog
from .codec import read_result
from .errors import METHOD_NOT_FOUND, ProtocolError
from .model import Model
from .negotiation import JsonObject, dig
from .table import Method, Side
from .translation import Translation, Translator

Read = TypeVar("Read")
translator_of = cache(Translator)


def as_data(value: Any) -> Any:
    """Return a model as JSON data, and anything else as it is."""
    if type(value) is dict or not isinstance(value, Model):
        return value
    return value.__pydantic_serializer__.to_python(value)


def declares(capabilities: JsonObject, path: str | None) -> bool:
    """Say whether a capability is present. It is usually `{}`, which is false."""
    return path is None or dig(capabilities, *path.split(".")) not in (None, False)


def missing_capability(
    row: Method, params: Any, capabilities: JsonObject
) -> str | None:
    """Return a capability that a request with these params needs, if it is not declared."""
    if row.capability not in ("sampling", "elicitation"):
        return None if declares(capabilities, row.capability) else row.capability
    modes = capabilities.get("elicitation")
    if isinstance(modes, dict) and "url" not in modes:  # naming no mode means forms
        capabilities = capabilities | {"elicitation": {"form": {}}}
    needed = [row.capability]
    if row.capability == "elicitation":
        needed.append(f"elicitation.{dig(params, 'mode') or 'form'}")
    elif dig(params, "tools") or dig(params, "toolChoice"):
        needed.append("sampling.tools")
    return next((path for path in needed if not declares(capabilities, path)), None)


class Interpreter:
    """Reads and translates for one connection, and says once what that cost."""

    def __init__(self, catalog: Catalog, warn: Callable[[str], None]) -> None:
        self.catalog = catalog
        self.translator = translator_of(catalog)
        self._warn = warn

    def read_call(
        self, data: JsonObject, revision: str, sender: Side
    ) -> tuple[Any, str]:
        """Type a request or notification. Return it and the revision that it fits."""
        return self._read(
            data, revision, lambda d, r: self.catalog.codec(r).read(d, sender)
        )

    def read_result(self, method: str, data: Any, revision: str) -> tuple[Any, str]:
        def read(data: Any, revision: str) -> Any:
            row = self.catalog.codec(revision).methods.get(method)
            if row is None:
                raise ProtocolError(METHOD_NOT_FOUND, f"{revision} has no {method}.")
            return read_result(row, data, method)

        return self._read(data, revision, read)

    def _read(
        self, data: Any, revision: str, read: Callable[[Any, str], Read]
    ) -> tuple[Read, str]:
        try:
            return read(data, revision), revision
        except ProtocolError as error:
            if error.code == METHOD_NOT_FOUND and "id" in data:
                raise
            fault = error
        # Real peers send what only a later revision allows, and mean it.
        mended = _with_ttl(_with_plain_form_fields(data))
        for later in self.catalog.handshakes:
            if later >= revision:
                try:
                    message = read(mended, later)
                except ProtocolError:
                    continue
                self._warn(
                    f"Accepted what {revision} does not allow. {_general(fault.message)}"
                )
                return message, later
        raise fault

    def call(
        self, message: Any, source: str, target: str, meta: JsonObject | None = None
    ) -> Any:
        """Return a request or notification as a model of `target`, or None if it is dropped."""
        if source == target and isinstance(message, Model):
            return message
        return self._noted(
            self.translator.call(as_data(message), source, target, meta), target
        )

    def params(self, message: Any, source: str, meta: JsonObject | None = None) -> Any:
        """Return a message's params as the user's code sees them."""
        home = self.catalog.homes[message.method]
        params = self.call(message, source, home, meta).params
        return params or self.catalog.codec(home).methods[message.method].params()

    def result(self, method: str, result: Any, source: str, target: str) -> Any:
        """Return a result as a model of `target`."""
        if source == target and isinstance(result, Model):
            return result
        return self._noted(
            self.translator.result(method, as_data(result), source, target), target
        )

    def _noted(self, translation: Translation, target: str) -> Any:
        for loss in translation.losses:
            if (
                "io.modelcontextprotocol/" not in loss.path
            ):  # the sessions' own bookkeeping
                self._warn(f"For {target}, {_general(str(loss))}.")
        return translation.message


def _general(text: str) -> str:
    """Leave out indexes, so that one kind of thing is said once."""
    return re.sub(r"\[[0-9]+\]", "[]", text)


def _with_ttl(data: Any) -> Any:
    """The Python SDK leaves out a task's `ttl` where it should be null."""
    if dig(data, "task", "taskId"):
        return data | {"task": _with_ttl(data["task"])}
    return {"ttl": None} | data if dig(data, "taskId") else data


def _with_plain_form_fields(data: Any) -> Any:
    """Read the Python SDK's `anyOf` of a primitive and null as an optional primitive."""
    if isinstance(requests := dig(data, "inputRequests"), dict):
        return data | {
            "inputRequests": {
                k: _with_plain_form_fields(v) for k, v in requests.items()
            }
        }
    schema = dig(data, "params", "requestedSchema")
    if not isinstance(dig(schema, "properties"), dict):
        return data
    fields = {}
    for name, field in schema["properties"].items():
        arms = dig(field, "anyOf")
        others = (
            [a for a in arms if a != {"type": "null"}] if isinstance(arms, list) else []
        )
        if len(others) == 1 and isinstance(others[0], Mapping):
            field = {
                k: v
                for k, v in {**others[0], **field}.items()
                if k != "anyOf" and v is not None
            }
        fields[name] = field
    return data | {
        "params": data["params"] | {"requestedSchema": schema | {"properties": fields}}
    }


def wire_params(params: Model | Mapping[str, Any] | None) -> JsonObject:
    """Return params as JSON data, without the members that were not given."""
    return {
        key: value if type(value) in (str, dict) else _plain(value)
        for key, value in (as_data(params) or {}).items()
        if value is not None
    }


def _plain(value: Any) -> Any:
    return [as_data(item) for item in value] if type(value) is list else as_data(value)
