"""Finds and changes shapes by dotted place, as the side data names them."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from ..shapes import Array, Member, Object, Ref, Shape, Union, Unread, map_children

Edit = Callable[[Member | None], Member | None]
"""Is given what stands at a place, or None, and returns what should stand there."""


def edit(definitions: dict[str, Shape], place: Sequence[str], change: Edit) -> None:
    """Apply `change` at `place`: a definition's name, then member names or `*`."""
    name, *steps = place
    if name in definitions:
        definitions[name] = _edit(definitions, definitions[name], steps, change)


def find(definitions: dict[str, Shape], place: Sequence[str]) -> list[Shape]:
    """Return the shapes at `place`."""
    found: list[Shape] = []

    def note(member: Member | None) -> Member | None:
        if member:
            found.append(member.shape)
        return member

    edit(dict(definitions), place, note)
    return found


def _edit(
    definitions: dict[str, Shape], shape: Shape, steps: list[str], change: Edit
) -> Shape:
    if not steps:
        return (change(Member(shape, required=True)) or Member(shape)).shape
    step, *rest = steps
    match shape:
        case Ref():
            edit(definitions, [shape.name, *steps], change)
        case Union() | Unread():
            return map_children(
                shape, lambda _, s: _edit(definitions, s, steps, change)
            )
        case Array() if step == "*":
            return replace(shape, items=_edit(definitions, shape.items, rest, change))
        case Object() if step == "*":
            return replace(shape, extra=_edit(definitions, shape.extra, rest, change))
        case Object():
            member = shape.members.get(step)
            if not rest:
                member = change(member)
            elif member:
                inner = _edit(definitions, member.shape, rest, change)
                member = replace(member, shape=inner)
            if member:
                return replace(shape, members={**shape.members, step: member})
    return shape
