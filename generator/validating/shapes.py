"""Judges one message alone: its frame, its method and its shape."""

import re
from collections.abc import Sequence
from typing import Any

from ..generated import _CATALOG, REVISIONS
from ..generated._runtime.codec import validate
from ..generated._runtime.envelope import readable_id
from ..generated._runtime.errors import INVALID_PARAMS, METHOD_NOT_FOUND, ProtocolError
from ..generated._runtime.fields import JSON_DEMAND
from ..generated._runtime.methods import OTHER_SIDE, Side
from ..generated._runtime.protocol.data import dig
from ..text import code
from .excerpts import excerpt, steps_to
from .rules import Fault
from .strictness import tolerated
from .tables import HANDSHAKE, later_than

_QUOTED = re.compile(r'"(?:[^"\\]|\\.)*(?:"|$)')


def judge(
    data: Any, revisions: Sequence[str], sender: Side | None, method: str | None
) -> list[Fault]:
    """Return the faults of a message that may be in any of `revisions`.

    `method` is the message's own, or the one that it answers. Where several revisions
    or senders are possible, one that finds no fault is enough.
    """
    if not revisions:
        faults = _frame_faults(data, HANDSHAKE[0])
        return [f for f in faults if f.rule != "member-from-another-revision"]
    if sender and len(revisions) == 1:
        return _faults(data, revisions[0], sender, method)
    verdict: list[Fault] = []
    sample = None
    for revision in revisions:
        for side in [sender] if sender else OTHER_SIDE:
            # A revision that refuses the known fault need not read the whole message.
            faults = _faults(sample, revision, side, method) if sample else []
            if _first_grave(faults) and _is_remote(faults) >= _is_remote(verdict):
                continue
            faults = _faults(data, revision, side, method)
            grave = _first_grave(faults)
            if grave is None or _is_in_every_revision(grave.text):
                return faults
            if not verdict or _is_remote(faults) < _is_remote(verdict):
                verdict = faults
            sample = excerpt(data, grave.path)
    return verdict


def _first_grave(faults: list[Fault]) -> Fault | None:
    return next((f for f in faults if f.level == "breaking" or f.doubtful), None)


def _is_in_every_revision(complaint: str) -> bool:
    """No revision takes a number that is not finite, and no excerpt is sure to hold it."""
    return complaint.endswith(f"{JSON_DEMAND}.")


def _is_remote(faults: list[Fault]) -> bool:
    """Say whether the faults show only that the revision or sender was a bad guess."""
    return faults[0].rule == "wrong-sender" or "another-revision" in faults[0].rule


def batch_faults(batch: list[Any], revisions: Sequence[str]) -> list[Fault]:
    codecs = [_CATALOG.codec(revision) for revision in revisions or REVISIONS]
    complaints = []
    for codec in sorted(codecs, key=lambda codec: not codec.envelopes.batches):
        try:
            codec.check_batch(batch)
        except ProtocolError as error:
            complaints.append(error.message)
        else:
            return []
    return [Fault("invalid-batch", "", complaints[0])]


def _frame_faults(data: Any, revision: str) -> list[Fault]:
    """Judge a message by what holds for any method."""
    codec = _CATALOG.codec(revision)
    try:
        return tolerated(codec.read(_methodless(data), "client"), data, revision)
    except ProtocolError as error:
        if error.code != METHOD_NOT_FOUND:
            return [_invalid(error)]
    frames = codec.envelopes
    model = frames.notification if readable_id(data) is None else frames.request
    try:
        message = validate(model, data, "message")
    except ProtocolError as error:
        return [_invalid(error)]
    return tolerated(message, data, revision)


def _methodless(data: Any) -> Any:
    """Hide the method, so that the codec stops once it has checked the frame."""
    return data | {"method": ""} if type(dig(data, "method")) is str else data


def _faults(data: Any, revision: str, sender: Side, method: str | None) -> list[Fault]:
    try:
        message = _CATALOG.codec(revision).read(data, sender, method)
    except ProtocolError as error:
        if error.code == METHOD_NOT_FOUND:
            faults = _frame_faults(data, revision)
            # A stray method is the fault of the request, and not of its answer.
            if "method" in data:
                faults.insert(0, _stray(data["method"], revision, sender))
            return faults
        return _needs_later(error, data, revision, sender, method) or [_invalid(error)]
    return tolerated(message, data, revision)


def _stray(method: str, revision: str, sender: Side) -> Fault:
    if method not in _CATALOG.homes:
        text = f"No revision has {code(method)}, so only its frame is checked."
        return Fault("unknown-method", "method", text, once=True)
    having = [r for r in REVISIONS if _CATALOG.codec(r).allows(method, sender)]
    if not having:
        text = f"A {sender} never sends {code(method)}."
        return Fault("wrong-sender", "method", text)
    later = [r for r in later_than(revision) if r in having]
    when = f"needs {later[0]}" if later else f"from a {sender} ended with {having[-1]}"
    text = f"{code(method)} {when}; this session agreed on {revision}."
    return Fault("method-from-another-revision", "method", text)


def _needs_later(
    error: ProtocolError, data: Any, revision: str, sender: Side, method: str | None
) -> list[Fault]:
    """If a later revision takes the message, say which one mends each fault."""

    def refusal(message: Any, later: str) -> ProtocolError | None:
        try:
            _CATALOG.codec(later).read(message, sender, method)
        except ProtocolError as error:
            return error
        return None

    faults = []
    for later in later_than(revision) if error.code == INVALID_PARAMS else ():
        if _is_in_every_revision(error.message):
            break
        if refusal(excerpt(data, error.path), later):
            continue
        left = refusal(data, later)
        if left is None or left.path != error.path:
            _, tag = steps_to(error.path, data)
            if error.path.endswith(".type") and type(tag) is str:
                what = code(tag)
            else:
                what = f"{_complaint(error)} As it is, it"
            text = f"{what} needs {later}; this session agreed on {revision}."
            faults.append(Fault("content-from-another-revision", error.path, text))
        if left is None:
            return faults
        error = left
    return []


def _invalid(error: ProtocolError) -> Fault:
    rule = "invalid-shape" if error.code == INVALID_PARAMS else "invalid-message"
    return Fault(rule, error.path, _complaint(error))


def _complaint(error: ProtocolError) -> str:
    """Reword the codec's sentence, where a peer's words are in the path or in quotes."""
    text = error.message
    if error.path:
        text = f"It{text.partition(f': {error.path}')[2]}"
    return _QUOTED.sub(lambda match: code(match[0]), text)
