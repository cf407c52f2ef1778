"""Translates messages between any two built revisions."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

from .catalog import Catalog
from .codec import Codec, read_result, validate
from .errors import ProtocolError, TranslationError
from .fallbacks import DISPENSABLE
from .model import Model
from .plans import JsonObject, Loss, Path, Unfit, Vanishes, Walk
from .table import OTHER_SIDE, Side

ERROR = "<error>"
Reader = Callable[[Codec[Any], JsonObject], Any]


@dataclass(slots=True)
class Translation:
    """What a message became."""

    message: Any
    """A model of the target revision, or None if the message was dropped."""
    losses: list[Loss]


class Translator:
    """Fits JSON data that is valid in one revision to another. Raises TranslationError."""

    def __init__(self, catalog: Catalog) -> None:
        self.catalog = catalog
        self._plans = cache(lambda revision: catalog.load(revision, "plans").PLANS)

    def translate(
        self,
        message: Model | JsonObject,
        *,
        source: str,
        target: str,
        sender: Side,
        answers: str | None = None,
    ) -> Translation:
        """Translate one message, given as a model or as JSON data, which is not changed.

        A result needs `answers`, the method of its request. Raises ProtocolError if the
        message is not valid in `source`, and TranslationError if `target` has no
        faithful form for it.
        """
        codec = self.catalog.codec(target)
        data = message.model_dump() if isinstance(message, Model) else message
        read = self.catalog.codec(source).read(data, sender, answers)
        if source == target:
            return Translation(read, [])
        data = read.model_dump()
        if "error" in data and "method" not in data:
            return self.error(data, source, target)
        method = data.get("method", answers)
        if method is None:
            raise ValueError("To translate a result, say which method it `answers`.")
        is_call = "method" in data
        requester = sender if is_call else OTHER_SIDE[sender]
        if not codec.allows(method, requester):
            if method in DISPENSABLE:
                return Translation(None, [Loss("", "dropped")])
            having = [
                r
                for r in self.catalog.handshakes
                if self.catalog.codec(r).allows(method, requester)
            ]
            raise TranslationError(method, target, having)
        if is_call:
            # A stateless revision keeps this for ending a subscription.
            if (
                method == "notifications/cancelled"
                and sender == "server"
                and not self.catalog.handshakes[target]
            ):
                return Translation(None, [Loss("", "dropped")])
            return self.call(data, source, target)
        translation = self.result(method, data["result"], source, target)
        response = data | {"result": translation.message}
        translation.message = codec.envelopes.result.model_validate(response)
        return translation

    def call(
        self, data: JsonObject, source: str, target: str, meta: JsonObject | None = None
    ) -> Translation:
        """Fit a request or notification. `meta` is what its session knows of the client."""
        method = data["method"]

        def read(codec: Codec[Any], fitted: JsonObject) -> Any:
            row = codec.methods[method]
            if row.embedded:
                fitted = {k: v for k, v in fitted.items() if k not in ("jsonrpc", "id")}
            elif row.results and "id" not in fitted:  # it was embedded
                fitted = {"jsonrpc": "2.0", "id": 0, **fitted}
            return validate(row.message, fitted, method)

        return self._fit(method, method, data, (), read, source, target, meta)

    def result(
        self, method: str, data: JsonObject, source: str, target: str
    ) -> Translation:
        """Fit the `result` member of a response."""

        def read(codec: Codec[Any], fitted: JsonObject) -> Any:
            return read_result(codec.methods[method], fitted, method)

        return self._fit(
            method, f"{method} result", data, ("result",), read, source, target
        )

    def error(self, data: JsonObject, source: str, target: str) -> Translation:
        """Fit a whole error response."""

        def read(codec: Codec[Any], fitted: JsonObject) -> Any:
            return validate(codec.envelopes.error, fitted, "error response")

        return self._fit(None, ERROR, data, (), read, source, target)

    def part(self, name: str, data: JsonObject, source: str, target: str) -> JsonObject:
        """Fit a definition that peers open with, such as ClientCapabilities."""
        fitted: JsonObject = Walk(self._plans(target), source, target, None).fit(
            name, data, ()
        )
        return fitted

    def _fit(
        self,
        method: str | None,
        plan: str,
        data: JsonObject,
        path: Path,
        read: Reader,
        source: str,
        target: str,
        meta: JsonObject | None = None,
    ) -> Translation:
        job = method, plan, data, path, read, meta, source
        try:
            return self._attempt(*job, target)
        except (Unfit, ProtocolError) as error:
            failure = error
        attempt = partial(self._attempt, *job)
        if isinstance(failure, ProtocolError) and source == target:
            raise failure
        # A stray member may clash with one that the target defines. The source's own
        # plans drop every such member.
        if isinstance(failure, ProtocolError) and (
            mended := _or_none(attempt, target, source)
        ):
            return mended
        having = [r for r in self.catalog.handshakes if _or_none(attempt, r)]
        if isinstance(failure, ProtocolError) and not having:
            raise failure
        what = failure.where if isinstance(failure, Unfit) else failure.path
        raise TranslationError(
            f"{method}: {what}" if what else str(method), target, having
        )

    def _attempt(
        self,
        method: str | None,
        plan: str,
        data: JsonObject,
        path: Path,
        read: Reader,
        meta: JsonObject | None,
        source: str,
        target: str,
        *detour: str,
    ) -> Translation:
        codec = self.catalog.codec(target)
        losses: list[Loss] = []
        if method and method not in codec.methods:
            raise Unfit(())
        for step in (*detour, target) if target != source else ():
            walk = Walk(self._plans(step), source, step, meta)
            try:
                data = walk.fit(plan, data, path)
            except Vanishes:
                return Translation(None, [Loss("", "dropped")])
            losses += walk.losses
        return Translation(read(codec, data), losses)


def _or_none(
    attempt: Callable[..., Translation], *revisions: str
) -> Translation | None:
    try:
        return attempt(*revisions)
    except (Unfit, ProtocolError):
        return None
