"""Which revision added a definition or a member, for the docstrings."""

from functools import cache

from .. import bundled
from ..reading.revision import Revision, load_bundled
from ..shapes import Definitions, Object
from .view import python_view


@cache
def _definitions(date: str) -> Definitions:
    return python_view(load_bundled(date))


def _has(definitions: Definitions, name: str, member: str | None) -> bool:
    shape = definitions.get(name)
    if member is None:
        return shape is not None
    return isinstance(shape, Object) and member in shape.members


def added_in(revision: Revision, name: str, member: str | None) -> str | None:
    """Return the date since which `revision` has had a thing, unless it always has."""
    if member is None and name in revision.inline:
        return None  # the member that holds it tells
    date = revision.date
    for earlier in reversed(bundled.dates()):
        if earlier < date:
            if not _has(_definitions(earlier), name, member):
                return date
            date = earlier
    return None
