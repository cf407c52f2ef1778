"""Judges one message alone: its frame, its method and its shape."""

import re
from collections.abc import Sequence
from typing import Any

from ..generated import CATALOG, REVISIONS
from ..generated._runtime.codec import readable_id, validate
from ..generated._runtime.error_messages import spell_path
from ..generated._runtime.errors import INVALID_PARAMS, METHOD_NOT_FOUND, ProtocolError
from ..generated._runtime.methods import OTHER_SIDE, Side
from ..generated._runtime.protocol.data import dig
from ..generated._runtime.protocol.plans import Path
from ..text import code
from .rules import Fault
from .strictness import meta_faults, tolerated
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
    verdicts = []
    for revision in revisions:
        for side in [sender] if sender else OTHER_SIDE:
            faults = _faults(data, revision, side, method)
            if not any(fault.level == "breaking" or fault.doubtful for fault in faults):
                return faults
            verdicts.append(faults)
    return min(verdicts, key=_remoteness)


def _remoteness(faults: list[Fault]) -> bool:
    """Say whether the faults show only that the revision or sender was a bad guess."""
    return faults[0].rule == "wrong-sender" or "another-revision" in faults[0].rule


def batch_faults(batch: list[Any], revisions: Sequence[str]) -> list[Fault]:
    codecs = [CATALOG.codec(revision) for revision in revisions or REVISIONS]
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
    codec = CATALOG.codec(revision)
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
    faults = tolerated(message, data, revision)
    if type(meta := dig(message.params, "_meta")) is dict:
        faults += meta_faults(meta, ("params",), revision)
    return faults


def _methodless(data: Any) -> Any:
    """Hide the method, so that the codec stops once it has checked the frame."""
    return data | {"method": ""} if type(dig(data, "method")) is str else data


def _faults(data: Any, revision: str, sender: Side, method: str | None) -> list[Fault]:
    try:
        message = CATALOG.codec(revision).read(data, sender, method)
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
    if method not in CATALOG.homes:
        text = f"No revision has {code(method)}, so only its frame is checked."
        return Fault("unknown-method", "method", text, once=True)
    having = [r for r in REVISIONS if CATALOG.codec(r).allows(method, sender)]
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
    faults = []
    for later in later_than(revision) if error.code == INVALID_PARAMS else ():
        try:
            CATALOG.codec(later).read(data, sender, method)
            left = None
        except ProtocolError as refusal:
            left = refusal
        if left is None or left.path != error.path:
            tag = _find(data, error.path) if error.path.endswith(".type") else None
            if type(tag) is str:
                what = code(tag)
            else:
                what = f"{_complaint(error)} As it is, it"
            text = f"{what} needs {later}; this session agreed on {revision}."
            faults.append(Fault("content-from-another-revision", error.path, text))
        if left is None:
            return faults
        error = left
    return []


def _find(value: Any, path: str, here: Path = ()) -> Any:
    """Return the value at a path that the codec spelled."""
    spelled = spell_path(here)
    if spelled == path:
        return value
    if path.startswith(spelled) and isinstance(value, dict | list):
        children = value.items() if isinstance(value, dict) else enumerate(value)
        for step, inner in children:
            if (found := _find(inner, path, (*here, step))) is not None:
                return found
    return None


def _invalid(error: ProtocolError) -> Fault:
    rule = "invalid-shape" if error.code == INVALID_PARAMS else "invalid-message"
    return Fault(rule, error.path, _complaint(error))


def _complaint(error: ProtocolError) -> str:
    """Reword the codec's sentence, where a peer's words are in the path or in quotes."""
    text = error.message
    if error.path:
        text = f"It{text.partition(f': {error.path}')[2]}"
    return _QUOTED.sub(lambda match: code(match[0]), text)
