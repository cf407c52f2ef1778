"""Shows a change of text: every word that changed, without long unchanged stretches."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator

from ..text import verbatim

_CONTEXT = 5
"""How many unchanged words are shown beside a change."""
_SHORTEST_STRETCH = 3 * _CONTEXT
_WORD = re.compile(r"\S+\s*|\s+")


def show_change(was: str, now: str) -> str:
    old, new = _WORD.findall(was), _WORD.findall(now)
    for old_start, new_start, length in reversed(list(_shared_stretches(old, new))):
        is_last = (old_start + length, new_start + length) == (len(old), len(new))
        first = _CONTEXT if old_start or new_start else 0
        last = length if is_last else length - _CONTEXT
        for words, start in (old, old_start), (new, new_start):
            gap = "..." if is_last else "... "
            words[start + first : start + last] = [gap] + [""] * (last - first - 1)
    was, now = (verbatim("".join(words)) if words else "absent" for words in (old, new))
    return f"is now {now}, and was {was}"


def _shared_stretches(old: list[str], new: list[str]) -> Iterator[tuple[int, int, int]]:
    """Yield the start in each text, and the length, of long stretches that both have.

    They are in the same order in both, so moved words count as changed. difflib would
    find a few more of them, but takes quadratic time.
    """

    def key(words: list[str], start: int) -> int:
        return hash(tuple(words[start : start + _SHORTEST_STRETCH]))

    starts = defaultdict(list)
    for start in range(len(old)):
        starts[key(old, start)].append(start)
    old_at = new_at = 0
    while new_at < len(new):
        candidates = starts.get(key(new, new_at), [])
        index = bisect_left(candidates, old_at)
        start = candidates[index] if index < len(candidates) else len(old)
        most = min(len(old) - start, len(new) - new_at)
        length = next(
            (n for n in range(most) if old[start + n] != new[new_at + n]), most
        )
        if length < _SHORTEST_STRETCH:
            new_at += 1
        else:
            yield start, new_at, length
            old_at, new_at = start + length, new_at + length
