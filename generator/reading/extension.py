"""An extension's schema, read on top of a revision whose definitions it may refer to."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from ..errors import ToolError
from ..names import PACKAGE_NAMES, snake_case, unique
from ..shapes import Object, Ref, Shape, Union, constant_of, walk
from ..sources import Source
from . import places
from .errata import correct
from .inline import name_inline_shapes
from .keywords import read_definitions
from .methods import DIRECTIONS, find_methods
from .revision import Revision

_IDENTIFIER = re.compile(r"[A-Za-z][A-Za-z0-9.-]*/[A-Za-z0-9][\w.-]*", re.ASCII)
_IN_PROSE = re.compile(rf"Extension Identifier: ({_IDENTIFIER.pattern})", re.ASCII)
_REVISION_PACKAGE = re.compile(r"v\d{4}_\d\d_\d\d")
_UNIONS = {name for name, (*_, embedded) in DIRECTIONS.items() if not embedded}
"""The unions in which a schema lists its own methods."""


@dataclass(frozen=True)
class Extension:
    identifier: str
    fits: list[str]
    revision: Revision
    """The newest revision that it fits, with its definitions and only its methods."""
    borrowed: set[str]
    """The definitions that are the revision's own."""

    @property
    def name(self) -> str:
        """The name of its subpackage."""
        name = snake_case(self.identifier.partition("/")[2])
        return unique(name, {*PACKAGE_NAMES, "schemas"})


class Misfit(ToolError):
    pass


def load_extension(
    source: Source, cores: Sequence[tuple[Revision, Source]]
) -> Extension:
    """Read an extension against each revision. Raises Misfit if it fits none."""
    try:
        document = source.document()
        identifier = _identifier(document)
        fitting, reason = [], "none of them has the extensions capability"
        for core, core_source in cores:
            if places.find(core.definitions, ["ServerCapabilities", "extensions"]):
                try:
                    fitting.append(_extend(identifier, document, core, core_source))
                except ToolError as error:
                    reason = f"with {core.date}, {error}"
    except ToolError as error:
        raise ToolError(f"{source.label}: {error}") from None
    except RecursionError:
        raise ToolError(f"{source.label}: its references nest too deeply") from None
    if not fitting:
        raise Misfit(f"{source.label} fits no revision of this build: {reason}")
    if _REVISION_PACKAGE.fullmatch(name := fitting[-1].name):
        raise ToolError(f"{source.label}: the name {name} is kept for a revision")
    return replace(fitting[-1], fits=[extension.revision.date for extension in fitting])


def _identifier(document: Any) -> str:
    if not isinstance(document, dict):
        raise ToolError("this is not a JSON Schema: its root must be an object")
    in_prose = _IN_PROSE.search(str(document.get("description")))
    identifier = document.get("x-mcp-extension", in_prose and in_prose[1].rstrip("."))
    if not isinstance(identifier, str) or not _IDENTIFIER.fullmatch(identifier):
        raise ToolError(
            'it needs an identifier, as in "x-mcp-extension": "com.example/tea"'
        )
    return identifier


def _extend(
    identifier: str, document: Any, core: Revision, source: Source
) -> Extension:
    container = "definitions" if "definitions" in document else "$defs"
    own = document.get(container)
    if not isinstance(own, dict):
        raise ToolError("it has no $defs")
    theirs = source.document()
    text = json.dumps(theirs.get("$defs") or theirs["definitions"])
    text = re.sub(r'"#/(\$defs|definitions)/', f'"#/{container}/', text)
    shared = {
        name: node for name, node in json.loads(text).items() if name not in _UNIONS
    }
    schema = read_definitions(document | {container: shared | own})
    if schema.unread:
        raise ToolError(f"no model can honour {schema.unread[0]}")
    definitions = schema.definitions
    correct(definitions, core.like)
    stated = definitions.keys() & _UNIONS
    definitions = name_inline_shapes(definitions)
    borrowed = _borrowed(definitions, core.definitions)
    tables = (
        definitions
        if stated
        else definitions | _usual_directions(definitions, borrowed)
    )
    tables = {
        name: shape
        for name, shape in tables.items()
        if name in _UNIONS or name not in DIRECTIONS
    }
    methods = find_methods({"EmptyResult": Ref("Result")} | tables)
    if clashes := methods.keys() & core.methods.keys():
        raise ToolError(f"the method {min(clashes)} is the protocol's own")
    if any(
        method.senders != ("client",) for method in methods.values() if method.results
    ):
        raise ToolError("a server cannot send requests")
    wanted = [*own, *(name for m in methods.values() for name in m.results), "Result"]
    used = _reachable(definitions, wanted)
    revision = replace(
        core,
        definitions={
            name: shape for name, shape in definitions.items() if name in used
        },
        methods={
            name: replace(method, capability=f"extensions.{identifier}")
            for name, method in methods.items()
        },
    )
    return Extension(identifier, [core.date], revision, borrowed & used)


def _references(shape: Shape) -> set[str]:
    return {inner.name for inner in walk(shape) if isinstance(inner, Ref)}


def _borrowed(definitions: dict[str, Shape], core: dict[str, Shape]) -> set[str]:
    """Return the names that mean the same in both, all the way down."""
    same = {name for name, shape in definitions.items() if core.get(name) == shape}
    while tainted := {name for name in same if _references(definitions[name]) - same}:
        same -= tainted
    return same


def _reachable(definitions: dict[str, Shape], names: list[str]) -> set[str]:
    found: set[str] = set()
    while names:
        if (name := names.pop()) not in found:
            found.add(name)
            names += _references(definitions[name])
    return found


def _usual_directions(
    definitions: dict[str, Shape], borrowed: set[str]
) -> dict[str, Shape]:
    """Where a schema does not say, clients send its requests and servers the rest."""
    arms: dict[str, list[Shape]] = {"ClientRequest": [], "ServerNotification": []}
    for name, shape in definitions.items():
        if (
            name not in borrowed
            and isinstance(shape, Object)
            and "jsonrpc" in shape.members
            and constant_of(shape, "method", definitions)
        ):
            arms[
                "ClientRequest" if "id" in shape.members else "ServerNotification"
            ].append(Ref(name))
    return {direction: Union(tuple(messages)) for direction, messages in arms.items()}
