"""What the revisions' tables say when they are taken together."""

from collections.abc import Iterator
from functools import cache, lru_cache

from ..generated import _CATALOG, REVISIONS, Model
from ..generated._runtime.methods import Method, Side

HANDSHAKE = tuple(r for r in reversed(REVISIONS) if _CATALOG.handshakes[r])
STATELESS = tuple(r for r in reversed(REVISIONS) if not _CATALOG.handshakes[r])
"""The revisions of each era, newest first."""


def later_than(revision: str) -> tuple[str, ...]:
    return REVISIONS[REVISIONS.index(revision) + 1 :]


def _rows(method: str) -> Iterator[Method]:
    tables = (_CATALOG.codec(revision).methods for revision in REVISIONS)
    return (table[method] for table in tables if method in table)


def aliases(model: type[Model], *, required: bool = False) -> frozenset[str]:
    return frozenset(
        field.alias or name
        for name, field in model.model_fields.items()
        if not required or field.is_required()
    )


@lru_cache(256)
def only_sender(method: str) -> Side | None:
    """Return the side that sends a method, unless it is both or neither."""
    sides = {side for row in _rows(method) for side in row.senders}
    return sides.pop() if len(sides) == 1 else None


@cache
def _results() -> list[tuple[str, frozenset[str], frozenset[str]]]:
    """List each method's results: the members that tell them apart, and the required."""
    common = frozenset().union(*(aliases(_CATALOG.module(r).Result) for r in REVISIONS))
    return [
        (method, aliases(model) - common, aliases(model, required=True))
        for method in _CATALOG.homes
        for row in _rows(method)
        for model in row.results
    ]


@lru_cache(256)
def resemblance(members: tuple[str, ...]) -> tuple[tuple[str, ...], bool]:
    """Return the methods whose result has most of these members.

    With them comes whether the members are all that such a result requires.
    """
    present = frozenset(members)
    scores = [
        ((len(known & present), required <= present), method)
        for method, known, required in _results()
        if known & present
    ]
    best = max((score for score, _ in scores), default=(0, False))
    return tuple(dict.fromkeys(m for score, m in scores if score == best)), best[1]
