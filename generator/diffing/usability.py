"""Why a client would refuse an entry of a snapshot, and often its whole list with it."""

from collections.abc import Iterator
from typing import Any

from pydantic_core import Url

from .. import bundled
from ..comparing.values import Values
from ..reading.revision import load_bundled
from ..reading.tools import ToolSchema
from ..runtime.protocol.header_arguments import header_arguments
from ..shapes import Array, Object, Ref, Shape, resolve
from ..snapshots import RESOURCES, Entry, Listing
from ..text import code

SCHEMAS = ("inputSchema", "outputSchema")


def entry_faults(listing: Listing, entry: Entry, revision: str) -> list[str]:
    """List each fault as a clause, apart from those inside a tool's schemas."""
    # The schema and not the generated model, which tolerates more than other clients.
    date = revision if revision in bundled.dates() else bundled.dates()[-1]
    values = Values(load_bundled(date).definitions)
    faults = list(_misfits(values, Ref(listing.definition), entry, ""))
    if listing == RESOURCES:
        try:
            Url(entry["uri"])  # as the Python SDK reads it
        except ValueError:
            faults.append("`uri` is not a URI")
    return faults


def _misfits(values: Values, shape: Shape, value: Any, path: str) -> Iterator[str]:
    shape = resolve(shape, values.definitions)
    if isinstance(shape, Object) and isinstance(value, dict):
        prefix = path and f"{path}."
        for name in shape.required:
            if name not in value:
                yield f"{code(prefix + name)} is missing"
        for name, inner in value.items():
            yield from _misfits(values, shape.shape_of(name), inner, prefix + name)
    elif isinstance(shape, Array) and isinstance(value, list):
        for item in value:
            yield from _misfits(values, shape.items, item, f"{path}[]")
    elif not values.fits(shape, value):
        yield f"{code(path)} has a value that the revision does not allow"


def schema_faults(member: str, document: Any, schema: ToolSchema) -> list[str]:
    """List the faults in one of a tool's SCHEMAS, which `schema` was read from."""
    invalid = schema.invalid
    if member == "outputSchema":  # clients compile this one, and fetch nothing
        invalid = [*invalid, *(f"{url} is remote" for url in schema.remote)]
    faults = [f"in {code(member)}, {code(fault)}" for fault in invalid]
    if member == "inputSchema":
        try:
            header_arguments(document)
        except ValueError as error:
            faults.append(code(str(error).replace("`", "").removesuffix(".")))
    return faults
