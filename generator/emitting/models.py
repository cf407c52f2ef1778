"""Turns definitions into pydantic models, with datamodel-code-generator.

The library orders the classes and writes their types and docstrings. It is given a
schema of our making that holds only structure and safe names, so that nothing in a
user's schema can steer it. Prose, defaults and constraints go straight to its templates.
"""

import ast
import json
import textwrap
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from datamodel_code_generator import DataModelType, LiteralType, PythonVersion
from datamodel_code_generator.model import get_data_model_types
from datamodel_code_generator.parser.jsonschema import JsonSchemaParser

from .. import bundled
from ..errors import ToolError
from ..names import field_names, needs_alias
from ..reading.inline import is_choice_of_classes, is_class, is_constrained
from ..shapes import (
    ANYTHING,
    NOTHING,
    Anything,
    Array,
    Boolean,
    Definitions,
    Enum,
    Member,
    Null,
    Number,
    Object,
    Ref,
    Shape,
    String,
    Union,
    arms_of,
    constant_of,
    resolve,
    walk,
)
from ..text import printable
from .view import FROM_ENVELOPE, HELD, assumed_values

TYPED_EXTRAS = "__pydantic_extra__"
_DOCSTRING_WIDTH = 78
_BOUNDS = {
    "minimum": "ge",
    "maximum": "le",
    "exclusive_minimum": "gt",
    "exclusive_maximum": "lt",
    "min_length": "min_length",
    "max_length": "max_length",
    "min_items": "min_length",
    "max_items": "max_length",
    "pattern": "pattern",
}
_NULL = {"type": "null"}

AddedIn = Callable[[str, str | None], str | None]


@dataclass(frozen=True)
class Models:
    source: str
    """The classes and aliases, without imports."""
    uses: set[str]
    """The names that the source must import, and `TYPED_EXTRAS` if it has them."""


@dataclass(frozen=True)
class Draft:
    """What the library is given to write some models."""

    schemas: dict[str, Any]
    layouts: dict[str, dict[str, Any]]
    uses: set[str]


def draft_models(
    definitions: Definitions,
    names: dict[str, str],
    added_in: AddedIn | None = None,
    borrowed: Collection[str] = (),
) -> Draft:
    """Plan a model or an alias for each definition, under its name in `names`.

    Without `added_in` they are no part of the protocol, and nothing optional is filled in.
    Those that are `borrowed` are only referred to: the caller imports them.
    """
    plan = _Plan(definitions, names, added_in)
    plan.borrowed = borrowed
    schemas = {
        names[name]: plan.definition(name)
        for name in definitions
        if name not in borrowed
    }
    return Draft(schemas, plan.layouts, plan.uses)


def emit_models(drafts: Sequence[Draft]) -> list[Models]:
    """Write drafts that share no name, in one run of the library: it is slow to start."""
    owners = {name: n for n, draft in enumerate(drafts) for name in draft.schemas}
    schemas = {name: drafts[n].schemas[name] for name, n in owners.items()}
    layouts = {name: drafts[n].layouts[name] for name, n in owners.items()}
    kinds = get_data_model_types(
        DataModelType.PydanticV2BaseModel, PythonVersion.PY_311, use_type_alias=True
    )
    parser = JsonSchemaParser(
        json.dumps({"$defs": schemas}),
        base_class="runtime.Model",
        custom_class_name_generator=lambda name: name,
        custom_template_dir=bundled.ROOT / "templates" / "models",
        data_model_field_type=kinds.field_model,
        data_model_root_type=kinds.root_model,
        data_model_type=kinds.data_model,
        data_type_manager_type=kinds.data_type_manager,
        enum_field_as_literal=LiteralType.All,
        extra_template_data=defaultdict(dict, layouts),
        formatters=[],
        skip_root_model=True,
        target_python_version=PythonVersion.PY_311,
        use_standard_collections=True,
        use_type_alias=True,
        use_union_operator=True,
    )
    source = parser.parse(with_import=False, format_=False, disable_future_imports=True)
    assert isinstance(source, str)
    uses = [set(draft.uses) for draft in drafts]
    for model in parser.results:
        typing = {i.import_ for i in model.imports} & {"Literal", "Optional", "Union"}
        uses[owners[model.class_name] if len(drafts) > 1 else 0] |= typing
    if len(drafts) == 1:
        return [Models(source, uses[0])]
    # The library mingles the drafts, and each must read the same in any company.
    texts: list[list[str]] = [[] for _ in drafts]
    for name, text in _statements(source):
        texts[owners[name]].append(text)
    return [Models("\n\n\n".join(t), u) for t, u in zip(texts, uses, strict=True)]


def _statements(source: str) -> list[tuple[str, str]]:
    """Return the name and the text of each class or alias, with its docstring."""
    starts = {}
    for node in ast.parse(source).body:
        match node:
            case (
                ast.ClassDef(name=name)
                | ast.AnnAssign(target=ast.Name(id=name))
                | ast.Assign(targets=[ast.Name(id=name)])
            ):
                starts[name] = node.lineno - 1
    lines = source.split("\n")
    spans = pairwise([*starts.values(), len(lines)])
    return [
        (name, "\n".join(lines[start:end]).rstrip())
        for name, (start, end) in zip(starts, spans, strict=True)
    ]


def docstring(description: str, added: str | None = None) -> str:
    """Lay out a description as the text of a docstring."""
    lines = description.strip().expandtabs(4).splitlines()
    if added and len(lines) == 1:
        lines[0] += f" Added in {added}."
    elif added:
        lines += [*[""] * bool(lines), f"Added in {added}."]
    return "\n".join(
        textwrap.fill(
            printable(line),
            _DOCSTRING_WIDTH,
            break_long_words=False,
            break_on_hyphens=False,
        )
        for line in lines
    )


class _Plan:
    """Makes the library's schema of each definition, and the rest of its layout."""

    def __init__(
        self, definitions: Definitions, names: dict[str, str], added_in: AddedIn | None
    ) -> None:
        self.layouts: defaultdict[str, dict[str, Any]] = defaultdict(dict)
        self.uses = {"Model"}
        self.borrowed: Collection[str] = ()
        self._definitions = definitions
        self._names = names
        self._class_names = set(names.values())
        self._of_protocol = added_in is not None
        self._added_in: AddedIn = added_in or (lambda name, member: None)
        # 2024-11-05 has a definition of this name.
        self._annotated = (
            "typing.Annotated" if "Annotated" in self._class_names else "Annotated"
        )

    def _use(self, name: str) -> str:
        self.uses.add(name)
        return name

    def definition(self, name: str) -> dict[str, Any]:
        shape = self._definitions[name]
        if resolve(shape, self._definitions) == NOTHING:
            raise ToolError(f"the definition {name} accepts no value at all")
        if isinstance(shape, Object) and is_class(shape):
            schema = self._class(name, shape)
        else:
            schema = self._alias(name, shape)
        doc = docstring(shape.description, self._added_in(name, None))
        self.layouts[self._names[name]] |= {"doc": doc, "annotated": self._annotated}
        return schema

    def _alias(self, name: str, shape: Shape) -> dict[str, Any]:
        marks = self._constraints(shape)
        if name in HELD:
            marks = [self._use("ReadAsFirst")]
        elif is_choice_of_classes(shape, self._definitions):
            arms = arms_of(shape, self._definitions)
            shape, marks = Union(tuple(arms)), [self._chooser(arms)]
        recursive = self._contains_itself(name)
        self._use("TypeAliasType" if recursive else "TypeAlias")
        self.layouts[self._names[name]] = {
            "marks": self._annotating(marks),
            "recursive": recursive,
        }
        return self._type(shape)

    def _chooser(self, arms: list[Shape]) -> str:
        """Return the mark that makes a union pick its right arm."""
        objects = [resolve(arm, self._definitions) for arm in arms]
        classes = [o for o in objects if isinstance(o, Object) and is_class(o)]
        for key in classes[0].members if len(classes) == len(arms) else []:
            tags = {constant_of(arm, key, self._definitions) for arm in classes}
            if len(tags) == len(arms) and all(isinstance(tag, str) for tag in tags):
                fields = {field_names(arm, self._class_names)[key] for arm in classes}
                if fields == {key} and all(a.members[key].required for a in classes):
                    return f"{self._use('Field')}(discriminator={key!r})"
        return self._use("MostSpecific")

    def _contains_itself(self, name: str) -> bool:
        """Say whether an alias is recursive without a class in between."""
        reached, pending = set(), [name]
        while pending:
            for shape in walk(self._definitions[pending.pop()]):
                if isinstance(shape, Ref) and shape.name not in reached:
                    reached.add(shape.name)
                    if not is_class(self._definitions[shape.name]):
                        pending.append(shape.name)
        return name in reached

    def _class(self, name: str, shape: Object) -> dict[str, Any]:
        fields = field_names(shape, self._class_names)
        assumed = assumed_values(shape, self._definitions) if self._of_protocol else {}
        class_added = self._added_in(name, None)
        properties, layouts = {}, {}
        for key, member in shape.members.items():
            field = fields[key]
            properties[field], layout = self._field(
                key, field, member, assumed.get(key)
            )
            added = self._added_in(name, key)
            added = None if added == class_added else added
            layouts[field] = layout | {
                "doc": docstring(member.shape.description, added)
            }
        if shape.extra not in (ANYTHING, NOTHING):
            # No field has a leading underscore, so the library's name for it is free.
            properties["_extra"] = self._type(Object(extra=shape.extra))
            self.uses |= {"Field", TYPED_EXTRAS}
        self.layouts[self._names[name]] = {
            "layouts": layouts,
            "closed": shape.extra == NOTHING,
            "rules": [
                f"{self._use('needs_one_of')}({', '.join(repr(fields[k]) for k in group)})"
                for group in shape.needs_one_of
            ],
        }
        # The library makes a class only of an object with a property.
        properties = properties or {"_none": dict(_NULL)}
        required = [f for f in properties if not layouts.get(f, {}).get("nullable")]
        return {"type": "object", "properties": properties, "required": required}

    def _field(
        self, key: str, name: str, member: Member, assumed: Any
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        shape, default = member.shape, None
        resolved = resolve(shape, self._definitions)
        filled_in = member.required or self._of_protocol
        if filled_in and isinstance(resolved, Enum) and len(resolved.choices) == 1:
            shape, default = resolved, repr(resolved.values[0])
        elif assumed is not None:
            default = repr(assumed)
        alias = {"alias": key} if needs_alias(key, name) else {}
        if (
            assumed is not None
            and isinstance(shape, Number)
            and shape.minimum is not None
        ):
            floor = [f"{self._use('raised_to')}({shape.minimum!r})"]
            marks = floor + self._constraints(shape, alias, skip="minimum")
        else:
            marks = self._constraints(shape, alias)
        arms = [
            resolve(a, self._definitions) for a in arms_of(shape, self._definitions)
        ]
        if member.required:
            schema = self._type(shape)
        elif filled_in and shape.description == FROM_ENVELOPE and default is None:
            return self._type(shape), {
                "marks": self._annotating([self._use("FromEnvelope")])
            }
        elif ANYTHING in arms:
            schema, default = self._type(shape), self._use("MISSING")
        elif Null() in arms:
            choices = shape.arms if isinstance(shape, Union) else [shape]
            schema = {
                "anyOf": [*map(self._type, choices), self._runtime_type("MISSING")]
            }
            default = "MISSING"
        else:
            schema, default = (
                self._type(shape) if arms else dict(_NULL)
            ), default or "None"
        nullable = not member.required and default != "MISSING"
        return schema, {
            "marks": self._annotating(marks),
            "default": default,
            "nullable": nullable,
        }

    def _annotating(self, marks: list[str]) -> list[str]:
        if marks:
            self._use(self._annotated.partition(".")[0])
        return marks

    def _constraints(
        self, shape: Shape, arguments: dict[str, Any] | None = None, skip: str = ""
    ) -> list[str]:
        """Return the marks for what `shape` demands beyond its type."""
        exact = isinstance(shape, Enum) and is_constrained(shape)
        marks = [self._use("ExactLiteral")] if exact else []
        arguments = dict(arguments or {})
        for bound, argument in _BOUNDS.items():
            if bound != skip and getattr(shape, bound, None) is not None:
                arguments[argument] = getattr(shape, bound)
        if arguments:
            spelled = ", ".join(
                f"{name}={value!a}" for name, value in arguments.items()
            )
            marks.append(f"{self._use('Field')}({spelled})")
        return marks

    def _runtime_type(self, name: str) -> dict[str, Any]:
        return {"customTypePath": f"runtime.{self._use(name)}"}

    def _type(self, shape: Shape) -> dict[str, Any]:
        match shape:
            case Ref():
                # A second name for a class could be needed before the class exists.
                while isinstance(target := self._definitions[shape.name], Ref):
                    shape = target
                if shape.name in self.borrowed:
                    return self._runtime_type(self._names[shape.name])
                return {"$ref": f"#/$defs/{self._names[shape.name]}"}
            case Anything():
                return self._runtime_type("Json")
            case Number():
                return self._runtime_type("Integer" if shape.integer else "Number")
            case String():
                return {"type": "string"}
            case Boolean():
                return {"type": "boolean"}
            case Enum():
                return {"enum": shape.values}
            case Array():
                return {"type": "array", "items": self._type(shape.items)}
            case Object():
                return {
                    "type": "object",
                    "additionalProperties": self._type(shape.extra),
                }
            case Union():
                return {"anyOf": [self._type(arm) for arm in shape.arms]}
        assert isinstance(shape, Null)
        return dict(_NULL)
