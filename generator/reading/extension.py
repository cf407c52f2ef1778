"""An extension's schema, read on top of a revision whose definitions it may refer to."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from .. import bundled
from ..budget import revision_budget
from ..errors import ToolError
from ..names import PACKAGE_NAMES, snake_case, unique
from ..shapes import Object, Ref, Shape, Union, constant_of, reached, references
from ..sources import Source
from ..text import code
from . import places
from .errata import correct
from .inline import name_inline_shapes
from .keywords import read_definitions
from .methods import DIRECTIONS, Method, find_methods
from .revision import Revision

_TASKS = "io.modelcontextprotocol/tasks"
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


Cores = Sequence[tuple[Revision, Source]]
"""The revisions of a build, oldest first, each with its schema."""


class _Misfit(ToolError):
    pass


def load_extensions(
    sources: Sequence[Source], cores: Cores, *, with_tasks: bool
) -> list[Extension]:
    """Return a build's extensions by name, with the bundled tasks if they fit."""
    found: dict[str, Extension] = {}
    for source in sources:
        extension = _load(source, cores)
        if extension.name in found:
            raise ToolError(f"two extensions would both be called {extension.name}")
        found[extension.name] = extension
    if "tasks" in found and found["tasks"].identifier != _TASKS:
        raise ToolError(f"the name tasks is kept for {_TASKS}")
    if "tasks" not in found and with_tasks:
        with suppress(_Misfit):
            text = bundled.text("schema/extensions/tasks.json")
            found["tasks"] = _load(Source(None, "tasks", text), cores)
    owners: dict[str, str] = {}
    for name in sorted(found):
        for method in found[name].revision.methods:
            if owners.setdefault(method, name) != name:
                both = f"{owners[method]} and {name}"
                raise ToolError(f"the extensions {both} both define {code(method)}")
    return [found[name] for name in sorted(found)]


def _load(source: Source, cores: Cores) -> Extension:
    """Read an extension against each revision."""
    fitting = []
    reason = "none of them has the extensions capability"
    with source.blamed(), revision_budget("read"):
        document = source.document()
        identifier = _identifier(document)
        for core, core_source in cores:
            if places.find(core.definitions, ["ServerCapabilities", "extensions"]):
                try:
                    fitting.append(_extend(identifier, document, core, core_source))
                except ToolError as error:
                    reason = f"with {core.date}, {error}"
    if not fitting:
        raise _Misfit(f"{source.label} fits no revision of this build: {reason}")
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
    lent = _lent(source.document(), container)
    schema = read_definitions(document | {container: lent | own})
    if schema.unread:
        raise ToolError(f"no model can honour {schema.unread[0]}")
    definitions = schema.definitions
    correct(definitions, core.like)
    definitions = name_inline_shapes(definitions)
    borrowed = _borrowed(definitions, core.definitions)
    methods = _own_methods(definitions, borrowed)
    if clashes := methods.keys() & core.methods.keys():
        raise ToolError(f"the method {min(clashes)} is the protocol's own")
    if any(m.results and m.senders != ("client",) for m in methods.values()):
        raise ToolError("a server cannot send requests")
    results = [name for method in methods.values() for name in method.results]
    used = reached(map(Ref, [*own, *results, "Result"]), definitions)
    revision = replace(
        core,
        definitions={name: used[name] for name in definitions if name in used},
        methods={
            name: replace(method, capability=f"extensions.{identifier}")
            for name, method in methods.items()
        },
    )
    return Extension(identifier, [core.date], revision, borrowed & used.keys())


def _lent(core: Any, container: str) -> dict[str, Any]:
    """Return a revision's definitions as they would read under `container`."""
    text = json.dumps(core.get("$defs") or core["definitions"])
    text = re.sub(r'"#/(\$defs|definitions)/', f'"#/{container}/', text)
    nodes = json.loads(text)
    return {name: node for name, node in nodes.items() if name not in _UNIONS}


def _borrowed(definitions: dict[str, Shape], core: dict[str, Shape]) -> set[str]:
    """Return the names that mean the same in both, all the way down."""
    same = {name for name, shape in definitions.items() if core.get(name) == shape}
    refers = {name: set(references(definitions[name])) for name in same}
    while tainted := {name for name in same if refers[name] - same}:
        same -= tainted
    return same


def _own_methods(
    definitions: dict[str, Shape], borrowed: set[str]
) -> dict[str, Method]:
    tables = {"EmptyResult": Ref("Result"), **definitions}
    if not definitions.keys() & _UNIONS:
        tables |= _usual_directions(definitions, borrowed)
    for embedding in DIRECTIONS.keys() - _UNIONS:
        tables.pop(embedding, None)
    return find_methods(tables)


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
            is_request = "id" in shape.members
            direction = "ClientRequest" if is_request else "ServerNotification"
            arms[direction].append(Ref(name))
    return {direction: Union(tuple(messages)) for direction, messages in arms.items()}
