"""What changes on the wire between two revisions."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ..comparing.messages import compare_methods, error_codes, whole_message
from ..comparing.pairs import Comparison, Pair
from ..comparing.values import NoValue
from ..reading.methods import Method
from ..reading.revision import Revision
from ..shapes import Ref
from ..text import code, listed
from .findings import Finding
from .judging import OTHER_SIDE, SIDES, Root, judge
from .rules import RULES

_BOTH = frozenset(OTHER_SIDE)


class WireDiff:
    def __init__(self, old: Revision, new: Revision) -> None:
        self.revisions = old, new
        self.comparison = Comparison(old.definitions, new.definitions)
        self.roots: dict[Pair, list[Root]] = defaultdict(list)
        self._all = frozenset({**old.methods, **new.methods})
        self._requests = frozenset(
            name
            for name in old.methods.keys() & new.methods.keys()
            if all(
                m.results and not m.embedded
                for m in (old.methods[name], new.methods[name])
            )
        )

    def findings(self) -> Iterator[Finding]:
        old, new = self.revisions
        for name in sorted(self._all):
            yield from self._method(name, old.methods.get(name), new.methods.get(name))
        yield from self._batches()
        yield from self._errors()
        self._compare_responses()
        self._compare_moved_capabilities()
        yield from judge(self.comparison, self.roots)

    def _sample(self, side: int, method: Method) -> Any:
        message = whole_message(self.revisions[side], method)
        return next(map(_in_order, self.comparison.values[side].samples(message)), None)

    def _method(
        self, name: str, was: Method | None, now: Method | None
    ) -> Iterator[Finding]:
        def found(rule: str, text: str, roles: Any = (), **more: Any) -> Finding:
            finding = Finding(
                rule, RULES[rule].level, name, text, frozenset([name]), frozenset(roles)
            )
            return replace(finding, **more)

        if was is None:
            assert now
            text = f"is a new {now.kind} from the {listed(now.senders)}"
            if now.kind == "request" and not now.capability:
                receivers = [OTHER_SIDE[sender] for sender in now.senders]
                text += ", and no capability is known to guard it"
                yield found("method-added", text, receivers, level="warning")
            else:
                yield found("method-added", text)
            return
        if now is None:
            example = None if was.embedded else self._sample(0, was)
            yield found(
                "method-removed",
                "is gone",
                was.senders,
                example=example,
                valid_under=SIDES[0],
            )
            return
        for sender in {*was.senders} - {*now.senders}:
            yield found(
                "sender-removed", f"is no longer sent by the {sender}", [sender]
            )
        for sender in {*now.senders} - {*was.senders}:
            yield found("sender-added", f"may now be sent by the {sender}")
        if was.kind != now.kind:
            yield found("method-kind-changed", f"is now a {now.kind}", _BOTH)
        if now.embedded > was.embedded:
            text = "now travels only inside an `input_required` result"
            yield found("method-embedded", text, _BOTH)
        elif now.embedded < was.embedded:
            yield found("method-unembedded", "is now a request of its own", _BOTH)
        if was.capability != now.capability:
            need = "now needs" if now.capability else "no longer needs"
            capability = code(str(now.capability or was.capability))
            yield found("capability-changed", f"{need} the capability {capability}")
        for sender in [s for s in was.senders if s in now.senders] or was.senders:
            self._compare_shapes(name, sender, int(was.embedded or now.embedded))

    def _compare_shapes(self, name: str, sender: str, rank: int) -> None:
        message, result = compare_methods(self.comparison, self.revisions, name, sender)
        methods, senders = frozenset([name]), frozenset([sender])
        start = {"jsonrpc": "2.0"} | ({"id": 1} if rank else {})

        def call(side: int, value: Any) -> Any:
            return start | value if rank else _in_order(value)

        self.roots[message].append(Root(methods, senders, call, rank))
        if result:
            answerers = frozenset([OTHER_SIDE[sender]])
            self.roots[result].append(
                Root(methods, answerers, self._response("result"), rank)
            )

    def _response(self, kind: str) -> Any:
        def envelope(side: int, value: Any) -> Any:
            definition = Ref(getattr(self.revisions[side].envelopes, kind))
            response = self.comparison.values[side].sample(definition)
            if isinstance(value, dict):
                value = {**response[kind], **value}
            return _in_order(response | {"id": 1} | {kind: value})

        return envelope

    def _compare_responses(self) -> None:
        answerers = [
            {
                OTHER_SIDE[sender]
                for method in revision.methods.values()
                for sender in method.senders
                if method.results and not method.embedded
            }
            for revision in self.revisions
        ]
        for kind in ("result", "error"):
            was, now = (
                getattr(revision.envelopes, kind) for revision in self.revisions
            )
            pair = self.comparison.compare(Ref(was), Ref(now), (was, now))
            writers = frozenset(answerers[0] & answerers[1])
            self.roots[pair].append(
                Root(self._requests, writers, lambda _, value: value, 2)
            )

    def _compare_moved_capabilities(self) -> None:
        """Compare capabilities that no one method carries in both revisions."""

        def no_message(side: int, value: Any) -> Any:
            raise NoValue

        for side in sorted(_BOTH):
            name = f"{side.title()}Capabilities"
            if all(name in revision.definitions for revision in self.revisions):
                pair = self.comparison.compare(Ref(name), Ref(name), (name, name))
                if not pair.parents:
                    methods = frozenset().union(
                        *(r.methods_reaching[name] for r in self.revisions)
                    )
                    self.roots[pair].append(
                        Root(methods, frozenset([side]), no_message)
                    )

    def _batches(self) -> Iterator[Finding]:
        old, new = self.revisions
        if old.envelopes.batches != new.envelopes.batches:
            side = int(new.envelopes.batches)
            methods = self.revisions[side].methods
            example = [
                self._sample(side, methods.get("ping") or next(iter(methods.values())))
            ]
            rule = ("batches-removed", "batches-added")[side]
            text = f"may {('no longer', 'now')[side]} be a batch"
            yield Finding(
                rule,
                "breaking",
                "JSONRPCMessage",
                text,
                self._all,
                _BOTH,
                example,
                SIDES[side],
            )

    def _errors(self) -> Iterator[Finding]:
        old, new = map(error_codes, self.revisions)
        for number in sorted(old.keys() | new.keys()):
            was, now = old.get(number), new.get(number)
            if number not in old or number not in new:
                rule = "error-code-removed" if number in old else "error-code-added"
                meaning = code(str(was or now).removesuffix("Object"))
                text = f"is {'gone' if number in old else 'new'}: {meaning}"
                yield Finding(
                    rule, RULES[rule].level, f"error {number}", text, self._requests
                )
            elif (
                was in self.revisions[0].definitions
                and now in self.revisions[1].definitions
            ):
                pair = self.comparison.compare(Ref(was), Ref(now), (was, now))
                root = Root(
                    self._requests, frozenset(["server"]), self._response("error"), 2
                )
                self.roots[pair].append(root)


def _in_order(message: Any) -> Any:
    """Start a message with its envelope, as people write one."""
    first = [key for key in ("jsonrpc", "id", "method") if key in message]
    return {key: message[key] for key in [*first, *message]}
