"""Works out which arm of one union became which arm of another."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from ..shapes import (
    ANYTHING,
    EVERY_KIND,
    Array,
    Boolean,
    Definitions,
    Enum,
    Null,
    Number,
    Object,
    Ref,
    Shape,
    String,
    arms_of,
    constants_of,
    resolve,
)

_KINDS: dict[type, str] = {
    **dict.fromkeys([String, str], "a string"),
    **dict.fromkeys([Number, int], "a number"),
    **dict.fromkeys([Boolean, bool], "a boolean"),
    Object: "an object",
    Array: "an array",
    Null: "null",
}


def arms_by_kind(shape: Shape, definitions: Definitions) -> dict[str, list[Shape]]:
    """Sort the alternatives of `shape` by JSON kind. Objects and arrays stay references."""
    kinds: dict[str, list[Shape]] = defaultdict(list)
    arms = arms_of(shape, definitions)
    if any(resolve(arm, definitions) == ANYTHING for arm in arms):
        arms = list(EVERY_KIND)
    for arm in arms:
        target = resolve(arm, definitions)
        if isinstance(target, Enum):
            for kind in dict.fromkeys(map(type, target.values)):
                values = (value for value in target.values if type(value) is kind)
                kinds[_KINDS[kind]].append(Enum.of(values))
        else:
            container = isinstance(target, Object | Array)
            kinds[_KINDS[type(target)]].append(arm if container else target)
    return dict(kinds)


@dataclass(frozen=True)
class _Traits:
    tags: frozenset[tuple[str, object]]
    required: frozenset[str]
    members: frozenset[str]


def _traits(arm: Shape, definitions: Definitions) -> _Traits:
    shape = resolve(arm, definitions)
    if isinstance(shape, Array):
        inside = resolve(shape.items, definitions)
        if isinstance(inside, Object):
            return _traits(inside, definitions)
        kinds = frozenset(arms_by_kind(inside, definitions))
        return _Traits(frozenset(), kinds, kinds)
    assert isinstance(shape, Object)
    return _Traits(
        frozenset(constants_of(shape, definitions).items()),
        frozenset(shape.required),
        frozenset(shape.members),
    )


def _overlap(left: frozenset[object], right: frozenset[object]) -> float:
    return len(left & right) / len(left | right) if left | right else 0


def match_arms(
    old: Sequence[Shape], new: Sequence[Shape], definitions: Sequence[Definitions]
) -> dict[int, int]:
    """Pair up object arms, or array arms, by index. Those left out have no partner."""
    if len(old) == len(new) == 1:
        return {0: 0}
    olds = dict(enumerate(_traits(arm, definitions[0]) for arm in old))
    news = dict(enumerate(_traits(arm, definitions[1]) for arm in new))
    alike = defaultdict(list)
    for index, traits in news.items():
        alike[traits].append(index)
    matched = {}
    for index, traits in list(olds.items()):
        if len(alike[traits]) == 1 and alike[traits][0] in news:
            matched[index] = alike[traits][0]
            del olds[index], news[matched[index]]
    ranked = []
    for i, was in olds.items():
        for j, now in news.items():
            named = isinstance(old[i], Ref) and old[i] == new[j]
            clash = len(dict(was.tags | now.tags)) < len(was.tags | now.tags)
            score = _overlap(was.required, now.required)
            score += _overlap(was.members, now.members)
            same = resolve(old[i], definitions[0]) == resolve(new[j], definitions[1])
            if named or (not clash and (was.tags & now.tags or score >= 0.5)):
                ranked.append((not same, clash, -score, not named, i, j))
    for *_, i, j in sorted(ranked):
        if i in olds and j in news:
            matched[i] = j
            del olds[i], news[j]
    return matched
