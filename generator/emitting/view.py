"""A revision's definitions as its Python models have them."""

from dataclasses import replace

from ..reading.inline import is_class
from ..reading.revision import Revision
from ..shapes import (
    ANYTHING,
    EVERY_KIND,
    Array,
    Member,
    Object,
    Ref,
    Shape,
    Union,
    arms_of,
    resolve,
)

ANY_RESULT = "any result"
"""The definition of what a response may hold. No schema can clash with it in Python."""


def python_view(revision: Revision) -> dict[str, Shape]:
    definitions = {
        name: (
            replace(ANYTHING, description=shape.description)
            if _is_any_json(name, revision.definitions)
            else shape
        )
        for name, shape in revision.definitions.items()
    }
    _add_envelope_members(revision, definitions)
    _let_responses_hold_typed_results(revision, definitions)
    return definitions


def _is_any_json(name: str, definitions: dict[str, Shape]) -> bool:
    """Say whether a definition is a recursive way to spell "any value"."""
    if not isinstance(definitions[name], Union):
        return False
    arms = [resolve(arm, definitions) for arm in arms_of(Ref(name), definitions)]
    spelled = {Object: Object(extra=Ref(name)), Array: Array(Ref(name))}
    return all(kind in arms or spelled.get(type(kind)) in arms for kind in EVERY_KIND)


def _add_envelope_members(revision: Revision, definitions: dict[str, Shape]) -> None:
    """Give `jsonrpc` and `id` to the methods of a revision that leaves them out.

    They are optional, as the definition itself does not ask for them. The codec does.
    """
    for method in revision.methods.values():
        message = definitions[method.message]
        envelope = definitions[getattr(revision.envelopes, method.kind)]
        if isinstance(message, Object) and isinstance(envelope, Object):
            missing = {
                name: Member(envelope.members[name].shape)
                for name in ("jsonrpc", "id")
                if name in envelope.members and name not in message.members
            }
            if not method.embedded:
                members = {**missing, **message.members}
                definitions[method.message] = replace(message, members=members)


def _let_responses_hold_typed_results(
    revision: Revision, definitions: dict[str, Shape]
) -> None:
    response = definitions[revision.envelopes.result]
    assert isinstance(response, Object)
    result = response.members["result"]
    arms = [result.shape]
    for method in revision.methods.values():
        if not method.embedded:
            arms += [Ref(name) for name in method.results]
    arms = arms_of(Union(tuple(arms)), definitions)
    if all(is_class(resolve(arm, definitions)) for arm in arms):
        description = "The result of any method. Plain data is read as the first arm."
        definitions[ANY_RESULT] = Union(tuple(arms), description=description)
        members = {**response.members, "result": Member(Ref(ANY_RESULT), required=True)}
        definitions[revision.envelopes.result] = replace(response, members=members)
