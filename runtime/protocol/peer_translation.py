"""Stands between a peer's revision and the user's: tolerant in, exact out."""

import re
from collections.abc import Callable
from functools import cache, lru_cache, partial
from typing import Any

from ..catalog import Catalog
from ..codec import read_result
from ..errors import METHOD_NOT_FOUND, ProtocolError
from ..methods import Side
from ..model import Model
from .data import JsonObject, as_data, method_of
from .peer_workarounds import mended
from .plans import Change, Loss
from .translation import Translator

translator_of = cache(Translator)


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
        try:
            return self._call_in(sender, data, revision), revision
        except ProtocolError as fault:
            if fault.code == METHOD_NOT_FOUND and "id" in data:
                raise
            read = partial(self._call_in, sender)
            return self._tolerate(fault, data, revision, read)

    def _call_in(self, sender: Side, data: JsonObject, revision: str) -> Any:
        return self.catalog.codec(revision).read(data, sender)

    def read_result(self, method: str, data: Any, revision: str) -> tuple[Any, str]:
        """Type a result. Return it and the revision that it fits."""
        try:
            return self._result_in(method, data, revision), revision
        except ProtocolError as fault:
            return self._tolerate(
                fault, data, revision, partial(self._result_in, method)
            )

    def _result_in(self, method: str, data: Any, revision: str) -> Any:
        row = self.catalog.codec(revision).methods.get(method)
        if row is None:
            raise ProtocolError(METHOD_NOT_FOUND, f"{revision} has no {method}.")
        return read_result(row, data, method)

    def _tolerate(
        self,
        fault: ProtocolError,
        data: Any,
        revision: str,
        read: Callable[[Any, str], Any],
    ) -> tuple[Any, str]:
        """Real peers send what only a later revision allows, and mean it."""
        mended_data = mended(data)
        later = [date for date in self.catalog.handshakes if date > revision]
        agreed = [revision] if mended_data != data else []
        faulty_paths = {fault.path}
        for era in agreed, *self.catalog.eras(later):
            # Each try reads the whole message. So start at the newest of an era, and leave
            # the era once a complaint repeats, as the older ones would repeat it too.
            for date in reversed(era):
                try:
                    message = read(mended_data, date)
                except ProtocolError as refusal:
                    if refusal.path and refusal.path in faulty_paths:
                        break
                    faulty_paths.add(refusal.path)
                    continue
                reason = _general(fault.message)
                self._warn(f"Accepted what {revision} does not allow. {reason}")
                return message, date
        raise fault

    def call(
        self, message: Any, source: str, target: str, meta: JsonObject | None = None
    ) -> Any:
        """Return a request or notification as a model of `target`, or None if it is dropped."""
        if source == target and isinstance(message, Model):
            return message
        message, changes = self.translator.call(as_data(message), source, target, meta)
        if changes:
            self._report(changes, target)
        return message

    def outgoing(self, message: JsonObject, source: str, target: str) -> JsonObject:
        """Like `call` for our own message: data, or `{}` if dropped. Raises ValueError."""
        try:
            return as_data(self.call(message, source, target)) or {}
        except ProtocolError as mistake:
            raise ValueError(mistake.message) from None

    def params(self, message: Any, source: str, meta: JsonObject | None = None) -> Any:
        """Return a message's params as the user's code sees them."""
        method = method_of(message)
        home = self.catalog.homes[method]
        params = self.call(message, source, home, meta).params
        return params or self.catalog.codec(home).methods[method].params()

    def result(self, method: str, result: Any, source: str, target: str) -> Any:
        """Return a result as a model of `target`."""
        if source == target and isinstance(result, Model):
            return result
        result, changes = self.translator.result(
            method, as_data(result), source, target
        )
        if changes:
            self._report(changes, target)
        return result

    def answer(self, method: str, result: Any, target: str) -> Any:
        """Like `result` for what the user's code returned. Raises TypeError."""
        home = self.catalog.homes[method]
        if isinstance(result, Model):
            if not isinstance(result, self.catalog.codec(home).methods[method].results):
                raise TypeError(f"{method} cannot be answered with {type(result)}.")
            if home == target:
                return result
        try:
            return self.result(method, result, home, target)
        except ProtocolError as mistake:
            raise TypeError(mistake.message) from None

    def _report(self, changes: list[Change], target: str) -> None:
        for path, action, detail in changes:
            place = tuple([0 if type(step) is int else step for step in path])
            if sentence := _sentence((place, action, detail), target):
                self._warn(sentence)


@lru_cache(1024)
def _sentence(change: Change, target: str) -> str | None:
    loss = Loss.of(change)
    if "io.modelcontextprotocol/" in loss.path:  # the sessions' own bookkeeping
        return None
    return f"For {target}, {_general(str(loss))}."


def _general(text: str) -> str:
    """Leave out indexes, so that one kind of thing is said once."""
    return re.sub(r"\[[0-9]+\]", "[]", text)
