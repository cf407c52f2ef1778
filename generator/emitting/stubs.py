"""The module of `mcpgen stubs`. Each tool is typed alone, so none can cost another."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from ..budget import Budget
from ..errors import ToolError
from ..names import PACKAGE_NAMES, field_names, pascal_case, snake_case, unique
from ..reading.inline import name_inline_shapes
from ..reading.tools import read_tool_schema
from ..shapes import ANYTHING, Object, Ref, Shape, resolve
from ..snapshots import Entry
from ..text import code
from .calls import Parameter, Speller
from .models import Models, emit_models
from .package import imports_of, render_python
from .tool_view import as_arguments, reached, tool_view

_MODULE_NAMES = frozenset("""
    Annotated Any AnyUrl BaseModel BlockingTools CallToolResult Callable Enum Exception
    Mapping RootModel TextContent ToolFailed Tools TypeAdapter ValidationError
""".split())
_ANNOTATION_NAMES = "bool dict float int list object self str".split()
"""A method of one of these names would hide it from the annotations below it."""
_MORE = "more"


@dataclass(frozen=True)
class _Input:
    parameters: list[Parameter] = field(default_factory=list)
    more: str | None = "Any"
    """The type of the arguments that have no name, if there can be any."""
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Stub:
    tool: str
    name: str
    doc: str
    input: _Input
    result: str | None


def render_stubs(tools: Mapping[str, Entry], bindings: str) -> tuple[str, list[str]]:
    """Return the module's text, and a notice for each thing that it types loosely."""
    typer = _Typer()
    names = _method_names(sorted(tools))
    stubs = [typer.stub(tools[tool], names[tool]) for tool in sorted(tools)]
    uses = {"MISSING"}.union(*(models.uses for models in typer.models))
    types = [p.annotation for stub in stubs for p in stub.input.parameters]
    if any("Literal[" in t for t in [*types, *(s.input.more or "" for s in stubs)]):
        uses.add("Literal")
    imported = {m: n for group in imports_of(uses, bindings) for m, n in group}
    text = render_python(
        "stubs.py",
        banner="",
        bindings=bindings,
        typing=sorted(["Any", *imported.pop("typing", [])]),
        pydantic=imported.pop("pydantic"),
        extensions=imported.pop("typing_extensions", []),
        runtime=imported,
        models=[models.source for models in typer.models],
        stubs=stubs,
    )
    return text, list(typer.notices)


def _method_names(tools: list[str]) -> dict[str, str]:
    names, taken = {}, set(_ANNOTATION_NAMES)
    # A tool whose name is fit for Python keeps it, whatever else the server adds.
    for tool in sorted(tools, key=lambda tool: snake_case(tool) != tool):
        names[tool] = unique(snake_case(tool), taken)
        taken.add(names[tool])
    return names


def _class_name(text: str) -> str:
    name = _ascii(pascal_case(text))
    return name if name[:1].isupper() else f"Tool{name}"


class _Typer:
    def __init__(self) -> None:
        self.models: list[Models] = []
        self.notices: dict[str, None] = {}
        self._taken = {*PACKAGE_NAMES, *_MODULE_NAMES}
        self._budget = Budget()

    def stub(self, tool: Entry, name: str) -> Stub:
        prefix = _class_name(name)
        input = self._attempt(tool, "input", f"{prefix}Input", self._input) or _Input()
        result = None
        if tool.get("outputSchema") is not None:
            result = self._attempt(tool, "output", f"{prefix}Result", self._output)
            result = result or "Any"
        prose = (tool.get(key) for key in ("description", "title"))
        doc = next((p for p in prose if isinstance(p, str) and p.strip()), "")
        doc = doc.strip() or f"Call {code(tool['name'])}."
        if input.notes:
            doc += "\n\nArgs:\n" + "\n".join(input.notes)
        return Stub(tool["name"], name, doc, input, result)

    def _attempt(
        self, tool: Entry, side: str, root: str, finish: Callable[..., Any]
    ) -> Any:
        """Return what `finish` makes of one of a tool's schemas, or None."""

        def notify(reason: str) -> None:
            subject = f"The {side} of {code(tool['name'])}"
            self.notices[f"{subject} is typed loosely: {reason}."] = None

        taken = {root}

        def name_of(definition: str) -> str:
            taken.add(name := unique(root + _class_name(definition), taken))
            return name

        document = tool.get(f"{side}Schema")
        try:
            with self._budget.spending():
                view = tool_view(read_tool_schema(document), root, name_of, notify)
                return finish(view, root, document)
        except ToolError as error:
            notify(code(str(error)))
            return None

    def _input(self, view: dict[str, Shape], root: str, document: Any) -> _Input:
        merged = as_arguments(view[root], view)
        if merged is None:
            raise ToolError("it describes no object")
        # The schema itself may recur, and then needs a class beside the parameters.
        top = root if merged is view[root] else unique(f"{root}Call", view)
        definitions = name_inline_shapes({top: merged} | view)
        shape = resolve(definitions[top], definitions)
        assert isinstance(shape, Object)
        speller = self._emit([shape], definitions)
        # Servers leave additionalProperties out of tools that take nothing more.
        has_more = (
            shape.extra != ANYTHING
            or document.get("additionalProperties", False) is not False
            or any(key in document for key in ("patternProperties", "if"))
            or ("$ref" in document and not shape.members)
        )
        fields = field_names(shape, [_MORE] * has_more)
        members = sorted(shape.members.items(), key=lambda item: not item[1].required)
        return _Input(
            [
                Parameter(fields[key], key, speller.type(m.shape), m.required)
                for key, m in members
            ],
            speller.type(shape.extra) if has_more else None,
            [
                f"    {fields[key]}: {' '.join(m.shape.description.split())}"
                for key, m in members
                if m.shape.description.strip()
            ],
        )

    def _output(self, view: dict[str, Shape], root: str, document: Any) -> str:
        return self._emit([Ref(root)], name_inline_shapes(view)).type(Ref(root))

    def _emit(self, tops: list[Shape], definitions: dict[str, Shape]) -> Speller:
        """Write the models that `tops` need, under names that no other tool has."""
        needed, names = reached(tops, definitions), {}
        for name in needed:
            names[name] = unique(_ascii(name), self._taken)
            self._taken.add(names[name])
        if needed:
            self.models.append(emit_models(needed, names))
        return Speller(needed, names)


def _ascii(name: str) -> str:
    return "".join(c for c in name if c.isascii())
