"""The differences that two shapes have in themselves, apart from their children's."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from ..reading.intersection import admits
from ..shapes import NOTHING, Array, Enum, Number, Object, Shape, String
from ..text import code, listed
from .values import LONGEST_SAMPLE, Values, probes

Effect: TypeAlias = Literal["narrows", "widens"]
"""Whether a change makes a valid value invalid, or an invalid one valid."""

_KEYWORDS = {
    "minimum": "minimum",
    "exclusive_minimum": "exclusiveMinimum",
    "maximum": "maximum",
    "exclusive_maximum": "exclusiveMaximum",
    "min_length": "minLength",
    "max_length": "maxLength",
    "min_items": "minItems",
    "max_items": "maxItems",
}


@dataclass(frozen=True)
class Difference:
    kind: str
    text: str
    """What happened, as the rest of a sentence that starts with the place."""
    effect: Effect | None = None
    witnesses: Callable[[], Iterable[Any]] = tuple
    """Values that may show the effect: old ones if it narrows, new ones if it widens."""
    member: str | None = None
    arm: str = ""
    """The definition of the arm that came or went."""


def shown(value: Any) -> str:
    return code(json.dumps(value, ensure_ascii=False))


def _given(values: Sequence[Any]) -> Callable[[], Iterable[Any]]:
    return lambda: values


def of_scalars(old: Sequence[Shape], new: Sequence[Shape]) -> Iterator[Difference]:
    """Compare the arms of two unions that are all of one scalar kind."""
    candidates = [value for arm in (*old, *new) for value in probes(arm)]
    listed_only = [all(isinstance(arm, Enum) for arm in side) for side in (old, new)]
    if any(listed_only) and not all(listed_only):
        candidates += _unlisted(candidates)
    lost: list[Any] = []
    gained: list[Any] = []
    for value in Enum.of(candidates).values:
        was, now = (any(admits(arm, value) for arm in side) for side in (old, new))
        if was != now:
            (lost if was else gained).append(value)
    patterns = [
        {a.pattern for a in side if isinstance(a, String)} for side in (old, new)
    ]
    if all(listed_only):
        yield from _of_enums(old, new, lost, gained)
    elif any(listed_only):
        enums = old if listed_only[0] else new
        values = listed([shown(value) for arm in enums for value in probes(arm)])
        kind, text = (
            ("enum-opened", f"is no longer limited to {values}")
            if listed_only[0]
            else ("enum-closed", f"is now limited to {values}")
        )
        yield from _either_way(kind, text, lost, gained)
    elif patterns[0] != patterns[1]:
        was_text, now_text = (
            listed([code(p) for p in sorted(filter(None, s))]) for s in patterns
        )
        if not was_text:
            yield Difference(
                "pattern-added", f"must now match {now_text}", "narrows", _given(lost)
            )
        elif not now_text:
            text = f"need no longer match {was_text}"
            yield Difference("pattern-removed", text, "widens", _given(gained))
        else:
            text = f"must match {now_text}, not {was_text}"
            yield Difference("pattern-changed", text, "narrows", _given(lost))
            yield Difference("pattern-changed", text, "widens", _given(gained))
        if not (was_text and now_text):
            yield from _of_bounds(
                old, new, [] if now_text else lost, [] if was_text else gained
            )
    else:
        whole = [all(a.integer for a in s if isinstance(a, Number)) for s in (old, new)]
        if whole[0] != whole[1]:
            changed = gained if whole[0] else lost
            fractions = [value for value in changed if isinstance(value, float)]
            changed[:] = [value for value in changed if not isinstance(value, float)]
            if whole[0]:
                yield Difference(
                    "type-added", "may now be a fraction", "widens", _given(fractions)
                )
            else:
                text = "may no longer be a fraction"
                yield Difference("type-removed", text, "narrows", _given(fractions))
        yield from _of_bounds(old, new, lost, gained)


def _unlisted(values: list[Any]) -> list[Any]:
    """Return a value of the same kind that is none of `values`."""
    if isinstance(values[0], str):
        return [max(values, key=len) + "x"]
    return [] if isinstance(values[0], bool) else [int(max(values)) + 1]


def _either_way(
    kind: str, text: str, lost: list[Any], gained: list[Any]
) -> Iterator[Difference]:
    if lost:
        yield Difference(kind, text, "narrows", _given(lost))
    if gained:
        yield Difference(kind, text, "widens", _given(gained))


def _of_enums(
    old: Sequence[Shape], new: Sequence[Shape], lost: list[Any], gained: list[Any]
) -> Iterator[Difference]:
    was, now = listed([*map(shown, lost)]), listed([*map(shown, gained)])
    if lost and sum(len(probes(arm)) for arm in (*old, *new)) == 2:
        yield from _either_way(
            "constant-changed", f"is now {now}, not {was}", lost, gained
        )
    else:
        yield from _either_way(
            "enum-value-removed", f"may no longer be {was}", lost, []
        )
        yield from _either_way("enum-value-added", f"may now be {now}", [], gained)


def _of_bounds(
    old: Sequence[Shape], new: Sequence[Shape], lost: list[Any], gained: list[Any]
) -> Iterator[Difference]:
    def bounds(side: Sequence[Shape]) -> str:
        stated = [
            code(f"{keyword}: {getattr(arm, field)}")
            for arm in side
            for field, keyword in _KEYWORDS.items()
            if getattr(arm, field, None) is not None
        ]
        return " and ".join(stated) or "no bounds"

    text = f"now has {bounds(new)}, and had {bounds(old)}"
    yield from _either_way("bound-tightened", text, lost, [])
    yield from _either_way("bound-loosened", text, [], gained)
    huge = [
        n
        for arm in (*old, *new)
        for n in vars(arm).values()
        if type(n) is int and n >= LONGEST_SAMPLE
    ]
    # Under a pattern, the probes may hold no match of the length that matters.
    patterned = any(isinstance(arm, String) and arm.pattern for arm in (*old, *new))
    if (huge or patterned) and not (lost or gained) and bounds(old) != bounds(new):
        yield Difference("undecided", text)


def of_arrays(old: Array, new: Array, values: Sequence[Values]) -> Iterator[Difference]:
    edges = [n for a in (old, new) for n in (a.min_items, a.max_items) if n is not None]
    lengths = sorted({n + step for n in edges for step in (-1, 0, 1)})
    only: list[list[Any]] = [[], []]
    for side, (own, other) in enumerate([(old, new), (new, old)]):
        for length in lengths:
            if _holds(own, length) and not _holds(other, length):
                only[side] += values[side].arrays(own, length)
                break
    yield from _of_bounds([old], [new], *only)


def _holds(array: Array, length: int) -> bool:
    most = length if array.max_items is None else array.max_items
    return (array.min_items or 0) <= length <= most


def of_objects(
    old: Object, new: Object, values: Sequence[Values]
) -> Iterator[Difference]:
    for name in {**old.members, **new.members}:
        yield from _of_member(name, old, new, values)
    if (old.extra == NOTHING) != (new.extra == NOTHING):
        key = unused_key(old, new)
        if new.extra == NOTHING:
            text = "no longer allows unknown members"
            yield Difference(
                "object-closed", text, "narrows", _having(key, old, values[0])
            )
        else:
            text = "now allows unknown members"
            yield Difference(
                "object-opened", text, "widens", _having(key, new, values[1])
            )
    for group in {*old.needs_one_of} ^ {*new.needs_one_of}:
        names = listed([*map(code, group)])
        if group in new.needs_one_of:
            witnesses = _lacking(group, old, values[0])
            yield Difference(
                "one-of-required", f"now needs {names}", "narrows", witnesses
            )
        else:
            witnesses = _lacking(group, new, values[1])
            yield Difference(
                "one-of-dropped", f"no longer needs {names}", "widens", witnesses
            )


def _of_member(
    name: str, old: Object, new: Object, values: Sequence[Values]
) -> Iterator[Difference]:
    was, now = old.members.get(name), new.members.get(name)
    was_required, now_required = bool(was and was.required), bool(now and now.required)
    if was and now:
        kind = "member-now-required" if now_required else "member-now-optional"
        text = "is now required" if now_required else "is now optional"
    elif now:
        kind = "required-member-added" if now_required else "member-added"
        text = "is new and required" if now_required else "is new"
    else:
        kind = "required-member-removed" if was_required else "member-removed"
        text = "was required and is gone" if was_required else "is gone"
    if now_required > was_required:
        yield Difference(kind, text, "narrows", _lacking([name], old, values[0]), name)
    elif now_required < was_required:
        yield Difference(kind, text, "widens", _lacking([name], new, values[1]), name)
    if not was and old.extra == NOTHING:
        yield Difference(kind, text, "widens", _having(name, new, values[1]), name)
    elif not now and new.extra == NOTHING:
        yield Difference(kind, text, "narrows", _having(name, old, values[0]), name)
    elif not (was and now) and not (was_required or now_required):
        yield Difference(kind, text, member=name)


def unused_key(*objects: Object) -> str:
    key = "x"
    while any(key in shape.members for shape in objects):
        key += "x"
    return key


def _lacking(
    names: Sequence[str], shape: Object, values: Values
) -> Callable[[], Iterable[Any]]:
    return lambda: (
        {key: value for key, value in sample.items() if key not in names}
        for sample in values.samples(shape)
    )


def _having(name: str, shape: Object, values: Values) -> Callable[[], Iterable[Any]]:
    return lambda: (
        sample | {name: value}
        for sample in values.samples(shape)
        for value in values.samples(shape.shape_of(name))
    )
